"""The first inputs of each fuzz target. All are simulated."""
import base64
import datetime
import json
import plistlib
import struct
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from phone import archive, dtx
from phone.tunnel import rsd, xpc
from report import records as results
from helpers import samples, wire
from helpers.wire import line

VALUES = [None, "é商", b"bytes", [-1, 2**63, 1.5, float("nan"), True], archive.Set([1, 2]),
          {1: archive.Date(5.5), "a": {}}, archive.error("Domain", 2, "refused"),
          archive.Instance("DTTapMessage", {"DTTapMessagePlist": {"k": 0, "cc": 6}}),
          archive.Instance("NSMutableString", {"NS.string": archive.Inline("text")})]
THREADS = [wire.thread(5, 812, "Shop"), wire.thread(6, 1, "kernel_task")]
RECORDS = wire.records(10, 20) + wire.record(30, 0, wire.LOST) + wire.record(2**60)
STACKSHOT = wire.stackshot(wire.item(0x32, struct.pack("<II", 125, 3)), wire.item(0x33, b"\7"),
                           wire.item(0x35, b"\11"), wire.task(812, "Shop", 5, 6))


def lines(records):
    return b"".join(line(record.pop("type"), **record) for record in records)


def message(kind, payload, aux=b"", identifier=1):
    return dtx.pack(dtx.Message(identifier, 0, 1, 0, kind, aux, payload))


def fragments(identifier, payload):
    body = message(dtx.DATA, payload)[dtx.HEADER.size:]
    pieces = [(len(body), b""), (20, body[:20]), (len(body) - 20, body[20:])]
    return [dtx.HEADER.pack(dtx.MAGIC, 32, index, 3, size, identifier, 0, 1, 0) + piece
            for index, (size, piece) in enumerate(pieces)]


def archives():
    plain = {"date": datetime.datetime(2020, 1, 2), "list": [1, b"x", "y" * 20, 2.5, False]}
    return [*map(archive.encode, VALUES), plistlib.dumps(plain, fmt=plistlib.FMT_BINARY)]


def streams():
    scalars = struct.pack("<IqIdII2s", 6, -5, 9, 2.5, 1, 2, b"hi")
    auxes = [dtx.pack_arguments([dtx.Primitive(7), "name", [1]]),
             struct.pack("<QQ", 496, len(scalars)) + scalars]
    woven = b"".join(map(b"".join, zip(fragments(1, RECORDS), fragments(2, b"second message"))))
    return [woven, *auxes, *(message(dtx.CALL, archive.encode("call:"), aux) for aux in auxes)]


def stackshots():
    return [STACKSHOT, wire.packed_stackshot(STACKSHOT[16:])]


def conversations():
    hello = {"MessageType": "Handshake", "UUID": uuid.UUID(int=7), "list": [True, 2**63],
             "Services": {"hub": {"Port": "1234"}}}
    ping = rsd.frame(rsd.PING, 0, 0, rsd.PING_TEXT)
    grant = json.dumps({"serverAddress": "fd00::1", "serverRSDPort": 5,
                        "clientParameters": {"address": "fd00::2", "mtu": 16000}}).encode()
    listings = [{"0000-1": [{"tunnel-address": "fd00::1", "tunnel-port": 5}]},
                [{"udid": "00001", "address": "fd00::1", "rsdPort": 5, "userspaceTun": True,
                  "userspaceTunPort": 6}]]
    return [rsd.frame(rsd.SETTINGS, 0, 0, bytes(6)) + rsd.data_frames(xpc.pack(0, {}), 3) + ping
            + rsd.data_frames(xpc.pack(xpc.DATA, hello)) + ping, xpc.encode(hello),
            rsd.frame(rsd.GOAWAY, 0, 0, bytes(8) + b"why"),
            grant,
            *(json.dumps(one).encode() for one in listings)]


def tcp_scripts():
    def packet(flags, distance=0, size=0, options=b""):
        return struct.pack(">BhBBHhBBH", 0, distance, 0, len(options) // 4, size, 0, 0, flags,
                           4096) + options

    read, write, flush = b"\1\xff\xff", b"\2\x10\x00", b"\3\x19"
    steps = (packet(0x12, options=b"\2\4\5\xb4\1\3\3\7\1\1\4\2") + write + flush
             + packet(0x10, 0, 100) + packet(0x10, 200, 100) + packet(0x10, 0, 250) + read
             + write + flush * 3 + packet(0x10, -50, 100) + packet(0x11) + flush)
    return [first + b"\5" + steps for first in (bytes(4), b"\xff\xff\xff\xf0")]


def event_lines(data):
    for ticks, *args, tid, debugid, cpu, _ in struct.iter_unpack("<6QIIQ", data):
        yield line("kdebug", ticks=ticks, tid=tid, cpu=cpu, id=f"0x{debugid:08x}",
                   code=debugid >> 2 & 0x3fff, func=debugid & 3, args=list(map(hex, args)))


