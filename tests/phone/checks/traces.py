"""The truth that the phone reports can be worked out from the records that it sends."""
import struct

from .. import offline
from ..clock import MS, SECOND
from ..trace.config import Config
from ..trace.recording import Recording
from .rig import Rig, rows

LOST, CONTEXT_SWITCH = 0x07020008, 0x25010014


def config(**trigger):
    return Config([{"tk": 3, "uuid": "0", **trigger}], (16, 7))


def first(records, debugid, after=0, arg0=None):
    return next(r.ticks for r in records
                if r.debugid == debugid and r.ticks >= after and arg0 in (None, r.arg0))


def states(records, tid):
    """Yields (ticks, state) for each change of a thread's state."""
    cpu = None
    for r in records:
        if r.debugid == 0x01400080 and r.arg0 == tid:
            yield r.ticks, "blockedMs" if r.arg2 & 1 else "runnableMs"
        elif r.debugid == 0x01400018 and r.arg0 == tid and cpu is None:
            yield r.ticks, "runnableMs"
        elif r.debugid == CONTEXT_SWITCH and r.arg0 == tid:
            cpu = r.cpu
            yield r.ticks, "onCpuMs"
        elif r.debugid == CONTEXT_SWITCH and r.cpu == cpu:
            cpu = None


class Traces(Rig):
    def trace(self, *switches):
        args = self.arguments(*switches)
        args.write_trace = self.folder / "trace"
        offline.write_trace(args)
        data = args.write_trace.read_bytes()
        magic, threads = struct.unpack_from("<II", data)
        self.assertEqual(magic, 0x55AA0200)
        return rows(data[288 + 32 * threads + 4095 & ~4095:])[4:]

    def test_phases(self):
        records = self.trace("--launches", "5")
        self.assertEqual(len(self.launches()), 5)
        for truth in self.launches():
            tid = [r.tid for r in records if r.debugid == 0x07000008 and r.arg0 == truth["pid"]][1]
            own = [r for r in records if r.tid == tid]
            at = {code: first(own, 0x2B870000 + 4 * code)
                  for code in (90, 21, 23, 24, 25, 26, 300, 301, 312, 313, 12)}
            start, step = first(own, 0x1F070034), first(own, 0x2BDC0010, arg0=10)
            frame = first(own, 0x31CA0006, after=at[12])
            callbacks = [at[code + 1] - at[code] for code in (23, 25, 300, 312)]
            self.assertEqual([phase["ticks"] for phase in truth["phases"].values()],
                             [step - start, first(own, 0x1F070006) - step, at[21] - at[90],
                              at[12] - at[21] - sum(callbacks), *callbacks, frame - at[12]])
            self.assertEqual(truth["total"]["ticks"], frame - start)
            self.assertEqual(sum(r.debugid == 0x1F070034 for r in own), 2)
            self.assertLess(first(own, 0x31CA0006), at[12])
            self.assertLess(first(records, 0x31CA0006, after=at[12]), frame)

    def test_where_the_time_went(self):
        records = self.trace("--launches", "3", "--deep")
        for truth in self.launches():
            begin, end = truth["boundaries"]["dyld"], truth["boundaries"]["frame"]
            changes = list(states(records, truth["tid"]))
            spent = dict.fromkeys(["onCpuMs", "blockedMs", "runnableMs"], 0)
            for (since, state), (until, _) in zip(changes, changes[1:]):
                spent[state] += max(0, min(until, end) - max(since, begin))
            self.assertEqual({state: ticks / 24000 for state, ticks in spent.items()},
                             {state: truth["total"][state] for state in spent})
            self.assertEqual(truth["total"]["pageIns"], sum(
                r.tid == truth["tid"] and r.debugid == 0x0130000A and r.arg3 == 2 for r in records))

    def assert_consistent(self, records):
        self.assertEqual([r.ticks for r in records], sorted(r.ticks for r in records))
        running, leaving = {}, {}
        for r in records:
            # A switch's sample is still the outgoing thread's.
            sampled = r.debugid >> 24 == 0x25 and leaving.get(r.cpu) == r.tid
            if not sampled and r.cpu < 6:
                self.assertEqual(running.setdefault(r.cpu, r.tid), r.tid, r)
                leaving[r.cpu] = None
            if r.debugid in (0x01400000, 0x01400008):
                running[r.cpu], leaving[r.cpu] = r.arg1, r.tid
                self.assertEqual(len(set(running.values())), len(running), r)

    def test_each_core_runs_one_thread_even_when_launches_overlap_or_are_killed(self):
        phone = self.phone("--speed", "0", "--load", "5000")
        recording, data = Recording(phone.kernel, config()), b""
        for number, pause in enumerate([3, 40, 90, 7, 170, 500, 20, 260, 1, 900] * 2):
            app = phone.apps["com.example.shop" if number % 3 else "com.example.plain"]
            if phone.table.named(app.name):
                phone.kill(phone.table.named(app.name))
            phone.run(phone.create(app))
            phone.clock.advance_to(phone.clock.now() + pause * MS)
            data += recording.drain()
        self.assert_consistent(rows(data))

    def test_the_filter_is_honoured(self):
        def subclasses(*switches):
            return {r.debugid >> 16 for r in self.trace(*switches)}
        minimal = {0x0700, 0x0701, 0x1F07, 0x2B65, 0x2B87, 0x2BDC, 0x31CA}
        light = minimal | {0x0140, 0x2500, 0x2501}
        self.assertEqual(subclasses("--preset", "minimal", "--ios", "18.4"), minimal)
        self.assertEqual(subclasses("--preset", "minimal", "--ios", "18.3", "--quiet"),
                         minimal ^ {0x2501, 0x2B65})
        self.assertEqual(subclasses(), light)
        self.assertEqual(subclasses("--deep") - light,
                         {0x0105, 0x010C, 0x0130, 0x0301, 0x0302, 0x040C, 0x1F05, 0x1F08})
        self.assertNotIn(CONTEXT_SWITCH, {r.debugid for r in self.trace("--ios", "26", "--deep")})

    def test_no_fault_but_loss_breaks_a_chain_of_switches(self):
        faults = ["late-binding@1", "omit=exec@2", "omit=21@2", "hang=dyld@3", "exit@4",
                  "exit=spawn@5", "background=1@6", "prewarm=1@7", "no-frame@8", "hang=12@9"]
        self.assert_consistent(self.trace(
            "--launches", "10", "--preset", "profile", "--load", "3000", "--signpost", "7=1",
            "--use", "stutter,idle=0.1", "--seconds", "1.5", *(f"--fault={f}" for f in faults)))
        self.assertEqual([(launch["failed"], sum(map(bool, launch["phases"].values())))
                          for launch in self.launches() if not launch["total"]],
                         [("hang", 0), ("exit", 4), ("exit", 0), ("hang", 8)])

    def test_records_can_vanish_with_no_marker(self):
        # The cores show it only where the thread moved meanwhile, which is by chance.
        records = self.trace("--fault", "vanish=head", "--launches", "6")
        (begin, end), = self.launches()[0]["holes"]
        self.assertEqual([r for r in records if r.debugid == LOST or begin <= r.ticks < end], [])
        self.assertRaises(AssertionError, self.assert_consistent, records)

    def test_heat(self):
        records = self.trace("--launches", "3", "--noise", "0", "--fault", "heat=serious@2")
        cool, warming, hot = self.launches()
        self.assertEqual([launch["thermal"] for launch in (cool, warming, hot)],
                         ["nominal", "serious", "serious"])
        self.assertAlmostEqual(hot["total"]["ms"] / cool["total"]["ms"], 1.2, 2)
        self.assertEqual({(r.ticks > warming["boundaries"]["25"], r.arg0, r.arg1)
                          for r in records if r.debugid == 0x2B65000C},
                         {(False, 0, 0), (True, 20, 20)})

    def test_each_wait_is_ended_by_its_chain(self):
        records, truth = self.trace("--deep"), self.launches()[0]
        wakes = [(r, records[at - 1].debugid == 0x01050001) for at, r in enumerate(records)
                 if r.debugid == 0x01400018]
        self.assertEqual({wait["kind"] for wait in truth["waits"]},
                         {"page-in", "read", "message", "sleep", "lock"})
        for wait in truth["waits"]:
            tid, until, chain = truth["tid"], wait["ticks"] + round(wait["ms"] * MS), []
            while woken := [pair for pair in wakes if pair[0].arg0 == tid
                            and wait["ticks"] < pair[0].ticks <= until]:
                record, in_interrupt = woken[-1]
                if in_interrupt:
                    break
                tid, until = record.tid, record.ticks
                chain.append(tid)
            self.assertEqual(chain, [link["tid"] for link in wait["chain"]], wait)

    def test_a_loss_takes_one_stretch_and_leaves_a_marker(self):
        whole = self.trace("--launches", "2")
        spoilt = self.trace("--launches", "2", "--fault", "lose=head@2")
        (begin, end), = self.launches()[1]["gaps"]
        self.assertEqual([r.ticks for r in spoilt if r.debugid == LOST], [end])
        self.assertEqual([r[0::6] for r in spoilt if r.debugid != LOST],
                         [r[0::6] for r in whole if not begin <= r.ticks < end])

    def test_other_faults(self):
        def count(debugid, fault):
            return sum(r.debugid == debugid for r in self.trace("--fault", fault))
        self.assertEqual(count(LOST, "markers=7"), 7)
        self.assertEqual(count(0x2B870168, "omit=90"), 0)
        self.assertEqual(count(0x31CA0006, "no-frame"), 4)
        self.assertLess(self.trace("--fault", "stall=26")[-1].ticks,
                        self.launches()[0]["boundaries"]["300"])
        records, truth = self.trace("--fault", "late-binding"), self.launches()[0]
        self.assertGreater(min(r.ticks for r in records if {truth["pid"], truth["tid"]} <= set(r)),
                           truth["boundaries"]["21"])

    def test_a_slow_initializer_adds_to_static_runtime_alone(self):
        times = []
        for extra in "Analytics=0", "Analytics=40":
            self.trace("--noise", "0", "--slow-initializer", extra)
            times.append([phase["ticks"] for phase in self.launches()[0]["phases"].values()])
        self.assertEqual([new - old for old, new in zip(*times)], [0, 40 * 24000] + [0] * 7)

    def test_load_keeps_its_rate_and_overflows_the_buffer(self):
        phone = self.phone("--speed", "0", "--load", "513000")
        recording = Recording(phone.kernel, config(kdf2=offline.LIGHT), buffer_bytes=64 * 60000)
        phone.clock.advance_to(phone.clock.now() + SECOND // 10)
        self.assertTrue(51300 <= len(recording.drain()) // 64 < 53000)
        phone.clock.advance_to(phone.clock.now() + SECOND)
        records = rows(recording.drain())
        self.assertEqual(records[0].debugid, LOST)
        self.assertLess(len(records), 60100)
