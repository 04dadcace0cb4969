"""What dyld does for an app: mapping images, running their initializers, and dlopen."""
import struct

from .. import apps
from ..clock import MS, US, to_ms
from ..program import LIBSYSTEM
from . import events, scenes

ARM64 = 0x0100000C << 32


class Dyld:
    """`duration` turns nominal milliseconds into this launch's ticks."""

    def __init__(self, actor, process, duration, old):
        self._actor, self._app, self._duration, self._old = actor, process.app, duration, old
        self._layout, self._images = process.layout, process.layout.images
        self.truth = {"initializers": [], "loads": [], "dlopens": []}

    def _note(self, kind, image, begin, end):
        self.truth[kind].append({"image": image, "path": self._images[image].path,
                                 "ms": to_ms(end - begin), "ticks": end - begin})

    def _announce(self, image):
        actor, image = self._actor, self._images[image]
        name = 0 if self._old else actor.string(events.IMAGE_A, image.path)
        identity = struct.unpack("<QQ", image.uuid.bytes)
        actor.emit(events.IMAGE_A, *identity, image.address, 0x1000004)
        actor.emit(events.IMAGE_B, 0x5117, name, 0 if self._old else ARM64)
        if name:
            actor.retire(events.IMAGE_A, name)

    def _map(self, image):
        actor = self._actor
        name = actor.string(events.MAP_IMAGE, self._images[image].path)
        finish = actor.begin(events.MAP_IMAGE, name)
        with actor.inside("map_image"):
            actor.work(self._duration(1.5))
        finish(self._images[image].address if self._old else 0)
        actor.retire(events.MAP_IMAGE, name)
        self._announce(image)

    def _initialize(self, image, function, work):
        """The old dyld closes the span before it does the work."""
        actor = self._actor
        finish = actor.begin(events.INITIALIZER, self._images[image].address,
                             self._layout.address(function))
        begin = finish()[1] if self._old else None
        with actor.inside("run_initializers", function):
            work()
        self._note("initializers", image, *((begin, actor.now) if self._old else finish()))

    def _run_initializer(self, image, ms):
        extra = round(self._app.extra_initializer_ms.get(image, 0) * MS)
        self._initialize(image, "app_init" if image == self._app.name else image.lower() + "_init",
                         lambda: self._actor.work(self._duration(ms) + extra))
        self._actor.added += extra

    def _run_load_methods(self, image, ms):
        finish = self._actor.begin(events.OBJC_LOAD, self._images[image].address)
        with self._actor.inside("run_initializers", image.lower() + "_load"):
            self._actor.work(self._duration(ms))
        self._note("loads", image, *finish())

    def launch(self, marks):
        """Runs from dyld's first instruction to main(), noting the three boundaries."""
        actor, app = self._actor, self._app
        trace_step = actor.deadline(self._duration(apps.TIMES["systemInterface"]))
        marks["dyld"] = scenes.mark_dyld(actor, self._old)
        finish_launch = actor.begin(events.DYLD_LAUNCH, self._images[app.name].address)
        system = self._layout.system
        actor.emit(events.CACHE_A, *struct.unpack("<QQ", system.uuid.bytes), system.base, 0x1000004)
        actor.emit(events.CACHE_B, 0x5118)
        for image in dict.fromkeys(("dyld", app.name, *system.images)):
            self._announce(image)
        for image in apps.IMAGES:
            self._map(image)
        finish_fixups = actor.begin(events.FIXUPS)
        with actor.inside("apply_fixups"):
            actor.work_until(trace_step - 400 * US)
        finish_fixups()
        self._initialize(LIBSYSTEM, "libSystem_initializer", lambda: marks.update(
            libsystem=scenes.start_libsystem(actor, lambda: actor.work_until(trace_step))))
        for image, (load_ms, initializer_ms) in apps.IMAGES.items():
            self._run_load_methods(image, load_ms)
            self._run_initializer(image, initializer_ms)
        self._run_initializer(app.name, apps.OWN_INITIALIZER_MS)
        marks["dyld-end"] = finish_launch(0, 0, 3 if self._old else 4)[1]

    def dlopen(self):
        actor, image = self._actor, apps.LATE_IMAGE
        name = actor.string(events.DLOPEN, self._images[image].path)
        end = actor.deadline(self._duration(apps.DLOPEN_MS))
        finish = actor.begin(events.DLOPEN, name, 1)
        with actor.inside("dlopen"):
            self._map(image)
            self._run_initializer(image, apps.LATE_INITIALIZER_MS)
            actor.work_until(end)
        self._note("dlopens", image, *finish(self._images[image].address | 1))
        actor.retire(events.DLOPEN, name)
