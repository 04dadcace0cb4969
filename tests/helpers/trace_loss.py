"""Loses stretches of the simulated phone's launches, and holds each filter to the whole trace.

Whatever it says of the rest must be what it says of the whole, or else null. Other tests hold the
results of whole traces to the phone's truth.
"""
import argparse
import bisect
import collections
import json
import random
import subprocess
import sys

import wire
from phone.offline import Recorder
from trace_bytes import with_losses

TICKS_PER_MS = 24000


def stretch(rng, truth):
    """From near one boundary to near the same or a later one, or else anywhere."""
    times = sorted(truth["boundaries"].values())
    if rng.random() < 0.3:
        begin = rng.randint(times[0], times[-1])
        return begin, begin + int(rng.expovariate(1 / 5) * TICKS_PER_MS) + 1
    first = rng.randrange(len(times))
    last = min(first + int(rng.expovariate(1 / 2)), len(times) - 1)
    return (times[first] - rng.choice([1, 1000, 100000]),
            times[last] + rng.choice([0, 1000, 100000]))


def lossy_lines(rng, records, lost):
    """Each loss shows as the kernel's marker, a drop in the host's queue, or a damaged line."""
    return with_losses(records, lost, lambda marker: rng.choice([marker, "drop", "damage"]))


def captures(args):
    rng = random.Random(args.seed)
    recorder = Recorder("--ios", args.ios, "--preset", args.preset, "--seed", args.seed,
                        *args.switches)
    whole, lossy = [recorder.opening()], [recorder.opening()]
    for run in range(1, args.launches + 1):
        records, truth = recorder.launch()
        records += recorder.wait(0.02)
        lost = sorted(stretch(rng, truth) for _ in range(rng.choice([1, 1, 2])))
        opens = [{"state": "open", "run": run}] * (run % 2)
        closes = [{"state": "close", "run": run, "pid": truth["pid"]}] * (run % 2)
        whole += opens + [records] + closes
        lossy += opens + list(lossy_lines(rng, records, lost)) + closes
    return [b"".join(as_lines(parts)) for parts in (whole, lossy)]


def as_lines(parts):
    yield wire.line("capture", format=1, captureId="c") + wire.line("clock", numer=125, denom=3)
    seq = 0
    for part in filter(None, parts):
        if isinstance(part, dict):
            yield wire.line("window", **part)
        elif part == "drop":
            yield wire.line("drop", source="kdebug", messages=1, bytes=64)
        else:
            seq += 1
            yield b'{"type":"raw","sou\n' if part == "damage" else wire.raw(seq, part)
    yield wire.line("end", reason="done")


def run(command, data):
    result = subprocess.run(command, input=data, capture_output=True)
    assert result.returncode in (0, 3), (command, result.returncode, result.stderr[-500:])
    return result.stdout


def of_type(output, kind):
    start = b'{"type":"%s"' % kind.encode()
    return [json.loads(line) for line in output.splitlines() if line.startswith(start)]


class Judge:
    def __init__(self):
        self.agreed, self.wrong = collections.Counter(), collections.defaultdict(list)

    def same(self, what, got, true, place):
        if got is not None and got == true:
            self.agreed[what.split(".")[0]] += 1
        elif got is not None:
            self.wrong[what].append({"got": got, "true": true, "at": place})

    def fields(self, what, got, true, keys, place):
        for key in keys.split():
            self.same(f"{what}.{key}", got.get(key), true.get(key), place)

    def figure(self, what, got, true, keys, place):
        if got["quality"] in ("candidate", "not-applicable"):
            self.fields(what, got, true, "quality " + keys, place)


def judge_why(judge, got, true, launch):
    place = launch["startTicks"]
    for key, usage in got["phases"].items():
        if {**launch["phases"], "total": launch["total"]}[key]["quality"] != "candidate":
            continue
        for name in "onCpu", "offCpu", "blocked", "waitingForCore", "pageIns":
            judge.figure(f"why.{name}", usage[name], true["phases"][key][name], "ms count", place)
        busiest = usage["busiest"], true["phases"][key]["busiest"]
        if all(ranking["quality"] == "candidate" for ranking in busiest):
            for item, truth in zip(*(ranking["items"] for ranking in busiest)):
                judge.fields("why.busiest", item, truth, "pid process ms", place)
    for name in "initializers", "loads", "dlopens", "waits":
        if got[name]["quality"] == "candidate":
            judge.same(f"why.{name}", len(got[name]["items"]), len(true[name]["items"]), place)
            for item, truth in zip(got[name]["items"], true[name]["items"]):
                judge.fields(f"why.{name}", item, truth, "ms count image phase call path", place)


