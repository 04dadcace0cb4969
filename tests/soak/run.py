"""Replays a simulated day through every filter, unbroken and then with 1,000 reconnects.

Fails unless each program's memory and descriptors level off: their peak in the last third of the
day may be only a little above the peak before it.

Then replays a day of `kdt watch --stacks`, in which no stage may take over 48 MiB.
Needs Linux's /proc.
"""
import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from soak.day import Day  # noqa: E402
from soak.watch import TURN_SECONDS, Watch  # noqa: E402

FILTERS = ["kdt-decode", "kdt-attrib", "kdt-phases -p --why --audit", "kdt-stacks -p --optional",
           "kdt-spans -p", "kdt-life -p", "kdt-gpu -p", "kdt-rate -p", "kdt-frames -p",
           "kdt-stats -p"]
MAX_KIB = {"kdt-frames -p": 32 * 1024, "kdt-stats -p": 32 * 1024}
REPORTS = [f"kdt-report -f {name}" for name in ("text", "markdown", "csv", "perfetto", "html")]
WATCH = ["kdt-decode", "kdt-rate -p", "kdt-gpu -p", "kdt-life -p", "kdt-frames -p",
         "kdt-stacks --symbols symbols --demangler cat -p",
         "kdt-stats --at-most hang.worstMs=5000 -p"]
WATCH_REPORTS = ["kdt-report --brief", "kdt-report -f html"]
USAGE = str(Path(os.environ.get("KDT_BUILD", Path(__file__).parents[2] / "build")).resolve()
            / "tests/bench/common_usage")
WATCH_KIB = 48 * 1024
SLACK_KIB, SLACK_SHARE = 256, 0.03
SLACK_DESCRIPTORS = 2  # a queue's temporary files come and go
SAMPLES = 144


def start(command, source, sink=subprocess.PIPE, **more):
    words = command.split() if isinstance(command, str) else command
    process = subprocess.Popen(words, stdin=source, stdout=sink, **more)
    if source != subprocess.PIPE:
        source.close()
    return process


def pipeline(filters, reports, results, folder=None):
    """Returns the programs by command, and the tools between them."""
    programs, source = {}, subprocess.PIPE
    for command in filters:
        programs[command] = start(command, source, cwd=folder)
        source = programs[command].stdout
    for command in reports:
        programs[command] = start(command, subprocess.PIPE, subprocess.DEVNULL)
    inputs = [programs[command].stdin.fileno() for command in reports]
    grep = start(["grep", "-vE", '^."type":"(kdebug|thread|sample)"'], source, env={"LC_ALL": "C"})
    tee = start(["tee", *(f"/dev/fd/{fd}" for fd in inputs)], grep.stdout, results, pass_fds=inputs)
    for command in reports:
        programs[command].stdin.close()
    return programs, [grep, tee]


def usage(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]), len(os.listdir(f"/proc/{process.pid}/fd"))


def judge(command, samples):
    """Returns a line of figures, and whether they level off."""
    memory, descriptors = zip(*samples)
    late = 2 * len(samples) // 3
    # A statistic of a day needs that day's readings, so those programs have a cap instead.
    level = (memory[-1] <= MAX_KIB.get(command, memory[late] * (1 + SLACK_SHARE) + SLACK_KIB)
             and max(descriptors[late:]) <= max(descriptors[:late]) + SLACK_DESCRIPTORS)
    figures = "".join(f"{kib:8}" for kib in (memory[late // 2], memory[late], memory[-1]))
    return f"  {command:28}{figures}{max(descriptors):13}{'' if level else '  GROWS'}", level


def count_results(results):
    kinds = [b'"total":{"quality":"candidate","ms":14', b'"type":"metric"', b'"type":"life"',
             b'"metric":"frame.fps"', b'"type":"hang"', b'"metric":"battery.power"', b'"exit":{']
    counts = dict.fromkeys(kinds, 0)
    results.seek(0)
    for text in results:
        for kind in kinds:
            counts[kind] += kind in text
    return counts.values()


def soak(seconds, reconnects):
    day = Day()
    with tempfile.TemporaryFile() as results:
        programs, tools = pipeline(FILTERS, REPORTS, results)
        samples = {command: [] for command in programs}
        with programs[FILTERS[0]].stdin as first:
            for second, text in enumerate(day.seconds(seconds, reconnects), 1):
                first.write(text)
                if second % (seconds // SAMPLES) == 0:
                    for command, process in programs.items():
                        samples[command].append(usage(process))
        failed = [process.args for process in [*programs.values(), *tools] if process.wait()]
        launches, metrics, events, *others = count_results(results)
    lines, levels = zip(*(judge(*pair) for pair in samples.items()))
    print(f"{seconds / 3600:g} simulated hours, {reconnects} reconnects: {day.tid // 2} threads, "
          f"{launches} of {day.launches} launches, {metrics} metrics, {events} life events",
          f"  {'peak resident KiB after':28}{'1/3':>8}{'2/3':>8}{'all':>8}  descriptors", *lines,
          *(f"  FAILED: {' '.join(words)}" for words in failed), sep="\n", flush=True)
    return all([*levels, not failed, launches == day.launches, metrics, events, *others])


def watch(seconds):
    """Peaks are read at exit, since the summary is made then."""
    commands = WATCH + WATCH_REPORTS
    with tempfile.TemporaryFile() as results, tempfile.TemporaryDirectory() as folder:
        day = Watch(f"{folder}/symbols")
        metered = [(USAGE, f"{folder}/{n}", *words.split()) for n, words in enumerate(commands)]
        programs, tools = pipeline(metered[:len(WATCH)], metered[len(WATCH):], results, folder)
        with programs[metered[0]].stdin as first:
            first.writelines(day.seconds(seconds, 0))
        failed = [process.args for process in [*programs.values(), *tools] if process.wait()]
        usages = [Path(folder, str(n)).read_text().split() for n in range(len(commands))]
        results.seek(0)
        named = sum(text.startswith(b'{"type":"hang"') and (
            b'"function":"sync_database"' in text or b'"function":"load_catalog"' in text)
            for text in results)
    hangs = 2 * seconds // TURN_SECONDS
    print(f"{seconds / 3600:g} simulated hours of kdt watch --stacks: {named} of {hangs} hangs "
          "have their function", f"  {'':48}peak KiB  CPU s",
          *(f"  {command:48}{kib:>8}{float(cpu):7.1f}{'  TOO LARGE' * (int(kib) > WATCH_KIB)}"
            for command, (cpu, kib) in zip(commands, usages)),
          *(f"  FAILED: {' '.join(words)}" for words in failed), sep="\n", flush=True)
    return named == hangs and not failed and all(int(kib) <= WATCH_KIB for _, kib in usages)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--watch", action="store_true", help="only the day of kdt watch")
    args = parser.parse_args()
    seconds = int(args.hours * 3600)
    with ProcessPoolExecutor(2) as pool:
        runs = [pool.submit(watch, seconds)]
        runs += [pool.submit(soak, seconds, reconnects)
                 for reconnects in (0, 1000 * seconds // 86400) if not args.watch]
        return not all([run.result() for run in runs])


if __name__ == "__main__":
    sys.exit(main())
