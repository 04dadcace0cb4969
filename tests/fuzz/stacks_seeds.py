"""The first inputs for kdt-stacks and its parsers. All are simulated."""
import json
import tempfile
import uuid
from pathlib import Path

from phone import dyld_cache
from phone.macho import Code
from stacks import macho
from stacks.trace import Trace, ticks


def files():
    symbols = [(b"_main", 0x1000), (b"<redacted>", 0x1100), (b"__Z1fv", 0x1104)]
    library = macho.thin(1, symbols, macho.starts_table([0x1000, 0x1100, 0x1200]),
                         macho.exports_table({"_a": 0x1200, "_b": 0x1000}))
    dsym = macho.thin(2, symbols, kind=10)
    return [library, dsym, macho.fat(library, dsym), macho.fat(dsym, wide=True)]


def answers():
    call = {"FunctionName": "leaf", "FileName": "./app.c", "Line": 3, "StartAddress": "0x4000"}
    return [json.dumps({"Address": "0x4008", "Symbol": [call, call]}).encode(),
            b'{"Address":"0x4008","Error":{}}', "shop::warm()\r\n商\n".encode()]


def captures():
    phases = {"systemInterface": {"quality": "candidate", "startMs": 0, "ms": 9},
              "sceneCreation": {"quality": "candidate", "pieces": [{"startMs": 12, "ms": 5}]}}
    for extra in range(4):
        trace = Trace()
        trace.start()
        trace.timer(0)
        trace.image(1, 0x10000, "/Shop.app/Shop")
        trace.image(2, 0x20000, debugid=(0x1F050000, 0x1F050014, 0x1F050028)[extra % 3])
        trace.sample(3, [0x10010, 0x20010], lr=0x20020, resumes=[0x10021] * extra, index=1)
        trace.wait(5, 10)
        trace.stack(16, [0x10010] * 5, flags=0x55)
        trace.request(17)
        if extra == 1:
            trace.gap(14, 18, "unmarked")
        trace.record(20, "launch", pid=812, startTicks=ticks(1), endTicks=ticks(19), mainTid=100,
                     failed=extra == 2, phases=phases)
        trace.sample(50000, [0x10010])
        yield trace.text().encode()


def caches():
    images = [Code(f"/usr/lib/lib{n}.dylib", uuid.UUID(int=n), dyld_cache.BASE + 0x9000 * n,
                   0x5000, [("open", 0x4000, True), ("private", 0x4100, False)]) for n in (1, 2)]
    for generation in dyld_cache.GENERATIONS:
        with tempfile.TemporaryDirectory() as folder:
            dyld_cache.write(folder, images, generation)
            yield b"\n--\n".join(path.read_bytes() for path in sorted(Path(folder).iterdir()))


SEEDS = {"stacks_cache": caches,
         "stacks_macho": files, "stacks_answers": answers, "kdt-stacks": captures}
