"""The phone's clocks: mach ticks, and a wall clock tied to them."""
import contextlib
import time

NUMER, DENOM = 125, 3
SECOND = 24_000_000
MS = SECOND // 1000
US = MS // 1000
ASLEEP = 3600 * SECOND  # How far continuous time is ahead of mach time.
COCOA_EPOCH = 978307200


def to_ms(ticks):
    return ticks / MS


class Clock:
    """Runs `speed` times as fast as the host's. With speed 0 only `advance_to` moves it."""

    def __init__(self, uptime_seconds, speed):
        self.speed = speed
        # One value, so that other threads never see half of a change: ticks, host time, speed.
        self._origin = uptime_seconds * SECOND, time.monotonic(), speed
        self._boot_time = int(time.time()) - uptime_seconds

    def now(self):
        ticks, since, speed = self._origin
        return ticks + int((time.monotonic() - since) * speed * SECOND)

    def advance_to(self, ticks):
        self._origin = max(ticks, self.now()), time.monotonic(), self._origin[2]

    @contextlib.contextmanager
    def at_host_speed(self):
        """For work that grows with the time passed: at full speed it might never catch up."""
        self._origin = self.now(), time.monotonic(), min(self.speed, 1)
        try:
            yield
        finally:
            self._origin = self.now(), time.monotonic(), self.speed

    def step(self, seconds):
        """Sets the wall clock forward, or back."""
        self._boot_time += seconds

    def unix(self, ticks):
        return self._boot_time + ticks / SECOND

    def cocoa(self, ticks):
        return self._boot_time - COCOA_EPOCH + ticks / SECOND

    def host_seconds(self, ticks):
        return ticks / SECOND / self.speed
