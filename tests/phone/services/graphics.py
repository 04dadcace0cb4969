"""GPU statistics for the whole phone."""
import itertools

from ..clock import MS, US
from .base import NUMBER, PREFIX, Service, selector

FIGURES = {"Device Utilization %": 40, "Renderer Utilization %": 35, "Tiler Utilization %": 12,
           "TiledSceneBytes": 196608, "SplitSceneCount": 0, "recoveryCount": 0,
           "Alloc system memory": 74399744, "In use system memory": 45809664,
           "Allocated PB Size": 4063232}
MEMORY_KEYS = "Alloc system memory", "In use system memory", "Allocated PB Size"
OLD_EXTRAS = {"CommandBufferRenderCount": 31, "textureCount": 976, "gartUsedBytes": 45383680,
              "contextGLCount": 0, "hardwareWaitTime": 0}
NEW_EXTRAS = {"In use system memory (driver)": 0, "lastRecoveryTime": 0}


class Graphics(Service):
    name = PREFIX + "graphics.opengl"
    source = "gpu"
    _tenths = 10

    def _statistics(self):
        if self.device.version < (15,):
            return {**{k: v for k, v in FIGURES.items() if k not in MEMORY_KEYS}, **OLD_EXTRAS}
        return {**FIGURES, **NEW_EXTRAS} if self.device.version >= (18,) else FIGURES

    @selector("setSamplingRate:", NUMBER)
    def set_rate(self, tenths):
        self._tenths = int(tenths)

    @selector("startSamplingAtTimeInterval:", NUMBER)
    def start(self, _ignored):
        started = self.clock.now()
        rates = itertools.chain([0], itertools.cycle(self.device.args.fps))

        def sample():
            self.push({**self._statistics(), "IOGLBundleName": "Built-In",
                       "CoreAnimationFramesPerSecond": next(rates),
                       "XRVideoCardRunTimeStamp": (self.clock.now() - started) // US},
                      expects_reply=True)
        if self.source not in self.device.silenced:
            sample()
        self.every((self._tenths * 100 + 10) * MS, sample)

    @selector("stopSampling")
    def stop(self):
        self.cancel_timers()

    @selector("availableStatistics")
    def available(self):
        return {"global": list(self._statistics()), "process": []}

    @selector("driverNames")
    def drivers(self):
        return ["Built-In"]
