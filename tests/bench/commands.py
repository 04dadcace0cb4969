"""The commands of kdt against the least that their work could take."""
import json
import os
import subprocess

import workload
from measure import interleaved, phone, pipeline, show

NIGHTS, RUNS = 365, 5


def show_trace(folder):
    capture = f"{folder}/capture"
    workload.write(os.devnull, capture, 1000000)
    cost = interleaved({"show": [["kdt", "show", capture]],
                        "chain": [["kdt-decode", capture], ["kdt-attrib"], ["kdt-phases"]]}, 7)
    show("kdt show of a million records, CPU against the chain",
         cost["show"].seconds / cost["chain"].seconds, "times", most=2.5)


def write_nights(folder):
    """One simulated night of profiles, under a year of dates."""
    with phone(f"{folder}/phone", "--speed", "20", "--daemons", "5"):
        pipeline(["kdt-tap", "--launch", "com.example.shop", "--preset", "profile", "--cooldown",
                  "0", "-n", str(RUNS), "-o", f"{folder}/night"])
    with open(f"{folder}/night") as file:
        lines = file.readlines()
    first = json.loads(lines[0])
    # Only the leading digits of a time change, and base64 has no quotes or colons.
    stamp = f'"hostTime":{int(first["hostTime"]) // 10000}'
    os.mkdir(f"{folder}/nights")
    for night in range(NIGHTS):
        moved = f'"hostTime":{int(first["hostTime"]) // 10000 + 9 * night}'
        text = "".join(line.replace(stamp, moved, 1) for line in lines)
        subprocess.run(["zstd", "-q", "-1", "-o", f"{folder}/nights/{night:03}.zst"], check=True,
                       input=text.replace(first["captureId"], f"night {night}", 1).encode())
    return [f"{folder}/nights/{night:03}.zst" for night in range(NIGHTS)]


def trend(folder):
    nights = write_nights(folder)
    cost = interleaved({"trend": [["kdt", "trend", *nights]],
                        "zstd": [["zstd", "-dc", *nights]]}, 3)
    show("kdt trend over a year of profiles, CPU against zstd -dc",
         cost["trend"].seconds / cost["zstd"].seconds, "times", most=3)
    show("kdt trend over a year of profiles, largest process", cost["trend"].mib, "MiB", most=64)
