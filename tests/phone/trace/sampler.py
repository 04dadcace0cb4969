"""Turns a script into the bytes that one configuration records, with the samples that it takes.

A sample is a request, made at once, and a stack, read when the thread next returns to user mode.
"""
import functools
import random

from ..processes import CORES, IDLE
from . import events
from .actor import RUN_LOOP, SERVING
from .config import SWITCHES
from .script import BY_TIME_AND_CORE

RUNNING, PREEMPTED, BLOCKING = 0xFFFC0003, 0xFFFD0002, 0xFFF90006
BY_TIMER, BY_EVENT = 0x01, 0x11
THREAD_ONLY, WITH_STACK = 1, 9
KERNEL_ENTRIES = {debugid >> 16 for debugid in (events.BSD_CALL, events.MACH_CALL,
                                                events.PAGE_FAULT)}
_IDLE = set(IDLE)


def _tails(cpu, thread, rows):
    """Records less their time, ready for `_stamp`."""
    return [b""] + [events.pack(0, cpu, debugid, thread.tid, args)[8:] for debugid, args in rows]


def _stamp(ticks, tails):
    return ticks.to_bytes(8, "little").join(tails)


@functools.lru_cache(maxsize=512)
def _request(cpu, thread, state, stacks, action, cause):
    samplers = WITH_STACK if stacks else THREAD_ONLY
    return _tails(cpu, thread, [
        *[(events.TIMER_HANDLER, ())] * (cause == BY_TIMER),
        (events.SAMPLE | events.START, (samplers, action, 0, cause)),
        *[(events.SAMPLE_THREAD, (thread.pid, thread.tid, 0, state))] * (thread not in _IDLE),
        (events.SAMPLE | events.END, (samplers,))])


class Sampler:
    """`layout` has the addresses for scripts that belong to no app."""

    def __init__(self, config, layout, started):
        self._config, self.layout, self._started = config, layout, started
        self._verdict = functools.lru_cache(maxsize=None)(
            lambda debugid: (config.records(debugid), config.samples(debugid)))

    def timer_ticks(self, begin, end):
        period = self._config.timer.period
        return range(begin + (self._started - begin) % period, end, period)

    def render(self, script):
        """Returns a sorted list of (ticks, cpu, bytes)."""
        config, verdict, pack, rows = self._config, self._verdict, events.pack, []
        layout = script.process and script.process.layout or self.layout
        threads = (config.stacks or config.timer) and _Threads(self, config, script, layout, rows)
        for ticks, cpu, debugid, thread, args, gate in script.records:
            if threads and cpu < CORES:
                threads.follow(ticks, cpu, debugid, thread, args)
            recorded, sampled = verdict(gate)
            if not recorded:
                continue
            data = pack(ticks, cpu, debugid, thread.tid, args)
            if sampled and gate == debugid and cpu < CORES and ticks > script.unsampled_until:
                state = RUNNING if debugid not in SWITCHES else PREEMPTED if args[0] else BLOCKING
                request = _request(cpu, thread, state, config.event_stacks, 1, BY_EVENT)
                data += _stamp(ticks, request)
                if config.event_stacks:
                    threads.owe_stack(thread, state == BLOCKING)
            rows.append((ticks, cpu, data))
        rows.sort(key=BY_TIME_AND_CORE)
        return rows


class _Threads:
    """Follows each thread's stack and mode through a script, adding timer samples and stacks."""

    def __init__(self, sampler, config, script, layout, rows):
        self._sampler, self._config, self._script = sampler, config, script
        self._layout, self._rows = layout, rows
        self._since, self._random = [0] * CORES, random.Random(0)
        self._stacks, self._owed, self._brackets = {}, {}, {}
        self._in_kernel, self._seen = set(), set(script.born)
        self._ran_until = {}

    def owe_stack(self, thread, blocking, tick=None):
        """A thread that stops outside any call is parked in one that the script leaves out."""
        if not thread.pid:
            return
        stack = self._stacks.get(thread, SERVING)
        if blocking and thread not in self._in_kernel:
            process = self._script.process
            main = process and process.app and thread == process.threads[0]
            stack = (*(RUN_LOOP if main else SERVING), "mach_msg_trap")
        beneath = ()
        if tick and thread not in self._in_kernel:
            # A script is rendered more than once, and a sample must be the same each time.
            self._random.seed(tick * 64 + self._layout.salt + thread.tid)
            own = self._script.process and thread.pid == self._script.process.pid
            beneath = (self._layout if own else self._sampler.layout).beneath(stack, self._random)
        self._owed[thread] = stack, beneath

    def _bracket(self, cpu, thread, stack):
        """In two parts, between which other cores' records may fall."""
        key = cpu, thread, stack
        if key not in self._brackets:
            flags, words = self._layout.words(*stack)
            rows = [(events.SAMPLE | events.START, (WITH_STACK, 1)),
                    (events.STACK_HEADER, (flags, len(words))),
                    *((events.STACK_DATA, words[at:at + 4]) for at in range(0, len(words), 4)),
                    (events.SAMPLE_THREAD, (thread.pid, thread.tid, 0, RUNNING)),
                    (events.SAMPLE | events.END, (WITH_STACK,))]
            self._brackets[key] = _tails(cpu, thread, rows[:3]), _tails(cpu, thread, rows[3:])
        return self._brackets[key]

    def _put(self, parts, cpu, at, until):
        """Spreads `parts` out from `at`, but not past the core's next record."""
        for tails in parts:
            at = min(at, until)
            self._rows.append((at, cpu, _stamp(at, tails)))
            at += 4
        return at

    def _answer(self, cpu, thread, at, until):
        if thread in self._owed and thread not in self._in_kernel:
            return self._put(self._bracket(cpu, thread, self._owed.pop(thread)), cpu, at, until)
        return at

    def _run(self, cpu, thread, since, until):
        timer, at = self._config.timer, self._answer(cpu, thread, since, until)
        if not timer or timer.pid not in (None, thread.pid):
            return
        left, self._ran_until[thread] = self._ran_until.get(thread, 0), until
        if timer.waiting and self._sampler.timer_ticks(left, since):
            # It is back on a core, and has missed a tick.
            request = _request(cpu, thread, RUNNING, timer.stacks, timer.action, BY_EVENT)
            at = self._put([request], cpu, at, until)
            if timer.stacks:
                self.owe_stack(thread, True)
                at = self._answer(cpu, thread, at, until)
        for tick in self._sampler.timer_ticks(max(since, self._script.unsampled_until), until):
            request = _request(cpu, thread, RUNNING, timer.stacks, timer.action, BY_TIMER)
            at = self._put([request], cpu, max(at, tick + cpu % 3), until)
            if timer.stacks and thread not in self._owed:
                self.owe_stack(thread, False, tick)
            at = self._answer(cpu, thread, at, until)

    def follow(self, ticks, cpu, debugid, thread, args):
        """`thread` has run since the core's previous record, and now makes this one."""
        since, self._since[cpu] = self._since[cpu], ticks
        if ticks > since and thread not in _IDLE:
            self._run(cpu, thread, since, ticks)
        if debugid == events.STACK:
            self._stacks[thread] = args
        elif debugid >> 16 in KERNEL_ENTRIES:
            (self._in_kernel.add if debugid & events.START else self._in_kernel.discard)(thread)
        elif debugid == events.DISPATCH and thread not in self._seen:
            # Its request was made when it stopped, in an earlier script.
            self._seen.add(thread)
            if self._config.event_stacks and ticks > self._script.unsampled_until:
                self.owe_stack(thread, True)
