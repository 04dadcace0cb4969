"""Per-process network counters, whose replies run one request late."""
from collections import Counter

from .. import archive, processes
from ..clock import MS, SECOND
from .base import NUMBER, Service, selector

QUERY_TICKS = 20 * MS
STALE_TICKS = 19 * 60 * SECOND
PACKET_BYTES = 250


class Provider:
    """One for the whole phone: it outlives its clients, and so does its last result."""

    def __init__(self, clock, table, stale):
        self._clock, self._table, self._stale = clock, table, stale
        self._result = self._query = None
        self._query_ends = 0
        self._totals = {}  # By pid, so a process that takes a pid over inherits them.
        self._last_read = {}
        self.wrap = None

    def _growth(self, pid, ticks):
        process, growth = self._table.by_pid.get(pid), Counter()
        if process:
            ticks = max(ticks, process.started)
            for key in "rx", "tx":
                value = process.counters[key].read(ticks)
                growth[key] = value - self._last_read.get((process.unique_id, key), 0)
                self._last_read[process.unique_id, key] = value
        if self.wrap:
            growth[self.wrap] = -100
        return growth

    def _row(self, pid, ticks):
        totals, growth = self._totals.setdefault(pid, Counter()), self._growth(pid, ticks)
        row = {"pid": pid, "time": archive.Date(self._clock.cocoa(processes.whole_steps(ticks)))}
        totals.update(growth)
        for suffix, counts in ("", totals), (".delta", growth):
            for prefix, count in (("net.rx", counts["rx"]), ("net.tx", counts["tx"]),
                                  ("net", counts["rx"] + counts["tx"])):
                row[f"{prefix}.bytes{suffix}"] = count % 2**64
                row[f"{prefix}.packets{suffix}"] = count // PACKET_BYTES % 2**64
        return row

    def sample(self, pids):
        now = self._clock.now()
        if self._stale:
            earlier = pids if self._stale == "own" else [self._table.named(processes.DAEMON).pid]
            self._query = {pid: self._row(pid, now - STALE_TICKS) for pid in earlier}
            self._stale = None
        if now >= self._query_ends:
            self._result, self._query = self._query, {pid: self._row(pid, now) for pid in pids}
            self._query_ends, self.wrap = now + QUERY_TICKS, None
        return self._result


class NetworkGauge(Service):
    name = "com.apple.xcode.debug-gauge-data-providers.NetworkStatistics"
    source = "process-net"
    polled_sources = {"sampleAttributes:forPIDs:": source}

    @selector("startSamplingForPIDs:", list)
    def start(self, pids):
        return pids

    @selector("stopSamplingForPIDs:", list)
    def stop(self, pids):
        return pids

    @selector("sampleAttributes:forPIDs:", (list, dict), list)
    def sample(self, _attributes, pids):
        if not all(isinstance(pid, NUMBER) for pid in pids):
            raise self.unable("sampleAttributes:forPIDs:", "a pid is not a number")
        return self.device.gauge.sample(pids)
