"""Small simulated bundles, in the layouts of Instruments 11 (`old`) and 15 and later."""
import plistlib
import struct
import zlib
from pathlib import Path

from phone import archive

STRINGS = ["", "Launching - A & <B>", "Foreground", "Shop", "xpcproxy", "Private"]
# Processes 0 to 2, then the threads 3 to 5, each with its process.
ARRAYS = [(812, 0), (90, 0), (91, 0), (9611, 0), (77, 1), (78, 2)]
APP, DAEMON = 3, 4
FIELDS = ["core-index", "class", "subclass", "code", "function"]
ARGS = ["arg1", "arg2", "arg3", "arg4"]
WIDTHS = {1: 4, 2: 8}
TOPOLOGIES = {4: (9, [0, 50]), 5: (18, [0, 50, 100]), 6: (24, [0, 64, 128]), 7: (16, [0, 64])}


def packed(kind, value):
    if kind not in TOPOLOGIES:
        return value.to_bytes(WIDTHS.get(kind, 4), "little")
    size, shifts = TOPOLOGIES[kind]
    return sum(part << shift for part, shift in zip(value, shifts)).to_bytes(size, "little")


def inline(name, members):
    return archive.Instance(name, {"$0": members})


def store(name, fields, rows, category="thread", count=None, row_size=None, version=3):
    """`fields` are (name, type); each row is a dictionary of them."""
    body = b"".join(packed(kind, row[field]) for row in rows for field, kind in fields)
    size = row_size or sum(TOPOLOGIES[kind][0] if kind in TOPOLOGIES else WIDTHS.get(kind, 4)
                           for _, kind in fields)
    described = [inline("XRFieldDescriptor", {"_name": field, "_type": kind})
                 for field, kind in fields]
    props = {"next_event_id": len(rows) if count is None else count}
    header = struct.pack("<7I", 0x12340A0A, version, 40, 64, size, size * 16384, 16384)
    return {"spec.plist": archive.encode(archive.Instance("Spec", {"schemaName": name})),
            "bulkstore_descriptor": archive.encode(
                inline("XREventDescriptor", {"_fields": described, "_props": props})),
            "schema.xml": f'<schema><column mnemonic="{category}" '
                          'topologyField="XRCategory1FieldID"/></schema>'.encode(),
            "bulkstore": header.ljust(64, b"\0") + body + bytes(200)}


def kdebug(*events, old=False, extra=(), without=None, **options):
    """Each event is (ns, debugid), and perhaps its thread's array and its first argument."""
    fields = [("topology", 4 if old else 7), *extra, *((name, 1) for name in FIELDS),
              *((name, 2) for name in ARGS + ["arg5"] * old)]
    rows = []
    for ns, debugid, thread, first in ((*event, *(APP, 0)[len(event) - 2:]) for event in events):
        values = [2, debugid >> 24, debugid >> 16 & 255, debugid >> 2 & 0x3FFF, debugid & 3,
                  first, 0, 0, 2**64 - 1]
        rows.append({"topology": (ns, thread), **dict(zip(FIELDS + ARGS, values)),
                     "arg5": ARRAYS[thread % len(ARRAYS)][0], **{name: 7 for name, _ in extra}})
    return store("kdebug", [one for one in fields if one[0] != without], rows, **options)


def periods(*rows, old=False):
    """Each row is (start, duration, string, process)."""
    return store("life-cycle-period",
                 [("topology", 5 if old else 6), ("process", 1), ("period", 1)],
                 [{"topology": (start, length, 9), "period": name, "process": process}
                  for start, length, name, process in rows], "group")


def processes():
    return store("process-info", [("topology", 7), ("process", 1), ("process-name", 1)],
                 [{"topology": (0, 0), "process": process, "process-name": name}
                  for process, name in [(0, 4), (0, 3), (2, 5)]], "pid")


def run_files(*stores, strings=plistlib.FMT_XML):
    """The plain bytes of each file, by its path. Every array has a block to itself."""
    head = struct.pack("<I24xI8x", 0x01234567, 64)
    index = b"".join(struct.pack("<II", 8, n + 1) for n in range(len(ARRAYS)))
    data = b"".join(struct.pack("<8xI2Q36x", 2, *pair) for pair in ARRAYS)
    files = {"uniquing/strings": plistlib.dumps(STRINGS, fmt=strings),
             "uniquing/arrayUniquer/integeruniquer.index": head + index,
             "uniquing/arrayUniquer/integeruniquer.data": head.ljust(64, b"\0") + data}
    for number, one in enumerate(stores):
        files.update({f"stores/store-{number + 8}/{name}": text for name, text in one.items()})
    return files


def write(path, *stores, run=1, pack=zlib.compress, **options):
    for name, data in run_files(*stores, **options).items():
        file = Path(path, f"corespace/run{run}/core", name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pack(data))


def launch(old=False):
    """Two tables that overlap, of which one is out of order."""
    return [kdebug((1000, 0x1F070034), (9000, 0x1F070006), (5000, 0x2BDC0010, APP, 10), old=old),
            kdebug((1000, 0x1F070034), (5000, 0x2B65000C, DAEMON, 10), old=old),
            periods((5000, 3999, 2, 0), (1000, 2**40, 1, 0), old=old), processes(),
            store("gcd-perf-event", [("topology", 99)], [])]
