"""One thread acting out its part, which remembers how it spent every tick."""
import itertools

from ..clock import MS, US
from ..processes import IDLE
from . import events
from .script import RUNNABLE, WAITING

ZERO_FILL, PAGE_IN, CACHE_HIT = 1, 2, 4
_string_ids = itertools.count(0x70AC << 48 | 1)


class Actor:
    """`rival` takes the core while this thread is off it. Without `random`, it never is."""

    def __init__(self, script, thread, cpus, now, random=None, rival=None):
        self.script, self.thread, self.now = script, thread, now
        self.cpu = cpus[0]
        self.stretches = []  # (state, begin, end), for "blocked", "runnable" and "rival"
        self.page_ins = []
        self._cpus, self._random, self._rival = cpus, random, rival
        self._pair_ids = itertools.count(1)
        script.start(now, self.cpu, thread)
        self.now += US

    def emit(self, debugid, *args, gate=None):
        """Returns the record's time."""
        self.script.emit(self.now, self.cpu, debugid, *args, gate=gate)
        self.now += 3
        return self.now - 3

    def emit_name(self, debugid, name):
        self.emit(debugid, *events.text_words(name.encode()))

    def begin(self, debugid, *args):
        """Opens one of dyld's spans. Returns a function that closes it and gives its ends."""
        pair = next(self._pair_ids)
        begin = self.emit(debugid | events.START, pair, *args)
        return lambda *results: (begin, self.emit(debugid | events.END, pair, *results))

    def string(self, debugid, text):
        """Announces a global string and returns its id."""
        identifier, data = next(_string_ids), text.encode()
        rows = [(debugid, identifier, *events.text_words(data, 2))]
        rows += [events.text_words(data[at:]) for at in range(16, len(data), 32)]
        for index, row in enumerate(rows):
            func = (index == 0) * events.START | (index == len(rows) - 1) * events.END
            self.emit(events.GLOBAL_STRING | func, *row, gate=debugid)
        return identifier

    def retire(self, debugid, identifier):
        self.emit(events.GLOBAL_STRING | 3, debugid, identifier, gate=debugid)

    def leave(self):
        self.script.idle(self.now, self.cpu)

    def step_aside(self, blocked, runnable):
        """Goes off the core, and comes back on any of its cores."""
        script, left = self.script, self.now
        busy = not blocked or (blocked < 50 * MS and self._random.random() < 0.5)
        script.switch(left, self.cpu, self._rival if busy else IDLE[self.cpu],
                      WAITING if blocked else RUNNABLE)
        if blocked:
            script.wake(left + blocked, self.cpu, self.thread)
        self.now += blocked + runnable
        self.stretches += [("blocked", left, left + blocked),
                           ("runnable", left + blocked, self.now)]
        if busy:
            self.stretches.append(("rival", left, self.now))
        cpu = self._random.choice(self._cpus)
        if cpu != self.cpu:
            self.leave()
        self.cpu = cpu
        script.switch(self.now, cpu, self.thread)
        self.now += US

    def _fault(self, kind, ticks):
        address = 0x110000000 + self._random.randrange(1 << 14) * 0x4000
        self.emit(events.PAGE_FAULT | events.START, 0, address)
        if kind == PAGE_IN:
            self.step_aside(ticks - ticks // 8, ticks // 8)
            self.page_ins.append(self.now)
        self.emit(events.PAGE_FAULT | events.END, 0, address, 0, kind)

    def _hold_up(self, ticks):
        self._fault(self._random.choice([ZERO_FILL, CACHE_HIT]), 0)
        cause = self._random.randrange(3)
        if cause == 0:
            self._fault(PAGE_IN, ticks)
        elif cause == 1:
            self.step_aside(ticks - ticks // 5, ticks // 5)
        else:
            self.step_aside(0, ticks)

    def work_until(self, end):
        """Over a millisecond of work is held up now and then, for about 30% of the time."""
        start, length = self.now, end - self.now
        if self._random and length > MS:
            count = min(length // (8 * MS) + 1, 200)
            for index in range(count):
                self.now = start + length * index // count + length // count // 4
                self._hold_up(int(length / count * self._random.uniform(0.15, 0.45)))
        self.now = max(self.now, end)

    def work(self, ticks):
        self.work_until(self.now + ticks)

    def account(self, spans):
        """Ticks in each state, and page-ins, over a list of (begin, end)."""
        totals = dict.fromkeys(["blocked", "runnable", "rival"], 0)
        for begin, end in spans:
            for state, first, last in self.stretches:
                totals[state] += max(0, min(end, last) - max(begin, first))
        return totals, sum(begin < at < end for at in self.page_ins for begin, end in spans)
