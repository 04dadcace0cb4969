"""One phone: its identity, its parts and its cable."""
import contextlib
import random
import socket
import sys
import threading

from . import processes, relays
from .agenda import Agenda
from .clock import SECOND, Clock
from .heat import Heat
from .instruments import Connection
from .lifecycle import Lifecycle
from .relays import diagnostics
from .services import gauge, graphics, sysmon
from .trace.kernel import Kernel


def _loopback_address():
    """Hosts dial a fixed port, so phones that run at once need an address each."""
    if sys.platform != "linux":
        return "127.0.0.1"
    return "127." + ".".join(str(random.SystemRandom().randint(2, 254)) for _ in range(3))


class Device(Lifecycle):
    def __init__(self, args, journal, number=1):
        super().__init__(args, number)
        self.args, self.number, self.dir = args, number, args.dir
        self.udid = f"00008110-{number:016X}"
        self.ios, self.model = args.ios, args.model
        self.version = tuple(int(part) for part in (args.ios + ".0").split(".")[:3])
        self.build = f"{self.version[0] + 4}S{self.version[1]}{self.version[2]}"
        self.link = args.link if args.link != "mixed" else "usb" if number == 1 else "wifi"
        self.address = None if self.link == "usb" else _loopback_address()
        self.developer_mode = not args.no_developer_mode
        self.image_mounted = self.developer_mode and not args.no_image
        self.never_unlocked = args.never_unlocked
        self.locked = args.locked or args.never_unlocked
        self.kperf_refusals = args.kperf_busy
        self.plugged, self.unplug_mid_message = True, False
        self.lock = threading.RLock()
        self.lockdown = None
        self.services = {}
        self.on_plug, self.on_boot = [], []
        self.tunnels = []
        self.silenced, self.injected = set(), {}
        self.to_cancel, self.to_ignore = set(), set()
        self._journal = journal
        self._sockets = set()
        self.boot(uptime_seconds=86400)
        relays.attach(self)
        for seconds, level in args.thermal:
            self.heat.change(self.clock.now() + round(seconds * SECOND), level)
        for bundle_id in args.running:
            self.adopt(self.apps[bundle_id])
        self.truth("figures", app=processes.APP_RATES, daemon=processes.DAEMON_RATES,
                   cpuPercent=processes.APP_CPU_PERCENT, footprint=processes.APP_FOOTPRINT,
                   resident=processes.APP_RESIDENT, deviceCpuPercent=sysmon.CORE_PERCENT,
                   memoryUsed=sysmon.MEMORY_USED, leak=args.leak, gpu=graphics.FIGURES,
                   fps=args.fps)

    def boot(self, uptime_seconds):
        self.clock = Clock(uptime_seconds, self.args.speed)
        self.agenda = Agenda(self.clock, self.lock)
        self.heat = Heat(self.truth)
        self.battery = diagnostics.Battery(self)
        self.table = processes.Table(self.args.daemons)
        self.kernel = Kernel(self)
        self.gauge = gauge.Provider(self.clock, self.table, self.args.stale_gauge)
        self._connections = self.launches_since_boot = 0

    def reboot(self, away_seconds=0):
        """Goes off the cable, and comes back after that many of the phone's seconds."""
        def come_back():
            with self.lock:
                self.boot(uptime_seconds=30)
                for action in self.on_boot:
                    action(self)
                self.plug()
        self.unplug()
        self.agenda.clear()
        if away_seconds:
            timer = threading.Timer(away_seconds / self.args.speed, come_back)
            timer.daemon = True
            timer.start()
        else:
            come_back()

    def log(self, event, **fields):
        self._journal.log(event, device=self.udid, **fields)

    def truth(self, kind, **fields):
        self._journal.truth(kind, device=self.udid, **fields)

    def register_service(self, name, handler, tls=True):
        """Adds a lockdown service. `handler` gets a connected socket, on a thread of its own."""
        self.services[name] = handler, tls

    def serve_instruments(self, sock):
        """Speaks DTX on `sock` until it closes."""
        with self.lock:
            self._connections += 1
            number = self._connections
        if number > self.args.connection_limit:
            return self.log("instruments", state="broken", connection=number)
        with self.cable(sock):
            Connection(self, sock, number).serve()

    @contextlib.contextmanager
    def cable(self, sock):
        """While this lasts, unplugging the phone breaks `sock`."""
        with self.lock:
            self._sockets.add(sock)
        try:
            yield
        finally:
            with self.lock:
                self._sockets.discard(sock)

    def plug(self, plugged=True):
        with self.lock:
            self.plugged, self.unplug_mid_message = plugged, False
            for action in self.on_plug:
                action(self)
            self.log("cable", plugged=plugged)

    def unplug(self):
        with self.lock:
            self.plug(False)
            for sock in self._sockets:
                with contextlib.suppress(OSError):
                    # The plain method, because a TLS socket's state belongs to its own thread.
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)
