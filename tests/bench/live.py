"""The whole pipeline, from a simulated phone that sends as much as a real one can."""
import json
import subprocess

from measure import phone, pipeline, show

RATE = 513000
SECONDS = 60


def read_capture(path):
    """The bytes of its largest message and of all of them, and its drops."""
    largest = size = total = drops = 0
    with open(path, "rb") as file:
        for record in map(json.loads, file):
            drops += record["type"] == "drop"
            if record["type"] == "raw":
                size += len(record["data"]) * 3 // 4
                if not record.get("more"):
                    largest, total, size = max(largest, size), total + size, 0
    return largest, total, drops


def live(folder):
    capture = f"{folder}/live"
    with phone(folder, "--load", str(RATE)):
        # tee keeps the evidence, and its cost is not counted. No app is launched, hence exit 1.
        tap, _, *filters = pipeline(
            ["kdt-tap", "--classes", "all", "-d", str(SECONDS)], ["tee", capture], ["kdt-decode"],
            ["kdt-attrib"], ["kdt-phases"], statuses=(0, 1))
    largest, total, drops = read_capture(capture)
    gaps = subprocess.run(f"kdt-decode --class 7 {capture} | grep -c '\"type\":\"gap\"'",
                          shell=True, stdout=subprocess.PIPE)
    show(f"live for {SECONDS} s, records per second",
         total / 64 / SECONDS / 1e3, "thousand", least=RATE // 1000)
    show("live, drops and gaps", drops + int(gaps.stdout), "", most=0)
    show("live, CPU of tap | decode | attrib | phases",
         sum(stage.seconds for stage in [tap, *filters]) / SECONDS, "cores", most=0.5)
    show("live, peak RSS of kdt-tap", tap.mib, "MiB", most=round(12 + largest / 2**20, 1))
    show("live, peak RSS of a filter", max(stage.mib for stage in filters), "MiB", most=4)
