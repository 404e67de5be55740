"""The CPU time of the shim and of the collector, against that of the server that they record.

A shared machine's speed varies far more than the few percent in question. So perf samples each run,
and Heddle's samples are counted against the server's own in that same run.
"""

import collections
import os
import signal
import time
from pathlib import Path

import harness
from bench.measure import check_lossless

SAMPLES_PER_S = 10_000

Shares = collections.namedtuple("Shares", "shim collector")  # as fractions of the server's own time


def count_shares(data, start_s, end_s):
    """A sample in the kernel belongs to the code that made the system call. The pool's threads are
    left out: they name functions, which is done once however many requests follow."""
    script = harness.run("perf", "script", "-i", data, "-F", "comm,ip,dso", "--no-inline",
                         "--time", f"{start_s:.6f},{end_s:.6f}").stdout
    counts = collections.Counter()
    for sample in script.strip().split("\n\n"):
        thread, _, place = sample.strip().partition("\n")
        if thread.startswith("heddle"):
            counts["collector"] += 1
        elif not thread.startswith("pool"):
            counts["shim" if harness.SHIM.name in place or "heddle-probes" in place
                   else "server"] += 1
    return Shares(counts["shim"] / counts["server"], counts["collector"] / counts["server"])


def measure_shares(folder, recorder, load, requests):
    """`recorder` is a heddle and its flags."""
    heddle, flags = recorder
    trace, data = folder / "server.heddle", folder / "perf.data"
    perf = ("perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "-e", "cpu-clock",
            "-F", SAMPLES_PER_S, "-k", "monotonic", "--call-graph", "fp,1", "--user-callchains",
            "-o", data)
    with load(folder, (*perf, heddle, *harness.recorder(trace, *flags)[1:])) as (process, send):
        send(requests // 10)  # The shim learns the stacks.
        start_s = time.monotonic()
        send(requests)
        end_s = time.monotonic()
        recorder = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        os.kill(int(recorder), signal.SIGTERM)
        process.wait(harness.TIMEOUT_S)
    check_lossless(trace, 2 * requests)
    return count_shares(data, start_s, end_s)
