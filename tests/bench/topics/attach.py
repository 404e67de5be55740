"""Nanoseconds added to a lock call after heddle attach, beside heddle record."""

import subprocess

import harness
from attach.attached import attaching
from bench.measure import build, check_lossless, medians, print_table

ROUNDS = 2_000_000
DEPTH = 32
MOST_RATIO = 1.2


def added_costs(storm, trace, paths):
    command = (storm, ROUNDS, DEPTH, paths, 1)

    def ns_per_call(output):
        return float(output.split()[0])

    def recorded():
        output = harness.record(trace, *command).stdout
        check_lossless(trace, 2 * ROUNDS)
        return ns_per_call(output)

    def attached():
        with harness.started(*command, "wait", stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            with attaching(process.pid, trace) as heddle:
                output = process.communicate("", harness.TIMEOUT_S)[0]
                assert heddle.wait(harness.TIMEOUT_S) == 0
        check_lossless(trace, 2 * ROUNDS)
        return ns_per_call(output)

    bare, *costs = medians(lambda: ns_per_call(harness.run(*command).stdout), recorded, attached,
                           repeats=7)
    return [cost - bare for cost in costs]


def run(folder):
    storm = build("lock-storm.c", folder)
    rows = []
    met = True
    for label, paths in (("1 stack", 1), ("4,096 stacks", 4096)):
        record, attach = added_costs(storm, folder / "storm.heddle", paths)
        rows.append((label, record, attach, f"{attach / record:.2f}", MOST_RATIO))
        met &= attach / record <= MOST_RATIO
    print_table((f"depth {DEPTH}", "record adds", "attach adds", "ratio", "at most"), *rows)
    return met
