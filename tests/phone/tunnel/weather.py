"""One direction of a link that delays, drops, repeats and reorders packets."""
import heapq
import itertools
import random

OVERTAKEN_SECONDS = 0.002


class Lane:
    def __init__(self, args, name, counts):
        self._args, self._counts = args, counts
        self._random = random.Random(f"{args.seed} {name}")
        self._order = itertools.count()
        self._queue = []

    def _happens(self, what, percent):
        happens = percent > 0 and self._random.random() * 100 < percent
        self._counts[what] += happens
        return happens

    def put(self, packet, now):
        args = self._args
        if self._happens("dropped", args.tunnel_drop):
            return
        due = now + args.tunnel_delay / 2000
        due += OVERTAKEN_SECONDS * self._happens("reordered", args.tunnel_reorder)
        for _ in range(1 + self._happens("repeated", args.tunnel_repeat)):
            heapq.heappush(self._queue, (due, next(self._order), packet))

    def next_due(self):
        return self._queue[0][0] if self._queue else float("inf")

    def take(self, now):
        """Yields the packets that have crossed by now."""
        while self._queue and self._queue[0][0] <= now:
            yield heapq.heappop(self._queue)[2]
