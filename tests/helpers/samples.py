"""What each metric source of a simulated phone says in a given second, as values to archive."""
from phone.archive import Date

APP = "com.example.shop"
PATH = "/var/containers/Bundle/Application/A1/Shop.app"
TICKS_PER_SECOND = 1000000
COLUMNS = ["pid", "name", "diskBytesRead", "diskBytesWritten", "ctxSwitch", "intWakeups",
           "cpuUsage", "physFootprint", "procAge"]
CONFIGS = {"process-net": {"pollSeconds": 1}, "device-net": {}, "gpu": {},
           "sysmon": {"procAttrs": COLUMNS}, "proclist": {"pollSeconds": 1}}


def process_net(second, pid):
    return {str(pid): {"pid": pid, "time": Date(8e8 + second),
                       "net.rx.bytes": 1000 * second, "net.rx.bytes.delta": 1000,
                       "net.tx.bytes": 250 * second, "net.tx.bytes.delta": 250}}


def interface(index, name):
    return [0, [index, name]]


def flow(serial, index=1):
    address = bytes([16, 2, 1, 187, 192, 0, 2, 1]) + bytes(8)
    return [1, [address, address, index, -2, 131072, 0, serial, 1]]


def update(serial, slot):
    return [2, [1, 1000, 1, 250, None, None, None, 0.02, 0.02, serial, slot]]


def sysmon(second, pid):
    row = [pid, "Shop", 4096 * second, 512 * second, 500 * second, 250 * second, 12.5, 80 << 20,
           second * 10**9]
    return [{"Type": 5, "Processes": {str(pid): row}, "DeadProcesses": [pid - 1],
             "EndMachAbsTime": (second + 1) * TICKS_PER_SECOND}]


def gpu(second):
    return {"Device Utilization %": second % 100, "CoreAnimationFramesPerSecond": 60,
            "In use system memory": 45809664, "XRVideoCardRunTimeStamp": second * 10**6}


def process(pid, name, path, **more):
    return {"pid": pid, "name": name, "realAppName": f"{path}/{name}", "isApplication": True,
            "startDate": Date(8e8 + pid), **more}


def proclist(second, pid):
    front = {"foregroundRunning": True} if second % 4 < 2 else {}
    return [process(pid, "Shop", PATH, bundleIdentifier=APP, **front),
            process(pid + 1, f"Other{pid}", f"/Applications/Other{pid}.app")]


def of_second(second, pid):
    """Pairs of source and value."""
    return [("process-net", process_net(second, pid)), ("device-net", flow(second)),
            ("device-net", update(second, second)), ("sysmon", sysmon(second, pid)),
            ("gpu", gpu(second)), ("proclist", proclist(second, pid))]
