#!/usr/bin/env python3
"""How fast bytes cross kdt-tap's own tunnel, from the simulated phone's kernel TCP, through TLS."""
import os
import pathlib
import resource
import statistics
import subprocess
import sys
import tempfile
import time

TESTS = pathlib.Path(__file__).resolve().parent.parent
PROGRAM = pathlib.Path(os.environ.get("KDT_BUILD", TESTS.parent / "build"), "tests/unit/tap_bulk")
BYTES, RUNS, TARGET = 200_000_000, 3, 40
LINKS = {"7 ms round trip": [],
         "7 ms, 2% reordered": ["--tunnel-reorder", "2"],
         "7 ms, 2% lost": ["--tunnel-drop", "2"]}


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def transfer(directory):
    """Returns the seconds that it took, and the CPU seconds of our end."""
    before = children_cpu()
    done = subprocess.run(
        [PROGRAM, str(BYTES)], env={**os.environ, "USBMUXD_SOCKET_ADDRESS":
                                    f"UNIX:{directory}/usbmuxd"},
        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stderr), children_cpu() - before


def measure(switches):
    with tempfile.TemporaryDirectory(dir="/tmp") as directory, subprocess.Popen(
            [sys.executable, "-B", TESTS / "phone", "--dir", directory, "--ios", "18",
             "--tunnel-bulk", str(BYTES), "--tunnel-delay", "7", *switches]) as phone:
        try:
            while phone.poll() is None and not os.path.exists(directory + "/ready"):
                time.sleep(0.05)
            runs = [transfer(directory) for _ in range(RUNS)]
        finally:
            phone.terminate()
    return [BYTES / 1e6 / statistics.median(column) for column in zip(*runs)]


def main():
    probe = subprocess.run("unshare -Urn sh -c ': <>/dev/net/tun'", shell=True, capture_output=True)
    if probe.returncode:
        print("tunnel: not measured, for want of network namespaces or /dev/net/tun")
        return
    print(f"tunnel, simulated phone: median of {RUNS} runs of {BYTES // 10**6} MB; "
          f"the first row's target is {TARGET} MB/s")
    speeds = []
    for name, switches in LINKS.items():
        speed, efficiency = measure(switches)
        speeds.append(speed)
        print(f"  {name:20} {speed:6.0f} MB/s {efficiency:6.0f} MB per CPU second", flush=True)
    sys.exit(speeds[0] < TARGET)


if __name__ == "__main__":
    main()
