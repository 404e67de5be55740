"""Nanoseconds added to a lock call, beside a preload that only calls unw_backtrace."""

import os

import harness
from bench.measure import build, check_lossless, medians, print_table

ROUNDS, DEPTH, REPEATS = 1_000_000, 32, 9
# Label, distinct stacks, and how many times cheaper than unwinding Heddle must be.
CASES = [("1 stack", 1, 10.0), ("4,096 stacks", 4096, 2.5)]
MOST_TIMES_WITHOUT_RSEQ = 2.0


def ns_per_call(result):
    return float(result.stdout.split()[0])


def added_costs(storm, baseline, trace, paths):
    """The bare call's time, and what unwinding adds, and Heddle with and without rseq."""
    command = (storm, ROUNDS, DEPTH, paths, 1)

    def recorded(**variables):
        result = harness.record(trace, *command, env={**os.environ, **variables})
        check_lossless(trace, 2 * ROUNDS)
        return ns_per_call(result)

    bare, *others = medians(
        lambda: ns_per_call(harness.run(*command)),
        lambda: ns_per_call(harness.run(*command, env={**os.environ, "LD_PRELOAD": baseline})),
        recorded, lambda: recorded(GLIBC_TUNABLES="glibc.pthread.rseq=0"), repeats=REPEATS)
    return bare, *(other - bare for other in others)


def run(folder):
    storm = build("lock-storm.c", folder)
    baseline = f"{build('unwind-only.c', folder)}.so"
    rows = []
    met = True
    for label, paths, required in CASES:
        bare, unwinding, heddle, without = added_costs(storm, baseline, folder / "storm.heddle",
                                                       paths)
        rows.append((label, bare, unwinding, heddle, unwinding / heddle, required,
                     without / heddle, MOST_TIMES_WITHOUT_RSEQ))
        met &= unwinding / heddle > required and without / heddle <= MOST_TIMES_WITHOUT_RSEQ
    print_table((f"depth {DEPTH}", "bare call", "unwind-only adds", "Heddle adds", "times less",
                 "required", "times more without rseq", "at most"), *rows)
    return met
