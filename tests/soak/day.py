"""The capture of a busy simulated phone, a second at a time.

Threads, processes and flows never come back, pids wrap round, and a third of all exits are lost.
"""
import base64
import plistlib
import struct

from phone import archive
from helpers import samples, wire
from helpers.wire import line

THREADS_A_SECOND = FLOWS_A_SECOND = 12  # a million of each in a day
SCENE_SECONDS, BATTERY_SECONDS = 30, 20
LAUNCH_SECONDS = 60
FIRST_PID, PIDS = 100, 99900
NEW_THREAD, NEW_NAME, EXEC, EXEC_NAME = 0x07000004, 0x07010004, 0x07000008, 0x07010008
THREAD_END, PROCESS_END, SWITCH, DYLD = 0x0700000C, 0x0701000C, 0x25010014, 0x1F070034
ON_GLASS, LOOP_ITERATION, LOOP_WAIT, THERMAL = 0x31800344, 0x21110009, 0x2111000C, 0x2B65000C
OPEN = 0x040C0014
UIKIT = [0x2B870000 + 4 * code for code in (90, 21, 23, 24, 25, 26, 300, 301, 312, 313, 12)]
LAUNCH = [DYLD, 0x2BDC0010, 0x1F070006, *UIKIT, 0x31CA0006]
START = 1798190000
RAW = b'{"type":"raw","source":"%b","seq":%d,"hostTime":%d,"hostMono":%d,"data":"%b"}\n'
DAEMON, SHOP = wire.name_args("simulatedd"), wire.name_args("Shop")


def template(make, count):
    """Archives are slow to write, so the numbers are put into a finished one."""
    marks = [2**40 + n for n in range(count)]
    pattern = archive.encode(make(*marks)).replace(b"%", b"%%")
    for mark in marks:
        pattern = pattern.replace(struct.pack(">Q", mark), b"%b")
    return lambda *numbers: pattern % tuple(struct.pack(">Q", number) for number in numbers)


def log_entry(message, subsystem):
    texts = [text.encode() + b"\0" for text in ("/SpringBoard", message, subsystem)]
    return struct.pack("<BIIi24xH70xI4xI8x", 2, 8, 129, 2, *map(len, texts)) + b"".join(texts)


def battery(second):
    return plistlib.dumps(
        {"UpdateTime": START + second, "Voltage": 4000, "InstantAmperage": -300, "MaxCapacity": 100,
         "Temperature": 3000, "CurrentCapacity": 50, "ExternalConnected": False},
        fmt=plistlib.FMT_BINARY)


