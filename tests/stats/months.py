"""Seeded histories of nights that differ by 1.5%, of runs that differ by 3%.

Prints, for each kind, the share of regressions, and as `right` the share of histories whose changes
are the true ones, each within a night.

usage: months.py COUNT KIND...
"""
import datetime
import json
import random
import sys

from launches import run

FIRST_NIGHT = datetime.datetime(2026, 11, 1, 2, tzinfo=datetime.timezone.utc)
LINE = '{"type":"launch","app":"%d","hostTime":%d,"total":{"quality":"candidate","ms":%.3f}}'
BATCH = 100
rng = random.Random(1)


def modes(nights):
    slow, factor = rng.uniform(0.1, 0.9), rng.uniform(1.1, 1.6)
    return [factor if rng.random() < slow else 1 for _ in range(nights)]


def bad_night():
    factors = [1] * 30
    factors[rng.randrange(30)] = rng.uniform(1.05, 1.5)
    return factors


# The nights on which the level rises by 7%, and each night's own factor.
KINDS = {
    "steady": lambda: ([], [1] * 30),
    "steady-year": lambda: ([], [1] * 365),
    "modes": lambda: ([], modes(30)),
    "modes-year": lambda: ([], modes(365)),
    "drift": lambda: ([], [1.002 ** night for night in range(90)]),
    "step": lambda: ([rng.randrange(5, 26)], [1] * 30),
    "bad-night": lambda: ([], bad_night()),
    "two-steps": lambda: ([rng.randrange(7, 12), rng.randrange(19, 24)], [1] * 30),
}


def history(app, steps, factors):
    # In a long history one run stands for the night's ten, with the spread of their median.
    runs, spread = (10, 0.03) if len(factors) <= 30 else (1, 0.011)
    for night, factor in enumerate(factors):
        level = 400 * 1.07 ** sum(night >= step for step in steps) * factor * rng.gauss(1, 0.015)
        for i in range(runs):
            time = FIRST_NIGHT.timestamp() + night * 86400 + i
            yield LINE % (app, time, level * rng.gauss(1, spread))


def is_right(trend, steps):
    found = [(datetime.date.fromisoformat(one["at"]) - FIRST_NIGHT.date()).days
             for one in trend["changes"]]
    return len(found) == len(steps) and all(abs(a - b) <= 1 for a, b in zip(found, steps))


def shares(count, kind):
    right = regressions = 0
    for first in range(0, count, BATCH):
        truths = [KINDS[kind]() for _ in range(min(BATCH, count - first))]
        trends = run((line for app, truth in enumerate(truths) for line in history(app, *truth)),
                     "trend", "--trend")
        assert len(trends) == len(truths)
        right += sum(is_right(one, truths[int(one["app"])][0]) for one in trends)
        regressions += sum(one["verdict"] == "regression" for one in trends)
    return {"right": right / count, "regression": regressions / count}


if __name__ == "__main__":
    print(json.dumps({kind: shares(int(sys.argv[1]), kind) for kind in sys.argv[2:]}))
