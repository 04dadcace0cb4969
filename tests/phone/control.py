"""Commands that act on a running phone, as a finger or a mishap would."""
import json
import os
import shlex

from . import apps, images, options, processes, wire
from .relays.log import EXITS, Line
from .trace import faults, scenes

COMMANDS = {}


def command(function):
    COMMANDS[function.__name__.rstrip("_").replace("_", "-")] = function
    return function


def _running(device, name):
    process = device.table.named(name)
    if not process:
        raise ValueError(f"{name} is not running")
    return process


def _one_of(word, choices):
    if word not in choices:
        raise ValueError(f"{word} is not one of {', '.join(choices)}")
    return word


@command
def open_(device, bundle_id, pid=None):
    process = device.table.named(bundle_id)
    if process:
        device.bring_forward(process)
    else:
        device.run(device.create(device.apps[bundle_id], pid and int(pid)))


@command
def background(device, bundle_id):
    device.send_back(_running(device, bundle_id), suspend=False)


@command
def suspend(device, bundle_id):
    device.send_back(_running(device, bundle_id), suspend=True)


@command
def kill(device, name, cause="signal"):
    process = _running(device, name)
    if process.pid == 0 or process.name in processes.SYSTEM:
        raise ValueError(f"the phone needs {name}")
    device.kill(process, _one_of(cause, EXITS))


@command
def spawn(device, name, pid=None):
    process = device.table.add("/usr/libexec/" + name, device.clock.now(), None,
                               processes.DAEMON_RATES, pid and int(pid))
    device.kernel.play(scenes.daemon_start(device.kernel, process))


@command
def build(device, bundle_id, version, *slower):
    """Images' names start with a capital, and functions' do not."""
    app = device.apps[bundle_id]
    app.extra_initializer_ms = dict(apps.slow_initializer(s) for s in slower if s[:1].isupper())
    app.extra_function_ms = dict(images.slow_function(s) for s in slower if not s[:1].isupper())
    app.version, app.installs = version, app.installs + 1
    if device.table.named(bundle_id):
        kill(device, bundle_id)


@command
def installing(device, _name):
    """Only logs the name of a build's file, and fails with no cable."""
    if not device.plugged:
        raise ValueError("the phone is not attached")


@command
def set_clock(device, seconds):
    device.clock.step(float(seconds))


@command
def log_damaged(device, name, text, subsystem="kdt"):
    line = Line(_running(device, name), device.clock.now(), text, subsystem, ending=b"")
    for action in device.on_log:
        action(line)


@command
def binary(device, *paths):
    device.binaries.update(map(images.read_binary, paths))


@command
def signpost(device, name, code):
    device.signpost(_running(device, name), int(code) & 0x3FFF)


@command
def fault(device, *specifications):
    device.faults = [faults.parse(text) for text in specifications]


@command
def unplug(device, when=None):
    if when:
        device.unplug_mid_message = bool(_one_of(when, ["mid-message"]))
    else:
        device.unplug()


@command
def replug(device):
    device.plug()


@command
def reboot(device):
    device.reboot()


@command
def lock(device):
    device.locked = True


@command
def unlock(device):
    device.locked = device.never_unlocked = False


@command
def image(device, state):
    device.image_mounted = _one_of(state, ["mounted", "unmounted"]) == "mounted"


@command
def kperf(device, state):
    device.kperf_refusals = float("inf") if _one_of(state, ["busy", "free"]) == "busy" else 0


@command
def log(device, name, text, subsystem="kdt"):
    device.write_log(_running(device, name), text, subsystem)


@command
def stall(device):
    if not device.kernel.recording:
        raise ValueError("nobody is tracing")
    device.kernel.recording.die(device.clock.now())


@command
def silence(device, source):
    device.silenced.add(_one_of(source, options.SOURCES))


@command
def resume(device, source):
    device.silenced.remove(source)


@command
def cancel(device, source):
    device.to_cancel.add(_one_of(source, options.SOURCES))


@command
def listing(device, seconds):
    device.args.listing_delay = float(seconds)


@command
def ignore(device, selector):
    device.to_ignore.add(selector)


@command
def inject(device, source, value):
    device.injected.setdefault(_one_of(source, options.SOURCES), []).append(json.loads(value))


@command
def traffic(device, name, received, sent):
    _running(device, name).set_rates({"rx": int(received), "tx": int(sent)}, device.clock.now())


@command
def wrap(device, direction):
    device.gauge.wrap = _one_of(direction, ["rx", "tx"])


def obey(devices, line):
    words = shlex.split(line)
    device = devices[int(words.pop(0)[1:]) - 1 if words[0].startswith("@") else 0]
    with device.lock:
        COMMANDS[_one_of(words[0], COMMANDS)](device, *words[1:])
    device.log("command", words=words)


def listen(directory, devices):
    def serve(sock):
        with sock.makefile(encoding="utf-8") as lines:
            try:
                obey(devices, lines.readline())
                sock.sendall(b"ok")
            except (LookupError, OSError, TypeError, ValueError) as cause:
                sock.sendall(repr(cause).encode())
    wire.serve_all(wire.listen_unix(os.path.join(directory, "control")), serve)
