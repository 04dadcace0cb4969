"""labs.py FIRST COUNT: builds labs at random from the simulated phone's parts, and judges in them.

Each seed picks a build, good or bad, and what is wrong with the lab. It prints a line for each lab,
and exits 1 if one of these does not hold:

- No bad build exits 0.
- A good build passes in a sound lab, and is no regression in a faulty one.
- The live verdict is the replayed one.
"""
import concurrent.futures
import contextlib
import json
import os
import random
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from phone.send import send

PHONE = Path(__file__).resolve().parents[1] / "phone"
SHOP, OTHER, SECOND_PHONE = "com.example.shop", "com.example.store1", "00008110-0000000000000002"
RUNS = 7
# These cost a lab nothing: a good build must still pass.
HARMLESS = {"failed try", "empty file", "bystander", "closed pipe", "refusal"}


def wait_for(condition, process):
    """False if the process has ended first."""
    while not condition():
        if process.poll() is not None:
            return False
        time.sleep(0.02)
    return True


class Lab:
    def __init__(self, folder, chance, build, faults):
        self.folder, self.chance, self.build, self.faults = Path(folder), chance, build, faults
        self.env = {**os.environ, "USBMUXD_SOCKET_ADDRESS": f"UNIX:{folder}/phone/usbmuxd"}
        self.said = []

    @contextlib.contextmanager
    def phone(self, *switches):
        phone = subprocess.Popen([sys.executable, "-S", PHONE, "--dir", self.folder / "phone",
                                  "--daemons", "2", "--seed", str(self.chance.randrange(10**6)),
                                  *switches])
        try:
            assert wait_for((self.folder / "phone/ready").exists, phone)
            yield
        finally:
            phone.terminate()
            phone.wait()

    def tell(self, *commands):
        for command in commands:
            assert send(str(self.folder / "phone"), command) == 0

    def start(self, command, stdout=subprocess.PIPE):
        self.said.append("$ " + command)
        return subprocess.Popen(shlex.split(command), cwd=self.folder, env=self.env, text=True,
                                stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE)

    def finish(self, process):
        """Returns the exit status, and the verdicts if the output is records."""
        out, errors = process.communicate(timeout=600)
        records = [json.loads(line) for line in (out or "").splitlines() if line.startswith("{")]
        rulings = [record for record in records if record.get("verdict")]
        self.said += [errors.strip(), *(str(ruling.get("message")) for ruling in rulings),
                      f"exit {process.returncode}"]
        return process.returncode, [ruling["verdict"] for ruling in rulings]

    def run(self, command):
        return self.finish(self.start(command))

    def judge(self, command):
        """With a closed pipe, only the exit status tells the verdict."""
        if "closed pipe" not in self.faults:
            return self.run(command + " -f ndjson")
        reading, writing = os.pipe()
        os.close(reading)
        process = self.start(command + " -f csv", writing)
        os.close(writing)
        return self.finish(process)

    def live(self, command, sign, count, mishaps):
        """Records into `live`, and sends the commands once `sign` has come that often."""
        path = self.folder / "live"
        process = self.start(command + " -o live -f ndjson")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            outcome = pool.submit(self.finish, process)
            if wait_for(lambda: path.exists() and path.read_text().count(sign) >= count, process):
                self.tell(*mishaps)
                if "cable" in self.faults:
                    self.tell("unplug", "replug")
                if "signal" in self.faults:
                    time.sleep(0.5)  # What nobody has had time to see cannot be judged.
                    process.send_signal(self.chance.choice([signal.SIGINT, signal.SIGTERM]))
            return outcome.result()

    def try_and_fail(self, file):
        self.tell("unplug")
        assert self.run(f"kdt-tap --launch {SHOP} -o {file}")[0] == 4
        self.tell("replug")

    def store(self):
        """Adds the live capture to the folder `new`, as far as it survives."""
        data, path = (self.folder / "live").read_bytes(), self.folder / "new/capture"
        if "cut" in self.faults:
            data = data[:self.chance.randrange(1, len(data) - 1)]
            if self.chance.random() < 0.5:
                data = data[:data.rfind(b"\n") + 1] or data
        with path.open("ab") as file:
            file.write(data)
        path.rename(path.with_suffix(".ndjson"))
        if "empty file" in self.faults:
            (self.folder / "new/a.ndjson").touch()


