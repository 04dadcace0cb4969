"""Seeded experiments. Prints how often each verdict comes, as JSON.

usage: simulate.py noisy RUNS SLOWDOWN-PERCENT | drifting BUILD... | settle SLOWDOWN-PERCENT
"""
import collections
import json
import random
import statistics
import sys

from launches import launch, stats

EXPERIMENTS = 300
rng = random.Random(1)


def noisy_runs(app, build, runs, factor):
    """5% noise, and 5% outliers that take up to three times as long."""
    return [launch(app, build, 400 * factor * rng.gauss(1, 0.05)
                   * (rng.uniform(1.3, 3) if rng.random() < 0.05 else 1)) for _ in range(runs)]


def noisy(runs, slowdown, experiments=EXPERIMENTS):
    launches = []
    for app in map(str, range(experiments)):
        launches += noisy_runs(app, "old", int(runs), 1)
        launches += noisy_runs(app, "new", int(runs), 1 + float(slowdown) / 100)
    return stats(launches, "comparison")


def drifting(*builds):
    """Equal builds, each with a warm-up and five runs, on a phone that slows by 0.2% a launch."""
    launches = []
    for app in map(str, range(100)):
        for i in range(6 * len(builds)):
            launches.append(launch(app, builds[i // 6], 400 * 1.002 ** i * rng.gauss(1, 0.01),
                                   warmup=i % 6 == 0))
    return stats(launches, "comparison")


def settle(slowdown):
    """Repeats inconclusive experiments with as many runs as they typically ask for."""
    asked = [one["runsNeeded"] for one in noisy(6, slowdown, 100) if one["runsNeeded"]]
    return noisy(statistics.median_high(asked), slowdown, 100)


if __name__ == "__main__":
    experiment = {"noisy": noisy, "drifting": drifting, "settle": settle}[sys.argv[1]]
    verdicts = collections.Counter(one["verdict"] for one in experiment(*sys.argv[2:]))
    print(json.dumps({key: verdicts[key] / sum(verdicts.values())
                      for key in ("pass", "regression", "inconclusive")}))
