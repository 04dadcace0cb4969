"""Checks kdt-frames against the simulated phone's truth, in whole traces and after losses."""
import argparse
import collections
import itertools
import json
import math
import pathlib
import random
import struct
import subprocess
import sys
import tempfile

import wire
from phone.offline import Recorder

RECORD = struct.Struct("<6QIIQ")
MS, LOST, SWAP, ON_GLASS = 24000, 0x07020008, 0x31800318, 0x31800344
ACTS = ["scroll=0.3", "scroll=0.05", "stutter", "idle=0.4", "idle=2.3", "hang=0.2", "hang=0.3",
        "hang=1.4", "late=0.3", "hitch", "rates=2", "spin=1.3", "dark=2.6"]
RESTS = ("idle", "dark")
# `begin` and `end` are the times of the display's records.
Frame = collections.namedtuple("Frame", "begin end ms cause jank big_jank is_held late",
                               defaults=[0])


def true_frames(acts, record_times):
    """The published formulas, over the frames that the phone says it showed."""
    swaps, rested = [], False
    for act in acts:
        swaps += [(ticks, "idle" if rested and not index else act["act"])
                  for index, ticks in enumerate(act["swaps"])]
        rested = act["act"] in RESTS
    frames, earlier = [], []
    for (before, _), (ticks, act), begin, end in zip(swaps, swaps[1:], record_times,
                                                     record_times[1:]):
        ms = (ticks - before) / MS
        jank = act != "idle" and ms > 84 and ms > 2 * sum(earlier[-3:]) / 3
        cause = "idle" if act == "idle" else None if ms <= 84 else (
            "render" if act == "late" else "app")
        frames.append(Frame(begin, end, ms, cause, jank, jank and ms > 125,
                            ms > 42 and act in ("stutter", "hitch", "hang")))
        earlier += [ms] * (act != "idle")
    return [late for _, row in itertools.groupby(frames, lambda frame: frame.cause == "idle")
            for late in with_lateness(list(row))]


