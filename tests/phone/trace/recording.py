"""One tracing session: the filter, the samples that it triggers, and what the buffer loses."""
from ..clock import MS
from . import containers, events, scenes
from .load import Load

ALWAYS_ON = 0x07, 0x25
DEFAULT_BUFFER_BYTES = 64 << 20


def _covers(value, debugid):
    return value >> 24 == 0xFF or value >> 16 in (debugid >> 16, debugid >> 16 | 0xFF)


def _triggers(value, debugid):
    whole = 0xFF in (value >> 24, value >> 16 & 0xFF) or value & 0xFFFC == 0xFFFC
    return _covers(value, debugid) and (whole or value & 0xFFFC == debugid & 0xFFFC)


class Recording:
    """`values` is the kdf2 filter, or None for everything. Owns kperf until it is closed."""

    def __init__(self, kernel, values, actions=(), buffer_bytes=None):
        self._kernel = kernel
        self._values = [0xFFFFFFFF] if values is None else list(values)
        self._samples = bool(actions)
        self._stacks = any(action[:1] == [1] for action in actions)
        self._verdicts = {}
        self._pids = {}
        self._dead_at = float("inf")
        self._load = kernel.load and Load(kernel.table, kernel.load, lambda d: self._verdict(d)[0])
        self._period = int(min(50, 10 * max(1, kernel.clock.speed))) * MS
        self.buffer_bytes = buffer_bytes or DEFAULT_BUFFER_BYTES
        self.thread_map = containers.thread_map(kernel.table)
        self.read_to = self._started = kernel.clock.now()
        kernel.recording = self

    def close(self):
        self._kernel.recording = None

    def die(self, ticks):
        """The kernel turns tracing off, and tells nobody."""
        self._dead_at = min(self._dead_at, ticks)

    def _verdict(self, debugid):
        """Whether an event is recorded, and whether it takes a sample."""
        if debugid not in self._verdicts:
            self._verdicts[debugid] = (
                debugid >> 24 in ALWAYS_ON or any(_covers(v, debugid) for v in self._values),
                self._samples and debugid >> 24 != 0x25
                and any(_triggers(v, debugid) for v in self._values[:32]))
        return self._verdicts[debugid]

    def _encode(self, record):
        rows = [(record.debugid, record.args)]
        if record.sampled and self._verdict(record.debugid)[1] and record.tid in self._pids:
            stack = [(events.STACK_HEADER, (1, 4)),
                     (events.STACK_DATA, (0x1A0001000, 0x1A0002000, 0x104004000, 0x104005000))]
            rows += [(events.SAMPLE | events.START, (1, 1)),
                     (events.SAMPLE_THREAD, (self._pids[record.tid], record.tid, 0, 1)),
                     *stack * self._stacks, (events.SAMPLE | events.END, (1,))]
        return b"".join(events.pack(record.ticks, record.cpu, debugid, record.tid, args)
                        for debugid, args in rows)

    def _read(self, begin, end):
        kernel = self._kernel
        scripts = kernel.scripts + [scenes.background(kernel.table, self._period, begin, end)]
        records = [record for script in scripts for record in script.between(begin, end)
                   if self._verdict(record.gate)[0]]
        records.sort(key=lambda record: record[:2])
        encoded = [(record.ticks, record.cpu, self._encode(record)) for record in records]
        if self._load:
            return self._load.merge(begin, end, encoded)
        return [data for _, _, data in encoded]

    def _losses(self, begin, end):
        losses = [loss for script in self._kernel.scripts for loss in script.losses]
        if self._load:
            oldest = end - self.buffer_bytes // events.SIZE * self._load.step
            if oldest > begin:
                losses.append((begin, oldest))
        return sorted(loss for loss in losses if loss[0] < end and loss[1] >= begin)

    def drain(self):
        """Returns the records since the last call, in order of time."""
        begin, self.read_to = self.read_to, self._kernel.clock.now()
        self._pids = {}
        for script in self._kernel.scripts:
            self._pids.update(record.args for record in script.records
                              if record.debugid == events.CONTEXT_SWITCH)
            if script.fatal_at and self._started < script.fatal_at <= self.read_to:
                self.die(script.fatal_at)
        end, parts = min(self.read_to, self._dead_at), []
        for first, last in self._losses(begin, end):
            if first > begin:
                parts += self._read(begin, first)
            if begin <= last < end:
                parts.append(events.pack(last, 0, events.LOST_EVENTS, 0))
            begin = max(begin, last)
        if begin < end:
            parts += self._read(begin, end)
        return b"".join(parts)
