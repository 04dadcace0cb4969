"""RemoteXPC messages. Integers are sent unsigned."""
import struct
import uuid

HEADER = struct.Struct("<IIQQ")
MAGIC, BODY = 0x29B00B92, struct.pack("<II", 0x42133742, 5)
ALWAYS, DATA, PING, OPEN_REPLIES = 0x1, 0x100, 0x200, 0x400000
BOOL, UINT, STRING, UUID, ARRAY, DICTIONARY = 0x2000, 0x4000, 0x9000, 0xA000, 0xE000, 0xF000


def _padded(data):
    return data + bytes(-len(data) % 4)


def _sized(kind, data):
    return struct.pack("<II", kind, len(data)) + _padded(data)


def encode(value):
    if isinstance(value, bool):
        return struct.pack("<II", BOOL, value)
    if isinstance(value, int):
        return struct.pack("<IQ", UINT, value)
    if isinstance(value, str):
        return _sized(STRING, value.encode() + b"\0")
    if isinstance(value, uuid.UUID):
        return struct.pack("<I", UUID) + value.bytes
    count = struct.pack("<I", len(value))
    if isinstance(value, list):
        return _sized(ARRAY, count + b"".join(map(encode, value)))
    return _sized(DICTIONARY, count + b"".join(
        _padded(key.encode() + b"\0") + encode(member) for key, member in value.items()))


def _decode(data, at):
    """Returns the object at that offset, and the offset after it. Knows what hosts send RSD."""
    kind, word = struct.unpack_from("<II", data, at)
    if kind == BOOL:
        return bool(word), at + 8
    if kind == UINT:
        return struct.unpack_from("<Q", data, at + 4)[0], at + 12
    if kind == STRING and data[at + 7 + word] == 0:
        return data[at + 8:at + 7 + word].decode(), at + 8 + word + -word % 4
    if kind == UUID:
        return uuid.UUID(bytes=data[at + 4:at + 20]), at + 20
    if kind != DICTIONARY:
        raise ValueError(f"XPC object of type {kind:#x}")
    result, end, (count,) = {}, at + 8 + word, struct.unpack_from("<I", data, at + 8)
    at += 12
    for _ in range(count):
        key = data[at:data.index(0, at)]
        result[key.decode()], at = _decode(data, at + len(_padded(key + b"\0")))
    if at != end:
        raise ValueError("XPC dictionary of the wrong size")
    return result, at


def pack(flags, value=None, identifier=0):
    body = b"" if value is None else BODY + encode(value)
    return HEADER.pack(MAGIC, ALWAYS | flags, len(body), identifier) + body


def unpack(data):
    """Returns the flags, the body and the bytes left over; or None until a message is whole."""
    if len(data) < HEADER.size:
        return None
    magic, flags, size, _ = HEADER.unpack_from(data)
    body, rest = data[HEADER.size:HEADER.size + size], data[HEADER.size + size:]
    if len(body) < size:
        return None
    if magic != MAGIC or body[:len(BODY)] not in (b"", BODY):
        raise ValueError("XPC magic")
    return flags, _decode(body, len(BODY))[0] if body else None, rest
