"""Starts the phones and keeps them up until told to stop."""
import json
import os
import signal
import sys
import time

from . import control, lab, offline, options, tunnel
from .device import Device
from .journal import Journal
from .lockdown import Lockdown
from .send import send
from .tls import Identities
from .usbmuxd import Usbmuxd


def announce(directory, devices):
    """Creates `ready` whole, so that whoever sees it can read it."""
    path = os.path.join(directory, "ready")
    with open(path + ".new", "w") as file:
        json.dump({"pid": os.getpid(),
                   "devices": [{"udid": d.udid, "address": d.address} for d in devices]}, file)
    os.rename(path + ".new", path)


def serve(args):
    parent = os.getppid()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: sys.exit(0))
    journal = Journal(args.dir)
    identities = Identities(args.dir, args.tls, args.impostor)
    devices = [Device(args, journal, number + 1) for number in range(args.phones)]
    for device in devices:
        Lockdown(device, identities)
        lab.attach(device)
        if device.version >= (17,):
            tunnel.attach(device, args)
    Usbmuxd(args, journal, devices, identities)
    control.listen(args.dir, devices)
    announce(args.dir, devices)
    try:
        while os.getppid() == parent:
            time.sleep(0.2)
    finally:
        for name in "ready", "usbmuxd", "control":
            if os.path.exists(os.path.join(args.dir, name)):
                os.unlink(os.path.join(args.dir, name))
    return 0


def main():
    parser = options.parser()
    tunnel.add_arguments(parser)
    lab.add_arguments(parser.add_argument_group("the lab").add_argument)
    args = parser.parse_args()
    if args.send:
        return send(args.dir, args.send)
    os.makedirs(args.dir, exist_ok=True)
    writes = args.write_trace or args.write_source or args.write_symbols
    return offline.write_trace(args) if writes else serve(args)