class Launches(Lab):
    """A launch takes about 230 ms, and each step of heat adds 10%."""
    BUILDS = {"good": [], "slower": [f"build {SHOP} 43 warm_cache=60"],
              "crashing at its first frame": ["fault exit=frame"], "crashing early": ["fault exit"],
              "crashing once": ["fault exit=frame@2"], "crashing in its warm-up": ["fault exit@1"],
              "hanging": ["fault hang"], "hanging once": ["fault hang@2"], "absent": []}
    FAULTS = [*sorted(HARMLESS), "hot baseline", "hot phone", "second phone", "slow old version",
              "old runs among the new", "signal", "cut", "cable"]

    def record(self, file, runs=RUNS):
        assert self.run(f"kdt-tap --launch {SHOP} --cooldown 0 -n {runs} -o {file}")[0] == 0

    def baseline(self):
        with self.phone("--speed", "20", "--noise", "0.5",
                        *["--thermal", "critical"] * ("hot baseline" in self.faults)):
            if "slow old version" in self.faults:
                self.tell(f"build {SHOP} 41 warm_cache=80")
                self.record("old.ndjson", 2 * RUNS)
                self.tell(f"build {SHOP} 42")
            self.record("old.ndjson")
            if "old runs among the new" in self.faults:
                self.record("new/capture", 3 * RUNS)
            if "failed try" in self.faults:
                self.try_and_fail("new/capture")

    def outcomes(self):
        self.baseline()
        app = OTHER.replace("1", "2") if self.build == "absent" else SHOP
        budget = f"--at-most total=255 --app {SHOP}" if app != SHOP else "--at-most total=255"
        options = f"{app} -n {RUNS} --warmup 1 --cooldown 0.02 {budget}"
        options += " --launch-timeout 1" * ("hang" in self.build)
        options += " --runs 9999" * ("signal" in self.faults)
        second = "second phone" in self.faults
        on = "@2 " * second
        with self.phone("--speed", "20", "--noise", "0.5", "--phones", str(1 + second),
                        *["--thermal", "serious"] * ("hot phone" in self.faults)):
            refusal = "refusal" in self.faults and " refuse@3"
            commands = [f"build {SHOP} 43", "fault", *self.BUILDS[self.build]]
            self.tell(*(on + command + (command.startswith("fault") and refusal or "")
                        for command in commands))
            live = self.live(f"kdt launch {options}" + f" -u {SECOND_PHONE}" * second,
                             '"state":"close"', 3,
                             [f"{on}open {OTHER}"] * ("bystander" in self.faults))
        replay = self.run(f"kdt show live {budget} -f ndjson")
        self.store()
        return live, replay, [self.judge(f"kdt show new {budget}"),
                              self.judge("kdt compare old.ndjson new")]


