"""Writes simulated `xctrace export` files.

    export_xml.py launch SCALE SEED
    export_xml.py runs SCALE SEED      that launch, every other table, and a second run
    export_xml.py samples SHAPE ROWS
"""
import random
import sys

HEAD = '<?xml version="1.0"?>\n<trace-query-result>\n'
TAIL = "</trace-query-result>\n"
PHASES = [("Initializing - System Interface Initialization", 50),
          ("Initializing - Static Runtime Initialization", 10),
          ("Launching - UIKit Initialization", 100), ("Launching - UIKit Scene Creation", 3),
          ("Launching - didFinishLaunchingWithOptions()", 200),
          ("Launching - UIKit Scene Creation", 2), ("Launching - Initial Frame Rendering", 35)]
STACKS = [("leaf", "load &lt;T&gt;", "main"), ("draw", "main"), ("main",)]
BINARY = ('name="Shop" UUID="A0E2EAD5-4E82-3E1C-AC6C-1EDC646A6C4D" arch="arm64" '
          'load-addr="0x100000000" path="/Users/ann/Shop.app/Shop"')
SHAPES = {"old": "<backtrace{}>{}</backtrace>",
          "26": "<tagged-backtrace{}><backtrace>{}</backtrace><uint64>0</uint64>"
                "</tagged-backtrace>",
          "27": "<tagged-backtrace{}>{}</tagged-backtrace>"}


class Export:
    """Gives each value an id when it is first written, and refers to that later."""

    def __init__(self):
        self.ids, self.count = {}, 0

    def new_id(self):
        self.count += 1
        return self.count

    def cell(self, tag, text="", attributes="", inner=lambda: ""):
        key = tag, text, attributes
        if key in self.ids:
            return f'<{tag} ref="{self.ids[key]}"/>'
        self.ids[key] = self.new_id()
        return f'<{tag} id="{self.ids[key]}" {attributes}>{text}{inner()}</{tag}>'

    def process(self):
        return self.cell("process", "", 'fmt="Shop (new) (940)"', lambda: self.cell("pid", 940))

    def thread(self):
        return self.cell("thread", "", 'fmt="Main Thread (0x7) (Shop, pid: 940)"',
                         lambda: self.cell("tid", 7) + self.process())

    def frame(self, name):
        def inner():
            return (self.cell("binary", "", BINARY)
                    + f'<source line="7">{self.cell("path", "/Users/ann/shop.c")}</source>')
        address = 0x100004001 + 64 * sorted({name for s in STACKS for name in s}).index(name)
        return self.cell("frame", "", f'name="{name}" addr="{address:#x}"', inner)

    def stack(self, shape, names):
        tag = "backtrace" if shape == "old" else "tagged-backtrace"
        if names in self.ids:
            return f'<{tag} ref="{self.ids[names]}"/>'
        self.ids[names] = self.new_id()
        return SHAPES[shape].format(f' id="{self.ids[names]}"', "".join(map(self.frame, names)))

    def launch_rows(self, scale, seed):
        """It begins at 100 ms and takes 400, times the scale and 1% of noise."""
        rng, now = random.Random(seed), 100_000_000
        for name, ms in PHASES:
            length = round(ms * 1e6 * scale * (rng.gauss(1, 0.01) if seed else 1))
            yield (self.cell("start-time", now) + self.cell("string", "States")
                   + self.cell("layout-id", 0) + self.cell("duration", length - 1) + self.process()
                   + self.cell("app-period", name)
                   + f'<narrative>{self.cell("duration", 5)}</narrative>')
            now += length

    def sample_rows(self, shape, count):
        """One each millisecond from 0.5 on: the three stacks in turn, and then none."""
        for row in range(count):
            yield (f'<sample-time id="{self.new_id()}">{row * 10**6 + 500000}</sample-time>'
                   + self.thread() + self.process()
                   + self.cell("core", 0) + self.cell("thread-state", "Running")
                   + self.cell("weight", 10**6)
                   + (self.stack(shape, STACKS[row % 4]) if row % 4 < 3 else "<sentinel/>"))


def node(name, mnemonics, rows, run=1):
    """With no name it has no schema, like every table of a file but the first."""
    yield f"<node xpath='//trace-toc[1]/run[{run}]/data[1]/table[1]'>"
    if name:
        yield f'<schema name="{name}">'
        yield from (f"<col><mnemonic>{word}</mnemonic></col>" for word in mnemonics.split())
        yield "</schema>"
    yield from (f"<row>{row}</row>\n" for row in rows)
    yield "</node>"


def finding_rows(export, kind):
    """One hang or hitch of 300 ms."""
    yield export.cell("start-time", 10**9) + export.cell("duration", 3 * 10**8) + {
        "hang": lambda: export.cell("hang-type", "Microhang") + export.thread() + export.process(),
        "hitch": lambda: (export.process() + export.cell("boolean", 0) + export.cell("uint32", 5)
                          + export.cell("string", "0x5") + "<sentinel/>"
                          + export.cell("string", "Late"))}[kind]()


def pieces(kind, first, second):
    export = Export()
    yield HEAD
    if kind == "samples":
        yield from node("time-profile", "time thread process core thread-state weight stack",
                        export.sample_rows(first, int(second)))
    else:
        yield from node("life-cycle-period", "start group lane duration process period narrative",
                        export.launch_rows(float(first), int(second)))
    if kind == "runs":
        yield from node(None, "", export.sample_rows("27", 600))
        for finding in "hang", "hitch":
            yield from node(None, "", finding_rows(export, finding))
        yield from node(None, "", export.launch_rows(2, 0), run=2)
        yield from node(None, "", export.sample_rows("27", 4), run=2)
    yield TAIL


if __name__ == "__main__":
    sys.stdout.writelines(pieces(*sys.argv[1:]))
