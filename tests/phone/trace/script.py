"""A stretch of activity on some cores, written out ahead of time.

Scripts that play at once use different cores, and each leaves its cores idle. That keeps the
context switches of every core consistent.
"""
import bisect

from ..processes import IDLE
from . import events

BACKGROUND_CPU, LOAD_CPU, SCENE_CPU, HELPER_CPU = range(4)
LAUNCH_CPUS = 4, 5
WAITING, RUNNABLE = 1, 4


class Script:
    def __init__(self, lane=None, process=None):
        self.lane, self.process = lane, process
        self.records = []
        self.losses = []
        self.fatal_at = None
        self._running = list(IDLE)

    @property
    def end(self):
        return self.records[-1].ticks if self.records else 0

    def emit(self, ticks, cpu, debugid, *args, gate=None):
        """Adds a record from the thread that is on `cpu`."""
        self.records.append(
            events.Record(ticks, cpu, debugid, self._running[cpu].tid, args, gate or debugid, True))

    def wake(self, ticks, cpu, thread):
        self.emit(ticks, cpu, events.MAKE_RUNNABLE, thread.tid, 31)

    def switch(self, ticks, cpu, thread, leaving=WAITING):
        outgoing = self._running[cpu]
        if thread == outgoing:
            return
        preempted = int(leaving == RUNNABLE)
        self.emit(ticks, cpu, events.SWITCH, preempted, thread.tid, 31, 31)
        self._running[cpu] = thread
        self.emit(ticks, cpu, events.DISPATCH, outgoing.tid, preempted,
                  RUNNABLE if outgoing == IDLE[cpu] else leaving)
        self.emit(ticks, cpu, events.CONTEXT_SWITCH, thread.tid, thread.pid)

    def start(self, ticks, cpu, thread):
        self.wake(ticks, cpu, thread)
        self.switch(ticks, cpu, thread)

    def idle(self, ticks, cpu):
        self.switch(ticks, cpu, IDLE[cpu])

    def sort(self):
        self.records.sort(key=lambda record: record[:2])

    def between(self, begin, end):
        return self.records[bisect.bisect_left(self.records, (begin,)):
                            bisect.bisect_left(self.records, (end,))]

    def cut(self, ticks):
        """Drops all that has not happened by `ticks`."""
        if self.end < ticks:
            return
        self.records = self.between(0, ticks)
        self.losses = [(begin, min(end, ticks)) for begin, end in self.losses if begin < ticks]
        if self.fatal_at and self.fatal_at > ticks:
            self.fatal_at = None
        self._running = list(IDLE)
        for record in self.records:
            if record.debugid == events.CONTEXT_SWITCH:
                self._running[record.cpu] = IDLE[0]._make(record.args)
        for cpu in range(len(IDLE)):
            self.idle(ticks, cpu)
