"""Small inputs that claim, or grow to, far more than they hold. Usage: hostile.py KIND.

Each has a good record before the bad part and, where the format can go on, one after it.
"""
import base64
import plistlib
import struct
import sys
import zlib
from plistlib import UID

from phone import archive, dtx
from helpers import wire

HUGE = 0xFFFFFFF0


def plist(*objects):
    """A binary plist of encoded objects, with references of 2 bytes. The first is the top."""
    body, offsets = b"bplist00", b""
    for one in objects:
        offsets += struct.pack(">I", len(body))
        body += one
    return body + offsets + struct.pack(">6xBBQQQ", 4, 2, len(objects), 0, len(body))


def array(*members):
    return b"\xaf\x12" + struct.pack(f">I{len(members)}H", len(members), *members)


def keyed(*objects):
    """The objects are numbered from 2, and the first is the root. 1 is a class."""
    return plistlib.dumps({"$archiver": "NSKeyedArchiver", "$top": {"root": UID(2)},
                           "$objects": ["$null", {"$classname": "NSArray"}, *objects]},
                          fmt=plistlib.FMT_BINARY)


def holding(*numbers):
    return {"$class": UID(1), "NS.objects": list(map(UID, numbers))}


def as_key(number):
    return {"$class": UID(1), "NS.keys": [UID(number)], "NS.objects": [UID(0)]}


def zlib_bomb():
    """4 GiB of zeros: after a full flush, a block stands alone and can be repeated."""
    packer = zlib.compressobj(9)
    start, block = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
                    for _ in range(2))
    return wire.packed_head(len(start) + 4095 * len(block), 0) + start + 4095 * block


def lz4_bomb(claimed):
    """One zero, and a match that repeats it for 255 MiB."""
    block = b"\x1f\0\1\0" + b"\xff" * (1 << 20) + b"\0\x50" + bytes(5)
    return (struct.pack("<I", claimed) + b"bv41" + struct.pack("<II", claimed, len(block)) + block
            + b"bv4$")


PAYLOADS = {
    "plist-cycle": lambda: plist(array(0)),
    "plist-doubling": lambda: plist(*(array(n, n) for n in range(1, 61)), b"\x09"),
    "plist-shared-text": lambda: plist(array(*[1] * 60000), b"\x5f\x11\xff\xff" + b"x" * 65535),
    "plist-deep": lambda: plist(*map(array, range(1, 5000)), b"\x09"),
    "plist-many": lambda: plist(array(*[1] * 500000), b"\x09"),
    "plist-largest": lambda: plist(*map(array, range(1, 89)), array(*[89] * 499000), b"\x09"),
    "plist-wide-key": lambda: plist(b"\xd1\0\1\0\2", b"\x62" + "a\0".encode("utf-16-be"), b"\x09"),
    "plist-narrow-key": lambda: plist(b"\xd1\0\1\0\2", b"\x53a\0b", b"\x09"),
    "plist-length": lambda: plist(b"\x4f\x12" + struct.pack(">I", HUGE)),
    "plist-count": lambda: plist(b"\xaf\x12" + struct.pack(">I", HUGE)),
    "archive-cycle": lambda: keyed(holding(3), holding(2)),
    "archive-doubling": lambda: keyed(*(holding(n, n) for n in range(3, 63)), 7),
    "archive-shared-text": lambda: keyed(holding(*[3] * 60000), "x" * 65535),
    "archive-keys-in-keys": lambda: keyed(*map(as_key, range(3, 63)), '"'),
    "archive-deep": lambda: keyed(*map(holding, range(3, 5000)), 7),
    "zlib-bomb": zlib_bomb,
    "lz4-bomb": lambda: lz4_bomb(255 << 20),
    "lz4-liar": lambda: lz4_bomb(4096),
    "lz4-length": lambda: struct.pack("<I", 60 << 20) + dtx.compress(b"x")[4:],
    "stackshot-length": lambda: wire.item(0x59A25807) + struct.pack("<IIQ", 0x905, HUGE, 0),
}


def between_samples(payload, **fields):
    return wire.capture(wire.raw(1, archive.encode("before")), wire.raw(2, payload, **fields),
                        wire.raw(3, archive.encode("after")))


def arguments(entries):
    aux = struct.pack("<QQ", 496, len(entries)) + entries
    return between_samples(b"", aux=base64.b64encode(aux).decode())


def after_message(*headers):
    good = dtx.pack(dtx.Message(1, 0, 1, 0, dtx.OBJECT, b"", archive.encode("before")))
    return good + b"".join(dtx.HEADER.pack(dtx.MAGIC, *header, 0, 1, 0) for header in headers)


def after_records(chunk):
    return wire.v3() + wire.chunk(0x1E00, bytes(8) + wire.records(10)) + chunk


FILES = {
    "aux-length": lambda: arguments(struct.pack("<II", 2, HUGE)),
    "aux-many": lambda: arguments(struct.pack("<II", 3, 7) * 65),
    "dtx-length": lambda: after_message((32, 0, 1, HUGE, 2)),
    "dtx-allowed-length": lambda: after_message((32, 0, 1, 128 << 20, 2)) + bytes(99),
    "dtx-header": lambda: after_message((HUGE, 0, 1, 16, 2)),
    "dtx-open": lambda: after_message(*((32, 0, 2, 16, 2 + n) for n in range(17))),
    "v1-threads": lambda: struct.pack("<II", 0x55AA0101, HUGE) + wire.v1()[8:],
    "v2-threads": lambda: struct.pack("<II", 0x55AA0200, HUGE) + wire.v2()[8:],
    "v3-records": lambda: after_records(wire.chunk(0x1E00, bytes(8), 1 << 32)),
    "v3-threads": lambda: after_records(wire.chunk(0x1D00, b"", 1 << 32)),
    "v3-stackshot": lambda: after_records(wire.chunk(0x8002, b"", 1 << 32)),
    "v3-absurd": lambda: after_records(wire.chunk(0x1E00, b"", 2**64 - 8)),
}

if __name__ == "__main__":
    kind = sys.argv[1]
    sys.stdout.buffer.write(FILES[kind]() if kind in FILES else between_samples(PAYLOADS[kind]()))
