"""kdt's benchmarks. Name some parts, or none for all. Exits 1 if a target is missed."""
import os
import subprocess
import sys
import tempfile

import big_app
import commands
import disk
import filters
import frames
import gauges
import live
import measure
import sampling
import spans
import stats
import watch


def tunnel(_folder):
    if subprocess.run([sys.executable, "-B", os.path.dirname(__file__) + "/tunnel.py"]).returncode:
        measure.missed.append("tunnel")


PARTS = {"speed": filters.speed, "scaling": filters.scaling, "gauges": gauges.gauges,
         "stacks": sampling.stacks, "recording": sampling.recording, "cache": sampling.cache,
         "spans": spans.spans, "frames": frames.frames,
         "stats": stats.stats, "zstd": filters.zstd, "size": filters.size, "live": live.live,
         "archive": live.archive, "tunnel": tunnel, "disk": disk.disk,
         "show": commands.show_trace, "watch": watch.show_watch, "trend": commands.trend,
         "compare": big_app.compare}

if not set(sys.argv[1:]) <= set(PARTS):
    sys.exit(f"usage: make bench [BENCH='{' '.join(PARTS)}']")
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory(prefix="kdt-bench.") as folder:
        PARTS[name](folder)
sys.exit(f"missed: {'; '.join(measure.missed)}" if measure.missed else 0)
