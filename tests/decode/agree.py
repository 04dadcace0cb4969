"""Holds the stacks of a real bundle, on stdin, to those of two other readers.

usage: agree.py NAME.folded[.gz] [NAME.speedscope.txt]
A frame with no name is an address there, and the other readers keep a symbol's underscore.
"""
import gzip
import json
import sys
from collections import Counter


def plain(name):
    return "?" if name is None or name.startswith("0x") else name.lstrip("_")


def stack_of(text):
    return tuple(map(plain, text.split(";"))) if text else ()


def fits(ours, theirs):
    """We may have a name where they have none."""
    return len(ours) == len(theirs) and all(b in (a, "?") for a, b in zip(ours, theirs))


def main(folded, speedscope=None):
    records = [record for record in map(json.loads, sys.stdin) if record["type"] == "stack"]
    stacks = [tuple(plain(frame["function"]) for frame in reversed(record["frames"] or []))
              for record in records]
    ours, theirs = Counter(), Counter()
    for stack, record in zip(stacks, records):
        ours[stack] += record["samples"]
    with (gzip.open if folded.endswith(".gz") else open)(folded, "rt") as lines:
        for line in lines:
            text, _, count = line.rpartition(" ")
            theirs[stack_of(text)] += int(count)
    del ours[()], theirs[()]
    only_ours, only_theirs = list((ours - theirs).elements()), list((theirs - ours).elements())
    assert len(only_ours) == len(only_theirs), (only_ours, only_theirs)
    assert all(any(fits(a, b) for a in only_ours) for b in only_theirs), (only_ours, only_theirs)
    print(sum(record["samples"] for record in records), len(only_ours), end=" ")
    if speedscope:
        with open(speedscope) as lines:
            seen = [stack_of(line.rpartition(" ")[0]) for line in lines]
        print(sum(stack not in ours for stack in seen if stack), end="")


main(*sys.argv[1:])
