"""Seeds from the simulated phone's running app."""
import json

from fuzz.seeds import event_lines
from phone.offline import Recorder
from helpers.wire import line

# Small inputs run faster.
UNREAD = {0x1414000D, 0x1414000E, 0x2111000A, 0x31800320, 0x31CA0005}


def _events(data):
    return b"".join(text for text in event_lines(data)
                    if int(json.loads(text)["id"], 16) not in UNREAD)


def frames():
    for display, between in (("glass", line("continuity", ticks=1)),
                             ("swap", line("drop", source="kdebug"))):
        recorder = Recorder("--daemons", 0, "--ios", 26, "--preset", "runtime", "--quiet",
                            "--running", "com.example.shop", "--display", display,
                            "--use", "scroll=0.07,hang=0.3,idle=1.2,late=0.2,hang=2")
        main = recorder.device.table.thread_of("Shop")
        seed = (line("capture", format=1) + line("clock", numer=125, denom=3)
                + line("thread", tid=main.tid, pid=main.pid, process="Shop")
                + line("mark", name="feed", hostTime=1, hostMono=1)
                + _events(recorder.wait(2.5)) + between)
        for command in "suspend Shop", "open com.example.shop", "kill Shop":
            recorder.command(command)
            seed += _events(recorder.wait(0.05))
        yield seed


SEEDS = {"kdt-frames": frames}
