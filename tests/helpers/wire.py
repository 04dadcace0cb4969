"""Small kdebug files and captures, built from their byte layouts."""
import base64
import json
import struct
import zlib

LOST = 0x07020008


def record(ticks, tid=5, debugid=0x040C0004, args=(0, 0, 0, 0), cpu=0):
    return struct.pack("<6QIIQ", ticks, *args, tid, debugid, cpu, 0)


def records(*ticks):
    return b"".join(map(record, ticks))


def name_args(name):
    return struct.unpack("<4Q", name.encode().ljust(32, b"\0"))


def thread(tid, pid, name):
    return struct.pack("<QI20s", tid, pid, name.encode())


def paged(data, filler=b"\xa5"):
    return data + filler * (-len(data) % 4096)


def v1(threads=(), cpus=2):
    head = struct.pack("<IIQII", 0x55AA0101, len(threads), 0, 0, 0) + b"".join(threads)
    return paged(head + struct.pack("<II", 0x55AA0101, cpus) + bytes(16 * cpus), b"\0")


def v2(threads=(), flags=1, rate=24000000):
    head = struct.pack("<IIQIIQ256x", 0x55AA0200, len(threads), 0, 0, flags, rate)
    return paged(head + b"".join(threads))


def chunk(tag, payload, length=None):
    head = struct.pack("<IHHQ", tag, 1, 0, len(payload) if length is None else length)
    return head + payload + bytes(-len(payload) % 8)


def v3(nested=b"", magic=0x55AA0300):
    return chunk(magic, struct.pack("<IIQQIIII", 125, 3, 77, 1700000000, 500000, 0, 0, 1) + nested)


def item(kind, payload=b""):
    payload += bytes(-len(payload) % 16)
    return struct.pack("<IIQ", kind, len(payload), 0) + payload


def container(kind, *items):
    return item(0x13, struct.pack("<I", kind)) + b"".join(items) + item(0x14)


def task(pid, name, *tids):
    threads = [container(0x904, item(0x906, struct.pack("<Q", tid))) for tid in tids]
    return container(0x903, *threads, item(0x905, struct.pack("<84xi32s", pid, name.encode())))


def stackshot(*items):
    return item(0x59A25807) + b"".join(items) + item(0xF19158ED)


def packed_head(packed_size, plain_size):
    numbers = {"kcd_c_type": 1, "kcd_c_totalout": packed_size, "kcd_c_totalin": plain_size}
    named = [item(3, struct.pack("<32sQ", key.encode(), n)) for key, n in numbers.items()]
    return item(0x434F4D50) + b"".join(named) + item(0x59A25807)


def packed_stackshot(plain):
    packed = zlib.compress(plain)
    return packed_head(len(packed), len(plain)) + packed


def line(kind, /, **fields):
    return (json.dumps({"type": kind, **fields}, separators=(",", ":")) + "\n").encode()


def raw(seq, data, source="kdebug", **fields):
    return line("raw", source=source, seq=seq, **fields, data=base64.b64encode(data).decode())


def capture(*lines):
    return (line("capture", format=1, captureId="c") + line("clock", numer=1000, denom=1)
            + b"".join(lines) + line("end", reason="done"))
