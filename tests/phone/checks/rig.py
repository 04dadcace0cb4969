"""A phone with no usbmuxd in front of it, and a reader for its records."""
import json
import pathlib
import struct
import tempfile
import unittest
from collections import namedtuple

from .. import options
from ..device import Device
from ..journal import Journal

Row = namedtuple("Row", "ticks arg0 arg1 arg2 arg3 tid debugid cpu unused")


def rows(data):
    return list(map(Row._make, struct.iter_unpack("<6QIIQ", data)))


class Rig(unittest.TestCase):
    def arguments(self, *switches):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        return options.parser().parse_args(["--dir", folder.name, "--daemons", "2", *switches])

    def phone(self, *switches):
        args = self.arguments(*switches)
        return Device(args, Journal(args.dir))

    def launches(self):
        lines = map(json.loads, (self.folder / "truth.ndjson").read_text().splitlines())
        return [line for line in lines if line["type"] == "launch"]
