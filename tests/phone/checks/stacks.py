"""Samples, read as a profiler reads them, agree with the truth about each function."""
import unittest
from collections import Counter, defaultdict

from ..offline import Recorder
from ..program import LEAVES, STUB
from .rig import rows


def samples(records, tid):
    """Yields (request, flags, words) for each of a thread's requests that a stack answers."""
    requests, words = [], None
    for r in records:
        if r.tid != tid:
            continue
        if r.debugid == 0x25000001 and r.arg3:
            requests.append(r)
        elif r.debugid == 0x25020018:
            flags, count, words = r.arg0, r.arg1, []
        elif r.debugid == 0x25020010:
            words += r[1:5]
        elif r.debugid == 0x25000002 and words:
            yield from ((request, flags, words[:count]) for request in requests)
            requests, words = [], None


def functions(layout, words):
    """Innermost first, each with whether it is the system's."""
    starts = {image.address + offset: (name, image.name in layout.system.images)
              for image in layout.images.values() for name, offset in image.offsets.items()}
    found = [starts[words[0] - 4]] + [starts[word - 12] for word in words[1:-1]]
    if found[0][0] in LEAVES:
        found.insert(1, starts[(words[-1] & 0xFFFFFFFFF) - 12])
    return found


def own(layout, words):
    """The app's functions, innermost first, and then None."""
    found = functions(layout, words)
    return [name for name, system in found if not system and name != STUB] + [None]


class Stacks(unittest.TestCase):
    def profile(self, *switches):
        recorder = Recorder("--daemons", 0, "--ios", 26, "--preset", "profile", *switches)
        data, self.truth = recorder.launch()
        self.layout, self.records = recorder.device.table.named("Shop").layout, rows(data)
        marks = self.truth["boundaries"]
        return [sample for sample in samples(self.records, self.truth["tid"])
                if marks["dyld"] <= sample[0].ticks < marks["frame"]]

    def true(self, key):
        totals = defaultdict(float)
        for row in self.truth["functions"]:
            totals[row["function"]] += row[key]
        return totals

    def test_timer_samples_give_each_function_its_time(self):
        found = self.profile("--interval", 0.05, "--slow-function", "warm_cache=20")
        timed = [words for request, _, words in found if request.arg3 == 1]
        spent = Counter(own(self.layout, words)[0] for words in timed)
        for function in "warm_cache", "hash_key", "parse_json", "-[CartStore restore]":
            self.assertAlmostEqual(spent[function] * 0.05, self.true("selfMs")[function], delta=0.4)
        in_system = sum(functions(self.layout, words)[0][1] for words in timed)
        self.assertAlmostEqual(in_system / len(timed), 0.85, delta=0.02)
        self.assertAlmostEqual(sum(self.true("selfMs").values()), self.truth["total"]["onCpuMs"])
        self.assertTrue(25 < self.true("selfMs")["warm_cache"] < 30)

    def test_a_stack_at_a_switch_names_what_waited(self):
        found = {request.ticks: own(self.layout, words)
                 for request, _, words in self.profile("--slow-function", "open_database=30")
                 if request.arg3 == 0x11}
        for wait in self.truth["waits"]:
            self.assertEqual(wait["function"], found[wait["ticks"]][0])
        lock, = (wait for wait in self.truth["waits"] if wait["kind"] == "lock")
        self.assertEqual(found[lock["ticks"]][:2], ["open_database", "did_finish_launching"])
        self.assertTrue(34 < lock["ms"] == self.true("blockedMs")["__psynch_mutexwait"] < 36)

    def test_samples_have_a_real_phones_quirks(self):
        found = self.profile()
        self.assertEqual({(flags, len(words)) for _, flags, words in found if len(words) > 60},
                         {(0x55, 256)})
        self.assertTrue(any(words[-1] >> 39 for _, _, words in found))
        self.assertTrue(any(one.debugid == 0x25020010 and one.cpu != other.cpu
                            for one, other in zip(self.records, self.records[1:])))
        own = [r for r in self.records if r.tid == self.truth["tid"] and r.debugid == 0x25000001]
        self.assertEqual(own[-1].arg3, 0x11, "the last request is never answered")
        self.assertEqual({r.arg2 for r in self.records if r.debugid == 0x25030000}, {24000})

    def test_a_slow_function_adds_to_its_phase_alone(self):
        def phases(*switches):
            self.profile("--noise", 0, *switches)
            return [phase["ticks"] for phase in self.truth["phases"].values()]
        self.assertEqual([new - old for old, new in zip(phases(), phases("--slow-function",
                                                                         "hash_key=40"))],
                         [0] * 5 + [40 * 24000] + [0] * 3)

    def test_builds_differ_in_uuids_and_addresses(self):
        builds = []
        for version in 1, 2:
            self.profile("--app-version", version, "--seed", version)
            builds.append({image["name"]: image for image in self.truth["images"]})
        old, new = builds
        self.assertEqual(old["dyld"]["uuid"], new["dyld"]["uuid"])
        self.assertNotEqual(old["dyld"]["address"], new["dyld"]["address"])
        for key in "uuid", "address":
            self.assertNotEqual(old["Payments"][key], new["Payments"][key])
