"""A replay takes at most 1.5 times as long as its recording, given real work between the locks."""

import statistics
import time

import harness
from bench.measure import build, print_table

TARGET = 1.5
# Rounds of hashing between two locks, and whether that counts as real work.
WORK = {100_000: True, 10_000: True, 1_000: False}


def timed(*command):
    start = time.monotonic()
    result = harness.run(*command)
    return time.monotonic() - start, result


def seconds(trace, *command):
    """Of a recording and of its replay, with heddle's own start and end."""
    recording, recorded = timed(*harness.recorder(trace), *command)
    replay, replayed = timed(harness.HEDDLE, "replay", trace, "--", *command)
    assert replayed.stdout == recorded.stdout and "replayed all" in replayed.stderr, replayed.stderr
    return recording, replay


def run(folder):
    ledger, rows, is_met = build("ledger.c", folder), [], True
    for work, is_real in WORK.items():
        pairs = [seconds(folder / "trace", ledger, work) for _ in range(5)]
        ratio = statistics.median(replay / recording for recording, replay in pairs)
        rows.append((f"{work:,}", *(1000 * statistics.median(column) for column in zip(*pairs)),
                     f"{ratio:.2f}", TARGET if is_real else "-"))
        is_met &= ratio <= TARGET or not is_real
    print_table(("rounds between locks", "recording, ms", "replay, ms", "ratio", "target"), *rows)
    return is_met
