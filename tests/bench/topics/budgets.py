"""What check and cost take beside loading, and how that grows."""

import harness
from bench.measure import build, check_lossless, medians, print_table, usage

COMMANDS = ("check locks G > 0", "check deadlocks", "model example; cost",
            "model example; cost --by function", "model example; top --by cost")
LOCKS, MOST_GROWTH = 5_000_000, 12


def costs(storm, trace, locks):
    """CPU seconds: the load's, then each command's with its load."""
    harness.record(trace, storm, locks, 8, 1, 1)
    check_lossless(trace, locks)
    return medians(*(lambda script=script: usage(trace, script)[0]
                     for script in ("stats", *COMMANDS)), repeats=3)


def run(folder):
    storm = build("lock-storm.c", folder)
    load, *large = costs(storm, folder / "large.heddle", LOCKS)
    _, *small = costs(storm, folder / "small.heddle", LOCKS // 10)
    rows = [(command, (seconds - load) / load, seconds / less)
            for command, seconds, less in zip(COMMANDS, large, small)]
    print_table(("command", "of the load", "10× the input"), *rows)
    return all(growth <= MOST_GROWTH for _, _, growth in rows)
