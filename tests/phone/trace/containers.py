"""What surrounds the records: thread maps, file headers and stackshots."""
import struct

from ..clock import DENOM, NUMER, SECOND
from . import events


def thread_map(table):
    # Thread maps call the kernel pid 1.
    return b"".join(struct.pack("<QI20s", thread.tid, process.pid or 1, process.name.encode()[:19])
                    for process in table.by_pid.values() for thread in process.threads)


def _chunk(tag, payload):
    return struct.pack("<IHHQ", tag, 1, 0, len(payload)) + payload + bytes(-len(payload) % 8)


def events_chunk(records):
    return _chunk(0x1E00, bytes(8) + records)


def version1(threads):
    head = struct.pack("<IIQI4x", 0x55AA0101, len(threads) // 32, 0, 0) + threads
    return head + bytes(-len(head) % 4096)


def version2(threads, first_drain):
    """The padding is not cleared, and the made-up records are later than those that follow."""
    head = struct.pack("<IIQIIQ256x", 0x55AA0200, len(threads) // 32, 0, 0, 1, SECOND) + threads
    made_up = [(events.SAMPLE | events.START, ()), (events.CONFIGURATION, (4, 0x100, 2)),
               (events.CONFIGURATION, (1,)), (events.SAMPLE | events.END, ())]
    return head + b"\xa5" * (-len(head) % 4096) + b"".join(
        events.pack(first_drain, 0, debugid, 0, args) for debugid, args in made_up)


def version3(clock):
    now = clock.now()
    seconds, microseconds = divmod(round(clock.unix(now) * 1e6), 10**6)
    return _chunk(0x55AA0300,
                  struct.pack("<IIQQIIII", NUMER, DENOM, now, seconds, microseconds, 0, 0, 1))


def opening(version, threads, clock):
    """All of a trace file that comes before the kernel's records."""
    if version == 3:
        return version3(clock) + _chunk(0x1D00, threads)
    return version2(threads, clock.now()) if version == 2 else version1(threads)


def _item(kind, payload=b"", flags=0):
    payload += bytes(-len(payload) % 16)
    return struct.pack("<IIQ", kind, len(payload), flags) + payload


def _container(kind, identifier, content):
    return (_item(0x13, struct.pack("<I", kind), identifier) + content
            + _item(0x14, struct.pack("<I", kind), identifier))


def _load_info(layout):
    """An array of the images outside the shared cache. Its type tells how much padding follows."""
    if not layout:
        return b""
    rows = [struct.pack("<Q16s", image.address, image.uuid.bytes)
            for image in layout.outside_cache()]
    return _item(0x20 + -24 * len(rows) % 16, b"".join(rows), 0x31 << 32 | len(rows))


def _task(process, clock):
    task = struct.pack("<Q24xQ44xi32s", process.unique_id, int(clock.unix(process.started)),
                       process.pid, process.name.encode()[:31])
    threads = b"".join(_container(0x904, thread.tid, _item(0x906, struct.pack("<Q96x", thread.tid)))
                       for thread in process.threads)
    return _container(0x903, process.unique_id,
                      _item(0x905, task) + _load_info(process.layout) + threads)


def stackshot(table, clock, system):
    now = clock.now()
    return b"".join([_item(0x59A25807), _item(0x90F, b"Simulated kernel\0"),
                     _item(0x32, struct.pack("<II", NUMER, DENOM)),
                     _item(0x33, struct.pack("<Q", now)),
                     _item(0x35, struct.pack("<Q", round(clock.unix(now) * 1e6))),
                     _item(0x908, struct.pack("<Q16sQQ", system.slide, system.uuid.bytes,
                                              system.base, system.base)),
                     *(_task(process, clock) for process in table.by_pid.values()),
                     _item(0xF19158ED)])
