"""Cuts random stretches out of the simulated phone's launches, and counts wrong results.

Each launch is judged three times: whole, cut with loss markers, and cut with none.
"""
import argparse
import bisect
import json
import random
import subprocess
import sys
import tempfile

import wire
from phone.offline import Recorder
from trace_bytes import with_losses

TICKS_PER_MS = 24000
FORMS = ("whole", "marked", "unmarked")


def stretches(rng, truth):
    """One to three, of 30 ms on average, that begin between the spawn and the first frame."""
    times = truth["boundaries"].values()
    begins = [rng.randint(min(times), max(times)) for _ in range(rng.choice([1, 1, 2, 3]))]
    return sorted((begin, begin + int(rng.expovariate(1 / 30) * TICKS_PER_MS) + 1)
                  for begin in begins)


def cut(records, lost, marked):
    return b"".join(with_losses(records, lost, lambda marker: marker if marked else b""))


def write_captures(args, files):
    """Every other launch has a window. Returns the truth of each."""
    rng, truths = random.Random(args.seed), []
    recorder = Recorder("--ios", args.ios, "--preset", "light", "--seed", args.seed,
                        "--app", args.app)
    for file in files.values():
        file.write(wire.line("capture", format=1) + wire.line("clock", numer=125, denom=3)
                   + wire.raw(1, recorder.opening()))
    for run in range(1, args.launches + 1):
        records, truth = recorder.launch()
        records += recorder.wait(0.1)
        lost = stretches(rng, truth)
        truths.append(truth)
        for form, file in files.items():
            data = records if form == "whole" else cut(records, lost, form == "marked")
            lines = wire.raw(run + 1, data)
            if run % 2:
                lines = (wire.line("window", state="open", run=run) + lines
                         + wire.line("window", state="close", run=run, pid=truth["pid"]))
            file.write(lines)
    for file in files.values():
        file.write(wire.line("end", reason="done"))
        file.flush()
    return truths


def is_wrong(result, truth):
    for key, figure in {**result["phases"], "total": result["total"]}.items():
        true = truth["total"] if key == "total" else truth["phases"][key]
        if figure["quality"] == "not-applicable" and true:
            return True
        if figure["quality"] == "candidate" and (not true or abs(figure["ms"] - true["ms"]) > 2e-6):
            return True
    return False


def judge(path, truths):
    output = subprocess.run(["bash", "-o", "pipefail", "-c", 'kdt-decode "$0" | kdt-phases', path],
                            stdout=subprocess.PIPE, check=True).stdout
    starts = [min(truth["boundaries"].values()) for truth in truths]
    results = [json.loads(line) for line in output.splitlines()]
    wrong = [result for result in results if result["startTicks"]
             and is_wrong(result, truths[bisect.bisect(starts, result["startTicks"]) - 1])]
    return {
        "launches": len(results), "wrong": len(wrong),
        "candidates": sum(figure["quality"] == "candidate" for result in results
                          for figure in result["phases"].values()),
        "unmarkedGaps": sum(result["sourceQuality"].get("unmarkedGapCount") or 0
                            for result in results),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--launches", type=int, required=True)
    parser.add_argument("--ios", default="26")
    parser.add_argument("--app", default="com.example.shop")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = {form: open(f"{folder}/{form}", "wb") for form in FORMS}
        truths = write_captures(args, files)
        json.dump({form: judge(file.name, truths) for form, file in files.items()}, sys.stdout)


main()
