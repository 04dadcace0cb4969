"""The process list, the timebase and other facts about the phone."""
from .. import archive
from ..clock import ASLEEP, DENOM, NUMER
from ..processes import CORES
from . import sysmon
from .base import NUMBER, PREFIX, Archived, Service, selector


class DeviceInfo(Service):
    name = PREFIX + "deviceinfo"
    version = 111
    polled_sources = {"runningProcesses": "proclist"}
    _listed = _listing = None

    def _describe(self, process):
        if process.pid == 0:
            return {"pid": 0, "name": "Mach Kernel", "realAppName": "mach_kernel",
                    "isApplication": False}
        # Real lists spell the same folder both ways.
        path = process.path if process.pid % 2 else process.path.removeprefix("/private")
        entry = {"pid": process.pid, "name": process.name, "realAppName": path,
                 "isApplication": bool(process.app),
                 "startDate": archive.Date(round(self.clock.cocoa(process.started), 6))}
        if process.foreground:
            entry["foregroundRunning"] = True
        if process.app and self.device.version >= (17,):
            entry["bundleIdentifier"] = process.app.bundle_id
        return entry

    @selector("runningProcesses")
    def running_processes(self):
        if "proclist" in self.device.args.without:
            raise self.unable("runningProcesses", "the selector is not allowed")
        state = [(p, p.foreground) for p in reversed(self.device.table.by_pid.values())]
        if state != self._listed:
            self._listed = state
            self._listing = Archived(archive.encode([self._describe(p) for p, _ in state]))
        return self._listing

    @selector("isRunningPid:", NUMBER)
    def is_running(self, pid):
        return pid in self.device.table.by_pid

    @selector("execnameForPid:", NUMBER)
    def executable(self, pid):
        process = self.device.table.by_pid.get(pid)
        return process and process.path

    @selector("machTimeInfo")
    def time_info(self):
        now = self.clock.now()
        newer = [now + ASLEEP, self.clock.unix(now), "UTC"]
        return [now, NUMER, DENOM] + newer * (self.device.version >= (15,))

    @selector("traceCodesFile")
    def trace_codes(self):
        return "0x7000004\tTRACE_DATA_NEWTHREAD\n0x7020008\tTRACE_LOST_EVENTS\n"

    @selector("sysmonProcessAttributes")
    def process_attributes(self):
        return sysmon.offered(self.device, sysmon.PROCESS_ATTRIBUTES)

    @selector("sysmonSystemAttributes")
    def system_attributes(self):
        return sysmon.offered(self.device, sysmon.SYSTEM_VALUES)

    @selector("networkInformation")
    def network_information(self):
        return {"en0": "Wi-Fi", "lo0": "Loopback", "pdp_ip0": "Cellular"}

    @selector("hardwareInformation")
    def hardware_information(self):
        return {"numberOfCpus": CORES, "numberOfPhysicalCpus": CORES, "hwCPUtype": 16777228,
                "hwCPUsubtype": 2, "hwCPU64BitCapable": 1}
