"""Writes zips for zip.bats.

usage: zips.py folder FOLDER ZIP | member ZIP NAME | link ZIP TARGET | bomb ZIP honest|lying |
    mutants ZIP COUNT
"""
import os
import random
import struct
import sys
import zipfile
import zlib


def folder(source, path):
    """As the Finder does it, with the folder's own name and a __MACOSX beside it."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for root, folders, files in os.walk(source):
            for name in folders + files:
                full = os.path.join(root, name)
                archive.write(full, os.path.relpath(full, os.path.dirname(source) or "."))
        archive.writestr(f"__MACOSX/._{os.path.basename(source)}", b"\0\5\26\7")


def member(path, name):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), "text")


def link(path, target):
    """A link, and then a member that would be written through it."""
    with zipfile.ZipFile(path, "w") as archive:
        info = zipfile.ZipInfo("link")
        info.create_system, info.external_attr = 3, 0o120777 << 16
        archive.writestr(info, target)
        archive.writestr("link/escaped", "text")


def bomb(path, kind):
    """Zeros at 1,000 to 1: one block of deflate, over and over."""
    packer = zlib.compressobj(9, wbits=-15)
    block = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    count = 4000 if kind == "honest" else 300
    data = block * count + packer.flush()
    sizes = struct.pack("<III", 0, len(data), count << 20 if kind == "honest" else 1000)
    fields = struct.pack("<HHHHH", 20, 0, 8, 0, 0) + sizes + struct.pack("<HH", 1, 0)
    body = b"PK\3\4" + fields + b"a" + data
    index = b"PK\1\2\24\0" + fields + bytes(14) + b"a"
    with open(path, "wb") as file:
        file.write(body + index + b"PK\5\6" + struct.pack("<IHHIIH", 0, 1, 1, len(index),
                                                          len(body), 0))


def mutants(path, count):
    """Copies with a few bytes changed, often to those of a path, or cut short."""
    rng = random.Random(1)
    with open(path, "rb") as file:
        whole = file.read()
    for number in range(int(count)):
        data = bytearray(whole[:rng.randrange(4, len(whole))] if number % 4 == 0 else whole)
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(4, len(data) + 1)
            piece = rng.choice([b"../", b"/", b"\xff\xff\xff\xff", b"\0", rng.randbytes(1)])
            data[at:at + len(piece)] = piece
        with open(f"mutant{number}.zip", "wb") as file:
            file.write(data)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
