"""The filters against jq and cat, on the same records."""
import os
import shutil
import subprocess

import workload
from measure import BUILD, interleaved, pipeline, show

CORE = ["decode", "attrib", "phases", "rate", "gpu", "life"]
EXTRAS = ["frames", "spans", "stacks", "stats", "report"]


def chain(path):
    return [["kdt-decode", path], ["kdt-attrib"], ["kdt-phases"]]


def speed(folder):
    binary, capture, text = (f"{folder}/{name}" for name in ("trace", "capture", "text"))
    count = workload.write(binary, capture, 1000000)
    with open(text, "wb") as file:
        pipeline(["kdt-decode", binary], output=file)
    with open(f"{folder}/shown", "wb") as file:
        pipeline(["kdt-phases", "-p", text], output=file)
    print(f"{count} records ({workload.pattern()[2]}); median CPU time of 7 interleaved runs")
    cost = interleaved({
        "jq": [["jq", "-c", ".", text]],
        "cat": [["cat", text], ["cat"], ["cat"]],
        "chain": chain(capture),
        "report": [["kdt-report", f"{folder}/shown"]],
        "short": [["kdt-decode", capture], ["kdt-phases"]],
        "class": [["kdt-decode", "--class", "0x1f,0x2b,0x31", capture], ["kdt-phases"]],
        "binary": [["kdt-decode", binary]],
        "capture": [["kdt-decode", capture]],
    }, 7)
    seconds = {name: usage.seconds for name, usage in cost.items()}
    show("decode | attrib | phases, records per CPU second",
         count / seconds["chain"] / 1e6, "million", least=1)
    show("decode | attrib | phases, speed against jq -c .",
         seconds["jq"] / seconds["chain"], "times")
    show("kdt-report on decoded records, speed against jq",
         seconds["jq"] / seconds["report"], "times", least=5)
    show("decode | attrib | phases, CPU against cat | cat | cat",
         seconds["chain"] / seconds["cat"], "times", most=3)
    show("decode | phases, speed against jq", seconds["jq"] / seconds["short"], "times")
    show("decode --class | phases, speed against jq", seconds["jq"] / seconds["class"], "times")
    show("decode of a binary file, speed against jq",
         seconds["jq"] / seconds["binary"], "times", least=80)
    show("decode of a capture, speed against jq",
         seconds["jq"] / seconds["capture"], "times", least=50)
    show("peak RSS of decode, attrib or phases", cost["chain"].mib, "MiB", most=4)
    others = [pipeline([f"kdt-{name}", text], statuses=(0, 3, 6))[0].mib for name in CORE[3:]]
    show("peak RSS of the other core filters on kdebug input", max(others), "MiB", most=4)


def scaling(folder):
    small, large = f"{folder}/small", f"{folder}/large"
    ratio = workload.write(os.devnull, large, 10000000) / workload.write(os.devnull, small, 1000000)
    cost = interleaved({"small": chain(small), "large": chain(large)}, 5)
    show(f"{ratio:.1f} times the input, CPU",
         cost["large"].seconds / cost["small"].seconds, "times", most=11)
    show(f"{ratio:.1f} times the input, peak RSS",
         cost["large"].mib / cost["small"].mib, "times", most=1.1)


def zstd(folder):
    capture = f"{folder}/capture"
    workload.write(os.devnull, capture, 1000000)
    subprocess.run(["zstd", "-q", "-1", capture], check=True)
    cost = interleaved({"direct": [["kdt-decode", f"{capture}.zst"]],
                        "piped": [["zstd", "-dc", f"{capture}.zst"], ["kdt-decode"]]}, 7)
    show("decode of a zstd file, CPU against zstd -dc | decode",
         cost["direct"].seconds / cost["piped"].seconds, "times", most=1.2)
    show("decode of a zstd file, peak RSS", cost["direct"].mib, "MiB", most=32)


def size(folder):
    sizes = []
    for name in CORE + EXTRAS:
        copy = shutil.copy(f"{BUILD}/bin/kdt-{name}", folder)
        subprocess.run(["strip", copy], check=True)
        sizes.append(os.path.getsize(copy) / 1024)
    show("the largest filter, stripped", max(sizes), "KiB", most=300)
