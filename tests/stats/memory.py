"""Seeded hours of simulated memory, held to a slope of 1,000 bytes a second.

Prints, for each shape, how many healthy and how many leaking hours got each verdict.

usage: memory.py COUNT SHAPE...
"""
import collections
import json
import math
import random
import sys

from launches import run

LINE = ('{"type":"metric","captureId":"%d","metric":"memory.footprint","scope":"process","pid":812,'
        '"unit":"bytes","quality":"candidate","value":%d,"hostMono":%d}')
PERIOD = 2
rng = random.Random(1)


def between(low, high):
    return rng.uniform(low, high)


def ramp(size):
    end = between(60, 900)
    return lambda t: size * min(1, t / end)


def easing(size):
    constant = between(20, 200)
    return lambda t: size * (1 - math.exp(-t / constant))


def sawtooth(size):
    period, phase = between(20, 900), rng.random()
    return lambda t: size * ((t / period + phase) % 1)


def purge(size):
    at = between(0, 3600)
    return lambda t: -size * (t > at)


def peak(size):
    at, length = between(0, 3600), between(10, 600)
    return lambda t: size * (at < t < at + length)


SHAPES = {"flat": lambda size: lambda t: 0, "ramp": ramp, "easing": easing, "sawtooth": sawtooth,
          "purge": purge, "peak": peak}


def hour(capture, shape, leak):
    extra, noise = SHAPES[shape](between(1e7, 1e8)), rng.choice((0, 3e5))
    return [LINE % (capture, 2e8 + leak * t + extra(t) + noise * (rng.random() - rng.random()), t)
            for t in range(0, 3600, PERIOD)]


def verdicts(count, shape, leaks):
    lines = (line for capture in range(count)
             for line in hour(capture, shape, between(2000, 20000) * leaks))
    budgets = run(lines, "budget", "--at-most", "memory.footprint:slope=1000")
    assert len(budgets) == count
    found = collections.Counter(one["verdict"] for one in budgets)
    return {verdict: found[verdict] for verdict in ("pass", "regression", "inconclusive")}


if __name__ == "__main__":
    print(json.dumps({shape: {"healthy": verdicts(int(sys.argv[1]), shape, False),
                              "leaking": verdicts(int(sys.argv[1]), shape, True)}
                      for shape in sys.argv[2:]}))
