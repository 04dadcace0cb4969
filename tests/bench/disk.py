"""How much disk a day of each source takes, plain and in zstd."""
import os
import subprocess

import workload
from measure import phone

DAY = 86400
SECONDS = 10
# As kdt-tap compresses.
ZSTD = ["zstd", "-qc", "-1", "--single-thread", "--zstd=wlog=18"]
FIRST_RECORD = {"tap-v2-spawn-exec.bin": 32768, "tap-v2-allclasses.bin": 53248}


def show_day(name, data, seconds):
    packed = subprocess.run(ZSTD, input=data, stdout=subprocess.PIPE, check=True).stdout
    print(f"a day of {name:<36}{len(data) * DAY / seconds / 1e6:>12.0f} MB, "
          f"{len(packed) * DAY / seconds / 1e6:.0f} MB in zstd", flush=True)


def real_lines(file):
    """A real trace as raw lines, and its seconds. A simulated one would compress far too well."""
    path = os.path.join(workload.DATA, "kdebug", file)
    if not os.path.exists(path):
        print(f"{file}: skipped, since the real captures are absent")
        return None, None
    with open(path, "rb") as trace:
        data = trace.read()[FIRST_RECORD[file] + 4 * 64:]
    first, last = (int.from_bytes(data[at:][:8], "little") for at in (0, -64))
    lines = (workload.wire.raw(1, data[at:at + workload.LINE_BYTES])
             for at in range(0, len(data), workload.LINE_BYTES))
    return b"".join(lines), (last - first) / 24e6


def real_trace(name, file):
    lines, seconds = real_lines(file)
    if lines:
        show_day(name, lines, seconds)


def disk(folder):
    real_trace("kdebug, a light filter (real)", "tap-v2-spawn-exec.bin")
    real_trace("kdebug, all classes (real)", "tap-v2-allclasses.bin")
    with phone(folder, "--running", "com.example.shop"):
        for source in ("process-net", "device-net", "sysmon", "gpu", "proclist"):
            command = ["kdt-tap", "-s", source, "-a", "com.example.shop", "-d", str(SECONDS)]
            capture = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
            show_day(f"{source} (simulated)", capture, SECONDS)
    with phone(folder, "--running", "com.example.shop", "--use", "scroll"):
        for words in [], ["--stacks"]:
            command = ["kdt-tap", "--preset", "runtime", "-a", "com.example.shop", *words,
                       "-d", str(SECONDS)]
            capture = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
            show_day(" ".join(["scrolling", *words, "(simulated)"]), capture, SECONDS)
