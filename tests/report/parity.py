"""parity.py SEEDS [FILE...]: kdt-report's own figures are those of kdt-stats on the same input.

The inputs are the files, and launches and metrics made at random: with partial and missing
values, warm-ups, failures, the form of release 1.0, skipped slots, holes, repeats and disorder.
"""
import json
import random
import subprocess
import sys

import records

METRICS = [("net.receive", "device-net", "bytes/s"), ("memory.footprint", "sysmon", "bytes"),
           ("battery.level", "battery", "percent"), ("gpu.fps", "gpu", "fps")]


def launches(rng, app):
    for run in range(rng.randint(2, 12)):
        launch = {**records.launch(), "app": app, "run": run, "startTicks": run, "labels": {},
                  "warmup": run > 1 and rng.random() < 0.2, "thermal": "nominal", "failed": False,
                  "marks": {"ready": rng.choice([None, rng.uniform(300, 400)])}}
        launch["sourceQuality"]["deviceLostEventMarkerCount"] = rng.choice([0, 0, 2, None])
        for figure in launch["total"], *launch["phases"].values():
            figure["ms"] *= rng.uniform(0.8, 1.3)
            figure.update(rng.choice(8 * [{}] + [
                {"quality": "partial", "reason": "possible-loss"},
                {"quality": "partial", "reason": "required-missing"},
                {"quality": "missing", "ms": None}]))
        if rng.random() < 0.15:
            launch.update(total={"quality": "missing", "ms": None}, closeReason="timeout",
                          failed=True)
        if rng.random() < 0.5:
            del launch["failed"], launch["marks"], launch["thermal"]
        yield launch


def metrics(rng, app):
    for name, source, unit in METRICS:
        second = 0
        for _ in range(rng.randint(1, 40)):
            skipped = rng.choice([0, 0, 0, 0, 3])
            second += (20 if source == "battery" else 1 + skipped) * rng.uniform(0.9, 1.1)
            value = rng.choice([None, *(rng.randrange(9000) for _ in range(5))])
            metric = {**records.rate(second, value), "metric": name, "source": source, "unit": unit,
                      "app": app, "pid": 812 + (second > 30), "captureId": app, "labels": {}}
            if source == "device-net":
                metric["skippedSlots"] = skipped
                if value is not None and rng.random() < 0.2:
                    metric["quality"] = "candidate-host-window"
            else:
                del metric["windowSeconds"], metric["rawDelta"]
            yield metric


def made(seed):
    rng = random.Random(seed)
    lines = [*launches(rng, f"app{seed}"), *metrics(rng, f"app{seed}")]
    lines += rng.sample(lines, 3)
    if seed % 2:
        rng.shuffle(lines)
    return "".join(json.dumps(line) + "\n" for line in lines)


def output(text, *command):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def figures(text):
    """Every gauge, and the cells that the tables of both kinds of input have."""
    found = dict(line.rsplit(" ", 1) for line in output(text, "kdt-report", "-f", "openmetrics")
                 .splitlines() if line[0] != "#")
    for section in output(text, "kdt-report", "-f", "markdown").split("### "):
        rows = [[cell.strip(" *") for cell in line.split("|")[1:-1]]
                for line in section.splitlines() if line.startswith("|")]
        titles, heading = [""], None
        for row in rows:
            if row[0] in ("Phase, in ms", "Metric", "Series", "Over time", "Phase", "What", "Mark"):
                titles = row
            elif row[0].startswith("scope"):
                heading = row[0].split(" (")[0]
            elif titles[0] in ("Phase, in ms", "Metric", "Series") and row[0][0] != "-":
                name = row[0].removeprefix("device.")
                found.update({(heading, name, title): cell for title, cell in zip(titles, row)
                              if titles[0][0] == "P" or title in ("n", "median", "max", "covered")})
        if ": **median" in section.split("\n")[0]:
            found["lines"] = [line for line in section.splitlines()
                              if line.startswith(("Coverage", "Source", "Median total", "Failed"))]
    return found


def check(name, text):
    alone, after = figures(text), figures(output(text, "kdt-stats"))
    assert len(alone) > 8, (name, alone)
    differing = {key: (alone.get(key), after.get(key)) for key in {*alone, *after}
                 if alone.get(key) != after.get(key)}
    assert not differing, (name, differing)


for seed in range(int(sys.argv[1])):
    check(seed, made(seed))
for path in sys.argv[2:]:
    with open(path) as file:
        check(path, file.read())
