"""The first inputs for bundles, zstd files, kdt-decode and kdt-spans. All are simulated."""
import plistlib
import struct
import subprocess
import sys
import zlib
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "helpers"))

import bundle  # noqa: E402
import export_xml  # noqa: E402
import trace_bytes as made  # noqa: E402
import wire  # noqa: E402
from fuzz import seeds  # noqa: E402


def bundles():
    for old, pack, strings in ((False, bytes, plistlib.FMT_XML), (True, bytes, plistlib.FMT_BINARY),
                               (False, zlib.compress, plistlib.FMT_XML)):
        events = [(n, bundle.APP, kind, "Process", 1) for n, kind in enumerate(["Begin", "End"])]
        for store in (*bundle.launch(old)[1:4], bundle.signposts(*events),
                      bundle.samples((5, "Running", 9, bundle.STACK))):
            code, run = bundle.code_files(old), bundle.run_files(store, strings=strings)
            files = [code.pop("form.template"), *run.values(), *code.values()]
            yield b"\n--\n".join(map(pack, files))


def frame(data, *options):
    return subprocess.run(["zstd", "-c", *options], input=data, stdout=subprocess.PIPE,
                          check=True).stdout


def archives():
    text, trace = wire.capture(wire.raw(1, seeds.RECORDS)), wire.v2() + seeds.RECORDS
    one, unchecked = frame(text), frame(text, "--no-check")
    skippable = struct.pack("<II2s", 0x184D2A50, 2, b"ab")
    return [one + one, skippable + unchecked + one[:-9] + one,
            frame(trace, "--no-check") + one[:20] + frame(wire.records(*range(2**60, 2**60 + 9)))]


def exports():
    seeds = ["".join(export_xml.pieces(*words)).encode() for words in (
        ("launch", 1, 0), ("runs", 1, 0), *(("samples", shape, 5) for shape in export_xml.SHAPES))]
    bare = ('<backtrace fmt="leaf \u2190 (2 other frames)"><text-addresses>4096</text-addresses>'
            "<text-addresses>8192 0</text-addresses></backtrace>")
    return [*seeds, seeds[-1].replace(b"<sentinel/>", bare.encode())]


def decoder_inputs():
    clock = wire.line("clock", numer=125, denom=3, ticks=5, continuousTicks=9)
    switches = made.switch(1, 5, 6) + made.switch(2, 7, 5) + wire.record(3, 5, 0x210A001D)
    return [*seeds.files(), *archives(), exports()[0], exports()[2],
            wire.capture(clock, wire.raw(1, made.log_entry(b"ready", ticks=20), "log"),
                         wire.raw(1, switches), wire.raw(1, b"", "device-net"), wire.line("tick"))]


def spans():
    head = (wire.line("capture", format=1) + wire.line("clock", numer=125, denom=3)
            + wire.line("thread", tid=5, pid=812, process="Shop"))
    calls = (made.call(1, 2, 5, result=3, path="/a/path/of/over/24/bytes/>>>>")
             + made.call(4, 1, 5, result=3, path="/b") + made.call(6, 1, 41, 3, result=4)
             + made.call(8, 1, 6, 3) + made.issue(9, 1, 4096) + made.done(10, 1))
    others = b"".join(wire.record(20 + n, 5, debugid, (5, 812, 0, 2)) for n, debugid in enumerate(
        [0x01300009, 0x0130000A, 0x010C007D, 0x010C007E, 0x1F080001, 0x25010014, 0x07000008,
         0x0700000C, wire.LOST]))
    gap = wire.line("gap", cause="unmarked", fromTicks=2, toTicks=9) + wire.line("tick")
    return [head + b"".join(seeds.event_lines(data)) + gap
            for data in (calls, made.switch(1, 6, 5) + made.switch(2, 5, 6) + others)]


SEEDS = {"decode_bundle": bundles, "decode_archive": archives, "kdt-decode": decoder_inputs,
         "decode_export": exports, "kdt-spans": spans}
