"""kdt-stacks: its speed and memory on a simulated phone with six busy cores."""
import os
import random
import struct
import sys
import uuid
from array import array

from measure import pipeline, show
from workload import TESTS, wire

sys.path.insert(0, TESTS)
from helpers import bundle, export_xml  # noqa: E402
from phone import dyld_cache  # noqa: E402
from phone.macho import Code  # noqa: E402
from stacks import macho  # noqa: E402
from stacks.trace import LAUNCH, Trace  # noqa: E402

BASE, IMAGES, FUNCTIONS = 0x100000000, 20, 256
# A launch each second, sampled each millisecond until just after its first frame.
PERIOD, TURN_MS, BUSY_MS = 24000, 1000, 250
PIDS = (812, 812, 812, 812, 24, 25)  # by core


def address(rng):
    return BASE + (rng.randrange(IMAGES) << 20) + macho.CODE + 16 * rng.randrange(FUNCTIONS) + 4


def turn():
    """One launch, as (tick, tid, debugid, args, cpu). Most stacks differ, as PCs do."""
    rng = random.Random(1)
    paths = [[address(rng) for _ in range(rng.randint(10, 60))] for _ in range(400)]
    events = [(0, 100, 0x07000008, (812, 0, 0, 0), 0),
              (0, 100, 0x07010008, wire.name_args("Shop"), 0)]
    events += [(ms * PERIOD, 100, debugid, (arg, 0, 0, 0), 0) for ms, debugid, arg in LAUNCH]
    events += [(PERIOD, 100, 0x1F050000, (0, n + 1 << 56, BASE + (n << 20), 0), 0)
               for n in range(IMAGES)]
    for tick in range(500, BUSY_MS * PERIOD, PERIOD):
        events.append((tick, 100, 0x25030000, (0, 0, PERIOD, 1), 0))
        for cpu in range(6):
            tid, pid = 100 + cpu, PIDS[cpu]
            words = [address(rng), *rng.choice(paths)]
            padded = words + [0] * 3
            thread = (0x25010004, (pid, tid, 0, 0xFFFE0001))
            records = [(0x25000001, (9, 1, 0, 1)), thread, (0x25000002, (9, 0, 0, 0)),
                       (0x25000001, (9, 1, 0, 0)), (0x25020018, (0x45, len(words), 0, 0)),
                       *((0x25020010, padded[at:at + 4]) for at in range(0, len(words), 4)),
                       thread, (0x25000002, (9, 0, 0, 0))]
            events += [(tick + 7 * n, tid, *record, cpu) for n, record in enumerate(records)]
    return sorted(events, key=lambda event: event[0])


def write_trace(path, turns):
    events = turn()
    words = memoryview(bytearray(b"".join(wire.record(*event) for event in events))).cast("Q")
    times, tids = list(words[::8]), list(words[5::8])
    own = [8 * n + 2 for n, event in enumerate(events) if event[1:3] == (100, 0x25010004)]
    with open(path, "wb") as file:
        file.write(wire.v2([wire.thread(100 + cpu, PIDS[cpu], "busy") for cpu in range(1, 6)]))
        for number in range(turns):
            start, main = 10**9 + number * TURN_MS * PERIOD, 1000 + number
            words[::8] = array("Q", (start + time for time in times))
            words[5::8] = array("Q", (main if tid == 100 else tid for tid in tids))
            for at in own:
                words[at] = main
            file.write(words.tobytes())
    return turns * len(events)


def write_symbols(folder, count):
    os.mkdir(folder)
    offsets = [macho.CODE + 16 * n for n in range(FUNCTIONS)]
    symbols = [(b"_function_%d" % offset, offset) for offset in offsets]
    for number in range(1, count + 1):
        with open(f"{folder}/image{number}", "wb") as file:
            file.write(macho.thin(number, symbols, macho.starts_table(offsets)))


def usage(path, *options):
    """kdt-stacks' own, at the end of its pipeline: the best of three."""
    return min(pipeline(["kdt-decode", path], ["kdt-phases", "-p"], ["kdt-stacks", *options])[-1]
               for _ in range(3))


