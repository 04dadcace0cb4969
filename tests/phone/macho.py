"""Mach-O images with no code: they only say where functions start and what they are called."""
import struct
from collections import namedtuple

PROGRAM, LIBRARY, DYLD = 2, 6, 7
CODE = 0x4000  # The offset of the one section.
COMMANDS_BYTES = 152 + 72 + 24 + 24 + 16

# `functions` are (name, offset, whether it is exported), by offset. One with no name is stripped.
Code = namedtuple("Code", "path uuid address size functions")


def uleb(value):
    return bytes([value & 0x7F | 0x80]) + uleb(value >> 7) if value > 0x7F else bytes([value])


def starts_table(offsets):
    return b"".join(uleb(b - a) for a, b in zip([0, *offsets], offsets)) + b"\0"


def symbol_table(address, functions, strings):
    """Adds the names to the bytearray `strings`, which several images may share."""
    rows = []
    for name, offset, exported in functions:
        if name:
            rows.append(struct.pack("<IBBxxQ", len(strings), 0x0E | exported, 1, address + offset))
            strings += (name if name == "<redacted>" else "_" + name).encode() + b"\0"
    return b"".join(rows)


def header(code, kind, linkedit, symbols, strings, starts, flags=0):
    """`linkedit` is (address, file offset, size), and each table is (file offset, size)."""
    return b"".join([
        struct.pack("<8I", 0xFEEDFACF, 0x0100000C, 0, kind, 5, COMMANDS_BYTES, flags, 0),
        struct.pack("<II16s4Q4I", 0x19, 152, b"__TEXT", code.address, code.size, 0, 0, 5, 5, 1, 0),
        struct.pack("<16s16sQQ16xI12x", b"__text", b"__TEXT", code.address + CODE,
                    code.size - CODE, 0x80000400),
        struct.pack("<II16s4Q4I", 0x19, 72, b"__LINKEDIT", linkedit[0], linkedit[2], *linkedit[1:],
                    1, 1, 0, 0),
        struct.pack("<II16s", 0x1B, 24, code.uuid.bytes),
        struct.pack("<6I", 2, 24, symbols[0], symbols[1] // 16, *strings),
        struct.pack("<4I", 0x26, 16, *starts)])


def image(code, kind=LIBRARY):
    """A file of its own, as a linker writes it or as Xcode extracts it from a shared cache."""
    strings, at = bytearray(b" \0"), 32 + COMMANDS_BYTES
    symbols = symbol_table(code.address, code.functions, strings)
    starts = starts_table([offset for _, offset, _ in code.functions])
    tables = starts + symbols + strings
    return header(code, kind, (code.address + code.size, at, len(tables)),
                  (at + len(starts), len(symbols)), (at + len(starts + symbols), len(strings)),
                  (at, len(starts))) + tables
