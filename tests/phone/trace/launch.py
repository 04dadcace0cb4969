"""One app launch, acted out."""
from collections import namedtuple

from .. import apps, images, program
from ..clock import MS, SECOND, US
from . import events, faults as spoil, scenes
from .actor import RUN_LOOP, Actor
from .dyld import Dyld
from .main_thread import MainThread
from .script import HELPER_CPU, Script

CALLBACKS = {"willFinishLaunching": "will_finish_launching",
             "didFinishLaunching": "did_finish_launching", "sceneWillConnect": "scene_will_connect",
             "sceneWillEnterForeground": "scene_will_enter_foreground"}
RECURSION = 300
SIGABRT = 6

# The noises are in percent; `signposts` is a list of (code, ms after the first frame).
Conditions = namedtuple("Conditions", "scale noise modules module_noise old_dyld signposts faults")


class Launch:
    """`marks` maps each boundary that happened to its ticks."""

    def __init__(self, kernel, process, random, conditions):
        self.process, self.conditions = process, conditions
        self.script, self.marks = Script("launch", process), {}
        self.pieces, self.signposts = [], {}
        self.failure = self.opened_at = None
        self._table, self._app, self._random = kernel.table, process.app, random
        self._faults = conditions.faults
        self._scale = conditions.scale * self._app.scale * self._jitter(conditions.noise)
        self._helper_free = 0
        self._start_process(kernel.quiet_at("launch") + MS)
        self.dyld = Dyld(self.main, process, self._duration, conditions.old_dyld)
        self.dyld.launch(self.marks)
        self._start_uikit()
        self._create_scene()
        self._draw()
        self.script.sort()
        spoil.apply(self._faults, self.script, self.marks, self.main.thread)
        self._fail()

    def _jitter(self, percent):
        return max(0.3, self._random.gauss(1, percent / 100))

    def _duration(self, ms):
        """The whole launch varies by the noise, and each part of it by half as much again."""
        return round(ms * MS * self._scale * self._jitter(self.conditions.noise / 2))

    def _start_process(self, now):
        process, old = self.process, self.conditions.old_dyld
        self.marks["spawn"] = now
        proxy = scenes.spawn(self.script, self._table, process, HELPER_CPU, now, old)
        self.main = MainThread(self.script, self._table, process, proxy.now, self._random)
        self.marks["exec"] = self.main.now
        scenes.execute(self.main, process.name)
        # The old image is torn down after the exec, under the app's own pid.
        proxy.work(50 * US)
        if old:
            proxy.leave()
            proxy.emit(events.THREAD_TERMINATE, proxy.thread.tid)
        else:
            proxy.emit(events.EXIT, process.pid, 0)
            scenes.end_thread(proxy, process, "xpcproxy")
        self._set_role(scenes.IN_BACKGROUND if "background" in self._faults else scenes.IN_FRONT)

    def _mark(self, code, *args):
        self.marks[str(code)] = self.main.emit(events.uikit(code), *args)
        return self.marks[str(code)]

    def _helper_time(self):
        return max(self.main.now, self._helper_free)

    def _set_role(self, role):
        self._helper_free = scenes.set_role(self.script, self._table, self.process.pid, role,
                                            HELPER_CPU, self._helper_time())

    def _elsewhere(self, thread, action, *stack):
        helper = Actor(self.script, thread, HELPER_CPU, self._helper_time(), *stack)
        action(helper)
        helper.leave()
        self._helper_free = helper.now + US

    def _start_uikit(self):
        main, process = self.main, self.process
        main.set_stack(RUN_LOOP[:2])
        main.work(self._duration(apps.TIMES["main"]))
        if "prewarm" in self._faults:
            main.pause(round(self._faults["prewarm"] * SECOND))
        end = main.deadline(self._duration(apps.TIMES["uikitInit"]))
        self._mark(90, 0x32)
        main.set_stack((*RUN_LOOP[:3], "uikit_init"))
        for code in 54, 55:
            main.work(100 * US)
            main.emit(events.uikit(code))
        self._worker = self._table.new_thread(process.pid)
        process.threads.append(self._worker)
        self.script.born.add(self._worker)
        main.emit(events.NEW_THREAD, self._worker.tid, process.pid, 0, process.unique_id)
        main.emit_name(events.NEW_THREAD_NAME, process.name)
        self._elsewhere(self._table.thread_of("SpringBoard"), scenes.commit)
        main.work_until(end - 200 * US)
        main.emit(events.uikit(90), 0x33)
        # The main run loop starts, and finds the system's request for a scene waiting.
        main.emit(events.LOOP_ITERATION | events.START, 1, 1, scenes.DEFAULT_MODE)
        scenes.loop_wait(main, events.START, scenes.FOREVER)
        scenes.loop_wake(main)
        main.work_until(end)

    def _piece(self, begin, next_code):
        self.main.work(self._duration(apps.TIMES["scenePiece"]))
        self.pieces.append((begin, self._mark(next_code)))

    def _spend(self, function):
        return self._duration(apps.FUNCTION_MS[function])

    def _load_catalog(self):
        main, parsing = self.main, self._spend("parse_json")
        with main.inside("load_catalog"):
            main.work(self._spend("load_catalog"))
            self._elsewhere(self._worker, lambda helper: helper.work(parsing // 2),
                            ("thread_start", "prefetch"))
            with main.inside("parse_json"):
                main.work(parsing)

    def _run_other_languages(self):
        for stack, ms in [((program.CATALOG_INDEX, program.INDEX_CLOSURE), 3.0),
                          ((program.CART_RESTORE, "dispatch_sync", program.RESTORE_BLOCK), 2.5),
                          ((program.SORT_PRICES,), 2.0)]:
            with self.main.inside(stack[0]), self.main.inside(*stack[1:]):
                self.main.now += round(ms * MS * self._scale)

    def _run_modules(self):
        main, conditions = self.main, self.conditions
        outer = main.stack
        for number in range(conditions.modules):
            main.set_stack((*outer, images.module(number)))
            ms = 0.25 + number * 37 % 100 / 200
            main.add(round(ms * MS * self._scale * self._jitter(conditions.module_noise)))
        main.set_stack(outer)

    def _finish_launching(self):
        main = self.main
        self.dyld.dlopen()
        scenes.commit(main)
        self._load_catalog()
        self._run_other_languages()
        with main.inside("warm_cache"):
            main.work(self._spend("warm_cache"))
            with main.inside("hash_key"):
                main.now += self._spend("hash_key")
        with main.inside(*["walk_tree"] * RECURSION):
            main.now += self._spend("walk_tree")
        with main.inside("open_database"):
            main.work(self._spend("open_database"))
            main.wait_for_lock(self._worker, self._duration(apps.LOCK_MS))
        self._run_modules()

    def _create_scene(self):
        main = self.main
        if self._app.optional_callbacks:
            resumed = self._mark(21)
        else:
            # With no scene delegate, UIKit sends only the end of sceneWillConnectTo.
            self.marks["lone-301"] = main.emit(events.uikit(301))
            self._piece(self.marks["lone-301"], 21)
            resumed = self.marks["21"]
        main.set_stack((*RUN_LOOP[:3], "create_scene"))
        for phase in CALLBACKS if self._app.optional_callbacks else ["didFinishLaunching"]:
            begin_code, end_code = spoil.PHASES[phase]
            self._piece(resumed, int(begin_code))
            end = main.deadline(self._duration(apps.TIMES[phase]) - 3)
            with main.inside(CALLBACKS[phase]):
                if phase == "didFinishLaunching":
                    end += round(self._faults.get("slow", 0) * SECOND)
                    self._finish_launching()
                main.work_until(end)
            resumed = self._mark(int(end_code))
            if phase == "didFinishLaunching" and "background" in self._faults:
                main.pause(round(self._faults["background"] * SECOND))
                self.opened_at = main.now
                self._set_role(scenes.IN_FRONT)
        self._piece(resumed, 12)

    def _draw(self):
        main, length = self.main, self._duration(apps.TIMES["initialFrame"])
        end = main.deadline(length - 3)
        self._elsewhere(self._worker, scenes.commit)
        self._elsewhere(self._table.thread_of("SpringBoard"), scenes.commit)
        main.set_stack(RUN_LOOP)
        with main.inside("layout_views"):
            main.work(length // 2)
        main.emit(events.COMMIT | events.START)
        with main.inside("commit", "decode_image"):
            main.work_until(end)
        frame = self.marks["frame"] = main.emit(events.COMMIT | events.END)
        for _ in range(2):
            main.pause(16 * MS)
            scenes.commit(main)
        scenes.loop_sleep(main)
        for code, ms in sorted(self.conditions.signposts, key=lambda pair: pair[1]):
            self.signposts[code] = scenes.signpost(
                self.script, self._worker, HELPER_CPU,
                max(self._helper_free, frame + round(ms * MS)), code)
            self._helper_free = self.signposts[code] + US

    def _fail(self):
        """A launch that hangs or exits gets no further than just past a boundary."""
        self.failure = next((name for name in ("hang", "exit") if name in self._faults), None)
        if not self.failure:
            return
        self.failed_at = spoil.reached(self.marks, self._faults[self.failure]) + 1
        self.script.cut(self.failed_at)
        self.marks = {name: at for name, at in self.marks.items() if at < self.failed_at}
        self.signposts, self.opened_at = {}, None
        if "21" not in self.marks:
            self.process.threads.remove(self._worker)
        if self.failure == "exit":
            scenes.end_process(self.script, self.process, HELPER_CPU, self.failed_at + MS, SIGABRT)
