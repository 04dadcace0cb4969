"""One app launch: its records, and the truth that they should lead to."""
from .. import apps
from ..clock import MS, SECOND, US, to_ms
from . import events, faults as spoil, scenes
from .actor import Actor
from .dyld import Dyld
from .script import HELPER_CPU, LAUNCH_CPUS, Script

RIVAL = "mediaanalysisd"
CALLBACKS = ["willFinishLaunching", "didFinishLaunching", "sceneWillConnect",
             "sceneWillEnterForeground"]


class Launch:
    """`marks` maps each boundary that happened to its ticks."""

    def __init__(self, kernel, process, random, noise=0, scale=1, old_dyld=False, faults=None):
        self.script, self.marks = Script("launch", process), {}
        self._table, self._process, self._app = kernel.table, process, process.app
        self._random, self._noise = random, noise / 100
        self._scale = scale * self._app.scale * self._jitter()
        self._old_dyld, self._faults = old_dyld, faults or {}
        self._pieces = []
        self._helper_free = 0
        self._start_process(kernel.quiet_at("launch") + MS)
        self._dyld = Dyld(self._main, self._app, self._duration, old_dyld)
        self._dyld.launch(self.marks)
        self._start_uikit()
        self._create_scene()
        self._draw()
        self.script.sort()
        spoil.apply(self._faults, self.script, self.marks, self._main.thread)

    def _jitter(self, share=1.0):
        return max(0.3, self._random.gauss(1, self._noise * share))

    def _duration(self, ms):
        """The whole launch varies by the noise, and each part of it by half as much again."""
        return round(ms * MS * self._scale * self._jitter(0.5))

    def _start_process(self, now):
        process = self._process
        self.marks["spawn"] = now
        proxy = scenes.spawn(self.script, self._table, process, HELPER_CPU, now, self._old_dyld)
        self._main = Actor(self.script, process.threads[0], LAUNCH_CPUS, proxy.now, self._random,
                           self._table.thread_of(RIVAL))
        self.marks["exec"] = self._main.now
        scenes.execute(self._main, process.name)
        # The old image is torn down after the exec, under the app's own pid.
        proxy.work(50 * US)
        if self._old_dyld:
            proxy.leave()
            proxy.emit(events.THREAD_TERMINATE, proxy.thread.tid)
        else:
            scenes.end_thread(proxy, process, "xpcproxy")

    def _mark(self, code, *args):
        self.marks[str(code)] = self._main.emit(events.uikit(code), *args)
        return self.marks[str(code)]

    def _commit_elsewhere(self, thread):
        helper = Actor(self.script, thread, [HELPER_CPU], max(self._main.now, self._helper_free))
        scenes.commit(helper)
        helper.leave()
        self._helper_free = helper.now + US

    def _start_uikit(self):
        main, process = self._main, self._process
        main.work(self._duration(apps.TIMES["main"]))
        if "prewarm" in self._faults:
            main.step_aside(round(self._faults["prewarm"] * SECOND), 20 * US)
        end = self._mark(90, 0x32) + self._duration(apps.TIMES["uikitInit"])
        for code in 54, 55:
            main.work(100 * US)
            main.emit(events.uikit(code))
        process.threads.append(self._table.new_thread(process.pid))
        main.emit(events.NEW_THREAD, process.threads[1].tid, process.pid, 0, process.unique_id)
        main.emit_name(events.NEW_THREAD_NAME, process.name)
        self._commit_elsewhere(self._table.thread_of("SpringBoard"))
        main.work_until(end - 200 * US)
        main.emit(events.uikit(90), 0x33)
        main.work_until(end)

    def _piece(self, begin, next_code):
        self._main.work_until(begin + self._duration(apps.TIMES["scenePiece"]))
        self._pieces.append((begin, self._mark(next_code)))
        return self._pieces[-1][1]

    def _create_scene(self):
        main, resumed = self._main, self._mark(21)
        for phase in CALLBACKS if self._app.optional_callbacks else ["didFinishLaunching"]:
            begin_code, end_code = spoil.PHASES[phase]
            end = self._piece(resumed, int(begin_code)) + self._duration(apps.TIMES[phase])
            if phase == "didFinishLaunching":
                end += round(self._faults.get("slow", 0) * SECOND)
                self._dyld.dlopen()
                scenes.commit(main)
            main.work_until(end)
            resumed = self._mark(int(end_code))
        if not self._app.optional_callbacks:
            main.work(50 * US)
            main.emit(events.uikit(301))
        self._piece(resumed, 12)

    def _draw(self):
        main = self._main
        end = self.marks["12"] + self._duration(apps.TIMES["initialFrame"])
        self._commit_elsewhere(self._process.threads[1])
        self._commit_elsewhere(self._table.thread_of("SpringBoard"))
        main.work_until((main.now + end) // 2)
        self.marks["frame"] = scenes.commit(main, end - main.now - 3)
        for _ in range(2):
            main.step_aside(16 * MS, 20 * US)
            scenes.commit(main)
        main.leave()

    def _describe(self, spans):
        ticks = sum(end - begin for begin, end in spans)
        spent, page_ins = self._main.account(spans)
        return {"ms": to_ms(ticks), "ticks": ticks,
                "startMs": to_ms(spans[0][0] - self.marks["dyld"]),
                "onCpuMs": to_ms(ticks - spent["blocked"] - spent["runnable"]),
                "blockedMs": to_ms(spent["blocked"]), "runnableMs": to_ms(spent["runnable"]),
                "pageIns": page_ins, "rivalOnCpuMs": to_ms(spent["rival"])}

    def truth(self):
        """A callback that the app lacks is None."""
        marks = self.marks
        phases = {phase: self._describe([(marks[begin], marks[end])]) if begin in marks else None
                  for phase, (begin, end) in spoil.PHASES.items()}
        phases["sceneCreation"] = self._describe(self._pieces)
        return {"app": self._app.bundle_id, "version": self._app.version,
                "process": self._process.name, "pid": self._process.pid,
                "tid": self._main.thread.tid, "startTicks": marks["dyld"],
                "total": self._describe([(marks["dyld"], marks["frame"])]), "phases": phases,
                "boundaries": marks, "gaps": self.script.losses, "rival": RIVAL,
                "oldDyld": self._old_dyld, **self._dyld.truth}