def texts():
    event = next(event_lines(wire.record(63188491006, args=(1, 2**63, 0, 0xabcdef))))
    owned = event[:-2] + ',"name":"N","pid":812,"process":"Café"}\r\n'.encode()
    pretty = json.dumps(json.loads(owned), indent=2, sort_keys=True).encode()
    return [event, owned, b"\xef\xbb\xbf" + pretty, event[:50] + wire.capture(event),
            wire.capture(wire.raw(1, b"bytes", more=True)), line("end", reason="error")]


def files():
    version3 = (wire.v3() + wire.chunk(0x1d00, b"".join(THREADS)) + wire.chunk(0x8002, STACKSHOT)
                + wire.chunk(0x1e00, bytes(8) + RECORDS))
    matched = b"bv41" + struct.pack("<II", 128, 78) + b"\xff\x31" + RECORDS[:64] + b"\x40\0\x25"
    packed = [dtx.compress(RECORDS), struct.pack("<I", 128) + matched + b"\x80" + bytes(8)
              + b"bv4$"]
    payloads = [version3, *stackshots(), *packed, archive.encode(VALUES[-2])]
    return [wire.v1(THREADS) + RECORDS, wire.v2(THREADS) + RECORDS, *payloads, *streams(),
            message(dtx.DATA, version3) + message(dtx.COMPRESSED, packed[1]),
            *(wire.capture(wire.raw(1, payload[:70], more=True), wire.raw(2, payload[70:]),
                           line("drop", source="kdebug"), wire.raw(4, RECORDS))
              for payload in payloads),
            wire.capture(wire.raw(1, archive.encode(VALUES[6]), "gpu", messageType=4,
                                  aux=base64.b64encode(streams()[1]).decode()))]


def simulated_launch(*switches):
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        subprocess.run([sys.executable, "-B", Path(__file__).parent.parent / "phone", "--dir",
                        folder, "--daemons", "0", "--write-trace", trace, *switches], check=True)
        truth = [json.loads(text) for text in Path(folder, "truth.ndjson").read_text().splitlines()]
        pid = next(one["pid"] for one in truth if one["type"] == "launch")
        seen, kept = {}, []
        # A few of each kind are enough, and small inputs run faster.
        for text in event_lines(trace.read_bytes()[4096:]):
            kind = json.loads(text)["id"]
            seen[kind] = seen.get(kind, 0) + 1
            kept += [text] * (seen[kind] <= 6)
        return pid, b"".join(kept)


def traces():
    head = line("capture", format=1) + line("clock", numer=125, denom=3)
    for switches in ["--deep"], ["--fault", "lose=25", "--fault", "late-binding", "--old-dyld"]:
        pid, events = simulated_launch(*switches)
        target = line("target", app=samples.APP, path=samples.PATH, pid=pid, hostMono=1)
        events += (line("drop", source="kdebug") + line("tick", hostMono=9, hostTime=9)
                   + line("gap", cause="host", fromTicks=5, toTicks=None)
                   + line("thread", tid=5, pid=pid, process="Shop"))
        yield head + target + events
        yield (head + target + line("window", state="open", run=1, app=samples.APP, ticks=1)
               + events + line("window", state="close", run=1, pid=pid, reason="complete"))


def decoded(value):
    if isinstance(value, archive.Date):
        return {"cocoaSeconds": value.cocoa_seconds}
    if isinstance(value, dict):
        return {key: decoded(member) for key, member in value.items()}
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    return list(map(decoded, value)) if isinstance(value, list) else value


def sampled(source):
    made = [line("source", source=source, state="started", config=samples.CONFIGS[source])]
    for second, pid in enumerate([812, 812, 812, 900, 900]):
        values = [("device-net", samples.interface(1, "en0")), *samples.of_second(second, pid)]
        made += [line("target", app=samples.APP, path=samples.PATH, pid=pid, generation=pid)
                 ] * (second % 3 == 0)
        made += [line("sample", source=source, seq=second, hostTime=second, hostMono=second,
                      value=decoded(value)) for name, value in values if name == source]
    return wire.capture(*made, line("drop", source=source), line("tick", hostMono=9))


def shown():
    gaps = [{"startMs": 5, "ms": 20, "cause": "device"}]
    return [*(lines([one]) for one in results.everything()), lines(results.everything()),
            *map(lines, [results.blamed(), results.spans(), results.budgets(), [results.trend()],
                         results.running(), results.recent()[-2:]]),
            lines([{**results.launch(), "gaps": gaps}]), wire.capture(lines(results.day(12))),
            line("end", reason="error", error={"kind": "locked", "message": "unlock it"})]


SEEDS = {"common_archive": archives, "common_dtx": streams, "common_lines": texts,
         "decode_stackshot": stackshots, "tap_rsd": conversations, "tap_tcp": tcp_scripts,
         "kdt-decode": files, "kdt-attrib": traces, "kdt-phases": traces,
         "kdt-rate": lambda: map(sampled, ["process-net", "device-net", "sysmon"]),
         "kdt-gpu": lambda: [sampled("gpu")], "kdt-life": lambda: [sampled("proclist")],
         "kdt-report": shown}
