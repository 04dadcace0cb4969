"""Someone using the app in front: the frames that it draws, and those that come late."""
import itertools
import math

from ..clock import ASLEEP, MS, SECOND, US, to_ms
from ..processes import Thread
from . import events, scenes
from .actor import RUN_LOOP, Actor
from .script import HELPER_CPU, LAUNCH_CPUS, Script

# Each act, and the function in which its main thread stalls.
ACTS = {"scroll": None, "rates": None, "idle": None, "dark": None, "late": None, "scene": None,
        "stutter": "decode_image", "hitch": "decode_image", "hang": "sync_database",
        "spin": "load_catalog", "block": "open_database"}
DISPLAY_CPUS, NO_THREAD = (11, 15), Thread(0, 0)
FRAME_WORK, HANG = 3 * MS, 250 * MS


def plan(text):
    """Parses ACT[=VALUE][@FUNCTION],... Drawing is cut into seconds, so that scripts stay small."""
    steps = []
    for step in text.split(","):
        step, _, function = step.partition("@")
        act, _, value = step.partition("=")
        if act == "scene" and value:
            steps.append((act, value, None))
            continue
        seconds = float(value or 1)
        if act not in ACTS or not 0.02 <= seconds <= 86400:
            raise ValueError(f"{act}={seconds} is no act")
        lengths = ([min(1, seconds - done) for done in range(math.ceil(seconds))]
                   if act in ("scroll", "stutter", "hitch", "rates") else [seconds])
        steps += [(act, length, function or ACTS[act]) for length in lengths]
    if all(act == "scene" for act, _, _ in steps):
        raise ValueError("scenes alone take no time")
    return steps


