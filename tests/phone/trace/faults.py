"""Ways to spoil a launch's trace: NAME[=VALUE][@LAUNCHES]."""
from collections import namedtuple

from ..clock import US
from ..heat import level_of
from . import events

BOUNDARIES = ["spawn", "exec", "dyld", "libsystem", "dyld-end", "90", "21", "23", "24", "25", "26",
              "300", "301", "312", "313", "12", "frame"]
PHASES = {"systemInterface": ("dyld", "libsystem"), "staticRuntime": ("libsystem", "dyld-end"),
          "uikitInit": ("90", "21"), "sceneCreation": ("21", "12"),
          "willFinishLaunching": ("23", "24"), "didFinishLaunching": ("25", "26"),
          "sceneWillConnect": ("300", "301"), "sceneWillEnterForeground": ("312", "313"),
          "initialFrame": ("12", "frame")}
STRETCHES = {**PHASES, "head": ("21", "26"), "tail": ("301", "frame"), "all": ("spawn", "frame")}
REPEATING = ["lose", "vanish", "omit"]
REFUSALS = ["busy", "still-running", "undying", "refuse"]

Fault = namedtuple("Fault", "name value launches")


def _boundary(text):
    return BOUNDARIES[BOUNDARIES.index(text)]


def _stretch(text):
    first, _, last = text.partition("..")
    first, last = STRETCHES.get(text, (first, last or first))
    return BOUNDARIES[BOUNDARIES.index(first):BOUNDARIES.index(last) + 1]


def _nothing(text):
    if text:
        raise ValueError("this fault takes no value")
    return True


_VALUES = {"lose": _stretch, "vanish": _stretch, "omit": _boundary, "markers": int,
           "slow": float, "prewarm": float, "background": float, "heat": level_of,
           **dict.fromkeys(["hang", "exit"], lambda text: _boundary(text or "25")),
           "stall": lambda text: _boundary(text or "12"),
           **dict.fromkeys(REFUSALS, lambda text: int(text or 1)),
           **dict.fromkeys(["late-binding", "no-frame", "close", "unplug"], _nothing)}


def parse(text):
    text, _, launches = text.partition("@")
    name, _, value = text.partition("=")
    if name not in _VALUES:
        raise ValueError(f"no fault is named {name}")
    ranges = [part.split("-") for part in launches.split(",") if part]
    return Fault(name, _VALUES[name](value),
                 {n for ends in ranges for n in range(int(ends[0]), int(ends[-1]) + 1)})


def chosen(faults, launch):
    """The faults of one launch, by name. Those that may repeat give lists."""
    result = {}
    for name, value, launches in faults:
        if not launches or launch in launches:
            result[name] = result.get(name, []) + [value] if name in REPEATING else value
    return result


def _is_running(record):
    """Whether it tells of what runs where: without those records, cores' chains would break."""
    return record.debugid >> 16 in (events.STACK, events.SWITCH >> 16, events.INTERRUPT >> 16)


def _omit(script, main, since):
    """Removes the main thread's event at `since`, and its repeats, leaving no marker."""
    debugids = {r.debugid for r in script.between(since, since + 1)
                if r.thread == main and not _is_running(r)}
    script.records = [r for r in script.records
                      if not (r.thread == main and r.debugid in debugids and r.ticks >= since)]


def _bind_late(script, marks, main):
    """Nothing says whose thread the main one is until UIKit has started."""
    bindings = events.CONTEXT_SWITCH, events.NEW_THREAD, events.NEW_THREAD_NAME
    script.unsampled_until = marks["21"]
    script.records = [
        r for r in script.records if _is_running(r) or r.ticks > marks["21"]
        or (r.ticks >= marks["dyld"] and not (r.thread.pid == main.pid and r.debugid in bindings))]


def reached(marks, boundary):
    """The time of a boundary, or of the last before it if the app has no such callback."""
    return max(marks.get(name, 0) for name in _stretch("spawn.." + boundary))


def apply(faults, script, marks, main):
    for fault, marked in ("lose", True), ("vanish", False):
        for stretch in faults.get(fault, []):
            times = [marks[name] for name in stretch if name in marks]
            if times:
                script.losses.append((times[0] - US, times[-1] + US, marked))
    # Harmless markers fall in the second half of didFinishLaunching, clear of every boundary.
    count, middle = faults.get("markers", 0), (marks["25"] + marks["26"]) // 2
    for index in range(count):
        at = middle + (marks["26"] - middle) * index // count
        script.losses.append((at, at + 2 * US, True))
    for name in faults.get("omit", []) + ["frame"] * ("no-frame" in faults):
        if name in marks:
            _omit(script, main, marks[name])
    if "late-binding" in faults:
        _bind_late(script, marks, main)
    if "stall" in faults:
        script.fatal_at = reached(marks, faults["stall"]) + 1
