"""The capture of `kdt watch --stacks` on a simulated app that is in use for half of each minute.

One minute of the simulated phone's trace is repeated at later and later times. In each repeat some
frames of its stacks are new, so that distinct stacks never stop coming.
"""
import array
import bisect
import random

from helpers import samples
from phone import symbols
from phone.clock import SECOND
from phone.offline import Recorder
from phone.trace import containers, events
from soak.day import Day

TURN_SECONDS, NEW_STACKS = 60, 100
USE = ("scroll=9,stutter,hang=0.6,scroll=9.4,idle=14,scroll=3,spin=2,hitch,scroll=4,idle=15,"
       "scroll=100")


class Watch(Day):
    def __init__(self, symbols_folder):
        super().__init__()
        recorder = Recorder("--daemons", 0, "--ios", 26, "--preset", "runtime", "--stacks",
                            "--running", samples.APP, "--neighbours", "--use", USE)
        device, process = recorder.device, recorder.device.table.named(samples.APP)
        self.app, start = process.pid, device.clock.now()
        self.stackshot = containers.stackshot(device.table, device.clock, process.layout.system)
        symbols.write_symbols(symbols_folder, process.layout)
        self.opening, self.words = recorder.opening(), array.array("Q")
        for _ in range(TURN_SECONDS):
            self.words.frombytes(recorder.wait(1))
        times = self.words[::8]
        self.starts = [8 * bisect.bisect_left(times, start + second * SECOND)
                       for second in range(TURN_SECONDS)] + [len(self.words)]
        ids = [word & 0xFFFFFFFF for word in self.words[6::8]]
        self.swaps = [8 * at for at, debugid in enumerate(ids) if debugid == events.ON_GLASS]
        self.innermost = [8 * at + 9 for at, debugid in enumerate(ids)
                          if debugid == events.STACK_HEADER and ids[at + 1] == events.STACK_DATA]
        self.random = random.Random(1)

    def begin(self):
        self.add("capture", format=1, captureId="simulated-watch", labels={}, tool="soak",
                 mode="passive-observation", device={"model": "SimulatedPhone1,1"})
        self.add("clock", numer=125, denom=3)
        self.start_sources(self.stackshot)
        self.raw("kdebug", self.opening)

    def gauges(self):
        """The app stays in front, and sysmon's times are in the phone's ticks."""
        values = dict(super().gauges(), proclist=samples.proclist(0, self.app))
        values["sysmon"][0]["EndMachAbsTime"] = (self.second + 1) * SECOND
        return values.items()

    def next_turn(self):
        words, shift = self.words, TURN_SECONDS * SECOND
        words[::8] = array.array("Q", [ticks + shift for ticks in words[::8]])
        for at in self.swaps:
            shown = (words[at + 3] << 32) + words[at + 4] + shift
            words[at + 3], words[at + 4] = divmod(shown, 2**32)
        for at in self.random.sample(self.innermost, NEW_STACKS):
            words[at] ^= self.random.randrange(1024) << 2

    def trace(self):
        at = self.second % TURN_SECONDS
        if self.second and at == 0:
            self.next_turn()
        self.raw("kdebug", self.words[self.starts[at]:self.starts[at + 1]].tobytes())
