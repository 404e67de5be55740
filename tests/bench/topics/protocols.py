"""The CPU time that messages, arrival times and context pointers add to a recorded server."""

import os
import statistics

import harness
from bench.loads import nginx_of, omniorb, redis
from bench.measure import print_table
from bench.shares import Shares, measure_shares

# The last release, which records none of the three.
BASELINE = "b0723522a1591476c257dbeaba58ae5543ef9371"
REPEATS = 5
MOST_PERCENT = 2.0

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


def compare(folder, baseline, load, requests, repeats=REPEATS):
    """The percentages that shim and collector add, their sum, and its lowest and highest."""
    added = []
    for _ in range(repeats):
        before, after = (measure_shares(folder, recorder, load, requests)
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