def with_lateness(frames):
    """Each side's interval is that a third of the way up its six frames, and the longer counts."""
    for at, frame in enumerate(frames):
        before = [other.ms for other in frames[:at] if not other.is_held][-6:]
        after = [other.ms for other in frames[at + 1:at + 7] if not other.is_held]
        sides = [sorted(side) for side in (before, after) if side]
        usual = max((side[(len(side) - 1) // 3] for side in sides), default=frame.ms)
        if len(sides) == 1:
            usual = max(usual, before[-1] if before else after[0])
        if not sides and (frame.ms > 84 or frame.is_held) and frame.cause != "idle":
            frame = frame._replace(late=math.nan)
        yield frame._replace(late=frame.ms - usual) if frame.ms >= 1.5 * usual - 0.01 else frame


class Run:
    """Some seconds of an app that is used in a random way."""

    def __init__(self, rng, number):
        # A still screen ends with a touch, and the frame that answers it comes on time.
        acts = [act + ",scroll=0.02" * act.startswith(RESTS) for act in rng.choices(ACTS, k=12)]
        display = ["glass", "swap"][number // 2 % 2]
        self.follows = number % 4 in (1, 2)
        recorder = Recorder("--daemons", 0, "--ios", 26, "--preset", "runtime",
                            "--running", "com.example.shop", "--running", "com.example.shop.widget",
                            *["--neighbours"] * self.follows,
                            "--display", display,
                            "--refresh", 60 << number % 2,
                            "--use", ",".join(["scroll=0.1", *acts, "scroll=60"]))
        self.opening = recorder.opening()
        self.records = list(RECORD.iter_unpack(recorder.wait(1)))
        while [(line["act"], len(line["swaps"]) > 59) for line in recorder.truth[-4:]
               if line["type"] == "act"] != [("scroll", True)] * 4:
            self.records += RECORD.iter_unpack(recorder.wait(1))
        acts = [line for line in recorder.truth if line["type"] == "act"]
        self.target = wire.line("target", app="com.example.shop", process="Shop",
                                pid=acts[0]["pid"]) * self.follows
        wanted = SWAP if display == "swap" else ON_GLASS
        times = [r[0] for r in self.records if r[6] == wanted and r[7] == 11]
        self.frames = true_frames(acts, times)
        self.hangs = {(hang["ticks"], round(hang["ms"], 6))
                      for act in acts for hang in act["hangs"]}

    def trace(self, rng, losses):
        records = self.records
        for _ in range(losses):
            begin = rng.choice(records)[0] + rng.choice([-1, 1, rng.randrange(100 * MS)])
            # Half of them leave no marker. Those last from half a second on.
            marked = rng.random() < 0.5
            end = min(begin + int(MS * 10 ** rng.uniform(-1 if marked else 2.7, 3.3)),
                      records[-1][0] - 1000 * MS)
            if end - begin > (0 if marked else 500 * MS):
                records = ([r for r in records if r[0] < begin]
                           + [(end, *[0] * 5, LOST, 0, 0)] * marked
                           + [r for r in records if r[0] >= end])
        return self.opening + b"".join(RECORD.pack(*record) for record in records)

    def second(self, metric):
        """A partial value may be of the rest of a hang that began earlier, in a loss."""
        end = metric["ticks"]
        begin = end - round(metric["windowSeconds"] * 1000 * MS)
        hangs = [ms for ticks, ms in self.hangs if ticks < end and (
            begin <= ticks or metric["quality"] == "partial" and begin < ticks + ms * MS)]
        if metric["metric"].startswith("hang."):
            return len(hangs) if metric["metric"] == "hang.count" else max(hangs, default=0)
        shares = [(frame, (min(end, frame.end) - max(begin, frame.begin))
                   / (frame.end - frame.begin)) for frame in self.frames
                  if frame.begin < end and frame.end > begin and frame.cause != "idle"]
        if not shares:
            return None
        ms = sum(frame.ms * share for frame, share in shares)
        ended = [frame for frame, _ in shares if frame.end <= end]
        return {"frame.fps": 1000 * sum(share for _, share in shares) / ms,
                "frame.worstMs": max(frame.ms for frame, _ in shares),
                "frame.jank": sum(frame.jank for frame in ended),
                "frame.bigJank": sum(frame.big_jank for frame in ended),
                "frame.stutter": 100 * sum(f.ms * share for f, share in shares if f.jank) / ms,
                "frame.hitchMs": 1000 * sum(frame.late * share for frame, share in shares) / ms,
                }[metric["metric"]]

    def is_right(self, result, whole):
        if result["type"] == "hang":
            return (result["ticks"], round(result["ms"], 6)) in self.hangs
        if result["type"] == "frame":
            # A loss can take the first of a swap's two records, and leave the one just after it.
            return any(abs(result["ms"] - frame.ms) < 1e-6 and result["cause"] == frame.cause
                       and (result["jank"], result["bigJank"]) in
                       [(frame.jank, frame.big_jank)] + [(None, None)] * (not whole)
                       for frame in self.frames if 0 <= result["ticks"] - frame.begin < 10)
        true = self.second(result)
        if result["value"] is None:
            if result["reason"] == "idle":
                return true is None
            return not whole or (true is not None and math.isnan(true))
        if result["quality"] == "partial":
            return not whole and 0 < result["value"] < true + 1e-3
        return true is not None and abs(result["value"] - true) < 1e-3


def damage(rng, decoded):
    """Cuts some lines short, in every capture but the first."""
    lines = decoded.splitlines(keepends=True)
    second = next(at for at, line in enumerate(lines) if line.startswith(b'{"type":"end"'))
    for at in rng.sample(range(second, len(lines)), len(lines) // 1000):
        if lines[at].startswith(b'{"type":"kdebug"'):
            lines[at] = lines[at][:50] + b"\n"
    return b"".join(lines)


def measure(rng, traces, target):
    """The results of each trace."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [pathlib.Path(folder, str(number)) for number in range(len(traces))]
        for path, trace in zip(paths, traces):
            path.write_bytes(trace)
        decoded = subprocess.run(["kdt-decode", *paths], stdout=subprocess.PIPE, check=True).stdout
    decoded = decoded.replace(b'{"type":"clock"', target + b'{"type":"clock"')
    measured = subprocess.run(["kdt-frames", "--each", "-p"], input=damage(rng, decoded),
                              capture_output=True)
    assert measured.returncode == 3, measured.stderr
    results = []
    for line in measured.stdout.splitlines():
        if line.startswith(b'{"type":"capture"'):
            results.append([])
        elif b'"experimental":true' in line:
            results[-1].append(json.loads(line))
    assert len(results) == len(traces)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--losses", type=int, default=8, help="lossy copies of each run")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng, seen = random.Random(args.seed), collections.Counter()
    for number in range(args.runs):
        run = Run(rng, number)
        traces = [run.trace(rng, copy and rng.randint(1, 6)) for copy in range(args.losses + 1)]
        for copy, results in enumerate(measure(rng, traces, run.target)):
            for result in results:
                if not run.is_right(result, whole=copy == 0):
                    sys.exit(f"run {number}, copy {copy} has a wrong result: {result}")
            kinds = collections.Counter(result["type"] for result in results)
            if copy == 0 and (kinds["frame"], kinds["hang"]) != (len(run.frames), len(run.hangs)):
                sys.exit(f"run {number} lacks frames or hangs: {kinds}")
            seen.update(kinds)
            seen.update(r.get("reason") or r.get("cause") or "plain" for r in results)
            seen.update(r["metric"] for r in results if r.get("value"))
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
