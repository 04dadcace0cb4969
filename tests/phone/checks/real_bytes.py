"""The phone's archiver and framing, against bytes that Apple's software wrote."""
import os
import pathlib
import plistlib
import unittest

from .. import archive, dtx


def real(name):
    return pathlib.Path(os.environ["SHARED_DATA"], name).read_bytes()


def shape(data):
    """An archive with its references followed, which makes the order of objects irrelevant."""
    top = plistlib.loads(data)

    def follow(value):
        if isinstance(value, plistlib.UID):
            return ["reference", follow(top["$objects"][value.data])]
        if isinstance(value, dict):
            return {key: follow(item) for key, item in value.items()}
        return list(map(follow, value)) if isinstance(value, list) else (type(value), value)
    return follow({key: value for key, value in top.items() if key != "$objects"})


class RealBytes(unittest.TestCase):
    def test_messages_are_framed_to_the_same_bytes(self):
        for name, count in (("launch-ios11", 3), ("running-processes-fragmented", 1),
                            ("accessibility-from-device", 87), ("testmanager-host", 1385),
                            ("compressed-lz4", 1), ("raw-data", 1)):
            data = real(f"dtx/{name}.bin")
            messages = list(dtx.Parser().feed(data))
            self.assertEqual(len(messages), count, name)
            self.assertEqual(b"".join(map(dtx.pack, messages)), data, name)

    def test_a_stream_may_arrive_a_byte_at_a_time(self):
        parser = dtx.Parser()
        single = [bytes([byte]) for byte in real("dtx/graphics-ios15.bin")]
        messages = [m for byte in single for m in parser.feed(byte)]
        self.assertEqual([archive.decode(m.payload)["CoreAnimationFramesPerSecond"]
                          for m in messages[3:]], [0, 51, 59, 60])
        self.assertEqual(len(parser.held), 32)

    def test_arguments(self):
        call, = dtx.Parser().feed(real("dtx/host-request-channel-instruments.bin"))
        arguments = [dtx.Primitive(18), "com.apple.instruments.server.services.assets"]
        self.assertEqual(archive.decode(call.payload), "_requestChannelWithCode:identifier:")
        self.assertEqual(dtx.unpack_arguments(call.aux), arguments)
        ours = dtx.pack_arguments(arguments)
        self.assertEqual((len(ours), ours[:40]), (len(call.aux), call.aux[:40]))

    def test_archives_are_decoded(self):
        config = archive.decode(real("archive/ktrace-config.bplist"))
        self.assertIsInstance(config["tc"][0]["kdf2"], archive.Set)
        self.assertCountEqual(config["tc"][0]["kdf2"], [630784000, 833617920, 830472456])
        row = archive.decode(real("archive/gauge-reply-disk.bplist"))[40400]
        self.assertAlmostEqual(row["time"].cocoa_seconds, 625390557.003659, 5)

    def test_archives_are_encoded_in_the_same_shape(self):
        for name in ("integer-10", "bool-true", "selector-setconfig", "nsnull",
                     "energy-attribute-set", "networking-connection"):
            data = real(f"archive/{name}.bplist")
            self.assertEqual(shape(archive.encode(archive.decode(data))), shape(data), name)
