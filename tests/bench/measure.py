"""CPU time and peak memory of pipelines, and how a result is shown."""
import collections
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time

from workload import TESTS

BUILD = os.environ.get("KDT_BUILD", os.path.join(TESTS, "..", "build"))
os.environ["PATH"] = os.path.join(BUILD, "bin") + os.pathsep + os.environ["PATH"]
Usage = collections.namedtuple("Usage", "seconds mib")
missed = []


def pipeline(*commands, output=subprocess.DEVNULL, statuses=(0,)):
    """Runs the commands joined by pipes, and returns the usage of each."""
    with tempfile.TemporaryDirectory() as folder:
        stages, feed = [], subprocess.DEVNULL
        for number, command in enumerate(commands):
            last = number == len(commands) - 1
            stages.append(subprocess.Popen(
                [f"{BUILD}/tests/bench/common_usage", f"{folder}/{number}", *command], stdin=feed,
                stdout=output if last else subprocess.PIPE,
                stderr=None if statuses == (0,) else subprocess.DEVNULL))
            if number:
                feed.close()
            feed = stages[-1].stdout
        usages = []
        for number, stage in enumerate(stages):
            if stage.wait() not in statuses:
                raise SystemExit(f"{commands[number]} exited {stage.returncode}")
            with open(f"{folder}/{number}") as file:
                seconds, kib = file.read().split()
            usages.append(Usage(float(seconds), int(kib) / 1024))
        return usages


@contextlib.contextmanager
def phone(folder, *switches):
    """A simulated phone, to which kdt-tap is pointed."""
    process = subprocess.Popen([sys.executable, "-B", f"{TESTS}/phone", "--dir", folder, *switches])
    os.environ["USBMUXD_SOCKET_ADDRESS"] = f"UNIX:{folder}/usbmuxd"
    try:
        while not os.path.exists(f"{folder}/ready") and process.poll() is None:
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        process.wait()


def interleaved(pipelines, rounds):
    """Each pipeline's median CPU seconds and its stages' peak memory, taking turns."""
    runs = collections.defaultdict(list)
    for _ in range(rounds):
        for name, commands in pipelines.items():
            runs[name].append(pipeline(*commands))
    return {name: Usage(statistics.median(sum(stage.seconds for stage in run) for run in results),
                        max(stage.mib for run in results for stage in run))
            for name, results in runs.items()}


def show(what, value, unit, least=None, most=None):
    target = f">= {least}" if least is not None else f"<= {most}" if most is not None else ""
    met = (least is None or value >= least) and (most is None or value <= most)
    if not met:
        missed.append(what)
    print(f"{what:<58}{value:>9.2f} {unit:<8}{target:<8}{'' if met else 'MISSED'}".rstrip(),
          flush=True)
