"""Nanoseconds added to a lock call, beside a preload that only calls unw_backtrace."""

import os

import harness
from bench.measure import build, check_lossless, medians, print_table

ROUNDS = 1_000_000
DEPTH = 32
# Label, distinct stacks, threads, and how many times cheaper than unwinding Heddle must be.
CASES = [
    ("1 stack", 1, 1, 5.0),
    ("4,096 stacks", 4096, 1, 1.3),
]


def ns_per_call(result):
    return float(result.stdout.split()[0])


def added_costs(storm, baseline, trace, paths, threads):
    command = (storm, ROUNDS, DEPTH, paths, threads)

    def recorded():
        result = harness.record(trace, *command)
        check_lossless(trace, 2 * ROUNDS * threads)
        return ns_per_call(result)

    bare, unwinding, heddle = medians(
        lambda: ns_per_call(harness.run(*command)),
        lambda: ns_per_call(harness.run(*command, env={**os.environ, "LD_PRELOAD": baseline})),
        recorded)
    return bare, unwinding - bare, heddle - bare


def run(folder):
    storm = build("lock-storm.c", folder)
    baseline = f"{build('unwind-only.c', folder)}.so"
    rows = []
    met = True
    for label, paths, threads, required in CASES:
        bare, unwinding, heddle = added_costs(storm, baseline, folder / "storm.heddle", paths,
                                              threads)
        rows.append((label, bare, unwinding, heddle, unwinding / heddle, required))
        met &= unwinding / heddle > required
    print_table((f"depth {DEPTH}", "bare call", "unwind-only adds", "Heddle adds", "times less",
                 "required"), *rows)
    return met
