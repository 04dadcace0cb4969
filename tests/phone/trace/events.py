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

SWITCH, MAKE_RUNNABLE, DISPATCH = 0x01400000, 0x01400018, 0x01400080
PAGE_FAULT, SYSTEM_CALL = 0x01300008, 0x040C000C

INITIALIZER, DYLD_LAUNCH, MAP_IMAGE, FIXUPS = 0x1F070000, 0x1F070004, 0x1F070008, 0x1F07000C
OBJC_LOAD, DYLD_START, DLOPEN = 0x1F070020, 0x1F070034, 0x1F080000
IMAGE_A, IMAGE_B = 0x1F050000, 0x1F050004
LIBSYSTEM = 0x2BDC0010
COMMIT = 0x31CA0004


def uikit(code):
    return 0x2B870000 | code << 2


# `gate` is the debugid that the filter must pass for the record to exist: a string's is that of
# the event it serves. `sampled` is false where a sample would give the thread's process away.
Record = namedtuple("Record", "ticks cpu debugid tid args gate sampled")
_LAYOUT = struct.Struct("<6QIIQ")
SIZE = _LAYOUT.size


def pack(ticks, cpu, debugid, tid, args=()):
    return _LAYOUT.pack(ticks, *(*args, 0, 0, 0, 0)[:4], tid, debugid, cpu, 0)


def text_words(text, count=4):
    """The first `count` arguments' worth of bytes, padded with NULs."""
    return struct.unpack(f"<{count}Q", text[:8 * count].ljust(8 * count, b"\0"))
