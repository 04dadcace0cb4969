"""What the phone was asked (log.ndjson) and what really happened on it (truth.ndjson)."""
import json
import os
import time


class Journal:
    def __init__(self, directory):
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._log = os.open(os.path.join(directory, "log.ndjson"), flags, 0o644)
        self._truth = os.open(os.path.join(directory, "truth.ndjson"), flags, 0o644)

    def log(self, event, **fields):
        _append(self._log, {"event": event, **fields, "time": time.time()})

    def truth(self, kind, **fields):
        _append(self._truth, {"type": kind, **fields})


def _append(descriptor, record):
    # One write for each line, so that threads never interleave.
    os.write(descriptor, json.dumps(record, separators=(",", ":"), default=repr).encode() + b"\n")