def judge_launches(judge, whole, lossy):
    whole.sort(key=lambda launch: launch["startTicks"])
    starts = [launch["startTicks"] - 40 * TICKS_PER_MS for launch in whole]
    for got in lossy:
        place = got["startTicks"]
        if place:
            true = whole[bisect.bisect(starts, place) - 1]
            judge.fields("launch", got, true, "pid process mainTid failed thermal", place)
            judge.figure("launch.total", got["total"], true["total"], "ms", place)
            for key, figure in got["phases"].items():
                judge.figure(f"launch.{key}", figure, true["phases"][key], "ms", place)
            for name, ms in got["marks"].items():
                judge.same("launch.marks", ms, true["marks"].get(name), place)
            judge_why(judge, got["why"], true["why"], got)


def matched(whole, lossy, *fields):
    """Each with its key and its counterpart, less those of which two begin in one tick."""
    truths = collections.defaultdict(list)
    for record in whole:
        truths[tuple(map(record.get, fields))].append(record)
    for got in lossy:
        key = tuple(map(got.get, fields))
        if got["ticks"] and len(truths[key]) < 2:
            yield key, got, truths[key][0] if truths[key] else {}


def judge_stacks(judge, whole, lossy):
    for place, got, true in matched(whole, lossy, "tid", "ticks"):
        judge.fields("stack", got, true, "pid process mainThread", place)
        if got["requests"][:1] == true["requests"][:1]:
            judge.fields("stack", got, true, "phase", place)
        requests = {request["ticks"]: request for request in true["requests"]}
        for request in got["requests"]:
            judge.fields("stack.request", request, requests.get(request["ticks"], {}),
                         "ticks state ms", place)
        frames = {frame["address"]: frame for frame in true["frames"]}
        for frame in got["frames"]:
            # Where its library is no longer known, a system frame is the whole cache's.
            keys = "system" if frame["image"] == "dyld_shared_cache" else "image uuid offset system"
            judge.fields("stack.frame", frame, frames.get(frame["address"], {}),
                         f"address {keys}", place)


def judge_spans(judge, whole, lossy):
    for place, got, true in matched(whole, lossy, "kind", "id", "tid", "ticks"):
        judge.fields("span", got, true, "pid process ms errno result path bytes cpu", place)


def judge_owners(judge, whole, lossy):
    def owners(output):
        return {(line[:line.index(b',"cpu"')]): line[line.rindex(b',"pid"'):]
                for line in output.splitlines() if line.startswith(b'{"type":"kdebug"')}

    truths = owners(whole)
    for place, got in owners(lossy).items():
        if got != truths.get(place, got):
            judge.fields("attrib", *(json.loads(b"{" + text[1:]) for text in (got, truths[place])),
                         "pid process", place.decode())
        else:
            judge.agreed["attrib"] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--launches", type=int, required=True)
    parser.add_argument("--ios", default="26")
    parser.add_argument("--preset", default="profile")
    parser.add_argument("switches", nargs="*", help="the phone's, after --")
    args = parser.parse_args()
    judge = Judge()
    decoded = [run(["kdt-decode"], capture) for capture in captures(args)]
    phased = [run(["kdt-phases", "--why", "-p"], data) for data in decoded]
    judge_launches(judge, *(of_type(data, "launch") for data in phased))
    judge_owners(judge, *(run(["kdt-attrib"], data) for data in decoded))
    judge_spans(judge, *(of_type(run(["kdt-spans"], data), "span") for data in decoded))
    judge_stacks(judge, *(of_type(run(["kdt-stacks", "--each", "--optional"], data), "stack")
                          for data in phased))
    json.dump({"agreed": judge.agreed,
               "wrong": {what: [len(cases), cases[0]] for what, cases in judge.wrong.items()}},
              sys.stdout)


main()
