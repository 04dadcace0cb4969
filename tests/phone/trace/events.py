"""Trace records and their debugids."""
import struct
from collections import namedtuple

START, END = 1, 2

NEW_THREAD, NEW_THREAD_NAME = 0x07000004, 0x07010004
EXEC, EXEC_NAME = 0x07000008, 0x07010008
THREAD_TERMINATE, TERMINATE_PID, PROCESS_EXIT = 0x0700000C, 0x07000010, 0x0701000C
GLOBAL_STRING, THREAD_NAME = 0x07010000, 0x07010010
LOST_EVENTS = 0x07020008

SAMPLE, SAMPLE_THREAD, CONTEXT_SWITCH = 0x25000000, 0x25010004, 0x25010014
STACK_HEADER, STACK_DATA, CONFIGURATION = 0x25020018, 0x25020010, 0x25990000
TIMER_FIRED, TIMER_HANDLER = 0x25030000, 0x25030009

SWITCH, HAND_OFF, MAKE_RUNNABLE, DISPATCH = 0x01400000, 0x01400008, 0x01400018, 0x01400080
INTERRUPT, PAGE_FAULT, BSD_CALL, MACH_CALL = 0x01050000, 0x01300008, 0x040C0000, 0x010C0000
LOOKUP, DISK_READ, DISK_PAGE_IN, DISK_DONE = 0x03010090, 0x03020008, 0x03020058, 4

THERMAL, SIGNPOST, ROLE, EXIT = 0x2B65000C, 0x210A0000, 0x262A0019, 0x04010005
SUSPEND, RESUME = 0x01200000, 0x01200004
LOOP_ITERATION, LOOP_WAIT, BUSY_WAIT = 0x21110008, 0x2111000C, 0x1414000C
SWAP, SWAP_SURFACE, ON_GLASS = 0x31800318, 0x31800320, 0x31800344

INITIALIZER, DYLD_LAUNCH, MAP_IMAGE, FIXUPS = 0x1F070000, 0x1F070004, 0x1F070008, 0x1F07000C
OBJC_LOAD, DYLD_START, DLOPEN = 0x1F070020, 0x1F070034, 0x1F080000
IMAGE_A, IMAGE_B, CACHE_A, CACHE_B = 0x1F050000, 0x1F050004, 0x1F050028, 0x1F05002C
LIBSYSTEM = 0x2BDC0010
COMMIT = 0x31CA0004
# No event, and never sent: from here on the thread's stack is the record's arguments.
STACK = 0


def uikit(code):
    return 0x2B870000 | code << 2


# `gate` is the debugid that the filter must pass for the record to exist: a string's is that of
# the event it serves.
Record = namedtuple("Record", "ticks cpu debugid thread args gate")
_LAYOUT = struct.Struct("<6QIIQ")
_PADDING = [(0,) * (4 - count) for count in range(5)]
SIZE = _LAYOUT.size


def pack(ticks, cpu, debugid, tid, args=()):
    return _LAYOUT.pack(ticks, *args, *_PADDING[len(args)], tid, debugid, cpu, 0)


def text_words(text, count=4):
    """The first `count` arguments' worth of bytes, padded with NULs."""
    return struct.unpack(f"<{count}Q", text[:8 * count].ljust(8 * count, b"\0"))


def pieces(debugid, head, text):
    """The (debugid, args) of a text that follows the arguments `head` over several records."""
    first = 8 * (4 - len(head))
    rows = [(*head, *text_words(text, 4 - len(head)))]
    rows += [text_words(text[at:]) for at in range(first, len(text), 32)]
    return [(debugid | (index == 0) * START | (index == len(rows) - 1) * END, row)
            for index, row in enumerate(rows)]
