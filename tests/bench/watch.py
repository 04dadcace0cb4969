"""`kdt show` on the stored metrics of a long watch, against jq over the same lines."""
import json
import random
import subprocess

from measure import interleaved, phone, show

HOURS = 8


def one_second(folder):
    """A record of each metric that a watch of the simulated phone gives."""
    with phone(f"{folder}/phone", "--running", "com.example.shop", "--use", "scroll"):
        text = subprocess.run(
            ["kdt", "watch", "com.example.shop", "-d", "5", "-o", f"{folder}/watch.zst", "-f",
             "ndjson"], capture_output=True, check=True).stdout
    return {(record["metric"], record["scope"]): record
            for record in map(json.loads, text.splitlines())
            if record["type"] == "metric" and record["value"] is not None}.values()


def write(path, metrics, seconds):
    rng = random.Random(1)
    forms = [(json.dumps({**metric, "value": "V", "hostTime": "T", "hostMono": "M"},
                         separators=(",", ":")), metric) for metric in metrics]
    with open(path, "w") as file:
        for second in range(1, seconds + 1):
            mono = second + rng.random() / 100
            file.writelines(
                form.replace('"V"', str(round(metric["value"] * rng.uniform(0.9, 1.1), 3)))
                .replace('"T"', f"{1798190000 + mono:.6f}").replace('"M"', f"{mono:.6f}") + "\n"
                for form, metric in forms if metric["source"] != "battery" or second % 20 == 0)


def show_watch(folder):
    metrics = one_second(folder)
    long, short = f"{folder}/long.ndjson", f"{folder}/short.ndjson"
    write(long, metrics, HOURS * 3600)
    write(short, metrics, HOURS * 360)
    print(f"{HOURS} hours of {len(metrics)} metrics; median CPU time of 3 interleaved runs")
    cost = interleaved({"jq": [["jq", "-c", ".", long]], "long": [["kdt", "show", long]],
                        "short": [["kdt", "show", short]]}, 3)
    show("kdt show on a watch, speed against jq", cost["jq"].seconds / cost["long"].seconds,
         "times", least=2)
    show("the same, CPU against a tenth of the input", cost["long"].seconds / cost["short"].seconds,
         "times", most=12)
    show("its largest process", cost["long"].mib, "MiB", most=16)
