"""Runs a filter on its input with values swapped for awkward ones, by a seed.

usage: mutate.py ROUNDS COMMAND... <RECORDS
Fails unless the filter ends by itself, with whole records, and no value without a quality for it.
"""
import json
import random
import subprocess
import sys

AWKWARD = [None, True, "", "x\0y", "\u001b[2J", "/", "/private/", 0, -1, 1, 0.5, 63, 64, 2 ** 53,
           2 ** 63 - 1, -2 ** 63, 1e308, -1e308, 5e-324, [], [[]], {}, {"float": "nan"},
           {"integer": "18446744073709551615"}, {"integer": "-9223372036854775808"},
           {"cocoaSeconds": 1e308}, {"cocoaSeconds": -1e308}]


def mutated(value, rng, rate):
    if rng.random() < rate:
        return rng.choice(AWKWARD)
    if isinstance(value, dict):
        return {key: mutated(one, rng, rate) for key, one in value.items() if rng.random() > rate}
    if isinstance(value, list):
        return [mutated(one, rng, rate) for one in value]
    return value


def check(records, command, seed):
    rng = random.Random(seed)
    rate = rng.choice([0.005, 0.03, 0.15])
    text = "".join(json.dumps(mutated(record, rng, rate)) + "\n" for record in records)
    done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=60)
    assert done.returncode in (0, 1, 3, 4, 6), (seed, done.stderr)
    assert b"Sanitizer" not in done.stderr and b"\x1b" not in done.stderr, (seed, done.stderr)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    for result in results:
        assert isinstance(result["type"], str), (seed, result)
        if result["type"] == "metric":
            has_value = result["quality"].startswith("candidate")
            assert has_value == (result["value"] is not None), (seed, result)
    return len(results)


if __name__ == "__main__":
    given = [json.loads(line) for line in sys.stdin]
    assert sum(check(given, sys.argv[2:], seed) for seed in range(int(sys.argv[1]))) > 0
