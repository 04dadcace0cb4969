"""The scripts that are playing, and the one recording that may be watching them."""
from ..clock import US
from ..images import Layout, System
from .user import User


class Kernel:
    def __init__(self, device):
        self.clock, self.table, self.heat = device.clock, device.table, device.heat
        self.version, self.load, self.quiet = device.version, device.args.load, device.args.quiet
        self.layout = Layout(System(device.version, device.build,
                                    (device.args.seed, device.number, next(device.boots))))
        self.user = User(self, device.args, device.truth, device.write_log, device.agenda)
        self.scripts = []
        self.recording = None

    def quiet_at(self, lane=None):
        """The earliest time from now at which a lane, or every lane, is free."""
        return max([self.clock.now()] + [script.end for script in self.scripts
                                         if lane in (None, script.lane)]) + 2 * US

    def play(self, script):
        horizon = self.recording.read_to if self.recording else self.clock.now()
        script.sort()
        self.scripts = [other for other in self.scripts if other.end >= horizon] + [script]

    def interrupt(self, process):
        for script in self.scripts:
            if script.process is process:
                script.cut(self.clock.now())
