"""The sysmon tap: tables of per-process and system counters."""
from .. import archive, processes
from ..clock import DENOM, MS, NUMER, SECOND
from .base import PREFIX, Tap, selector

MESSAGE = "DTSysmonTapMessage"
COUNTERS = ["diskBytesRead", "diskBytesWritten", "ctxSwitch", "intWakeups"]
PROCESS_ATTRIBUTES = ["pid", "name", *COUNTERS, "cpuUsage", "physFootprint", "procAge",
                      "powerScore", "memResidentSize", "threadCount"]
# The value at boot, and the growth per second.
SYSTEM_VALUES = {"diskBytesRead": (0, 900000), "diskBytesWritten": (0, 300000),
                 "diskReadOps": (0, 50), "diskWriteOps": (0, 20), "netBytesIn": (0, 700000),
                 "netBytesOut": (0, 700000), "netPacketsIn": (0, 500), "netPacketsOut": (0, 500),
                 "physMemSize": (180756, 0), "vmFreeCount": (5298, 0),
                 "vmIntPageCount": (48257, 0), "vmPurgeableCount": (346, 0),
                 "vmWireCount": (44654, 0), "vmCompressorPageCount": (31817, 0)}
PAGE_BYTES = 16384
MEMORY_USED = (48257 - 346 + 44654 + 31817) * PAGE_BYTES
CORE_PERCENT = 5.0
OLD_CPU_FACTOR = 40  # Below iOS 14, cpuUsage is reported to be this many times too low.
ALWAYS, NAMES, PROCESSES, SYSTEM, CPU = 1, 2, 4, 8, 32


def offered(device, names):
    return [name for name in names if name not in device.args.without_attribute]


def _load(total):
    return {"CPU_TotalLoad": total, "CPU_NiceLoad": 0.0, "CPU_UserLoad": -1.0,
            "CPU_SystemLoad": -1.0}


class Sysmon(Tap):
    name = PREFIX + "sysmontap"
    version = 3
    source = "sysmon"
    _running = _spent = False

    def _columns(self, key):
        return self.config.get(key, [])

    def _obstacle(self):
        if self._running or self._spent:
            return "Tried to start a tap while it's already running"
        for key, known, noun in (("procAttrs", PROCESS_ATTRIBUTES, "process"),
                                 ("sysAttrs", list(SYSTEM_VALUES), "system")):
            if type(self._columns(key)) is not list:
                return f"The {noun} attributes are not an array."
            known = offered(self.device, known)
            unknown = [str(name) for name in self._columns(key) if name not in known]
            if unknown:
                return f"Unknown {noun} attributes: {', '.join(unknown)}."
        if self._columns("procAttrs") and "pid" not in self._columns("procAttrs"):
            return "Missing the 'pid' process attribute."
        return None

    @selector("start")
    def start(self):
        obstacle = self._obstacle()
        if obstacle:
            return self.fail(obstacle)
        self._running, self._sent, self._sampled = True, {}, None
        self._began = processes.whole_steps(self.clock.now()) - 1
        self.note("started")
        self.tell(MESSAGE, k=0, tv=65536)
        self.tell("DTTapStatusMessage", k=8, status=0x90000005, notice="Time Mapping",
                  ts=self.clock.now())
        if self.config.get("ur"):
            self.every(self.config["ur"] * MS, self.fetch)

    def _values(self, process, now):
        now, counters = max(now, process.started), process.counters
        active = process.app and counters["ctxSwitch"].rate
        usage = processes.APP_CPU_PERCENT if active else 0.0
        if self.device.version < (14,):
            usage /= OLD_CPU_FACTOR
        footprint = process.footprint(now)
        shared = processes.APP_RESIDENT - processes.APP_FOOTPRINT if process.app else 0
        known = process.pid in self._sent
        values = {"pid": process.pid, "name": process.name[:31], "physFootprint": footprint,
                  "memResidentSize": footprint + shared, "threadCount": len(process.threads),
                  "cpuUsage": usage if known else None, "powerScore": 0.0 if known else None,
                  "procAge": (now - process.started) * NUMER // DENOM,
                  **{key: counters[key].read(now) for key in COUNTERS}}
        return [values[key] for key in self._columns("procAttrs")]

    def _process_row(self, now):
        wanted = self.config.get("pids")
        table = {pid: self._values(process, now)
                 for pid, process in self.device.table.by_pid.items()
                 if not wanted or pid in wanted}
        row = {"Type": ALWAYS | PROCESSES, "Processes": {
            pid: values for pid, values in table.items() if values != self._sent.get(pid)}}
        if self._sent.keys() - table.keys():
            row["DeadProcesses"] = sorted(self._sent.keys() - table.keys())
        self._sent = table
        return row

    def _system_row(self, now):
        row = {"Type": ALWAYS}
        if self._columns("sysAttrs"):
            row["Type"] |= SYSTEM
            row["System"] = [base + rate * now // SECOND
                             for base, rate in map(SYSTEM_VALUES.get, self._columns("sysAttrs"))]
        if self.config.get("cpuUsage"):
            cores = processes.CORES if self._sampled else 0
            row.update(Type=row["Type"] | CPU, CPUCount=processes.CORES, EnabledCPUs=cores,
                       SystemCPUUsage=_load(CORE_PERCENT * cores),
                       PerCPUUsage=[_load(CORE_PERCENT * bool(cores))] * processes.CORES)
        return row

    def _rows(self, now):
        rows = [self._system_row(now)] if self._columns("sysAttrs") or self.config.get(
            "cpuUsage") else []
        if self._columns("procAttrs"):
            rows.insert(len(rows) if now // SECOND % 2 else 0, self._process_row(now))
        for row in rows:
            row.update(StartMachAbsTime=(self._sampled or self._began) + 1, EndMachAbsTime=now)
        if rows and not self._sampled:
            rows[0].update(Type=rows[0]["Type"] | NAMES, SystemAttributes=self._columns("sysAttrs"),
                           ProcessesAttributes=self._columns("procAttrs"))
        self._sampled = now
        return rows

    @selector("fetchDataNow")
    def fetch(self):
        if not self._running:
            return
        now = processes.whole_steps(self.clock.now())
        interval = max(self.config.get("sampleInterval", 10**9) * DENOM // NUMER,
                       self.device.args.sysmon_period * SECOND)
        jitter = self.config.get("ur", 0) * MS // 2
        due = not self._sampled or now - self._sampled >= max(1, interval - jitter)
        rows = self._rows(now) if due else []
        if not rows:
            return self.heartbeat()
        self.push_bytes(archive.encode(rows))
        self.tell(MESSAGE, k=1024)

    @selector("stop")
    def stop(self):
        if self._running:
            self._running, self._spent = False, True
            self.note("stopped", reason="stop")
        self.finish()
