"""Traces made with no sockets and no waiting: for a file, or for a test that imports this."""
from . import control, options, symbols
from .clock import MS, SECOND
from .device import Device
from .journal import Journal
from .trace import containers
from .trace.config import Config
from .trace.recording import Recording

LIGHT = [0x1F070034, 0x2BDC0010, 0x2B87FFFC, 0x31CA0000, 0x2B65FFFC]
DEEP = LIGHT + [subclass << 16 | 0x3FFC for subclass in (
    0x1F05, 0x1F08, 0x0140, 0x0130, 0x0105, 0x040C, 0x010C, 0x0301, 0x0302)]
RUNTIME = [0x2B65FFFC] + [subclass << 16 | 0x3FFC for subclass in (
    0x3180, 0x31CA, 0x2111, 0x210A, 0x262A, 0x0401, 0x0120, 0x0121)]
SAMPLES, STACKS = [[3], [0], [2]], [[1, 1, 0]]
PRESETS = {"minimal": (LIGHT, []), "light": (LIGHT, SAMPLES), "deep": (DEEP, SAMPLES),
           "profile": (DEEP, SAMPLES + STACKS), "runtime": (RUNTIME, [])}


def _triggers(args):
    values, actions = PRESETS[args.preset]
    interval = 10 if args.stacks else args.interval
    timer = {"tk": 1, "uuid": "1", "si": round(interval * 1e6), "ta": STACKS}
    return [{"tk": 3, "uuid": "0", "kdf2": values + [0x210A3FFC] * bool(args.signpost),
             "ta": actions}] + [timer] * (args.preset == "profile" or args.stacks)


class Recorder:
    """A phone that is being traced, whose clock moves only when it is asked for more.

    It takes the phone's switches. What its methods return joins into one whole trace.
    """

    def __init__(self, *switches, args=None):
        self._args = args or options.parser().parse_args(["--dir", "", *map(str, switches)])
        self._args.speed = 0
        self.truth = []
        self._journal = args and Journal(args.dir)
        self.device = Device(self._args, self._journal or _Notebook(self.truth))
        self._recording = Recording(self.device.kernel,
                                    Config(_triggers(self._args), self.device.version))

    def opening(self):
        """All of a trace file that comes before its records."""
        return containers.opening(self._args.container, self._recording.thread_map,
                                  self.device.clock)

    def command(self, line):
        control.obey([self.device], line)

    def wait(self, seconds):
        """Returns the records up to that much later."""
        self.device.agenda.advance_to(self.device.clock.now() + round(seconds * SECOND))
        return self._recording.drain()

    def launch(self):
        """Returns the records of one more launch, and its truth."""
        device, app = self.device, self.device.apps[self._args.app]
        if device.table.named(app.bundle_id):
            device.kill(device.table.named(app.bundle_id))
        device.agenda.advance_to(device.clock.now() + 50 * MS)
        truth = device.run(device.create(app))
        device.agenda.advance_to(device.kernel.quiet_at() + 50 * MS)
        return self._recording.drain(), truth


class _Notebook:
    """A journal that keeps the truth in a list."""

    def __init__(self, lines):
        self._lines = lines

    def log(self, event, **fields):
        """Nobody asks an offline phone anything."""

    def truth(self, kind, **fields):
        self._lines.append({"type": kind, **fields})


def _blocks(recorder, args):
    for _ in range(args.launches):
        yield recorder.launch()[0]
    whole, rest = divmod(args.seconds, 1)
    for _ in range(int(whole)):
        yield recorder.wait(1)
    yield recorder.wait(rest)


def write_trace(args):
    recorder = Recorder(args=args)
    app = recorder.device.apps[args.app]
    if args.write_source:
        symbols.write_source(args.write_source, app, args.functions)
    if args.write_symbols:
        symbols.write_symbols(args.write_symbols, recorder.device.layout_of(app))
    if not args.write_trace:
        return 0
    with open(args.write_trace, "wb") as file:
        for number, records in enumerate(_blocks(recorder, args)):
            if number == 0:
                file.write(recorder.opening())
            if records:
                file.write(containers.events_chunk(records) if args.container == 3 else records)
    return 0
