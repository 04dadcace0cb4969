"""Cuts a small input at every byte. Usage: cut.py KIND.

All that was whole before the cut must come out, then a truncated end, with exit 3. Only where a
format has no end mark can a cut between two records pass for a whole file.
"""
import json
import subprocess
import sys

from phone import archive, dtx
from helpers import wire
from helpers.wire import line, raw

THREAD = wire.thread(5, 812, "Shop")
SAMPLE = archive.encode(7)


def run(command, data):
    done = subprocess.run(command.split(), input=data, capture_output=True, check=False)
    return done.returncode, [json.loads(text) for text in done.stdout.splitlines()], done.stderr


def gist(records):
    keys = {"kdebug": "ticks", "thread": "process", "sample": "value"}
    return [one[keys[one["type"]]] for one in records if one["type"] in keys]


class Layout:
    """Bytes, what each stretch of them yields, and where the file could truly end."""

    def __init__(self):
        self.data, self.yields, self.ends, self.padding = b"", [], set(), range(0)

    def add(self, data, *yields, may_end=False):
        self.data += data
        self.yields += [(len(self.data), one) for one in yields]
        if may_end:
            self.ends.add(len(self.data))
        return self

    def lines(self, *lines):
        for text, *yields in lines:
            self.add(text[:-1], *yields).add(b"\n")
        self.ends = {len(self.data) - 1, len(self.data)}
        return self

    def cuts(self):
        return [n for n in range(len(self.data) + 1) if n not in self.padding or n % 64 == 0]

    def held(self, cut):
        return [one for end, one in self.yields if end <= cut]


def capture():
    records = wire.records(10, 20, 30)
    return Layout().lines(
        [line("capture", format=1, labels={"né": "商"})], [line("clock", numer=1000, denom=1)],
        [raw(1, records[:100], more=True), 10], [raw(1, SAMPLE[:50], "gpu", more=True)],
        [raw(2, records[100:]), 20, 30], [raw(2, SAMPLE[50:], "gpu"), 7],
        [line("end", reason="done", error=None)])


def decoded():
    event = {"tid": 5, "cpu": 0, "id": "0x040c0004", "code": 1, "func": 0, "args": ["0x0"] * 4}
    return Layout().lines(
        [line("capture", format=1, tool="kdt-tap")], [line("kdebug", ticks=10, **event), 10],
        [line("kdebug", ticks=20, **event), 20], [line("end", reason="done")])


def paged(header, threads_end):
    layout = Layout().add(header[:threads_end], "Shop").add(header[threads_end:], may_end=True)
    layout.padding = range(threads_end + 64, len(header) - 8)
    for ticks in 10, 20:
        layout.add(wire.record(ticks), ticks, may_end=True)
    return layout


def version3():
    events = wire.chunk(0x1E00, bytes(8) + wire.records(10, 20))
    return (Layout().add(wire.v3(), may_end=True)
            .add(wire.chunk(0x1D00, THREAD), "Shop", may_end=True)
            .add(events[:-64], 10).add(events[-64:], 20, may_end=True))


def messages():
    layout = Layout()
    for number in 1, 2:
        layout.add(dtx.pack(dtx.Message(number, 0, 1, 0, dtx.OBJECT, b"", SAMPLE)), 7, may_end=True)
    return layout


def check_cuts(layout, command="kdt-decode", first=0):
    for cut in layout.cuts()[first:]:
        status, records, message = run(command, layout.data[:cut])
        expected = (0, "done", False) if cut in layout.ends else (3, "truncated", True)
        assert (status, records[-1]["reason"], bool(message)) == expected, (cut, status, records)
        assert gist(records) == layout.held(cut), (cut, records)


def check_joined():
    """`cat` of a cut capture and a whole one loses nothing of the second."""
    layout = capture()
    for cut in range(1, len(layout.data) - 1):
        status, records, _ = run("kdt-decode", layout.data[:cut] + layout.data)
        assert status == 0 and records[-1]["reason"] == "done", (cut, status, records)
        assert any(one.get("reason") == "truncated" for one in records), (cut, records)
        assert gist(records) == layout.held(cut) + [10, 20, 30, 7], (cut, records)


KINDS = {"capture": lambda: check_cuts(capture()), "joined": check_joined,
         "decoded": lambda: check_cuts(decoded(), "kdt-attrib", first=1),
         "v1": lambda: check_cuts(paged(wire.v1([THREAD]), 24 + 32)),
         "v2": lambda: check_cuts(paged(wire.v2([THREAD]), 288 + 32)),
         "v3": lambda: check_cuts(version3()), "dtx": lambda: check_cuts(messages())}

if __name__ == "__main__":
    KINDS[sys.argv[1]]()
