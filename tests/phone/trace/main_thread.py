"""A launching app's main thread: it is held up, and remembers how it spent every tick."""
from collections import namedtuple

from ..clock import MS, US
from ..processes import DISK_THREAD, IDLE
from . import events
from .actor import Actor
from .script import LAUNCH_CPUS, RUNNABLE, UNINTERRUPTIBLE, WAITING

RIVAL, SERVER = "mediaanalysisd", "cfprefsd"
ZERO_FILL, PAGE_IN, CACHE_HIT = 1, 2, 4
FILES = ["Info.plist", "Assets.car", "Base.lproj/Main.storyboardc/Info.plist"]
BUFFER, VNODE, DESCRIPTOR, ETIMEDOUT = 0x21525345802EF5C7, 0x74CD074C015AA9AD, 3, 60

# `chain` is the threads that woke one another to end it, the last waker first.
Wait = namedtuple("Wait", "begin end kind call path stack chain image")


class MainThread(Actor):
    """The rival may take its core while it is away. Whoever wakes it runs on the other core."""

    def __init__(self, script, table, process, now, random):
        self.stacks = []  # (since, stack)
        self.stretches = []  # (state, begin, end), for "blocked", "runnable" and "rival"
        self.page_ins, self.waits = [], []
        self.added = 0  # Time that a slower build has added, by which every deadline moves.
        self._extra_ms = dict(process.app.extra_function_ms)
        self._process, self._random = process, random
        self._rival, self._server = table.thread_of(RIVAL), table.thread_of(SERVER)
        script.born.add(process.threads[0])
        super().__init__(script, process.threads[0], LAUNCH_CPUS[0], now, ("start", "prepare"))

    def set_stack(self, stack):
        super().set_stack(stack)
        self.stacks.append((self.now, stack))
        if stack[-1] in self._extra_ms and stack[-1] != "open_database":
            self.add(round(self._extra_ms.pop(stack[-1]) * MS))

    def add(self, ticks):
        """Computes without a break, and makes the launch that much longer."""
        self.now += ticks
        self.added += ticks

    def deadline(self, ticks):
        return self.now - self.added + ticks

    @property
    def _spare_cpu(self):
        return sum(LAUNCH_CPUS) - self.cpu

    def _go(self, leaving, to_rival):
        if to_rival:
            self.script.interrupt(self.now, self.cpu, self._rival)
        self.script.switch(self.now, self.cpu, self._rival if to_rival else IDLE[self.cpu], leaving)
        return self.now if to_rival else None

    def _come_back(self, runnable, rival_since):
        self.stretches.append(("runnable", self.now, self.now + runnable))
        self.now += runnable
        if rival_since:
            self.stretches.append(("rival", rival_since, self.now))
        cpu = self._random.choice(LAUNCH_CPUS)
        if cpu != self.cpu:
            self.leave()
        self.cpu = cpu
        self.script.switch(self.now, cpu, self.thread)
        self.now += US

    def _block(self, ticks, kind, waker=None, call=None, path=None, leaving=WAITING,
               image=None):
        """Is away for `ticks`. `waker` gets the wait's two ends, and returns its chain."""
        runnable = min(ticks // 6, MS)
        begin, end = self.now, self.now + ticks - runnable
        rival_since = self._go(leaving, ticks < 50 * MS and self._random.random() < 0.5)
        if not waker:
            self.script.interrupt(end, self.cpu, self.thread, int(kind == "sleep"))
        self.waits.append(Wait(begin, end, kind, call, path, self.stack,
                               waker(begin, end) if waker else [], image))
        self.stretches.append(("blocked", begin, end))
        self.now = end
        self._come_back(runnable, rival_since)

    def _use_disk(self, ticks, kind, debugid, **about):
        def complete(_, end):
            disk = Actor(self.script, DISK_THREAD, self._spare_cpu, end - US - 3)
            disk.emit(debugid | events.DISK_DONE, BUFFER, VNODE)
            disk.wake(self.thread)
            disk.leave()
            return [DISK_THREAD]
        self.emit(debugid, BUFFER, 0x1000001, 0x7C10E6, 16384)
        self._block(ticks, kind, complete, leaving=UNINTERRUPTIBLE, **about)

    def _fault(self, ticks):
        """A page-in is of the code that runs. Any other fault is in the heap."""
        layout = self._process.layout
        address = (layout.address(self.stack[-1]) if ticks
                   else 0x130000000 + (self.now & 0x3FFF) * 0x4000)
        self.emit(events.PAGE_FAULT | events.START, 0, address)
        if ticks:
            self._use_disk(ticks, "page-in", events.DISK_PAGE_IN,
                           image=layout.image(self.stack[-1]).name)
            self.page_ins.append(self.now)
        self.emit(events.PAGE_FAULT | events.END, 0, address, 0,
                  PAGE_IN if ticks else ZERO_FILL if self.now % 2 else CACHE_HIT)

    def _read(self, ticks):
        path = f"{self._process.app.path}/{self._random.choice(FILES)}"
        with self.call("open", 0x16BD4DAA8, result=DESCRIPTOR):
            for debugid, args in events.pieces(events.LOOKUP, (VNODE,), path.encode()):
                self.emit(debugid, *args)
        with self.call("read_nocancel", DESCRIPTOR, 0x16BD4DB30, 16384, result=16384):
            self._use_disk(ticks, "read", events.DISK_READ, call="read_nocancel", path=path)

    def _serve(self, cpu, begin, end, client):
        server = Actor(self.script, self._server, cpu, begin, woken=True)
        server.now = end
        server.wake(client)
        return server

    def _ask(self, ticks):
        def answer(begin, end):
            self._serve(self._spare_cpu, begin + US, end, self.thread).leave()
            return [self._server]
        with self.call("mach_msg"):
            self.wake(self._server)
            self._block(ticks, "message", answer, "mach_msg")

    def _sleep(self, ticks):
        with self.call("__semwait_signal", errno=ETIMEDOUT):
            self._block(ticks, "sleep", call="__semwait_signal")

    def _yield_core(self, ticks):
        self._come_back(ticks, self._go(RUNNABLE, True))

    def pause(self, ticks):
        with self.call("mach_msg"):
            self._block(ticks, "pause", call="mach_msg")

    def wait_for_lock(self, holder, ticks):
        """The holder works, asks the server something, works on, and lets go."""
        extra = round(self._extra_ms.get("open_database", 0) * MS)
        self.wake(holder)
        worker = Actor(self.script, holder, self._spare_cpu, self.now + 3,
                       ("thread_start", "sync_database"), woken=True)

        def release(begin, end):
            worker.now = begin + ticks // 4
            with worker.call("mach_msg"):
                worker.wake(self._server)
                worker.now = self._serve(worker.cpu, worker.now, begin + ticks // 2, holder).now
                self.script.switch(worker.now, worker.cpu, holder)
            worker.now = end - 3
            with worker.call("psynch_mutexdrop", 0x280001000):
                worker.wake(self.thread)
            worker.leave()
            return [holder, self._server, holder]
        self.now += 20 * US
        with self.call("psynch_mutexwait", 0x280001000):
            self._block(ticks + extra, "lock", release, "psynch_mutexwait")
        self.added += extra

    def work_until(self, deadline):
        """Over a millisecond of work is held up now and then, for about 30% of the time."""
        start, length = self.now, deadline + self.added - self.now
        if length > MS:
            count, random = min(length // (8 * MS) + 1, 200), self._random
            causes = [self._fault, self._fault, self._read, self._ask, self._sleep,
                      self._yield_core, self._yield_core]
            for index in range(count):
                self.now = start + length * index // count + length // count // 4
                self._fault(0)
                random.choice(causes)(int(length / count * random.uniform(0.15, 0.45)))
        self.now = max(self.now, start + length)

    def work(self, ticks):
        self.work_until(self.deadline(ticks))