class User:
    """Acts only while someone is tracing, since nothing else would show it."""

    def __init__(self, kernel, args, truth, write_log, agenda):
        self._kernel, self._truth, self._write_log = kernel, truth, write_log
        self._has_neighbours, self._scene = args.neighbours, None
        self._swap_ids, self._slowdowns = itertools.count(1), itertools.cycle([1, 2, 4, 2])
        self._hertz, self._on_glass = args.refresh, args.display == "glass"
        self._period = SECOND // args.refresh
        self._process = self._script = None
        self._agenda, self._free_at = agenda, 0
        self.follow(args.use)

    def follow(self, steps):
        self._free_at = max(self._free_at, self._kernel.clock.now())
        self._steps = itertools.cycle(steps) if steps else None

    def turn_to(self, process):
        """Starts on an app once all that is playing has ended."""
        self._process, self._free_at = process, self._kernel.quiet_at()

    def turn_away(self, process=None):
        """Stops using that app, or whichever it is."""
        if self._process and process in (None, self._process):
            now = self._kernel.clock.now()
            self.act_until(now)
            if self._script:
                self._script.cut(now)
            self._process = self._script = None

    def act_until(self, ticks):
        recording = self._kernel.recording
        if not (recording and self._process and self._steps):
            return
        self._free_at = -(-max(self._free_at, recording.read_to) // self._period) * self._period
        began = self._free_at
        while self._free_at < ticks:
            self._act(*next(self._steps))
        # A scene's line of the log comes at once, and not with the trace's next block.
        if self._scene and self._free_at > began:
            self._agenda.at(self._free_at, lambda: self.act_until(self._kernel.clock.now() + 1))

    def _frame_lengths(self, act, refreshes):
        """In refreshes."""
        if act == "scroll":
            return [1] * refreshes
        if act == "rates":
            length = next(self._slowdowns)
            return [length] * max(1, refreshes // length)
        if act == "hitch":
            smooth = [1] * (self._hertz * 15 // 200)
            return [*smooth, self._hertz // 20, *smooth] * 5
        if act != "stutter":
            return [] if act in ("idle", "dark") else [refreshes]
        smooth = [1] * (self._hertz // 4)
        return [*smooth, self._hertz // 10, *smooth, self._hertz * 15 // 100, *smooth]

    def _swap(self, shown):
        """The display tells of a swap before and after it; now and then both its cores do."""
        number = shown // self._period
        swap, (high, low) = next(self._swap_ids), divmod(shown + ASLEEP, 1 << 32)
        rows = [(shown - 2 * MS, DISPLAY_CPUS[0], events.SWAP, ()),
                (shown - 2 * MS + 3, DISPLAY_CPUS[0], events.SWAP_SURFACE, (swap, 7 + swap % 3))]
        if self._on_glass:
            rows += [(shown + (20 + number * 37 % 60) * US + cpu, cpu, events.ON_GLASS,
                      (swap, 0, high, low)) for cpu in DISPLAY_CPUS[:1 + (number % 7 == 0)]]
        self._script.records += [events.Record(ticks, cpu, debugid, NO_THREAD, args, debugid)
                                 for ticks, cpu, debugid, args in rows]

    def _block(self, main, ticks):
        with main.call("psynch_mutexwait"):
            main.leave()
            main.work(ticks)
            self._script.start(main.now, main.cpu, main.thread)
            main.work(20 * US)

    def _draw(self, begin, stall=0, function=None, blocks=False):
        """Returns the main thread's busy span."""
        main = Actor(self._script, self._process.threads[0], LAUNCH_CPUS[0], begin + 100 * US,
                     RUN_LOOP)
        woken = scenes.loop_wake(main)
        with main.inside("layout_views"):
            main.work(FRAME_WORK)
            if stall:
                with main.inside(function):
                    (self._block if blocks else Actor.work)(main, stall)
        scenes.commit(main)
        return woken, scenes.loop_sleep(main, scenes.TRACKING_MODE)

    def _keep_worker_busy(self, begin, ticks):
        """Another thread's run loop may be busy for as long as it likes."""
        worker = Actor(self._script, self._process.threads[-1], LAUNCH_CPUS[1], begin + 100 * US)
        scenes.loop_wake(worker)
        worker.work(ticks)
        scenes.loop_sleep(worker, main=False)

    def _keep_neighbours_busy(self, begin, end):
        """SpringBoard and each running widget take turns to hang for 400 ms, and then commit."""
        table = self._kernel.table
        others = [table.named("SpringBoard"),
                  *(other for other in table.by_pid.values() if other.app and other.app.container)]
        script = Script("use")
        for start, other in zip(range(begin + 10 * MS, end - 420 * MS, 450 * MS),
                                itertools.cycle(others)):
            actor = Actor(script, other.threads[0], HELPER_CPU, start)
            scenes.loop_wake(actor)
            actor.work(400 * MS)
            scenes.commit(actor)
            scenes.loop_sleep(actor)
        self._kernel.play(script)

    def _enter_scene(self, name):
        """A number is a signpost, and any other name a line of the log."""
        self._scene = name
        if name.isdigit():
            script = Script("use", self._process)
            scenes.signpost(script, self._process.threads[0], LAUNCH_CPUS[0],
                            self._free_at + 90 * US, int(name))
            self._kernel.play(script)
        else:
            self._write_log(self._process, name, ticks=self._free_at + 90 * US)

    def _act(self, act, seconds, function):
        if act == "scene":
            return self._enter_scene(seconds)
        self._script = Script("use", self._process)
        begin = now = self._free_at
        refreshes, swaps, spans = max(1, round(seconds * self._hertz)), [], []
        for length in self._frame_lengths(act, refreshes):
            spans.append(self._draw(now, function and (length - 1) * self._period, function,
                                    act == "block"))
            # A spinner is the render server's own animation.
            for step in [1] * length if act == "spin" else [length]:
                now += step * self._period
                self._swap(now)
                swaps.append(now)
        if act in ("idle", "dark"):
            self._keep_worker_busy(now, refreshes * self._period // 2)
            now += refreshes * self._period
        if act == "dark":
            spans += [self._draw(at) for at in range(begin + 400 * MS, now - 20 * MS, SECOND)]
        if self._has_neighbours:
            self._keep_neighbours_busy(begin, now)
        self._free_at = now
        self._kernel.play(self._script)
        self._truth("act", act=act, pid=self._process.pid, ticks=begin, endTicks=now, swaps=swaps,
                    scene=self._scene, function=function,
                    hangs=[{"ticks": woken, "ms": to_ms(asleep - woken)}
                           for woken, asleep in spans if asleep - woken > HANG])
