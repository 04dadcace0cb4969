"""The CoreProfile tap, which carries the kernel trace."""
from ..clock import MS
from ..processes import CORES
from ..trace import containers
from ..trace.config import Config, Unusable
from ..trace.recording import Recording
from .base import PREFIX, Tap, selector

MESSAGE = "DTKTraceTapMessage"
FIRST_BLOCK_BYTES, BLOCK_BYTES = 1 << 20, 32 << 20
BUSY = {"lock": "_lockKPerf: could not lock kperf. Likely another session just started.",
        "priority": "Could not set the recording priority.", "reset": "Could not reset kperf"}


class CoreProfile(Tap):
    name = PREFIX + "coreprofilesessiontap"
    source = "kdebug"
    _recording = None

    def _obstacle(self):
        if self.device.kperf_refusals > 0:
            self.device.kperf_refusals -= 1
            return BUSY[self.device.args.kperf_wording]
        return BUSY["lock"] if self.device.kernel.recording else None

    @selector("start")
    def start(self):
        if self._recording:
            return self.fail("Tried to start a tap while it's already running")
        if self.config.get("bm", 1) not in (0, 1, 2):
            return self.fail(f"Unsupported buffer mode: {self.config['bm']}", 0x88000000)
        try:
            self._begin()
        except Unusable as cause:
            self.fail(str(cause), cause.status)
            self.tell(MESSAGE, k=7, sm={})

    def _begin(self):
        triggers = self.config.get("tc")
        self.tell(MESSAGE, k=0, tc=len(triggers) if isinstance(triggers, list) else 0, cc=CORES,
                  tv=65536)
        config, obstacle = Config(triggers, self.device.version), self._obstacle()
        if obstacle:
            raise Unusable("Failed to start the recording: " + obstacle)
        self._recording = Recording(self.device.kernel, config, self.config.get("bso"))
        self._held, self._first = b"", True
        self.note("started")
        stackshot = containers.stackshot(self.device.table, self.clock,
                                         self.device.kernel.layout.system)
        size = len(stackshot)
        if self.device.args.split_stackshot:
            size = -(-size // 128) * 64  # So that a careless reader takes the rest for records.
        for start in range(0, len(stackshot), size):
            self.push_bytes(stackshot[start:start + size])
        self.tell(MESSAGE, k=1024)
        self.tell(MESSAGE, k=7, sm={
            "triggerIDs": list(range(1, len(triggers) + 1)), "triggerUUIDs": config.uuids,
            "actionIDs": list(range(1, config.actions + 1)),
            "ktrace": containers.version3(self.clock)})
        if self.config.get("ur"):
            self.every(self.config["ur"] * MS, lambda: self._deliver() or self.heartbeat())
        else:
            self.every(200 * MS, self._hoard)

    def _hoard(self):
        self._held += self._recording.drain()
        if len(self._held) >= self._recording.buffer_bytes // 2:
            self._deliver()

    def _deliver(self):
        """Returns whether there was anything to send."""
        data, self._held = self._held + self._recording.drain(), b""
        if not data:
            return False
        if self._first:
            self._first = False
            data = containers.version2(self._recording.thread_map, self.clock.now()) + data
            self.push_bytes(data[:FIRST_BLOCK_BYTES])
            data = data[FIRST_BLOCK_BYTES:]
        for start in range(0, len(data), BLOCK_BYTES):
            self.push_bytes(data[start:start + BLOCK_BYTES])
        self.tell(MESSAGE, k=6)
        return True

    @selector("fetchDataNow")
    def fetch(self):
        if self._recording:
            self._deliver()

    def _release(self, reason):
        if self._recording:
            self._recording.close()
            self._recording = None
            self.note("stopped", reason=reason)

    @selector("stop")
    def stop(self):
        self.fetch()
        self._release("stop")
        self.finish()

    def close(self):
        super().close()
        self._release("disconnected")
