"""The CPU time that messages, arrival times and context pointers add to a recorded server.

A shared machine's speed varies far more than the 2% in question. So perf samples each run, and
Heddle's samples are counted against the server's own in that same run.
"""

import collections
import contextlib
import os
import signal
import statistics
import time
from pathlib import Path

import harness
import servers
from bench.measure import check_lossless, print_table

# The last release, which records none of the three.
BASELINE = "b0723522a1591476c257dbeaba58ae5543ef9371"
REPEATS, SAMPLES_PER_S = 5, 10_000
MOST_PERCENT = 2.0

Shares = collections.namedtuple("Shares", "shim collector")  # as fractions of the server's own time


@contextlib.contextmanager
def redis(folder, under):
    with servers.redis(folder, under=under) as server:
        yield server.process, lambda requests: harness.run(
            "redis-benchmark", "-p", server.port, "-n", requests, "-c", 8, "-t", "set")


def nginx_of(size, http2=False):
    @contextlib.contextmanager
    def nginx(folder, under):
        starting = servers.nginx(folder, under=under, workers=1, listen="http2" if http2 else "",
                                 settings="sendfile off; keepalive_requests 1000000;")
        (folder / "www/page").write_bytes(bytes(size))
        with starting as server:
            yield server.process, lambda requests: harness.run(
                "h2load", *(() if http2 else ("--h1",)), "-n", requests, "-c", 8,
                f"http://127.0.0.1:{server.port}/page")

    return nginx


@contextlib.contextmanager
def omniorb(folder, under):
    with servers.sample("hello", folder, under=under) as server:
        yield server.process, server.ask


LOADS = (("Redis", redis, 100_000), ("nginx, 600 bytes", nginx_of(600), 40_000),
         ("omniORB", omniorb, 30_000), ("nginx, 4 MB", nginx_of(4 << 20), 400),
         ("nginx, 4 MB by HTTP/2", nginx_of(4 << 20, http2=True), 200))


def build_baseline(folder):
    archive, source = folder / "baseline.tar", folder / "baseline"
    source.mkdir()
    harness.run("git", "-C", harness.ROOT, "archive", "-o", archive, BASELINE)
    harness.run("tar", "-xf", archive, "-C", source)
    harness.make(f"-j{os.cpu_count()}", "build/bin/heddle", "build/lib/libheddle.so",
                 folder=source, timeout=900)
    return source / "build/bin/heddle"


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


def measure(folder, recorder, load, requests):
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


def compare(folder, baseline, load, requests, repeats=REPEATS):
    """The percentages that shim and collector add, their sum, and its lowest and highest."""
    added = []
    for _ in range(repeats):
        before, after = (measure(folder, recorder, load, requests)
                         for recorder in (baseline, (harness.HEDDLE, ())))
        added.append(Shares(*(100 * (new - old) / (1 + sum(before))
                              for old, new in zip(before, after))))
    totals = list(map(sum, added))
    return *map(statistics.median, (*zip(*added), totals)), min(totals), max(totals)


def run(folder):
    os.chmod(folder, 0o755)  # Started by root, nginx serves as nobody.
    baseline = build_baseline(folder), ()
    rows = [(label, *compare(folder, baseline, load, requests)) for label, load, requests in LOADS]
    print_table(("% more CPU time", "shim", "collector", "both", "lowest", "highest", "at most"),
                *((*row, MOST_PERCENT) for row in rows))
    return all(both <= MOST_PERCENT for *_, both, _, _ in rows)
