"""The life of apps on a phone: launched, brought forward, sent back and killed."""
import functools
import itertools
import math
import random

from . import apps, images, processes
from .clock import MS, SECOND, to_ms
from .relays import log
from .trace import faults, scenes, truth
from .trace.launch import Conditions, Launch
from .trace.script import SCENE_CPU, Script

# Why a process ends, and the status that the kernel gives it.
STATUS = {"voluntary": 0, "crash": 6, "signal": 9, "jetsam": 9, "watchdog": 9}

BIG_SCALE = 2.75  # So that a launch of the big app has 500 samples.


class Lifecycle:
    """A part of Device."""

    def __init__(self, args, number):
        self.faults = list(args.fault)
        self.apps = apps.catalogue()
        for app in self.apps.values():
            app.version, app.extra_initializer_ms = args.app_version, dict(args.slow_initializer)
            app.extra_function_ms = dict(args.slow_function)
        self.binaries, self.boots = dict(args.binary), itertools.count()
        self.on_app_state, self.on_log, self.launch_scales = [], [], []
        self._app_rates = {**processes.APP_RATES, "leak": args.leak}
        self._launches = self._tries = 0
        self._random = random.Random(args.seed * 1000 + number)

    def later(self, ticks, process, action):
        """Runs `action` then, if the process is still there."""
        self.agenda.at(ticks, lambda: self.table.by_pid.get(process.pid) is process and action())

    def write_log(self, process, text, subsystem="kdt", ticks=None):
        line = log.Line(process, ticks or self.clock.now(), text, subsystem)
        if subsystem == "kdt":
            self.truth("log", pid=process.pid, ticks=line.ticks, text=text)
        for action in self.on_log:
            action(line)

    def signpost(self, process, code):
        script = Script("scene", process)
        ticks = scenes.signpost(script, process.threads[-1], SCENE_CPU,
                                self.kernel.quiet_at("scene"), code)
        self.kernel.play(script)
        self.truth("signpost", pid=process.pid, ticks=ticks, code=code)

    def _announce(self, process, state):
        for action in self.on_app_state:
            action(process, state)

    def _show(self, process):
        if not process.app.container:
            for other in self.table.by_pid.values():
                if other.app:
                    other.foreground = other is process
        self._announce(process, "Foreground Running")

    def _watch_memory(self, process):
        now = self.clock.now()
        if process.footprint(now) > self.args.memory_limit:
            self.later(now, process, lambda: self.kill(process, "jetsam"))
        else:
            self.later(now + 100 * MS, process, lambda: self._watch_memory(process))

    def layout_of(self, app, salt=0):
        return images.Layout(self.kernel.layout.system, self.binaries, app, self.args.functions,
                             salt, self.args.big)

    def create(self, app, pid=None, started=None):
        """Adds a process that has not run yet."""
        process = self.table.add(f"{app.path}/{app.name}", started or self.clock.now(), app,
                                 self._app_rates, pid)
        process.layout = self.layout_of(app, (self.args.seed, process.unique_id))
        if self.args.memory_limit:
            self._watch_memory(process)
        return process

    def adopt(self, app):
        """Adds a process that has run for an hour."""
        process = self.create(app, started=self.clock.now() - 3600 * SECOND)
        process.threads.append(self.table.new_thread(process.pid))
        self._show(process)
        if not app.container:
            self.kernel.user.turn_to(process)

    def next_refusal(self):
        """The fault that refuses this try at the next launch, or None."""
        chosen = faults.chosen(self.faults, self._launches + 1)
        tries = (name for name in faults.REFUSALS for _ in range(chosen.get(name, 0)))
        self._tries += 1
        return next(itertools.islice(tries, self._tries - 1, None), None)

    def _conditions(self, process):
        args = self.args
        scale = (math.prod(factor(self, process) for factor in self.launch_scales)
                 * (BIG_SCALE if args.big else 1)
                 * (1 + args.drift / 100) ** (self._launches - 1)
                 * (1 + self.heat.level(self.clock.now()) / 100))
        return Conditions(scale, args.noise, args.functions, args.function_noise,
                          args.old_dyld or self.version < (16,), args.signpost,
                          faults.chosen(self.faults, self._launches))

    def _plan_marks(self, launch):
        """Returns the time of each from the launch's start."""
        process, marks = launch.process, {}
        for name, ms in self.args.mark if not launch.failure else []:
            at = launch.marks["frame"] + round(ms * MS)
            self.later(at, process, functools.partial(self.write_log, process, name, ticks=at))
            marks[name] = to_ms(at - launch.marks["dyld"])
        return marks

    def _follow(self, launch):
        """Makes the rest of the phone agree with what the launch's trace will say."""
        process, chosen = launch.process, launch.conditions.faults
        if "heat" in chosen and "25" in launch.marks:
            self.heat.change(launch.marks["25"], chosen["heat"])
        if "background" in chosen:
            self._announce(process, "Background Running")
        else:
            self._show(process)
        if launch.opened_at:
            self.later(launch.opened_at, process, lambda: self._show(process))
        if launch.failure == "exit":
            self.later(launch.script.end, process, lambda: self._bury(process, "crash"))
        elif not launch.failure:
            self.kernel.user.turn_to(process)

    def run(self, process):
        """Plays the launch of a new process. Returns its truth, which an extension lacks."""
        process.held = False
        if process.app.container:
            self._show(process)
            return self.kernel.play(scenes.daemon_start(self.kernel, process))
        self._launches, self._tries = self._launches + 1, 0
        self.launches_since_boot += 1
        self.kernel.user.turn_away()
        launch = Launch(self.kernel, process, self._random, self._conditions(process))
        self.kernel.play(launch.script)
        self._follow(launch)
        known = {"launch": self._launches, **truth.describe(launch, self.table, self.heat),
                 "marks": self._plan_marks(launch)}
        if self.kernel.recording and self.kernel.recording.config.stacks and known["startTicks"]:
            known["functions"] = truth.functions(launch)
        self.truth("launch", **known)
        return known

    def bring_forward(self, process):
        process.set_rates(self._app_rates, self.clock.now())
        self._show(process)
        self.kernel.user.turn_away()
        self.kernel.play(scenes.return_to_foreground(self.kernel, process))
        self.kernel.user.turn_to(process)

    def send_back(self, process, suspend):
        process.foreground = False
        self.kernel.user.turn_away(process)
        self.kernel.play(scenes.send_back(self.kernel, process, suspend))
        if suspend:
            process.freeze(self.clock.now())
        self._announce(process, "Background Task Suspended" if suspend else "Background Running")

    def kill(self, process, cause="signal"):
        self.kernel.user.turn_away(process)
        self.kernel.interrupt(process)
        if not process.held:
            script = Script("scene", process)
            scenes.end_process(script, process, SCENE_CPU, self.kernel.quiet_at("scene"),
                               STATUS[cause])
            self.kernel.play(script)
        self._bury(process, cause)

    def _bury(self, process, cause):
        del self.table.by_pid[process.pid]
        process.freeze(self.clock.now())
        if process.app:
            text = log.exit_text(process, cause)
            self.truth("exit", pid=process.pid, app=process.app.bundle_id, cause=cause,
                       ticks=self.clock.now(), text=text)
            self.write_log(self.table.named("SpringBoard"), text, "com.apple.FrontBoard")
            self._announce(process, "Terminated")
