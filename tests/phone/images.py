"""The images that hold the phone's code, and the address of each function."""
import functools
import pathlib
import struct
import uuid
from collections import namedtuple

from . import apps, program
from .program import LEAVES, STUB, scramble

PC, RETURN = 4, 12  # How far into a function each kind of address lies.
FUNCTION_BYTES, LIBRARY_BYTES = 0x40, 0x10000
CACHE_BASE = 0x180000000
MAX_WORDS = 256
WHOLE, TRUNCATED = 0x45, 0x55
SIGNATURE = 0x3D3124 << 40

# `offsets` is by symbol. The big app's numbered functions follow the last.
Image = namedtuple("Image", "name path uuid address offsets")


def module(number):
    return f"module_{number:03}"


def own_images(app, modules):
    """The functions in each of an app's images."""
    images = {app.name: program.OWN_FUNCTIONS + [module(number) for number in range(modules)]}
    for name in [*apps.IMAGES, apps.LATE_IMAGE]:
        images[name] = [name.lower() + "_load", name.lower() + "_init",
                        *program.FRAMEWORK_FUNCTIONS.get(name, [])]
    return images


def slow_function(text):
    """Parses FUNCTION=MS."""
    name, ms = apps.timed(text)
    known = own_images(apps.catalogue()[apps.SHOP], 1000).values()
    if name in ("prefetch", "sync_database") or not any(name in names for names in known):
        raise ValueError(f"the main thread runs no function named {name}")
    return name, ms


def read_binary(path):
    """Returns a thin Mach-O file's name, and its UUID and the offset of each of its symbols."""
    data, at, commands = pathlib.Path(path).read_bytes(), 32, {}
    if not data.startswith(b"\xcf\xfa\xed\xfe"):
        raise ValueError(f"{path} is no thin 64-bit Mach-O file")
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, size = struct.unpack_from("<II", data, at)
        commands["text" if data[at + 8:at + 15] == b"__TEXT\0" else kind] = data[at + 8:at + size]
        at += size
    text = commands["text"]
    base, = struct.unpack_from("<Q", text, 16)
    table, count, strings = struct.unpack_from("<III", commands[2])
    offsets = {data[strings + name + 1:data.index(0, strings + name)].decode(): address - base
               for name, kind, address in struct.iter_unpack("<IB3xQ", data[table:][:16 * count])
               if kind & 0xEE == 0x0E}
    if b"__stubs\0" in text:
        offsets[STUB] = struct.unpack_from("<Q", text, text.index(b"__stubs\0") + 32)[0] - base
    return pathlib.Path(path).name, (uuid.UUID(bytes=commands[0x1B]), offsets)


@functools.lru_cache(maxsize=None)
def _made_up(name, version, symbols):
    first = 0x4000 + scramble(name, version) % 64 * 16
    return (uuid.uuid5(uuid.NAMESPACE_URL, name + version),
            {symbol: first + FUNCTION_BYTES * number for number, symbol in enumerate(symbols)})


class System:
    """One boot's libraries. All lie in the shared cache, but for dyld before iOS 16."""

    def __init__(self, version, build, boot):
        self.version, self.uuid = version, uuid.uuid5(uuid.NAMESPACE_URL, "cache " + build)
        self.slide = (1 + scramble(boot) % 0x3FFF) * 0x4000
        self.base = CACHE_BASE + self.slide
        self.images, self.image_of = {}, {}
        for number, (path, symbols) in enumerate(program.LIBRARIES.items(), 1):
            name = path.rpartition("/")[2]
            address = self.base + number * LIBRARY_BYTES
            if name == "dyld" and version < (16,):
                address = 0x100800000
            identity, offsets = _made_up(name, build, tuple(symbols))
            self.images[name] = Image(name, path, identity, address, offsets)
            self.image_of.update(dict.fromkeys(symbols, self.images[name]))


class Layout:
    """One process's images. `binaries` are real files that stand in for made-up ones."""

    def __init__(self, system, binaries=(), app=None, modules=0, salt=0, numbered=0):
        self.system, self.app, self.numbered = system, app, numbered
        self.salt = scramble(app and app.version, salt)
        self.images, self.image_of = dict(system.images), dict(system.image_of)
        self._version = app.version if app else ""
        first = 0x102000000 + self.salt % 0x800 * 0x4000
        for number, (name, functions) in enumerate(own_images(app, modules).items() if app else ()):
            symbols = (STUB, *map(self.symbol, functions))
            identity, offsets = binaries.get(name) or _made_up(name, self._version, symbols)
            self.images[name] = Image(name, app.image_path(name), identity,
                                      first + (number << 24), offsets)
            self.image_of.update(dict.fromkeys(functions, self.images[name]))
        self._last_offset = numbered and max(self.images[app.name].offsets.values())
        self.address = functools.lru_cache(maxsize=1024)(self._address)

    def symbol(self, function):
        """A function's name in this build. For a step of the system, that of its last frame."""
        if function in program.STEPS and function not in self.image_of:
            return program.STEPS[function][-1]
        return program.symbol(function, self._version)

    def image(self, function):
        if isinstance(function, int):
            return self.images[self.app.name]
        return self.image_of.get(function) or self.image_of[program.STEPS[function][-1]]

    def outside_cache(self):
        return [image for image in self.images.values() if image.address < CACHE_BASE]

    def _address(self, function):
        image = self.image(function)
        if isinstance(function, int):
            return image.address + self._last_offset + FUNCTION_BYTES * (function + 1)
        return image.address + image.offsets[self.symbol(function)]

    def beneath(self, stack, random):
        """The frames that a timer's sample finds beneath an actor's stack."""
        tail = program.tail(stack, random)
        if tail == (STUB,) and STUB not in self.image(stack[-1]).offsets:
            tail = ()
        return program.deep_calls(stack, random, self.numbered) + tail if self.numbered else tail

    def words(self, stack, beneath=()):
        """The flags and words that the kernel reads from a stack, which is given root first."""
        *callers, innermost = program.frames(stack) + beneath
        returns = [self.address(function) + RETURN for function in reversed(callers)]
        if innermost == STUB:
            image = self.image(callers[-1])
            leaf = image.address + image.offsets[STUB]
        else:
            leaf = self.address(innermost)
        if innermost in LEAVES:
            link = returns.pop(0) | SIGNATURE
        else:
            # Still the return address, left over from a call that has ended, or cleared.
            link = [returns[0] | SIGNATURE if returns else 0, leaf + RETURN, 0][len(callers) % 3]
        words = [leaf + PC, *returns]
        return TRUNCATED if len(words) >= MAX_WORDS else WHOLE, words[:MAX_WORDS - 1] + [link]
