"""DTX framing: bytes to messages and back, with no I/O."""
import struct
from collections import namedtuple

from . import archive

MAGIC = 0x1F3D5B79
FRAGMENT_BYTES = 65504
OK, DATA, CALL, OBJECT, ERROR, BARRIER = range(6)
COMPRESSED = 0x0707

HEADER = struct.Struct("<IIHHIIIiI")
PAYLOAD_HEADER = struct.Struct("<IIQ")

Message = namedtuple("Message", "identifier index channel expects_reply kind aux payload")
# An argument that travels as a C scalar, not as an archive.
Primitive = namedtuple("Primitive", "primitive")
_SCALARS = {3: struct.Struct("<i"), 6: struct.Struct("<q"), 9: struct.Struct("<d")}
_STRING, _ARCHIVE, _INT32, _NULL = 1, 2, 3, 10


def pack_arguments(arguments):
    entries = b""
    for value in arguments:
        if isinstance(value, Primitive):
            entries += struct.pack("<IIi", _NULL, _INT32, value.primitive)
        else:
            data = archive.encode(value)
            entries += struct.pack("<III", _NULL, _ARCHIVE, len(data)) + data
    capacity = ((len(entries) + 16) | 0x1FF) - 15
    return struct.pack("<QQ", capacity, len(entries)) + entries if entries else b""


def unpack_arguments(aux):
    if aux and struct.unpack_from("<Q", aux, 8)[0] != len(aux) - 16:
        raise ValueError("the arguments' length is wrong")
    arguments, at = [], 16
    while at < len(aux):
        key, kind = struct.unpack_from("<II", aux, at)
        at += 8
        if key != _NULL:
            raise ValueError("an argument's key is not null")
        if kind in _SCALARS:
            arguments.append(Primitive(*_SCALARS[kind].unpack_from(aux, at)))
            at += _SCALARS[kind].size
        elif kind in (_STRING, _ARCHIVE):
            size, = struct.unpack_from("<I", aux, at)
            data, at = aux[at + 4:at + 4 + size], at + 4 + size
            if kind == _STRING:
                arguments.append(Primitive(data.decode()))
            else:
                arguments.append(archive.decode(data) if size else None)
        else:
            raise ValueError(f"argument type {kind}")
    return arguments


def pack(message):
    size = len(message.aux) + len(message.payload)
    body = PAYLOAD_HEADER.pack(message.kind, len(message.aux), size) + message.aux + message.payload

    def header(index, count, length):
        return HEADER.pack(MAGIC, HEADER.size, index, count, length, *message[:4])

    if len(body) <= FRAGMENT_BYTES:
        return header(0, 1, len(body)) + body
    starts = range(0, len(body), FRAGMENT_BYTES)
    parts = [header(0, len(starts) + 1, len(body))]
    for index, start in enumerate(starts, 1):
        piece = memoryview(body)[start:start + FRAGMENT_BYTES]
        parts += header(index, len(starts) + 1, len(piece)), piece
    return b"".join(parts)


def compress(data):
    """Apple's block format, with LZ4 blocks that hold only literals."""
    parts = [struct.pack("<I", len(data))]
    for start in range(0, len(data), 65536):
        plain = data[start:start + 65536]
        block = bytes([min(len(plain), 15) << 4])
        if len(plain) >= 15:
            block += b"\xff" * ((len(plain) - 15) // 255) + bytes([(len(plain) - 15) % 255])
        parts += b"bv41", struct.pack("<II", len(plain), len(block) + len(plain)), block, plain
    return b"".join(parts) + b"bv4$"


class Parser:
    """Raises ValueError at the first byte that a phone would not accept."""

    def __init__(self):
        self.held = bytearray()
        self._partial = {}

    def feed(self, data):
        self.held += data
        while len(self.held) >= HEADER.size:
            magic, skip, index, count, size, *address = HEADER.unpack_from(self.held)
            if magic != MAGIC or skip < HEADER.size or index >= count:
                raise ValueError("bad fragment header")
            end = skip + (0 if count > 1 and index == 0 else size)
            if len(self.held) < end:
                return
            body = self._partial.pop(address[0], b"") + bytes(self.held[skip:end])
            del self.held[:end]
            if index + 1 < count:
                self._partial[address[0]] = body
                continue
            kind, aux_size, total = PAYLOAD_HEADER.unpack_from(body)
            if total != len(body) - 16 or aux_size > total:
                raise ValueError("the payload header disagrees with the fragment header")
            # The upper bytes are flags, but a compressed message has its inner type there.
            kind = kind if kind == COMPRESSED else kind & 0xFF
            yield Message(*address, kind, body[16:16 + aux_size], body[16 + aux_size:])
