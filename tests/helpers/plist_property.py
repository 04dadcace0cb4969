"""Holds kdt-decode to plistlib, on seeded random plists and keyed archives: ROUNDS."""
import base64
import datetime
import json
import math
import plistlib
import random
import struct
import subprocess
import sys
from plistlib import UID

import wire
from trace_bytes import plist

EPOCH = datetime.datetime(2001, 1, 1)
LETTERS = 'abc xyz09"\\/\n\t\x01\x1f\x7f' + "é\x85商\u2028😀"


def text(rng):
    letters = LETTERS[:rng.choice([3, 9, 9, 17, len(LETTERS)])]
    return "".join(rng.choices(letters, k=rng.choice([0, 1, 2, 7, 8, 9, 14, 15, 16, 300])))


def integer(rng):
    bits = rng.choice([0, 7, 8, 16, 31, 32, 53, 63, 64])
    number = rng.choice([2**bits - 1, rng.getrandbits(bits), min(2**bits, 2**63)])
    return rng.choice([number, max(-number, -2**63)])


def real(rng):
    return rng.choice([struct.unpack("<d", rng.randbytes(8))[0], rng.random() * 100, 2.0, 1e22,
                       round(rng.random() * 1e9, 6), math.inf, -math.inf, math.nan])


def date(rng):
    return EPOCH + datetime.timedelta(seconds=rng.randrange(-2 * 10**11, 4 * 10**11) / 4)


def value(rng, depth=0):
    count = rng.choice([0, 1, 2, 3, 15, 40] if depth == 0 else [0, 1, 3])
    if depth < 4 and rng.random() < 0.8 - 0.2 * depth:
        items = [value(rng, depth + 1) for _ in range(count)]
        return rng.choice([items, {text(rng): item for item in items}])
    return rng.choice([text, integer, real, date, lambda rng: rng.random() < 0.5,
                       lambda rng: rng.randbytes(count)])(rng)


def documented(one):
    """The forms of kdt(5)."""
    if isinstance(one, (dict, list)):
        return ([*map(documented, one)] if isinstance(one, list)
                else {key: documented(item) for key, item in one.items()})
    if isinstance(one, bytes):
        return {"base64": base64.b64encode(one).decode()}
    if isinstance(one, datetime.datetime):
        return {"cocoaSeconds": (one - EPOCH).total_seconds()}
    if isinstance(one, float) and not math.isfinite(one):
        return {"float": str(one)}
    return {"integer": str(one)} if isinstance(one, int) and abs(one) >= 2**53 else one


class Archiver:
    """Archives a value in one of the ways that Foundation may, and tells what must come out."""

    def __init__(self, rng):
        self.rng, self.objects = rng, ["$null"]

    def add(self, one):
        self.objects.append(one)
        return UID(len(self.objects) - 1)

    def instance(self, name, fields):
        pairs = [*fields.items(), ("$class", self.add({"$classes": [name], "$classname": name}))]
        pairs.insert(self.rng.randrange(len(pairs)), pairs.pop())
        return self.add(dict(pairs))

    def key(self, name):
        one = self.rng.choice([name, name, integer(self.rng), self.rng.randrange(3), 2.5])
        return self.add(one), str(one)

    def dictionary(self, one):
        values = [self.encode(item) for item in one.values()]
        if self.rng.random() < 0.3:
            fields = {name: ref for name, (ref, _) in zip(one, values)}
            shown = {name: item for name, (_, item) in zip(one, values)}
            return self.instance("Thing", fields), {**shown, "class": "Thing"}
        keys = [self.key(name) for name in one]
        fields = {"NS.keys": [ref for ref, _ in keys], "NS.objects": [ref for ref, _ in values]}
        return (self.instance("NSDictionary", fields),
                {name: item for (_, name), (_, item) in zip(keys, values)})

    def encode(self, one):
        rng = self.rng
        if rng.random() < 0.05:
            return rng.choice([UID(0), self.instance("NSNull", {})]), None
        if isinstance(one, dict):
            return self.dictionary(one)
        if isinstance(one, list):
            items = [self.encode(item) for item in one]
            return (self.instance("NSSet", {"NS.objects": [ref for ref, _ in items]}),
                    [item for _, item in items])
        shown = documented(one)
        if isinstance(one, datetime.datetime):
            return self.instance("NSDate", {"NS.time": shown["cocoaSeconds"]}), shown
        wrapper = {str: "NS.string", bytes: "NS.data"}.get(type(one), "DTTapMessagePlist")
        boxed = rng.random() < 0.3
        return self.instance("Box", {wrapper: one}) if boxed else self.add(one), shown


def cases(rounds):
    for seed in range(rounds):
        rng = random.Random(seed)
        one, archiver = value(rng), Archiver(rng)
        data = plist(one)
        yield data, documented(plistlib.loads(data))
        root, shown = archiver.encode(one)
        yield plist({"$archiver": "NSKeyedArchiver", "$top": {"root": root},
                     "$objects": archiver.objects}), shown


def comparable(text):
    """Keeps the order of keys and their repeats, and tells true from 1."""
    return repr(json.loads(text, object_pairs_hook=tuple, parse_int=lambda n: float(n) + 0,
                           parse_float=lambda n: float(n) + 0))


def main():
    made = list(cases(int(sys.argv[1])))
    capture = wire.capture(*(wire.raw(n + 1, data, "gpu") for n, (data, _) in enumerate(made)))
    output = subprocess.run(["kdt-decode"], input=capture, stdout=subprocess.PIPE, check=True)
    lines = output.stdout.split(b"\n")[2:-2]
    assert len(lines) == len(made)
    for number, (line, (_, expected)) in enumerate(zip(lines, made)):
        actual = line.partition(b',"value":')[2][:-1]
        assert comparable(actual) == comparable(json.dumps(expected)), (number, actual, expected)


if __name__ == "__main__":
    main()
