"""What dyld does for an app: mapping images, running their initializers, and dlopen."""
import struct
import uuid

from .. import apps
from ..clock import MS, US, to_ms
from . import events, scenes

LIBSYSTEM, LIBSYSTEM_PATH = "libSystem.B.dylib", "/usr/lib/libSystem.B.dylib"
ARM64 = 0x0100000C << 32


class Dyld:
    """`duration` turns nominal milliseconds into this launch's ticks."""

    def __init__(self, actor, app, duration, old):
        self._actor, self._app, self._duration, self._old = actor, app, duration, old
        images = [app.name, *apps.IMAGES, apps.LATE_IMAGE]
        self._addresses = {image: 0x104000000 + (n << 24) for n, image in enumerate(images)}
        self._addresses[LIBSYSTEM] = 0x1A0000000
        self.truth = {"initializers": [], "loads": [], "dlopens": []}

    def _path(self, image):
        return LIBSYSTEM_PATH if image == LIBSYSTEM else self._app.image_path(image)

    def _note(self, kind, image, begin, end):
        self.truth[kind].append({"image": image, "path": self._path(image),
                                 "ms": to_ms(end - begin), "ticks": end - begin})

    def _announce(self, image):
        actor, path = self._actor, self._path(image)
        name = 0 if self._old else actor.string(events.IMAGE_A, path)
        identity = struct.unpack("<QQ", uuid.uuid5(uuid.NAMESPACE_URL, path).bytes)
        actor.emit(events.IMAGE_A, *identity, self._addresses[image], 0x1000004)
        actor.emit(events.IMAGE_B, 0x5117, name, 0 if self._old else ARM64)
        if name:
            actor.retire(events.IMAGE_A, name)

    def _map(self, image):
        actor = self._actor
        name = actor.string(events.MAP_IMAGE, self._path(image))
        finish = actor.begin(events.MAP_IMAGE, name)
        actor.work(self._duration(1.5))
        finish(self._addresses[image] if self._old else 0)
        actor.retire(events.MAP_IMAGE, name)
        self._announce(image)

    def _initialize(self, image, work):
        """The old dyld closes the span before it does the work."""
        address = self._addresses[image]
        finish = self._actor.begin(events.INITIALIZER, address, address + 0x4F00)
        begin = finish()[1] if self._old else None
        work()
        self._note("initializers", image, *((begin, self._actor.now) if self._old else finish()))

    def _run_initializer(self, image, ms):
        extra = round(self._app.extra_initializer_ms.get(image, 0) * MS)
        self._initialize(image, lambda: self._actor.work(self._duration(ms) + extra))

    def _run_load_methods(self, image, ms):
        finish = self._actor.begin(events.OBJC_LOAD, self._addresses[image])
        self._actor.work(self._duration(ms))
        self._note("loads", image, *finish())

    def launch(self, marks):
        """Runs from dyld's first instruction to main(), noting the three boundaries."""
        actor, app = self._actor, self._app
        marks["dyld"] = scenes.mark_dyld(actor, self._old)
        trace_step = marks["dyld"] + self._duration(apps.TIMES["systemInterface"])
        finish_launch = actor.begin(events.DYLD_LAUNCH, self._addresses[app.name])
        self._announce(app.name)
        self._announce(LIBSYSTEM)
        for image in apps.IMAGES:
            self._map(image)
        finish_fixups = actor.begin(events.FIXUPS)
        actor.work_until(trace_step - 400 * US)
        finish_fixups()
        self._initialize(LIBSYSTEM, lambda: marks.update(
            libsystem=scenes.start_libsystem(actor, lambda: actor.work_until(trace_step))))
        for image, (load_ms, initializer_ms) in apps.IMAGES.items():
            self._run_load_methods(image, load_ms)
            self._run_initializer(image, initializer_ms)
        self._run_initializer(app.name, apps.OWN_INITIALIZER_MS)
        marks["dyld-end"] = finish_launch(0, 0, 3 if self._old else 4)[1]

    def dlopen(self):
        actor, image = self._actor, apps.LATE_IMAGE
        name = actor.string(events.DLOPEN, self._path(image))
        end = actor.now + self._duration(apps.DLOPEN_MS)
        finish = actor.begin(events.DLOPEN, name, 1)
        self._map(image)
        self._run_initializer(image, apps.LATE_INITIALIZER_MS)
        actor.work_until(end)
        self._note("dlopens", image, *finish(self._addresses[image] | 1))
        actor.retire(events.DLOPEN, name)
