"""Simulated decoded records with samples, as xnu lays them out. A tick is a microsecond.

As a program it runs the calls on stdin, which are Trace's methods, and prints the capture.
Times are in ms. The app is Shop, pid 812, and its main thread is 100.
"""
import json
import struct
import sys
import uuid
from pathlib import Path

ZERO = 10_000_000
TIMER, SWITCH = 2, 1  # the triggers' actions
# The boundaries of a launch whose phases are 1-31, 31-45, 50-85, didFinishLaunching 92-192, the
# scene 85-92 and 192-218, and the first frame 218-240.
LAUNCH = [(1, 0x1F070034, 0), (31, 0x2BDC0010, 10), (45, 0x1F070006, 0), (50, 0x2B870168, 0x32),
          (85, 0x2B870054, 0), (92, 0x2B870064, 0), (192, 0x2B870068, 0), (218, 0x2B870030, 0),
          (240, 0x31CA0006, 0)]


def ticks(ms):
    return ZERO + round(ms * 1000)


def words_of(data):
    return struct.unpack(f"<{len(data) // 8}Q", data)


def event_line(time, tid, debugid, args, cpu=0):
    hexes = ",".join(f'"{word:#x}"' for word in (*args, 0, 0, 0, 0)[:4])
    return (f'{{"type":"kdebug","ticks":{time},"tid":{tid},"cpu":{cpu},"id":"{debugid:#010x}",'
            f'"code":{debugid >> 2 & 0x3fff},"func":{debugid & 3},"args":[{hexes}]}}\n')


def record_line(kind, **fields):
    return json.dumps({"type": kind, **fields}, separators=(",", ":")) + "\n"


OPENING = (record_line("capture", format=1, captureId="c1", labels={"phone": "simulated"})
           + record_line("clock", numer=1000, denom=1))
CLOSING = record_line("end", reason="done")


class Trace:
    def __init__(self):
        self.lines = []  # (ticks, text)
        self.addresses = {}

    def event(self, ms, tid, debugid, *args, cpu=0):
        self.lines.append((ticks(ms), event_line(ticks(ms), tid, debugid, args, cpu)))

    def record(self, ms, kind, /, **fields):
        self.lines.append((ticks(ms), record_line(kind, **fields)))

    def gap(self, start, end, cause="host"):
        self.record(end, "gap", cause=cause, fromTicks=ticks(start), toTicks=ticks(end))

    def thread(self, tid, pid=812, name="Shop"):
        self.record(-1000, "thread", tid=tid, pid=pid, process=name)

    def start(self, ms=0, tid=100, pid=812, name="Shop"):
        self.event(ms, tid, 0x07000008, pid)
        self.event(ms, tid, 0x07010008, *words_of(name.encode().ljust(32, b"\0")))

    def launch(self, ms=0, tid=100, pid=812, name="Shop", without=()):
        self.start(ms, tid, pid, name)
        for offset, debugid, argument in LAUNCH:
            if offset not in without:
                self.event(ms + offset, tid, debugid, argument)

    def timer(self, ms, period=1):
        self.event(ms, 7, 0x25030000, 0, 0, round(period * 1000), TIMER)

    def request(self, ms, tid=100, pid=812, flags=0x01, state=1, samplers=9):
        self.event(ms, tid, 0x25000001, samplers, SWITCH if flags & 0x10 else TIMER, 0, flags)
        self.event(ms, tid, 0x25010004, pid, tid, 0, state | (~state & 0xFFFF) << 16)
        self.event(ms, tid, 0x25000002, samplers)

    def stack(self, ms, words, lr=0, tid=100, pid=812, flags=0x45, resumes=(), index=0, step=0):
        """Its records are `step` ms apart."""
        data = [*words, lr, *resumes]
        records = [(0x25000001, 9, TIMER), (0x25020018, flags, len(words) + 1, index, len(resumes)),
                   *((0x25020010, *data[at:at + 4]) for at in range(0, len(data), 4)),
                   (0x25010004, pid, tid, 0, 0xFFFE0001), (0x25000002, 9)]
        for number, record in enumerate(records):
            self.event(ms + number * step, tid, *record)

    def sample(self, ms, words, lr=0, tid=100, pid=812, **more):
        self.request(ms, tid, pid)
        self.stack(ms + 0.01, words, lr, tid, pid, **more)

    def leave(self, ms, tid=100, pid=812, waits=True):
        """The thread leaves its core, and is dispatched 10 us later."""
        self.event(ms, tid, 0x01400000, 0 if waits else 1, 7)
        self.request(ms, tid, pid, flags=0x11, state=4 if waits else 2)
        self.event(ms + 0.01, 7, 0x01400080, tid, 0, 1 if waits else 4)

    def wait(self, ms, length, tid=100, pid=812):
        """It is blocked from `ms` for just that long, and runs again 10 us later."""
        self.leave(ms - 0.01, tid, pid)
        self.event(ms + length, 7, 0x01400018, tid)
        self.event(ms + length + 0.01, 7, 0x01400000, 0, tid)

    def image(self, identity, address, path=None, ms=2, tid=100, debugid=0x1F050000):
        if path:
            text = path.encode("utf-8", "surrogateescape")
            data = words_of(bytes(8) + struct.pack("<Q", 0x70AC << 48) + text
                            + bytes(-(len(text) + 16) % 32))
            for at in range(0, len(data), 4):
                func = (at == 0) | (at + 4 == len(data)) << 1
                self.event(ms, tid, 0x07010000 | func, *data[at:at + 4])
        raw = uuid.UUID(identity) if isinstance(identity, str) else uuid.UUID(int=identity)
        self.event(ms, tid, debugid, *words_of(raw.bytes), address)
        self.event(ms, tid, debugid + 4, 0, 0x70AC << 48 if path else 0)

    def load(self, facts, address, path=None, **more):
        """Announces a built image, from what LLVM's tools said of it: see describe()."""
        identity, base, *symbols = Path(facts).read_text().splitlines()
        self.image(identity, address, path, **more)
        for symbol in symbols:
            value, _, name = symbol.split(" ", 2)
            self.addresses[name.removeprefix("_")] = int(value, 16) - int(base, 16) + address

    def at(self, function, offset=0):
        return self.addresses[function] + offset

    def body(self):
        return [text for _, text in sorted(self.lines, key=lambda line: line[0])]

    def text(self):
        return "".join([OPENING, *self.body(), CLOSING])


if __name__ == "__main__":
    trace = Trace()
    exec(sys.stdin.read(), {name: getattr(trace, name) for name in dir(trace)})
    sys.stdout.write(trace.text())
