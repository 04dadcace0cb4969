"""Holds kdt-stacks' sums to the simulated phone's truth: TRUTH STACKS PERIOD-MS [lossy].

A function with n samples may be off by 3 sqrt(n) of them, and by one in a function too short for
any. Waits are measured, so they must agree to 1% and 0.02 ms a launch. In a lossy trace time may
be missing or have no phase, but it is never too much, nor in the wrong phase.
"""
import collections
import json
import math
import sys

NAMED = {"Shop", "Payments", "ImageKit", "Analytics", "Maps"}
# The truth has the steps of the system beneath these as functions of their own.
CALL_THE_SYSTEM = {"main", "did_finish_launching"}


def read(path):
    with open(path) as file:
        return [json.loads(line) for line in file]


def true_times(launches):
    times = collections.Counter()
    for row in (row for launch in launches for row in launch["functions"]):
        for field in ("selfMs", "totalMs", "blockedMs") if row["image"] in NAMED else ():
            if field != "selfMs" or row["function"] not in CALL_THE_SYSTEM:
                times[row["phase"], row["function"], field] += row[field]
    return times


def sampled_times(records):
    times = collections.Counter()
    for stack in records:
        if stack["type"] != "stack" or not (stack["startTicks"] and stack["mainThread"]
                                            and stack["frames"] and stack["ms"]):
            continue
        running = stack["state"] == "running"
        names = [frame["function"] for frame in stack["frames"] if frame["function"]]
        for name in set(names):
            times[stack["phase"], name, "totalMs" if running else "blockedMs"] += stack["ms"]
        if running and names and names[0] not in CALL_THE_SYSTEM:
            times[stack["phase"], names[0], "selfMs"] += stack["ms"]
    return times


def main(truth_path, stacks_path, period, lossy):
    records = read(stacks_path)
    launches = [line for line in read(truth_path) if line["type"] == "launch"]
    truth, found = true_times(launches), sampled_times(records)
    # A truncated stack has lost its callers, so that time is missing from theirs.
    cut = sum(record["ms"] or 0 for record in records
              if record.get("truncated") and record["startTicks"] and record["state"] == "running")
    wrong, worst = [], 0
    for key in truth.keys() | found.keys():
        error = found[key] - truth[key]
        if key[0] == "didFinishLaunching" and key[1:] in {("main", "totalMs"),
                                                          ("did_finish_launching", "totalMs")}:
            error += cut
        if lossy:
            error = max(error, 0) if key[0] else 0
        if key[2] == "blockedMs":
            allowed = truth[key] / 100 + 0.02 * len(launches)
        else:
            allowed = 3 * math.sqrt(truth[key] * period) + period
            worst = max(worst, abs(error) / truth[key]) if truth[key] >= 50 * period else worst
        if abs(error) > allowed or (error and not truth[key]):
            wrong.append((key, truth[key], found[key]))
    assert len(found) > 50 and not wrong, wrong
    print(f"{len(launches)} launches, {len(truth)} figures; of those with 50 samples or more, "
          f"the worst is off by {worst:.1%}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]), sys.argv[4:] == ["lossy"])
