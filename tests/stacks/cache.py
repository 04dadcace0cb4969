"""A small simulated system, as a shared cache and as extracted libraries, and a trace in it."""
import uuid
from pathlib import Path

from phone import dyld_cache, macho
from stacks.trace import Trace

SLIDE, CACHE = 0x2508000, uuid.UUID(int=0xCAC4E)


def images(build=0, spacing=0x100000):
    return [macho.Code(f"/usr/lib/lib{name}.dylib", uuid.UUID(int=build << 8 | number),
                       dyld_cache.BASE + spacing * number, 0x8000,
                       [(f"{name}_open", 0x4000, True), (f"-[{name} private]", 0x4100, False),
                        (f"{name}_last", 0x4200, True)])
            for number, name in enumerate("abc", 1)]


def write(folder, generation=16, build=0, **layout):
    dyld_cache.write(folder, images(build, **layout), generation, uuid.UUID(int=CACHE.int + build))


def extract(folder, build=0):
    for code in images(build):
        file = Path(folder, "Symbols", code.path[1:])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(macho.image(code))


def trace(announced=False, gap=False, **layout):
    """One sample of a process that was running: in the first and last image, and between two."""
    made, (first, _, last) = Trace(), images(**layout)
    made.thread(100)
    made.record(-1, "mapping", pid=None, uuid=str(CACHE), address=hex(dyld_cache.BASE + SLIDE),
                sharedCache=True)
    made.record(-1, "mapping", pid=812, uuid=str(uuid.UUID(int=7)), address="0x100000000")
    made.timer(0.5)
    if announced:
        made.image(first.uuid.int, first.address + SLIDE, first.path)
    if gap:
        made.gap(3, 4)
    made.sample(5, [*(at + SLIDE for at in (first.address + 0x4010, last.address + 0x4110,
                                            first.address + 0x9000)), 0x100004000])
    device = '"device":{"model":"iPhone12,1","build":"23E261"}'
    print(made.text().replace('"labels"', device + ',"labels"'), end="")
