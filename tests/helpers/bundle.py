"""Small simulated bundles, in the layouts of Instruments 11 (`old`) and 15 and later."""
import plistlib
import struct
import uuid
import zlib
from pathlib import Path

from phone import archive

STRINGS = ["", "Launching - A & <B>", "Foreground", "Shop", "xpcproxy", "Private", "Running",
           "Blocked", "Begin", "End", "Event", "Process", "System", "load", "com.example", "Hang"]
# Processes 0 to 2, then the threads 3 to 5, each with its process.
ARRAYS = [(812, 0), (90, 0), (91, 0), (9611, 0), (77, 1), (78, 2)]
# Two pieces of a stack, the stack of both, the same tagged, and what time-sample has for it.
TEXT, IMAGE = 0x100000000, uuid.UUID(int=0xA99)
ARRAYS += [(TEXT + 0x1011,), (TEXT + 0x1040, TEXT + 0x2004), (6, 7), (8, 0), (7, TEXT + 0x1010, 0)]
STACK, TAGGED, RAW_STACK, NONE = 8, 9, 10, 2**32 - 1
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


def store(name, fields, rows, category="thread", count=None, row_size=None, version=3,
          schema="", body=None):
    """`fields` are (name, type); each row is a dictionary of them."""
    body = body or b"".join(packed(kind, row[field]) for row in rows for field, kind in fields)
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
                          f'topologyField="XRCategory1FieldID"/>{schema}</schema>'.encode(),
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


def table(name, columns, *rows, topology=7, **options):
    """Each row is its topology, and then its columns. A name that ends in 64 is that wide."""
    fields = [("topology", topology),
              *((column.removesuffix("64"), 1 + column.endswith("64")) for column in columns)]
    return store(name, fields, [dict(zip(dict(fields), row)) for row in rows], **options)


def samples(*rows, tagged=False, **options):
    """Each row is (ns, state, weight, stack), of the app's thread."""
    schema = '<column mnemonic="stack" engineeringType="XRTaggedBacktraceTypeID"/>' * tagged
    return table("time-profile", ["thread-state", "weight64", "stack"],
                 *(((ns, APP), STRINGS.index(state), *rest) for ns, state, *rest in rows),
                 schema=schema, **options)


def signposts(*rows):
    """Each row is (ns, thread, type, scope, identifier)."""
    return table("os-signpost", ["process", "event-type", "scope", "identifier64", "name",
                                 "subsystem", "category"],
                 *(((ns, thread), ARRAYS[thread][1], STRINGS.index(kind), STRINGS.index(scope),
                    identifier, STRINGS.index("load"), STRINGS.index("com.example"), 0)
                   for ns, thread, kind, scope, identifier in rows))


def image_list(cpu):
    path = b"/Users/owner/Shop.app/Shop".ljust(32, b"\0")
    return (struct.pack("<6I16s8x2Q4I", 0xFF01FF02, 1, 812, 0, 0, 1, IMAGE.bytes, 0, 2**63 - 1, cpu,
                        0, 2, len(path)) + path
            + struct.pack("<16s2Q16s2Q", b"__PAGEZERO", 0, TEXT, b"__TEXT", TEXT, 0x100000))


def symbols_archive(functions):
    """`functions` are (offset, length, name). A name that is mangled has no plain one."""
    strings, symbols = b"MACH_HEADER\0/Users/owner/shop.c\0", b""
    for offset, length, name in functions:
        symbols += struct.pack("<6I", offset, length, 0, len(strings) * (name[0] != "_"),
                               len(strings), NONE)
        strings += name.encode() + b"\0"
    body = (struct.pack("<2Q16s", 0, 0x100000, b"__TEXT") + symbols
            + struct.pack("<5I", 0x1010, 4, 12, 42, 1) + strings)
    return struct.pack("<7I24x16s16xI8x", 7, 96 + len(body), 1, 0, len(functions), 0, 1,
                       IMAGE.bytes, len(strings)) + body


FUNCTIONS = [(0x1000, 0x20, "leaf"), (0x1020, 0x20, "_caller"), (0x2000, 0x10, "0x2000")]


def code_files(old=False, cpu=0x0100000C, functions=FUNCTIONS):
    """form.template, and from Instruments 12 on the image's symbols."""
    about = {"runningTime": 5 * 10**9, "owner": "Owner's iPhone",
             "mach_time_info": {"device": [1000, 125, 3]}}
    top, files = {}, {}
    if old:
        named = [[name.lstrip("_") + "\u00e9\U0001F6D2", "/Users/owner/shop.c", None, 0, 1,
                  TEXT + offset + 0x10, 42, TEXT + offset, length]
                 for offset, length, name in functions]
        symbols = numbered([9, None, image_list(cpu), None, len(named), *map(numbered, named)])
        about["symbolsByPid"] = numbered([1, 812, symbols])
    else:
        top["com.apple.xray.symbolstoremanager.symbolstores"] = {1: {"a.b.812": archive.Instance(
            "PFTPersistentSymbols", {"com.apple.xray.symbolstore.signature": image_list(cpu)})}}
        files[f"symbols/stores/{str(IMAGE).upper()}.symbolsarchive"] = symbols_archive(functions)
    top["com.apple.xray.run.data"] = numbered([[1], {1: about}])
    whole = plistlib.loads(archive.encode(archive.Instance("Top", top)))
    whole["$top"] = whole["$objects"][whole["$top"]["root"].data]
    return {"form.template": plistlib.dumps(whole, fmt=plistlib.FMT_BINARY), **files}


def numbered(fields):
    return archive.Instance("Numbered", {f"${n}": field for n, field in enumerate(fields)})


def run_files(*stores, strings=plistlib.FMT_XML, arrays=ARRAYS):
    """The plain bytes of each file, by its path. Every array has a block to itself."""
    block = 40 + 8 * max(map(len, arrays))
    head = struct.pack("<I24xI8x", 0x01234567, block)
    index = b"".join(struct.pack("<II", 8, n + 1) for n in range(len(arrays)))
    data = b"".join(struct.pack(f"<8xI{len(one)}Q", len(one), *one).ljust(block, b"\0")
                    for one in arrays)
    files = {"uniquing/strings": plistlib.dumps(STRINGS, fmt=strings),
             "uniquing/arrayUniquer/integeruniquer.index": head + index,
             "uniquing/arrayUniquer/integeruniquer.data": head.ljust(block, b"\0") + data}
    for number, one in enumerate(stores):
        files.update({f"stores/store-{number + 8}/{name}": text for name, text in one.items()})
    return files


def write(path, *stores, run=1, pack=zlib.compress, code=None, **options):
    files = {f"corespace/run{run}/core/{name}": data
             for name, data in run_files(*stores, **options).items()}
    for name, data in {**files, **(code or {})}.items():
        file = Path(path, name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pack(data))


def launch(old=False):
    """Two tables that overlap, of which one is out of order."""
    return [kdebug((1000, 0x1F070034), (9000, 0x1F070006), (5000, 0x2BDC0010, APP, 10), old=old),
            kdebug((1000, 0x1F070034), (5000, 0x2B65000C, DAEMON, 10), old=old),
            periods((5000, 3999, 2, 0), (1000, 2**40, 1, 0), old=old), processes(),
            store("gcd-perf-event", [("topology", 99)], [])]
