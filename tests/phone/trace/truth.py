"""What a launch's records should lead a reader to."""
from collections import Counter

from ..clock import to_ms
from ..program import STEPS
from .faults import PHASES
from .main_thread import RIVAL


def _spans(launch):
    """The stretches of each phase that was finished."""
    marks = launch.marks
    spans = {phase: [(marks[begin], marks[end])] for phase, (begin, end) in PHASES.items()
             if end in marks}
    if "uikitInit" in spans:
        spans["uikitInit"] = [(marks["90"], marks.get("lone-301", marks["21"]))]
    return {**spans, "sceneCreation": launch.pieces} if "12" in marks else spans


def _describe(launch, spans):
    if not spans:
        return None
    ticks, spent = sum(end - begin for begin, end in spans), Counter()
    for begin, end in spans:
        for state, first, last in launch.main.stretches:
            if first < end and last > begin:
                spent[state] += min(end, last) - max(begin, first)
    return {"ms": to_ms(ticks), "ticks": ticks,
            "startMs": to_ms(spans[0][0] - launch.marks["dyld"]),
            "onCpuMs": to_ms(ticks - spent["blocked"] - spent["runnable"]),
            "blockedMs": to_ms(spent["blocked"]), "runnableMs": to_ms(spent["runnable"]),
            "pageIns": sum(begin < at < end for at in launch.main.page_ins for begin, end in spans),
            "rivalOnCpuMs": to_ms(spent["rival"])}


def _waits(launch, spans, table):
    def phase_at(ticks):
        return next((phase for phase, stretches in spans.items()
                     for begin, end in stretches if begin <= ticks < end), None)
    last, symbol = max(launch.marks.values()), launch.process.layout.symbol
    return [{"ticks": wait.begin, "startMs": to_ms(wait.begin - launch.marks["dyld"]),
             "ms": to_ms(wait.end - wait.begin), "phase": phase_at(wait.begin), "kind": wait.kind,
             "call": wait.call, "path": wait.path,
             "image": wait.image,
             "function": next((symbol(name) for name in wait.stack[::-1] if name not in STEPS),
                              None),
             "chain": [{"tid": thread.tid, "pid": thread.pid,
                        "process": table.by_pid[thread.pid].name} for thread in wait.chain]}
            for wait in launch.main.waits if wait.end < last]


def _time_by_stack(launch, spans):
    """The main thread's ticks for each (phase, stack, state), from dyld's start to the end."""
    changes = [(since, 1, stack) for since, stack in launch.main.stacks]
    for phase, stretches in spans.items():
        changes += [change for begin, end in stretches
                    for change in ((begin, 0, phase), (end - 0.5, 0, None))]
    for state, begin, end in launch.main.stretches:
        if state != "rival":
            changes += (begin, 2, state), (end - 0.5, 2, "running")
    first, last = launch.marks["dyld"], max(launch.marks.values())
    spent, current, since = Counter(), [None, None, "running"], first
    # An end sorts half a tick early, so that what begins at the same time prevails.
    for at, field, value in sorted(changes, key=lambda change: change[0]):
        at = min(last, max(first, int(at + 0.5)))
        if at > since:
            spent[tuple(current)] += at - since
        current[field], since = value, at
    return spent


def functions(launch):
    rows = {}
    for (phase, stack, state), ticks in _time_by_stack(launch, _spans(launch)).items():
        for function in dict.fromkeys(stack):
            row = rows.setdefault((phase, function), {"running": 0, "blocked": 0, "runnable": 0,
                                                      "self": 0})
            row[state] += ticks
        if state == "running":
            rows[phase, stack[-1]]["self"] += ticks
    layout = launch.process.layout
    return [{"phase": phase, "function": layout.symbol(function),
             "image": layout.image(function).name,
             "selfMs": to_ms(row["self"]), "totalMs": to_ms(row["running"]),
             "blockedMs": to_ms(row["blocked"])} for (phase, function), row in rows.items()]


def describe(launch, table, heat):
    """A callback that the app lacks, and a phase that it never finished, are None."""
    marks, process, spans = launch.marks, launch.process, _spans(launch)
    start, losses = marks.get("dyld"), launch.script.losses
    return {"app": process.app.bundle_id, "version": process.app.version, "process": process.name,
            "pid": process.pid, "tid": launch.main.thread.tid, "startTicks": start,
            "total": _describe(launch, "frame" in marks and [(start, marks["frame"])]),
            "phases": {phase: _describe(launch, spans.get(phase)) for phase in PHASES},
            "boundaries": marks, "failed": launch.failure,
            "thermal": start and heat.worst(start, max(marks.values())),
            "gaps": [[begin, end] for begin, end, marked in losses if marked],
            "holes": [[begin, end] for begin, end, marked in losses if not marked],
            "rival": RIVAL, "oldDyld": launch.conditions.old_dyld, **launch.dyld.truth,
            "waits": _waits(launch, spans, table),
            "signposts": {code: to_ms(at - start) for code, at in launch.signposts.items()},
            "images": [{"name": image.name, "path": image.path, "uuid": str(image.uuid),
                        "address": hex(image.address)} for image in process.layout.images.values()],
            "faults": launch.conditions.faults}
