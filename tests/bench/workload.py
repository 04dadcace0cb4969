"""Trace files and captures of any length, shaped like a phone with all classes on."""
import os
import random
import struct
import sys

TESTS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
sys.path.insert(0, os.path.join(TESTS, "helpers"))
import wire  # noqa: E402

DATA = os.environ.get("KDT_DATA", os.path.join(TESTS, "..", "..", "shared", "data"))
REAL = os.path.join(DATA, "kdebug", "tap-v2-allclasses.bin")
LINE_BYTES = 48 * 1024
# How often the real capture's arguments have each number of hex digits.
DIGITS = {1: 455, 2: 65, 3: 24, 4: 53, 5: 29, 6: 64, 7: 8, 8: 58, 9: 171, 10: 10, 11: 16, 16: 47}


def generated():
    rng = random.Random(1)
    threads = [(1400000 + n, 1 + n // 5) for n in range(1600)]
    ids = [rng.choice([1, 1, 4, 5, 0x25]) << 24 | rng.getrandbits(20) for _ in range(300)]
    running, body, ticks = [rng.choice(threads) for _ in range(6)], [], 3835080146178
    for _ in range(15548):
        cpu, ticks = rng.randrange(6), ticks + rng.randrange(94)
        if rng.random() < 0.03:
            running[cpu] = rng.choice(threads[:100])
            debugid, args = 0x25010014, (*running[cpu], 0, 0)
        else:
            sizes = rng.choices(list(DIGITS), list(DIGITS.values()), k=4)
            debugid, args = rng.choice(ids), [rng.getrandbits(4 * size) for size in sizes]
        body.append(wire.record(ticks, running[cpu][0], debugid, args, cpu))
    return wire.v2([wire.thread(*pair, f"daemon{pair[1]}") for pair in threads]), b"".join(body)


def pattern():
    """A header, the records to repeat, and what they are."""
    if not os.path.exists(REAL):
        return (*generated(), "generated records")
    with open(REAL, "rb") as file:
        data = file.read()
    return data[:53248], data[53248 + 4 * 64:], "a real capture's records, repeated"


def launch(ticks):
    """So that kdt-phases has an answer to give."""
    ids = [0x07000008, 0x07010008, 0x1F070034, 0x2B870168, 0x2B870054, 0x2B870030, 0x31CA0006]
    return b"".join(wire.record(ticks + n, 9000000, debugid, (0x32, 0, 0, 0))
                    for n, debugid in enumerate(ids))


def blocks(count):
    header, body, _ = pattern()
    words = memoryview(bytearray(body)).cast("Q")
    times = list(words[::8])
    period = times[-1] - times[0] + 50
    yield header + launch(times[0] - 10)
    for turn in range(count):
        moved = struct.pack(f"<{len(times)}Q", *(time + turn * period for time in times))
        words[::8] = memoryview(moved).cast("Q")
        yield words.tobytes()


def write(binary_path, capture_path, records):
    """Writes about that many records in both forms, and returns how many."""
    per_block = len(pattern()[1]) // 64
    count, seq = round(records / per_block), 0
    with open(binary_path, "wb") as binary, open(capture_path, "wb") as capture:
        capture.write(wire.line("capture", format=1) + wire.line("clock", numer=125, denom=3))
        for number, block in enumerate(blocks(count)):
            binary.write(block)
            for at in range(0, len(block), LINE_BYTES):
                seq += 1
                more = {"more": True} if at + LINE_BYTES < len(block) else {}
                capture.write(wire.raw(seq, block[at:at + LINE_BYTES], **more,
                                       hostTime=1798190000 + number / 32, hostMono=number / 32))
        capture.write(wire.line("end", reason="done"))
    return count * per_block