class Day:
    def __init__(self):
        self.flow, self.update = template(samples.flow, 1), template(samples.update, 2)
        self.lines, self.seqs = [], {}
        self.second = self.began = self.launches = self.spawned = self.tid = self.app = 0
        self.main = self.swaps = 0

    def add(self, kind, **fields):
        self.lines.append(line(kind, **fields, hostTime=START + self.second,
                               hostMono=self.second - self.began))

    def raw(self, source, data):
        self.seqs[source] = self.seqs.get(source, 0) + 1
        self.lines.append(RAW % (source.encode(), self.seqs[source], START + self.second,
                                 self.second - self.began, base64.b64encode(data)))

    def begin(self):
        self.began, self.seqs = self.second, {}
        self.add("capture", format=1, captureId=f"simulated-{self.second}", labels={}, tool="soak",
                 mode="passive-observation", device={"model": "SimulatedPhone1,1"})
        self.add("clock", numer=1000, denom=1)
        self.start_sources(wire.v2([wire.thread(1, 1, "launchd")]))

    def start_sources(self, opening):
        for source, config in {**samples.CONFIGS, "battery": {}, "log": {}}.items():
            self.add("source", source=source, state="started", config=config)
        self.add("target", app=samples.APP, path=samples.PATH, pid=self.app, generation=1)
        self.raw("kdebug", opening)
        self.raw("device-net", archive.encode(samples.interface(1, "en0")))

    def spawn(self, name):
        self.spawned += 1
        self.tid += 2
        pid, tid = FIRST_PID + self.spawned % PIDS, self.tid
        return pid, tid, [(1, NEW_THREAD, (tid, pid, 1, 0)), (tid, EXEC, (pid, 0, 0, 0)),
                          (tid, EXEC_NAME, name), (tid, SWITCH, (tid, pid, 0, 0))]

    def daemon(self, exits):
        pid, main, events = self.spawn(DAEMON)
        events += [(main, DYLD, (0, 0, 0, 0)), (main, OPEN + 1, (0, 0, 0, 0))]
        events += [(main, OPEN + 2, (0, 3, 0, 0))] * exits
        for _ in range(THREADS_A_SECOND // 3 - 1):
            self.tid += 2
            events += [(main, NEW_THREAD, (self.tid, pid, 0, 0)), (main, NEW_NAME, DAEMON),
                       (self.tid, SWITCH, (self.tid, pid, 0, 0))]
            events += [(main, THREAD_END, (self.tid, 0, 0, 0))] * exits
        return events + [(main, PROCESS_END, DAEMON), (1, THREAD_END, (main, 0, 0, 0))] * exits

    def launch(self):
        self.launches += 1
        self.raw("log", log_entry(f"[app<{samples.APP}>:{self.app}] Process exited: voluntary",
                                  "com.apple.SpringBoard"))
        self.app, tid, events = self.spawn(SHOP)
        self.main = tid
        self.add("target", app=samples.APP, path=samples.PATH, pid=self.app,
                 generation=self.launches + 1)
        return events + [(tid, step, (0x32 if step in UIKIT else 10, 0, 0, 0)) for step in LAUNCH]

    def trace(self):
        events = self.daemon(True) + self.daemon(True) + self.daemon(False)
        if self.second % LAUNCH_SECONDS == 0:
            events += self.launch()
        if self.second % 100 == 50:
            # A thread that is never bound, so that records wait, and a loss.
            events += [(self.tid + 1, 0x040C0004, (0, 0, 0, 0)), (0, wire.LOST, (0, 0, 0, 0))]
        start = (self.second + 1) * samples.TICKS_PER_SECOND
        timed = [(start + 1000 * n, *event) for n, event in enumerate(events)] + self.screen(start)
        self.raw("kdebug", b"".join(wire.record(*event) for event in sorted(timed)))

    def screen(self, start):
        """Sixty frames, the heat, and a main run loop that hangs for 300 ms in each minute."""
        busy = 300000 if self.second % 60 == 30 else 5000
        events = [(start + 500000, self.main, LOOP_ITERATION, (1, 1, 0, 0)),
                  (start + 500001, self.main, LOOP_WAIT + 2, (1, 0, 3, 0)),
                  (start + 500001 + busy, self.main, LOOP_WAIT + 1, (1, 0, 0xFFFFFFFF, 0)),
                  (start + 900000, 1, THERMAL, (0, 0, 0, 0))]
        for self.swaps in range(self.swaps + 1, self.swaps + 61):
            ticks = start + (self.swaps - 1) % 60 * 16667 + 7
            events.append((ticks, 1, ON_GLASS, (self.swaps, 0, ticks >> 32, ticks % 2**32)))
        return events

    def gauges(self):
        return samples.of_second(self.second, self.app)

    def metrics(self):
        for serial in range(self.second * FLOWS_A_SECOND, (self.second + 1) * FLOWS_A_SECOND):
            self.raw("device-net", self.flow(serial))
        self.raw("device-net", self.update(serial, self.second))
        for source, value in self.gauges():
            if source != "device-net":
                self.raw(source, archive.encode(value))
        if self.second % BATTERY_SECONDS == 0:
            self.raw("battery", battery(self.second))
        if self.second % SCENE_SECONDS == 0:
            self.add("mark", name=f"scene {self.second // SCENE_SECONDS % 7}", **{"from": "host"})

    def seconds(self, count, reconnects):
        """The lines of each second."""
        breaks = {count * (n + 1) // (reconnects + 1) for n in range(reconnects)}
        self.begin()
        for self.second in range(count):
            if self.second in breaks:
                self.add("end", reason="reconnect", lossFree=True)
                self.begin()
            self.trace()
            self.metrics()
            self.add("tick")
            if self.second == count - 1:
                self.add("end", reason="done", lossFree=True)
            yield b"".join(self.lines)
            self.lines.clear()
