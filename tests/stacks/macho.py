"""Small Mach-O files from their byte layout, for what no linker would write."""
import struct
import uuid

from phone.macho import starts_table, uleb  # noqa: F401 (tests take both from here)

CODE = 0x1000  # the offset of the code, and its size


def exports_table(exports):
    """A root with a leaf for each name. Every child's offset takes two bytes."""
    at = 2 + sum(len(name) + 3 for name in exports)
    root, leaves = bytes([0, len(exports)]), b""
    for name, offset in exports.items():
        place = at + len(leaves)
        root += name.encode() + bytes([0, place & 0x7F | 0x80, place >> 7])
        leaves += uleb(1 + len(uleb(offset))) + b"\0" + uleb(offset) + b"\0"
    return root + leaves


def thin(identity, symbols=(), starts=b"", exports=b"", kind=6, stubs=2 * CODE):
    """`symbols` are pairs of a name in bytes and an offset. The code from `stubs` on is stubs."""
    strings, table = b"\0", b""
    for name, offset in symbols:
        table += struct.pack("<IBBHQ", len(strings), 0x0E, 1, 0, offset)
        strings += name + b"\0"
    size = 232 + 24 + 24 + 16 + 16
    at = [32 + size]
    for part in (table, strings, starts):
        at.append(at[-1] + len(part))
    return b"".join([
        struct.pack("<8I", 0xFEEDFACF, 0x0100000C, 0, kind, 5, size, 0, 0),
        struct.pack("<II16s4Q4I", 0x19, 232, b"__TEXT", 0, 2 * CODE, 0, 0, 5, 5, 2, 0),
        struct.pack("<16s16sQQ16xI12x", b"__text", b"__TEXT", CODE, stubs - CODE, 0x80000400),
        struct.pack("<16s16sQQ16xI12x", b"__objc_stubs", b"__TEXT", stubs, 2 * CODE - stubs,
                    0x80000400),
        struct.pack("<II16s", 0x1B, 24, uuid.UUID(int=identity).bytes),
        struct.pack("<6I", 2, 24, at[0], len(symbols), at[1], len(strings)),
        struct.pack("<4I", 0x26, 16, at[2], len(starts)),
        struct.pack("<4I", 0x80000033, 16, at[3], len(exports)),
        table, strings, starts, exports])


def fat(*slices, wide=False):
    row = ">IIQQII" if wide else ">5I"
    at = 8 + len(slices) * struct.calcsize(row)
    head = struct.pack(">II", 0xCAFEBABE + wide, len(slices))
    for data in slices:
        head += struct.pack(row, 0x0100000C, 0, at, len(data), *[0] * (1 + wide))
        at += len(data)
    return head + b"".join(slices)
