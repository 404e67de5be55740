"""Peak resident kilobytes while recording, with ten times the work."""

import re

import harness
from bench.measure import build, check_lossless, medians, print_table

ROUNDS = 1_000_000
THREADS = 4_000
MOST_GROWTH = 1.1


def peak_kilobytes(result):
    return int(re.search(r"^VmHWM:\s*(\d+)", result.stdout, re.MULTILINE)[1])


def collector_peak(storm, trace, rounds):
    result = harness.record(trace, "sh", "-c", '"$@" && cat /proc/$PPID/status', "sh",
                            storm, rounds, 32, 4096, 1)
    check_lossless(trace, 2 * rounds)
    return peak_kilobytes(result)


def shim_peak(program, trace, threads):
    """What the program has resident beyond what it has alone, the shared memory included."""
    recorded = peak_kilobytes(harness.record(trace, program, threads))
    assert check_lossless(trace, 100 * threads)["threads"] == threads + 1
    return recorded - peak_kilobytes(harness.run(program, threads))


def run(folder):
    trace = folder / "memory.heddle"
    rows = []
    met = True
    for label, peak, source, size in [
            (f"collector, {2 * ROUNDS:,} events", collector_peak, "lock-storm.c", ROUNDS),
            (f"shim, {THREADS:,} short threads", shim_peak, "short-threads.c", THREADS)]:
        program = build(source, folder)
        once, tenfold = medians(lambda: peak(program, trace, size),
                                lambda: peak(program, trace, 10 * size), repeats=3)
        rows.append((label, once, tenfold, f"{tenfold / once:.2f}", MOST_GROWTH))
        met &= tenfold / once <= MOST_GROWTH
    print_table(("", "once", "ten times", "ratio", "at most"), *rows)
    return met
