"""More pieces for wire.py's files: switches, calls, lookups, plists, log entries and loss."""
import bisect
import plistlib
import struct

from wire import LOST, record

START, END = 1, 2


def plist(value):
    return plistlib.dumps(value, fmt=plistlib.FMT_BINARY, sort_keys=False)


def switch(ticks, old, new, cpu=0, debugid=0x01400000):
    return record(ticks, old, debugid, (0, new, 0, 0), cpu)


def enter(ticks, number, *args, tid=5):
    return record(ticks, tid, 0x040C0000 | number << 2 | START, (*args, 0, 0, 0, 0)[:4])


def leave(ticks, number, errno=0, result=0, tid=5):
    args = (errno % 2**64, result % 2**32, result >> 32 & 0xFFFFFFFF, 812)
    return record(ticks, tid, 0x040C0000 | number << 2 | END, args)


def call(ticks, length, number, *args, errno=0, result=0, path=None, tid=5):
    inside = lookup(ticks, path, tid=tid) if path else b""
    return (enter(ticks, number, *args, tid=tid) + inside
            + leave(ticks + length, number, errno, result, tid))


def lookup(ticks, path, vnode=0x77, tid=5):
    data = struct.pack("<Q", vnode) + (path if isinstance(path, bytes) else path.encode())
    parts = [data[at:at + 32].ljust(32, b"\0") for at in range(0, len(data), 32)]
    return b"".join(
        record(ticks, tid, 0x03010090 | START * (n == 0) | END * (n == len(parts) - 1),
               struct.unpack("<4Q", part)) for n, part in enumerate(parts))


def issue(ticks, buffer, size, flags=2, tid=5):
    return record(ticks, tid, 0x03020000 | flags << 2, (buffer, 1, 99, size))


def done(ticks, buffer, vnode=0x77, errno=0, flags=2, tid=6):
    return record(ticks, tid, 0x03020000 | (flags | 1) << 2, (buffer, vnode, 0, errno))


def with_losses(records, lost, sign):
    """The pieces that sorted stretches of time leave, and `sign(marker)` for each loss."""
    times, at = memoryview(records).cast("Q")[::8], 0
    for begin, end in lost:
        first, last = bisect.bisect(times, begin), bisect.bisect(times, end)
        if last > at:
            yield records[64 * at:64 * max(at, first)]
            yield sign(record(min(end, times[-1]), 0, LOST))
            at = last
    yield records[64 * at:]


def log_entry(message, subsystem="kdt", ticks=0, pid=812, tid=9611, kind=8):
    texts = [text + b"\0" for text in (b"/Shop.app/Shop", b"/lib", message, subsystem.encode())]
    head = struct.pack("<BIIIQ16xH16xQIQQQ16xHIIIII", 2, kind, 129, pid, 1, len(texts[0]),
                       1700000000, 500000, 0, ticks, tid, len(texts[1]), len(texts[2]), 0,
                       len(texts[3]), 0, 0)
    return head + b"".join(texts)
