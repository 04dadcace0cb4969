"""The gauge pipeline against jq and cat, on process lists, sysmon tables and GPU samples."""
import os
import random
import sys

import workload
from measure import interleaved, pipeline, show

sys.path.insert(0, workload.TESTS)
from phone import archive, dtx  # noqa: E402
from helpers import samples, wire  # noqa: E402

REAL = os.path.join(workload.DATA, "dtx", "running-processes-fragmented.bin")
SECONDS, PROCESSES, PID = 600, 350, 300


def real_list():
    """The payload of the file's last message, joined from its fragments."""
    with open(REAL, "rb") as file:
        return list(dtx.Parser().feed(file.read()))[-1].payload


def process_list():
    if os.path.exists(REAL):
        return real_list(), "the real process list"
    made = [samples.process(pid, f"daemon{pid}", "/System/Library/Daemons", isApplication=False)
            for pid in range(PROCESSES)]
    return archive.encode(made), "a generated process list"


def table(second, rng):
    rows = {pid: [pid, f"daemon{pid}", *(rng.randrange(10 ** n) + second for n in (9, 8, 7, 6)),
                  rng.random() * 3, rng.randrange(10 ** 8), 10 ** 14 + second * 10 ** 9]
            for pid in range(PROCESSES)}
    rows[PID][2:6] = [n * second for n in (4096, 512, 500, 250)]
    return [{"Type": 5, "Processes": rows, "EndMachAbsTime": (second + 1) * 24000000}]


def write(path):
    processes, origin = process_list()
    rng, seq = random.Random(1), dict.fromkeys(["proclist", "sysmon", "gpu"], 0)

    def lines(source, payload, mono):
        for at in range(0, len(payload), workload.LINE_BYTES):
            seq[source] += 1
            more = {"more": True} if at + workload.LINE_BYTES < len(payload) else {}
            yield wire.raw(seq[source], payload[at:at + workload.LINE_BYTES], source, **more,
                           hostTime=1798190000 + mono, hostMono=mono, messageType=3)

    with open(path, "wb") as file:
        file.write(wire.line("capture", format=1) + wire.line("clock", numer=125, denom=3)
                   + wire.line("source", source="sysmon", state="started",
                               config=samples.CONFIGS["sysmon"])
                   + wire.line("target", app=samples.APP, path=samples.PATH, pid=PID, generation=1))
        for second in range(SECONDS):
            for mono in (second + 0.123456, second + 0.623456):
                file.writelines([*lines("proclist", processes, mono),
                                 wire.line("tick", hostTime=1798190000 + mono, hostMono=mono)])
            file.writelines([*lines("sysmon", archive.encode(table(second, rng)), second + 0.7),
                             *lines("gpu", archive.encode(samples.gpu(second)), second + 0.8)])
        file.write(wire.line("end", reason="done"))
    return origin


def gauges(folder):
    capture, decoded, bulk = (f"{folder}/{name}" for name in ("capture", "decoded", "bulk"))
    origin = write(capture)
    with open(decoded, "wb") as file:
        pipeline(["kdt-decode", capture], output=file)
    with open(decoded, "rb") as every, open(bulk, "wb") as file:
        file.writelines(line for line in every if b'"source":"gpu"' not in line[:40])
    print(f"{SECONDS} s of gauges ({origin}); median CPU time of 5 interleaved runs")
    cost = interleaved({
        "jq": [["jq", "-c", ".", decoded]],
        "chain": [["kdt-decode", capture], ["kdt-rate", "-p"], ["kdt-gpu", "-p"],
                  ["kdt-life", "-p"], ["kdt-report"]],
        "cat": [["cat", bulk]],
        "pass": [["kdt-gpu", "-p", bulk]],
    }, 5)
    show("decode | rate | gpu | life | report, speed against jq",
         cost["jq"].seconds / cost["chain"].seconds, "times", least=3)
    show("a filter that passes samples on, CPU against cat",
         cost["pass"].seconds / cost["cat"].seconds, "times", most=10)
    show("peak RSS of a stage of that pipeline", cost["chain"].mib, "MiB", most=8)
