"""The command line."""
import argparse

from . import apps, heat, images
from .trace import faults, user

LAYERS = ["usbmuxd", "lockdown", "lockdown-tls", "tls", "dtx"]
SOURCES = ["kdebug", "process-net", "device-net", "sysmon", "gpu", "proclist", "battery", "log"]


def integers(text):
    return [int(word) for word in text.split(",")]


def signpost(text):
    code, ms = apps.timed(text)
    return int(code) & 0x3FFF, ms


def ios_version(text):
    if not 13 <= integers(text.replace(".", ","))[0] <= 99:
        raise ValueError(text)
    return text if "." in text else text + ".0"


def add_identity(add):
    add("--ios", type=ios_version, default="16.7")
    add("--model", default="SimulatedPhone1,1")
    add("--name", default="Simulated iPhone")
    add("--phones", type=int, default=1, metavar="N")
    add("--link", choices=["usb", "wifi", "both", "mixed"], default="usb")
    add("--sockaddr", choices=["auto", "bsd", "linux"], default="auto")
    add("--tls", choices=["1.2", "1.3"], default="1.3")
    add("--seed", type=int, default=1)
    add("--speed", type=float, default=1.0, metavar="FACTOR")
    add("--daemons", type=int, default=340, metavar="N")
    add("--running", action="append", default=[], choices=apps.catalogue(), metavar="BUNDLE")


def add_refusals(add):
    for flag in ("--locked", "--never-unlocked", "--unpaired", "--forgotten",
                 "--no-developer-mode", "--no-image"):
        add(flag, action="store_true")
    add("--kperf-busy", type=float, nargs="?", default=0, const=float("inf"), metavar="STARTS")
    add("--kperf-wording", choices=["lock", "priority", "reset"], default="lock")
    add("--without-attribute", action="append", default=[], metavar="NAME")
    add("--listing-delay", type=float, default=0.0, metavar="SECONDS")
    add("--split-stackshot", action="store_true")
    add("--connection-limit", type=int, default=250, metavar="N")
    add("--without", action="append", default=[], choices=SOURCES)
    add("--broken", type=int, metavar="PHONE")
    add("--mute", choices=LAYERS + ["dtx-calls"])
    add("--nonsense", choices=LAYERS + ["dtx-length", "dtx-archive"])


def add_launches(add):
    add("--noise", type=float, default=2.0, metavar="PERCENT")
    add("--drift", type=float, default=0.0, metavar="PERCENT")
    add("--slow-initializer", type=apps.slow_initializer, action="append", default=[],
        metavar="IMAGE=MS")
    add("--slow-function", type=images.slow_function, action="append", default=[],
        metavar="NAME=MS")
    add("--functions", type=int, default=0, metavar="N")
    add("--function-noise", type=float, default=20.0, metavar="PERCENT")
    add("--big", type=int, nargs="?", default=0, const=200000, metavar="FUNCTIONS")
    add("--binary", type=images.read_binary, action="append", default=[], metavar="FILE")
    add("--mark", type=apps.timed, action="append", default=[], metavar="NAME=MS")
    add("--signpost", type=signpost, action="append", default=[], metavar="CODE=MS")
    add("--quiet", action="store_true")
    add("--app-version", default="42")
    add("--old-dyld", action="store_true")
    add("--fault", type=faults.parse, action="append", default=[],
        metavar="NAME[=VALUE][@LAUNCHES]")
    add("--load", type=int, default=0, metavar="RECORDS_PER_SECOND")


def add_metrics(add):
    add("--stale-gauge", choices=["other", "own"])
    add("--silent-slots", type=integers, default=[], metavar="SLOT,...")
    add("--null-slots", type=integers, default=[], metavar="SLOT,...")
    add("--fps", type=integers, default=[60], metavar="N,...")
    add("--leak", type=int, default=0, metavar="BYTES_PER_SECOND")
    add("--use", type=user.plan, default=[], metavar="ACT[=SECONDS],...")
    add("--neighbours", action="store_true")
    add("--refresh", type=int, choices=[60, 120], default=60)
    add("--display", choices=["glass", "swap"], default="glass")
    add("--sysmon-period", type=float, default=0.0, metavar="SECONDS")
    add("--thermal", type=heat.plan, default=[], metavar="STATE[@SECONDS],...")
    add("--on-battery", action="store_true")
    add("--drain", type=int, default=600, metavar="MILLIAMPS")
    add("--battery-form", choices=["plain", "unsigned", "pack", "absent"], default="plain")
    add("--memory-limit", type=int, metavar="BYTES")


def add_offline(add):
    add("--write-trace", metavar="FILE")
    add("--launches", type=int, default=1, metavar="N")
    add("--app", choices=apps.catalogue(), default=apps.SHOP, metavar="BUNDLE")
    add("--container", type=int, choices=[1, 2, 3], default=2)
    add("--preset", choices=["minimal", "light", "deep", "profile", "runtime"], default="light")
    add("--deep", action="store_const", dest="preset", const="deep")
    add("--interval", type=float, default=1.0, metavar="MS")
    add("--stacks", action="store_true")
    add("--seconds", type=float, default=0.0)
    add("--write-source", metavar="DIR")
    add("--write-symbols", metavar="DIR")


def parser():
    result = argparse.ArgumentParser(
        prog="phone", allow_abbrev=False,
        description="A simulated iPhone. README.md in its folder explains each switch.")
    result.add_argument("--dir", required=True)
    result.add_argument("--send", metavar="'COMMAND ARGS'")
    for title, fill in (("the phone", add_identity), ("refusals and failures", add_refusals),
                        ("launches", add_launches), ("metrics", add_metrics),
                        ("offline", add_offline)):
        fill(result.add_argument_group(title).add_argument)
    return result
