"""`kdt compare` of a big app: 200,000 functions, and 20 launches a side of 500 deep stacks."""
import json
import subprocess
import sys

from measure import interleaved, pipeline, show
from workload import TESTS

RUNS, GROWTH_MS = 20, 60


def record(folder, version, *switches):
    subprocess.run([sys.executable, "-B", f"{TESTS}/phone", "--dir", f"{folder}/phone", "--big",
                    "--preset", "profile", "--launches", str(RUNS), "--app-version", version,
                    "--seed", version, "--write-trace", f"{folder}/{version}",
                    "--write-symbols", f"{folder}/symbols/{version}", *switches], check=True)
    with open(f"{folder}/decoded", "ab") as file:
        pipeline(["kdt-decode", f"{folder}/{version}"], output=file)
    return f"{folder}/{version}"


def compare(folder):
    old = record(folder, "42")
    new = record(folder, "43", "--slow-function", f"warm_cache={GROWTH_MS}")
    command = ["kdt", "compare", old, new, "--symbols", f"{folder}/symbols", "-f", "html",
               "--report", f"{folder}/results.ndjson"]
    usage = interleaved({"kdt": [["sh", "-c", '"$@" 2>/dev/null; [ $? = 1 ]', "sh", *command]],
                         "jq": [["jq", "-c", ".", f"{folder}/decoded"]]}, 3)
    with open(f"{folder}/results.ndjson") as file:
        result, = (line for line in map(json.loads, file) if line["type"] == "comparison")
    assert result["blame"][0]["name"] == "warm_cache", result["blame"]
    show("kdt compare of the big app, speed against jq", usage["jq"].seconds / usage["kdt"].seconds,
         "times", least=1)
    show("kdt compare of the big app, largest process", usage["kdt"].mib, "MiB", most=128)
    show("kdt compare of the big app, runs in the blame",
         len(result["old"]["launches"] + result["new"]["launches"]), "runs", least=2 * RUNS)