class Watch(Lab):
    # Each lab has one budget, so that no other can hide its fault: the build's own, or any.
    BUDGETS = {"janky": "--at-most frame.jank=0", "hanging": "--at-most hang.count=0",
               "leaking": "--at-most memory.footprint=100MB", "slow": "--at-least gpu.fps:p5=55",
               "crashing": "--at-most app.crashes=0"}
    # The phone's switches, and what befalls the app.
    BUILDS = {"good": ([], []), "janky": (["--use", "scroll=2,stutter"], []),
              "hanging": (["--use", "scroll=2,hang"], []), "leaking": (["--leak", "3000000"], []),
              "slow": (["--fps", "40"], []), "absent": ([], []),
              "killed for an unknown cause": ([], ["kill Shop", "open " + SHOP]),
              **{f"ended by {cause}{words}": ([], [f"kill Shop {cause}", *then])
                 for cause in ("crash", "jetsam", "watchdog")
                 for words, then in (("", []), (", then reopened", ["open " + SHOP]))}}
    FAULTS = ["failed try", "empty file", "closed pipe", "hot phone", "no log", "no process list",
              "another app in front", "dead trace", "signal", "cut", "cable"]

    def outcomes(self):
        switches, mishaps = self.BUILDS[self.build]
        behind = "another app in front" in self.faults
        budget = self.BUDGETS.get(self.build) or self.chance.choice(list(self.BUDGETS.values()))
        # Seen or not, the other app is as bad as this one is good.
        other = ["--use", "stutter,hang", "--fps", "30"] if self.build == "good" else [
            "--use", "scroll", "--fps", "60"]
        with self.phone("--speed", "8", "--use", "scroll", *switches,
                        *["--running", SHOP] * (self.build != "absent"),
                        *["--without", "log"] * ("no log" in self.faults),
                        *["--without", "proclist"] * ("no process list" in self.faults),
                        *["--running", OTHER, *other] * behind,
                        *["--thermal", "serious"] * ("hot phone" in self.faults)):
            if "failed try" in self.faults:
                self.try_and_fail("new/capture")
            # With no duration, a signal is the way to finish.
            duration = self.chance.choice(["-d 3600", ""]) if "signal" in self.faults else "-d 4"
            live = self.live(f"kdt watch {SHOP} {duration} --poll 0.05 {budget}",
                             '"source":"gpu","seq"', self.chance.randrange(10, 20),
                             mishaps + ["stall"] * ("dead trace" in self.faults))
        replay = self.run(f"kdt show live {budget} -f ndjson")
        self.store()
        stored = [self.judge(f"kdt show new {budget}")]
        if mishaps:  # A chain that lacks kdt-life, and passes nothing on, must not miss an exit.
            stored.append(self.run("sh -c 'kdt-decode new | kdt-rate | "
                                   "kdt-stats --at-most memory.footprint=100MB'"))
        return live, replay, stored


def objections(lab, live, replay, stored):
    statuses = [live[0], replay[0], *(status for status, _ in stored)]
    if not set(statuses) <= {0, 1, 3, 4, 6}:
        yield "a command was misused, or crashed"
    if lab.build != "good" and 0 in statuses:
        yield "a bad build passes"
    if lab.build == "good" and 1 in statuses:
        yield "a good build is a regression"
    if lab.build == "good" and lab.faults <= HARMLESS and any(statuses):
        yield "a good build does not pass in a sound lab"
    if live[1] != replay[1] or (live[0] == 0) != (replay[0] == 0):
        yield "the live verdict is not the replayed one"


def attempt(seed):
    chance = random.Random(seed)
    kind = chance.choice([Launches, Watch, Watch])
    build = "good" if chance.random() < 0.35 else chance.choice(list(kind.BUILDS)[1:])
    faults = set(chance.sample(kind.FAULTS, chance.choice([0, 1, 1, 2, 2, 3])))
    if build == "absent":  # With no run of the new build, a file of old runs is the old build's.
        faults.discard("old runs among the new")
    # The path of a Unix socket must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.mkdir(folder + "/new")
        lab = kind(folder, chance, build, faults)
        live, replay, stored = lab.outcomes()
    wrong = list(objections(lab, live, replay, stored))
    statuses = [status for status, _ in (live, replay, *stored)]
    print(f"{seed}: {kind.__name__}, {build}; {', '.join(sorted(faults)) or 'sound'}: {statuses}",
          *wrong, *filter(None, lab.said if wrong else []), sep="\n    ", flush=True)
    return not wrong


def main(first, count):
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        return int(not all(list(pool.map(attempt, range(int(first), int(first) + int(count))))))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
