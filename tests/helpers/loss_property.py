"""Loses random stretches from generated launches, and checks what kdt-phases says of the rest."""
import argparse
import collections
import json
import random
import subprocess
import sys

import wire

CALLBACKS = {"willFinishLaunching": 23, "didFinishLaunching": 25, "sceneWillConnect": 300,
             "sceneWillEnterForeground": 312}
DYLD, STEP, MAIN, COMMIT, SWITCH = 0x1F070034, 0x2BDC0010, 0x1F070006, 0x31CA0006, 0x25010014


class Launch:
    """The events of one launch, and its true phases in ticks. A tick is a microsecond."""

    def __init__(self, rng, now, pid):
        self.rng, self.now, self.pid = rng, now, pid
        self.events, self.truth = [], {}
        self.start_program(pid * 10, "xpcproxy")
        self.tid = pid * 10 + 1
        begin, step, main = self.start_program(self.tid, "Shop")
        has_delegate = rng.random() < 0.6
        uikit, scene = self.uikit(90), self.uikit(21 if has_delegate else 301)
        if not has_delegate:
            self.uikit(21)
        self.run_callbacks(has_delegate)
        frame = self.uikit(12)
        self.add(COMMIT, tid=self.tid + 1)
        end = self.add(COMMIT)
        self.truth.update(
            systemInterface=step - begin, staticRuntime=main - step, uikitInit=scene - uikit,
            sceneCreation=frame - scene - sum(self.truth.values()), initialFrame=end - frame,
            total=end - begin)
        for _ in range(3):
            self.add(COMMIT)

    def add(self, debugid, *args, tid=None):
        tid = tid or self.tid
        if self.rng.random() < 0.4 or tid % 10 == 2:
            self.now += self.rng.randint(1, 2000)
            self.events.append((self.now, tid, SWITCH, (tid, self.pid, 0, 0)))
        self.now += self.rng.randint(1, 20000)
        self.events.append((self.now, tid, debugid, (*args, 0, 0, 0, 0)[:4]))
        return self.now

    def uikit(self, code):
        if self.rng.random() < 0.2 and code != 12:
            self.add(COMMIT)
        return self.add(0x2B870000 + code * 4, 0x32)

    def start_program(self, tid, name):
        self.add(0x07000008, self.pid, tid=tid)
        self.add(0x07010008, *wire.name_args(name), tid=tid)
        begin = self.add(DYLD, tid=tid)
        self.add(DYLD, tid=tid)
        return begin, self.add(STEP, 10, tid=tid), self.add(MAIN, tid=tid)

    def run_callbacks(self, has_delegate):
        for key, code in CALLBACKS.items():
            if code >= 300 and not has_delegate:
                continue
            if code == 25 or self.rng.random() < 0.6:
                begin = self.uikit(code)
                self.truth[key] = self.uikit(code + 1) - begin
            elif self.rng.random() < 0.2:
                self.uikit(code + 1)


def damaged(rng, launch):
    """Its payloads after some loss; None stands for a drop in the host's queue."""
    start = launch.events[0][0]
    lost = []
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        begin = rng.randint(start, launch.now)
        lost.append((begin, begin + int(rng.expovariate(1 / 30000)) + 1, rng.random() < 0.25))
    timed = [(end, None if host else wire.record(end, 0, wire.LOST)) for _, end, host in lost
             if not any(a < end < b for a, b, _ in lost)]
    timed += [(event[0], wire.record(*event)) for event in launch.events
              if not any(a < event[0] <= b for a, b, _ in lost)]
    payloads = [wire.record(start - 1, 7, SWITCH, (7, 1, 0, 0))]
    for _, data in sorted(timed, key=lambda pair: pair[0]):
        if data is None:
            payloads += [None, b""]
        else:
            payloads[-1] += data
    payloads[-1] += wire.record(launch.now + 1000000, 7, SWITCH, (7, 1, 0, 0))
    return payloads


def build(rng, count):
    launches, lines, seq = {}, [], 0
    for number in range(count):
        launch = Launch(rng, (number + 1) * 20000000, 100 + number)
        launches[number + 1] = launch
        windowed = number % 2 == 0
        if windowed:
            lines.append(wire.line("window", state="open", run=number + 1, app="shop"))
        for payload in damaged(rng, launch):
            if payload is None:
                lines.append(wire.line("drop", source="kdebug", messages=1, bytes=64))
            elif payload:
                seq += 1
                lines.append(wire.raw(seq, payload))
        if windowed:
            lines.append(wire.line("window", state="close", run=number + 1, pid=launch.pid))
    return launches, wire.capture(*lines)


def run(program, data):
    return subprocess.run([program], input=data, stdout=subprocess.PIPE, check=True).stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--launches", type=int, required=True)
    args = parser.parse_args()
    launches, capture = build(random.Random(args.seed), args.launches)
    decoded = run("kdt-decode", capture)
    output = run("kdt-phases", decoded)
    assert output == run("kdt-phases", run("kdt-attrib", decoded)), "kdt-attrib changed the results"
    results = [json.loads(line) for line in output.splitlines()]
    assert [r["run"] for r in results if r["run"]] == list(launches)[::2], "one record a window"
    seen = collections.Counter()
    for result in results:
        truth = launches[result["run"] or result["startTicks"] // 20000000].truth
        for key, reading in {**result["phases"], "total": result["total"]}.items():
            seen[reading["quality"]] += 1
            exact = reading["quality"] == "candidate" or reading.get("reason") == "required-missing"
            if exact and round(reading["ms"] * 1000) != truth.get(key):
                sys.exit(f"{key} should be {truth.get(key)} ticks: {result}")
            if reading["quality"] == "not-applicable" and key in truth:
                sys.exit(f"{key} ran: {result}")
    # A program that called everything missing would pass the checks above.
    assert seen["candidate"] > 5 * len(launches) and len(seen) == 4, seen
    print(f"{len(launches)} launches: {dict(seen)}")


main()