def stacks(folder):
    small, large, symbols = (f"{folder}/{name}" for name in ("small", "large", "symbols"))
    # Both last longer than the 30 s for which samples are held.
    count, ratio = write_trace(small, 40), 10
    write_trace(large, 40 * ratio)
    write_symbols(symbols, 3000)
    plain, each = usage(small, "--symbols", symbols), usage(small, "--symbols", symbols, "--each")
    longer = usage(large, "--symbols", symbols)
    print(f"{count} simulated records, nearly all of samples; 3,000 symbol files")
    show("kdt-stacks, records per CPU second", count / plain.seconds / 1e6, "million", least=1)
    show("kdt-stacks --each, records per CPU second",
         count / each.seconds / 1e6, "million", least=1)
    show("kdt-stacks, peak RSS", max(plain.mib, each.mib, longer.mib), "MiB", most=32)
    show(f"kdt-stacks, {ratio} times the input, CPU",
         longer.seconds / plain.seconds, "times", most=12)
    show(f"kdt-stacks, {ratio} times the input, peak RSS",
         longer.mib / plain.mib, "times", most=1.1)


def write_bundle(path, count):
    """2,000 stacks, 10 to 30 deep, of 4,096 functions; a sample each millisecond."""
    rng, arrays, stacks = random.Random(1), list(bundle.ARRAYS), []
    for _ in range(2000):
        arrays.append([bundle.TEXT + 0x1004 + 16 * rng.randrange(4096)
                       for _ in range(rng.randint(10, 30))])
        arrays.append([len(arrays) - 1])
        stacks.append(len(arrays) - 1)
    running = bundle.STRINGS.index("Running")
    body = b"".join(struct.pack("<QI4xIQI", n * 10**6, bundle.APP, running, 10**6,
                                rng.choice(stacks)) for n in range(1, count + 1))
    functions = [(0x1000 + 16 * n, 16, f"function_{n}") for n in range(4096)]
    bundle.write(path, bundle.samples(count=count, body=body), arrays=arrays,
                 code=bundle.code_files(functions=functions))


def write_export(path, count):
    with open(path, "w") as file:
        file.writelines(export_xml.pieces("samples", "27", count))


def recording(folder):
    for kind, suffix, write in ("bundle", "trace", write_bundle), ("export", "xml", write_export):
        usages = []
        for count in (10**5, 10**6):
            write(f"{folder}/{count}.{suffix}", count)
            runs = [pipeline(["kdt-decode", f"{folder}/{count}.{suffix}"],
                             ["kdt-phases", "--optional", "-p"], ["kdt-stacks"]) for _ in range(3)]
            usages.append(min((sum(one.seconds for one in run), max(one.mib for one in run))
                              for run in runs))
        (small, _), (large, mib) = usages
        print(f"a simulated {kind}, through kdt-decode, kdt-phases and kdt-stacks")
        show("a million samples, CPU", large, "s")
        show("a million samples, largest process", mib, "MiB", most=160)
        show("a million samples, against a tenth of them, CPU", large / small, "times", most=12)


def cache(folder):
    """300 of 3,000 images are touched. Each of those has 5,000 functions, mostly private."""
    functions = [(f"-[SomeSystemClass method{n}:withObject:]", 0x4000 + 64 * n, n % 10 == 0)
                 for n in range(5000)]
    images = [Code(f"/usr/lib/lib{n}.dylib", uuid.UUID(int=n + 1),
                   dyld_cache.BASE + (n + 1) * 0x160000, 0x100000,
                   functions[:1 if n % 10 else None])
              for n in range(3000)]
    dyld_cache.write(f"{folder}/system", images)
    trace, rng = Trace(), random.Random(1)
    trace.start()
    trace.timer(0.5)
    trace.image(0xCAC4E, dyld_cache.BASE, debugid=0x1F050028)
    for n in range(3000):
        trace.sample(3 + n, [images[n % 300 * 10].address + rng.choice(functions)[1] + 8
                             for _ in range(10)])
    with open(f"{folder}/trace", "w") as file:
        file.write(trace.text())
    bare, named = (min(pipeline(["kdt-stacks", *options, f"{folder}/trace"])[0] for _ in range(3))
                   for options in ([], ["--symbols", f"{folder}/system"]))
    print("a sparse, simulated shared cache of 4 GB; 1.5 million functions in the 300 images used")
    show("the cache adds to kdt-stacks, CPU", named.seconds - bare.seconds, "s", most=1)
    show("the cache adds to kdt-stacks, peak RSS", named.mib - bare.mib, "MiB", most=64)
