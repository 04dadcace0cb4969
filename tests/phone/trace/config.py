"""What a CoreProfile configuration asks the kernel to record and to sample."""
from collections import namedtuple

from ..clock import DENOM, NUMER, US
from . import events

TIMER, KDEBUG = 1, 3
STACKS, BUILT_IN_CODES, CODES = 1, 3, 5
WAITING_THREADS = 65537
ALWAYS_ON = 0x07, 0x25
SWITCHES = events.SWITCH, events.HAND_OFF
INVALID = "Failed to start the recording: the trigger configuration is invalid."
THERMAL_VALUES = {0x2B65FFFC, 0x2BFFFFFC, 0xFFFFFFFC}

Timer = namedtuple("Timer", "period action stacks pid waiting")


class Unusable(ValueError):
    def __init__(self, notice=INVALID, status=0x80000000):
        super().__init__(notice)
        self.status = status


def _list_of(kind, value):
    if not isinstance(value, list) or not all(isinstance(item, kind) for item in value):
        raise Unusable
    return value


def _actions(trigger):
    """The arguments of each of a trigger's actions."""
    return {action[0]: action[1:] for action in _list_of(list, trigger.get("ta", [])) if action}


def _has_stacks(trigger):
    return any(_actions(trigger).get(STACKS, [])[:1])


def _timer(trigger, action):
    if _actions(trigger).keys() & {BUILT_IN_CODES, CODES}:
        raise Unusable("Tried to add kdebug codes to an unsupported trigger kind", 0x88000000)
    period, = _list_of(int, [trigger.get("si", 10**6)])
    return Timer(max(50 * US, period * DENOM // NUMER), action, _has_stacks(trigger),
                 next(iter(_list_of(int, trigger.get("pf", []))), None),
                 WAITING_THREADS in _list_of(int, trigger.get("tsf", [])))


def _covers(value, debugid):
    return value >> 24 == 0xFF or value >> 16 in (debugid >> 16, debugid >> 16 | 0xFF)


def _names(value, debugid):
    """A real trace of every class has samples at its switches only, so that value names none."""
    whole = value >> 16 & 0xFF == 0xFF or value & 0xFFFC == 0xFFFC
    return value >> 24 != 0xFF and _covers(value, debugid) and (
        whole or value & 0xFFFC == debugid & 0xFFFC)


class Config:
    """`triggers` is the configuration's `tc`: one kdebug trigger, and at most one timer."""

    def __init__(self, triggers, version):
        kinds = [[t for t in _list_of(dict, triggers) if t.get("tk") == kind]
                 for kind in (KDEBUG, TIMER)]
        if len(kinds[0]) != 1 or len(kinds[1]) > 1:
            raise Unusable
        self.uuids = _list_of(str, [trigger.get("uuid") for trigger in triggers])
        kdebug, actions = kinds[0][0], _actions(kinds[0][0])
        self._values = [v & 0xFFFFFFFF for v in _list_of(int, kdebug.get("kdf2", [0xFFFFFFFF]))]
        self._sampled = list(_list_of(int, (actions.get(CODES) or [[]])[0]))
        if BUILT_IN_CODES in actions:
            self._sampled += [*SWITCHES, *self._values[:32]]
            self._values.append(events.SWITCH)
        self._switch_records = version < (18, 4)
        self.thermal = not THERMAL_VALUES.isdisjoint(self._values)
        self.event_stacks = bool(self._sampled) and _has_stacks(kdebug)
        self.actions = bool(self._sampled) + len(kinds[1])
        self.timer = _timer(kinds[1][0], self.actions) if kinds[1] else None
        self.stacks = self.event_stacks or bool(self.timer and self.timer.stacks)

    def records(self, debugid):
        if debugid == events.CONTEXT_SWITCH:
            return self._switch_records
        return debugid != events.STACK and (
            debugid >> 24 in ALWAYS_ON or any(_covers(value, debugid) for value in self._values))

    def samples(self, debugid):
        return debugid >> 24 != 0x25 and any(_names(value, debugid) for value in self._sampled)
