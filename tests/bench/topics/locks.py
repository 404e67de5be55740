"""Time of `locks` and `deadlocks` on awkward lock graphs, as a ratio to `objects`."""

import functools
import subprocess
import time

import harness
from bench.measure import build, check_lossless, medians, print_table

ACQUISITIONS = 250_000
SHAPES = ("ordered", "random", "dense", "all-held", "window")
COMMANDS = ("locks", "deadlocks")
MOST_GROWTH = 2  # of a ratio, when the trace grows fourfold


def seconds(trace, command):
    start = time.monotonic()
    harness.graphsh(trace, "-e", command, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


def ratios(program, trace, shape, acquisitions):
    harness.record(trace, program, shape, acquisitions)
    check_lossless(trace, acquisitions)
    peer, *ours = medians(*(functools.partial(seconds, trace, command)
                            for command in ("objects", *COMMANDS)), repeats=3)
    return [own / peer for own in ours]


def run(folder):
    program, trace = build("lock_graphs.c", folder), folder / "locks.heddle"
    rows = []
    for shape in SHAPES:
        once, fourfold = (ratios(program, trace, shape, size * ACQUISITIONS) for size in (1, 4))
        rows += [(f"{command}, {shape}", *pair) for command, *pair in zip(COMMANDS, once, fourfold)]
    print_table(("", f"{ACQUISITIONS:,} acquisitions", "four times"), *rows)
    return all(fourfold <= MOST_GROWTH * once for _, once, fourfold in rows)
