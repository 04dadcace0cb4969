"""The log relay: every process's lines, most of which are none of the host's business."""
import itertools
import plistlib
import queue
import struct
from collections import namedtuple

from .. import lockdown
from ..clock import ASLEEP

SERVICE, SOURCE = "com.apple.os_trace_relay", "log"
ACTIVITY, LOG = 2, 8
DEFAULT, INFO, ERROR = 0, 1, 0x10
WANTS_ACTIVITIES, WANTS_LOGS, WANTS_INFO = 1, 4, 0x20
HEADER = struct.Struct("<BIIIQ16sHQQQIBB6xQQ16sHIIIII")
IMAGE = "/usr/lib/system/libsystem_trace.dylib"
CHATTER_SECONDS = 0.1

Line = namedtuple("Line", "process ticks text subsystem category level kind ending",
                  defaults=("default", DEFAULT, LOG, b"\0"))
# Process, text, subsystem, and what differs. Some look like the lines that a host may keep.
CHATTER = [("locationd", "PRIVATE position 48.85, 2.35", "com.apple.locationd", {}),
           ("wifid", "PRIVATE network name", "kdt.other", {}),
           ("logd", "PRIVATE activity", "", {"kind": ACTIVITY}),
           ("wifid", "PRIVATE kdt", "com.kdt", {"category": "kdt", "level": ERROR}),
           ("SpringBoard", "PRIVATE notification", "com.apple.FrontBoard", {}),
           ("logd", "PRIVATE with no subsystem", "", {"category": "", "level": INFO})]
EXITS = {"voluntary": "voluntary",
         "jetsam": "domain:jetsam(1) code:per-process-limit(7)",
         "crash": "domain:signal(2) code:SIGABRT(6)",
         "signal": "domain:signal(2) code:SIGKILL(9)",
         "watchdog": "watchdog"}


def exit_text(process, cause):
    context = EXITS[cause]
    if context.startswith("domain:"):
        context = f"specific, status:<RBSProcessExitStatus| {context}>"
    return (f"[app<{process.app.bundle_id}>:{process.pid}] Process exited: "
            f"<RBSProcessExitContext| {context}>.")


def pack(line, clock):
    process = line.process
    texts = [text.encode(errors="surrogateescape") + line.ending if text else b"" for text in
             (process.path, IMAGE, line.text, line.subsystem, line.category)]
    sizes = list(map(len, texts))
    seconds, microseconds = divmod(round(clock.unix(clock.now()) * 1e6), 10**6)
    entry = HEADER.pack(2, line.kind, HEADER.size, process.pid, process.unique_id, bytes(16),
                        sizes[0], 0, 0, seconds, microseconds, 4, line.level, line.ticks + ASLEEP,
                        process.threads[0].tid, bytes(16), sizes[1], sizes[2], 0x4F00, sizes[3],
                        sizes[4], 0) + b"".join(texts)
    return struct.pack("<BI", 2, len(entry)) + entry


def _reply(sock, message):
    data = plistlib.dumps(message)
    sock.sendall(struct.pack(">BI", 1, len(data)) + data)


def _wanted(line, request):
    kinds = request.get("MessageFilter", 0xFFFF)
    return (request["Pid"] in (-1, line.process.pid)
            and kinds & (WANTS_LOGS if line.kind == LOG else WANTS_ACTIVITIES)
            and (line.level != INFO or request.get("StreamFlags", 0) & WANTS_INFO))


def _lines(device, waiting):
    for name, text, subsystem, rest in itertools.cycle(CHATTER):
        with device.lock:
            line = Line(device.table.named(name), device.clock.now(), text, subsystem)
        yield line._replace(**rest)
        try:
            yield waiting.get(timeout=CHATTER_SECONDS)
        except queue.Empty:
            pass


def serve(device, sock):
    request, waiting = lockdown.receive(sock), queue.SimpleQueue()
    if request.get("Request") != "StartActivity" or "Pid" not in request:
        return _reply(sock, {"Status": "RequestFailed", "Error": "MalformedRequest"})
    device.on_log.append(waiting.put)
    device.log("log-relay", request="StartActivity", pid=request["Pid"],
               flags=request.get("StreamFlags"), filter=request.get("MessageFilter"))
    try:
        _reply(sock, {"Status": "RequestSuccessful"})
        for line in _lines(device, waiting):
            if _wanted(line, request) and SOURCE not in device.silenced:
                sock.sendall(pack(line, device.clock))
    finally:
        with device.lock:
            device.on_log.remove(waiting.put)
