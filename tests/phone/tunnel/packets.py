"""Reads and renumbers TCP in IPv6. The TCP itself is the kernel's."""
import struct

IP_HEADER, TCP = 40, 6
SEQ, ACK, FLAGS, WINDOW, CHECKSUM, OPTIONS = 44, 48, 53, 54, 56, 60
SYN, RST = 0x02, 0x04
END, PAD, SACK = 0, 1, 5


def size(data):
    """Of the packet that the data begins with; None until its header is there."""
    return IP_HEADER + int.from_bytes(data[4:6], "big") if len(data) >= IP_HEADER else None


def is_tcp(packet):
    return packet[6] == TCP and len(packet) >= OPTIONS


def data_offset(packet):
    return IP_HEADER + (packet[FLAGS - 1] >> 4) * 4


def closes_window(packet):
    """Below one large segment, at the usual shift of 7, the kernel may wait and never fill it."""
    return struct.unpack_from(">H", packet, WINDOW)[0] << 7 < 16000 and not packet[FLAGS] & RST


def _sack_edges(packet):
    at, end = OPTIONS, data_offset(packet)
    while at < end and packet[at] != END:
        if packet[at] == SACK:
            yield from range(at + 2, at + packet[at + 1], 4)
        at += 1 if packet[at] == PAD else max(packet[at + 1], 1)


def _shifted(packet, places, amount):
    """A one's-complement sum is a remainder by 65535, so a wrong checksum stays wrong."""
    end = data_offset(packet)
    header = bytearray(packet[:end])
    for at in places:
        number, = struct.unpack_from(">I", header, at)
        struct.pack_into(">I", header, at, (number + amount) % 2**32)
    change = int.from_bytes(packet[:end], "big") - int.from_bytes(header, "big")
    struct.pack_into(">H", header, CHECKSUM,
                     (struct.unpack_from(">H", header, CHECKSUM)[0] + change) % 65535)
    return bytes(header) + packet[end:]


class Renumbering:
    """Makes the kernel's sequence numbers wrap after so many bytes of each connection."""

    def __init__(self, distance):
        self._distance, self._amounts = distance, {}

    def to_host(self, packet):
        ports = packet[42:44] + packet[40:42]
        if packet[FLAGS] & SYN:
            self._amounts[ports] = -self._distance - struct.unpack_from(">I", packet, SEQ)[0]
        return _shifted(packet, [SEQ], self._amounts.get(ports, 0))

    def to_phone(self, packet):
        return _shifted(packet, [ACK, *_sack_edges(packet)], -self._amounts.get(packet[40:44], 0))
