"""Drops, cuts, damages and repeats lines between every two stages of the gauge pipeline.

usage: gauge_loss.py CAPTURES
Whatever happens to the lines, each value that comes out must be the true one, in the true scene.
"""
import ipaddress
import json
import random
import subprocess
import sys

from phone import archive
from helpers import samples, wire

STAGES = [["kdt-decode"], ["kdt-gpu", "-p"], ["kdt-life", "-p"], ["kdt-rate", "-p"], ["cat"]]
SECONDS, PID, QUIET = 14, 812, (4, 5, 9)
TUNNEL = {"hostAddress": "fd00::2", "deviceAddress": "fd00::1"}
TRUE = {"net.receive": 1000, "net.send": 250, "disk.read": 4096, "disk.write": 512,
        "sched.contextSwitches": 500, "sched.wakeups": 250, "cpu.usage": 12.5,
        "memory.footprint": 80 << 20}


def sockaddr(address):
    return bytes([28, 30, 0, 80, 0, 0, 0, 0]) + ipaddress.ip_address(address).packed + bytes(4)


def messages():
    """Times, sources and values. Slot k has 3 flows of 1000 + k bytes, and the tunnel's."""
    yield 0.1, "device-net", [1, [sockaddr("fd00::1"), sockaddr("fd00::2"), 2, -2, 0, 0, 9, 1]]
    for serial in range(3):
        yield 0.1, "device-net", samples.flow(serial)
    for second in range(1, SECONDS):
        yield second + 0.1, "process-net", samples.process_net(second, PID)
        yield second + 0.2, "sysmon", samples.sysmon(second, PID)
        yield second + 0.3, "gpu", samples.gpu(second)
        slot = second - 2
        for serial in (0, 9, 1, 2) if slot not in QUIET else ():
            size = 680000 if serial == 9 else 1000 + slot
            yield second + 0.4, "device-net", [2, [1, size, 1, size, 0, 0, 0, 0, 0, serial, slot]]


def body():
    timed = [(half / 2, "tick", None) for half in range(1, 2 * SECONDS + 1)]
    timed += [(second + 0.05, "mark", f"from {second}") for second in range(0, SECONDS, 3)]
    lines = [wire.line("clock", numer=1000, denom=1),
             wire.line("target", app=samples.APP, pid=PID, generation=1, hostMono=0)]
    lines += [wire.line("source", source=source, state="started", config=config, hostMono=0)
              for source, config in samples.CONFIGS.items()]
    seq = dict.fromkeys(samples.CONFIGS, 0)
    for mono, kind, value in sorted([*timed, *messages()], key=lambda one: one[0]):
        if kind == "tick":
            lines.append(wire.line(kind, hostMono=mono, lastSeq={"device-net": seq["device-net"]}))
        elif kind == "mark":
            lines.append(wire.line(kind, name=value, hostMono=mono, **{"from": "host"}))
        else:
            seq[kind] += 1
            lines.append(wire.raw(seq[kind], archive.encode(value), kind, hostMono=mono,
                                  messageType=3))
    return b"".join(lines) + wire.line("end", reason="done", hostMono=SECONDS,
                                       lastSeq={"device-net": seq["device-net"]})


def spoil(data, rng):
    lines, spoilt, at = data.splitlines(keepends=True), [], 0
    while at < len(lines):
        run = lines[at:at + rng.choice([1, 1, 1, 2, 5, 12])] if rng.random() < 0.015 else []
        how = rng.choice(["drop", "cut", "zeros", "repeat"])
        if not run:
            spoilt.append(lines[at])
        elif how == "drop":
            # Nothing in the stream could show that a mark, or the trace of its damage, is gone.
            spoilt += [line for line in run if b'"type":"mark"' in line or b'"damaged"' in line]
        elif how == "cut":
            spoilt += [line[:rng.randrange(1, len(line) - 1)] + b"\n" for line in run]
        elif how == "zeros":
            spoilt.append(run[0][:rng.randrange(len(run[0]) - 1)] + bytes(40) + b"\n")
        else:
            spoilt += run * 2
        at += len(run) or 1
    return b"".join(spoilt)


def run(data, spoilt_before, rng):
    for number, command in enumerate(STAGES):
        data = spoil(data, rng) if number in spoilt_before else data
        done = subprocess.run(command, input=data, capture_output=True, timeout=300)
        assert done.returncode in ((0, 3) if spoilt_before else (0,)), (command, done.stderr)
        data = done.stdout
    return [json.loads(line) for line in data.splitlines() if line.startswith(b'{"type":"metric"')]


def check(metrics):
    """Returns how many have a value."""
    values = [one for one in metrics if one["value"] is not None and one["source"] != "gpu"]
    for one in values:
        true = 3 * (1000 + one["slot"]) if one["scope"] == "device" else TRUE[one["metric"]]
        assert abs(one["value"] - true) < 1e-6, one
        assert one.get("ownBytes", 680000) == 680000, one
        assert one.get("scene") in (None, f"from {int(one['hostMono']) // 3 * 3}"), one
    return len(values)


def main():
    rest = body()
    data = b"".join(wire.line("capture", format=1, captureId=str(number), tunnel=TUNNEL,
                              tool="test", hostMono=0) + rest for number in range(int(sys.argv[1])))
    whole = check(run(data, (), None))
    slots = SECONDS - 2 - len(QUIET) - 1
    assert whole == int(sys.argv[1]) * (2 * slots + 6 * (SECONDS - 2) + 2 * (SECONDS - 1)), whole
    for seed, places in enumerate([(0,), (1,), (2,), (3,), (0, 1, 2, 3)]):
        kept = check(run(data, places, random.Random(seed)))
        assert whole / 5 < kept < whole * 1.05, (places, kept, whole)
        print(f"spoilt before stage {places}: {kept} of {whole} values kept, and none wrong")


if __name__ == "__main__":
    main()
