"""Seeded experiments in the order of `kdt ab`, each stopped at the first verdict of kdt-stats.

usage: rounds.py COUNT NOISE-PERCENT SLOWDOWN-PERCENT
Prints the share of each verdict and the mean runs a side, as JSON.
"""
import json
import random
import sys

from launches import launch, stats

ROUNDS, RUNS = 10, 4
DRIFT = 1.002  # heat makes each launch this much slower than the last, warm-ups included
rng = random.Random(1)


def one_round(app, number, noise, slowdown):
    """Old, new, old. Each install is followed by a warm-up, which only takes its time here."""
    count = 10 * (number - 1) + 1
    for build, runs, end in ("old", 2, ""), ("new", 4, ""), ("old", 2, "-end"):
        for _ in range(runs):
            ms = 400 * DRIFT ** count * rng.gauss(1, noise) * (1 + slowdown * (build == "new"))
            yield json.dumps(launch(app, build, round(ms, 4), run=count,
                                    labels={"build": build, "ab": f"{number}/{ROUNDS}{end}"}))
            count += 1
        count += 1


def experiments(count, noise, slowdown):
    going = {str(app): [] for app in range(count)}
    tally = {"pass": 0, "regression": 0, "inconclusive": 0, "runs": 0}
    for number in range(1, ROUNDS + 1):
        for app, lines in going.items():
            lines += one_round(app, number, noise, slowdown)
        for one in going and stats((line for lines in going.values() for line in lines),
                                   "comparison"):
            assert one["total"]["method"] == "sequential"
            if one["verdict"] != "inconclusive" or number == ROUNDS:
                tally[one["verdict"]] += 1
                tally["runs"] += number * RUNS
                del going[one["app"]]
    return {key: value / count for key, value in tally.items()}


if __name__ == "__main__":
    print(json.dumps(experiments(int(sys.argv[1]), *(float(word) / 100 for word in sys.argv[2:]))))
