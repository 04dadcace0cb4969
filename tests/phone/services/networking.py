"""Device-wide network flows, reported in one-second slots."""
import itertools
import socket
import struct

from ..clock import SECOND
from .base import NUMBER, PREFIX, Service, selector
from .gauge import PACKET_BYTES

INTERFACE, CONNECTION, UPDATE = range(3)
TCP, UDP = 1, 2
WIFI, CELLULAR = (14, "en0"), (3, "pdp_ip0")


def _ipv4(address, port):
    return struct.pack(">BBH4s8x", 16, 2, port, socket.inet_aton(address))


def _ipv6(address, port):
    return struct.pack(">BBH4x16s4x", 28, 30, port, socket.inet_pton(socket.AF_INET6, address))


class Networking(Service):
    """Each process with traffic has one flow: TCP on Wi-Fi for apps, cellular UDP for daemons."""
    name = PREFIX + "networking"
    version = 2
    source = "device-net"
    _started = None

    def _open_flows(self):
        """Returns the flows, having described the new ones and then their interfaces."""
        busy = [p for p in self.device.table.by_pid.values()
                if p.counters["rx"].rate or p.counters["tx"].rate]
        interfaces = {}
        for process in busy:
            if process not in self._flows:
                serial = self._flows[process] = next(self._serials)
                if process.app:
                    ends = [_ipv6("2001:db8::1", 50000), _ipv6("2001:db8::2", 443)]
                else:
                    ends = [_ipv4("192.0.2.1", 50001), _ipv4("198.51.100.7", 443)]
                index, name = WIFI if process.app else CELLULAR
                interfaces[index] = name
                self.push([CONNECTION, ends + [index, -2, 131072, 0, serial,
                                               TCP if process.app else UDP]])
        for index in sorted(interfaces.keys() - self._interfaces):
            self._interfaces.add(index)
            self.push([INTERFACE, [index, interfaces[index]]])
        return busy

    def _update(self, process, slot, received, sent):
        counts = [-(-received // PACKET_BYTES), received, -(-sent // PACKET_BYTES), sent]
        if slot in self.device.args.null_slots:
            counts[:2] = None, None
        extras = [0, 0, 0, 0.0185, 0.01675] if process.app else [None] * 5
        self.push([UPDATE, counts + extras + [self._flows[process], slot]])

    def _round(self):
        """A round carries one second of traffic, or more after rounds that were silenced."""
        slot = self._slot + 1
        if self._stalled:
            slot = max(slot, round((self.clock.now() - self._started) / SECOND) - 2)
        seconds, history = slot - self._slot, self._slot < -1
        self._slot, self._stalled = slot, False
        for process in self._open_flows():
            counters = process.counters["rx"], process.counters["tx"]
            if history:
                self._update(process, -1, *(c.read(self.clock.now()) for c in counters))
            elif slot not in self.device.args.silent_slots:
                self._update(process, slot, *(c.rate * seconds for c in counters))

    def on_silence(self):
        self._stalled = True

    @selector("startMonitoring")
    def start(self):
        if self._started is None:
            self._started, self._slot, self._stalled = self.clock.now(), -2, False
            self._flows, self._interfaces, self._serials = {}, set(), itertools.count(2, 5)
            self._open_flows()
            self.every(SECOND, self._round)

    @selector("stopMonitoring")
    def stop(self):
        self._started = None
        self.cancel_timers()

    @selector("setTargetPID:", NUMBER)
    def set_target(self, _pid):
        """Flows whose pid is hidden pass all the same, and here every pid is."""
