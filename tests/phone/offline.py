"""Launches written straight to a trace file, with no sockets and no waiting."""
from .clock import MS
from .device import Device
from .journal import Journal
from .trace import containers
from .trace.recording import Recording

LIGHT = [0x1F070034, 0x2BDC0010, 0x2B87FFFC, 0x31CA0000]
DEEP = LIGHT + [0x1F050000, 0x1F080000, 0x01403FFC, 0x01303FFC]


def write_trace(args):
    args.speed = 0
    device = Device(args, Journal(args.dir))
    clock = device.clock
    recording = Recording(device.kernel, DEEP if args.deep else LIGHT, actions=[[3], [0], [2]])
    with open(args.write_trace, "wb") as file:
        for number in range(args.launches):
            if device.table.named(args.app):
                device.kill(device.table.named(args.app))
            clock.advance_to(clock.now() + 50 * MS)
            device.run(device.create(device.apps[args.app]))
            clock.advance_to(device.kernel.quiet_at() + 50 * MS)
            if number == 0:
                file.write(containers.opening(args.container, recording.thread_map, clock))
            records = recording.drain()
            file.write(containers.events_chunk(records) if args.container == 3 else records)
    return 0
