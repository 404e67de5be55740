"""Nanoseconds added to a watched call, beside uftrace's patched entry and exit without a stack."""

import re

import harness
from bench.measure import build, check_lossless, medians, print_table

CALLS = 2_000_000
DEPTH = 32
# Heddle's cost as a share of uftrace's.
REQUIRED, GOAL = 1.0, 0.5
STORM_ROUNDS = 200_000


def ns_per_call(result):
    return float(result.stdout.split()[0])


def one_function(folder):
    command = build("watched-calls.c", folder), CALLS, DEPTH
    trace = folder / "calls.heddle"

    def by_uftrace():
        result = harness.run("uftrace", "record", "--no-event", "--no-libcall", "-P", "target",
                             *command, cwd=folder)
        report = harness.run("uftrace", "report", "--no-pager", "--output-fields=call", cwd=folder)
        assert re.search(rf"\b{CALLS}\s+target", report.stdout), report.stdout
        return ns_per_call(result)

    def by_heddle():
        result = harness.record(trace, *command, flags=["--at", "target"])
        assert check_lossless(trace, CALLS)["cut_stacks"] == 0
        return ns_per_call(result)

    bare, uftrace, heddle = medians(lambda: ns_per_call(harness.run(*command)), by_uftrace,
                                    by_heddle)
    share = (heddle - bare) / (uftrace - bare)
    print_table((f"depth {DEPTH}", "uftrace adds", "Heddle adds", "share", "required", "goal",
                 "trace bytes a call"),
                ("one function", uftrace - bare, heddle - bare, f"{share:.2f}", REQUIRED, GOAL,
                 trace.stat().st_size / CALLS))
    return share <= REQUIRED


def whole_module(folder):
    command = build("lock-storm.c", folder), STORM_ROUNDS, DEPTH, 4096, 1
    trace = folder / "module.heddle"

    def seconds(function):
        return ns_per_call(function()) * 2 * STORM_ROUNDS / 1e9

    bare, watched = medians(
        lambda: seconds(lambda: harness.run(*command)),
        lambda: seconds(lambda: harness.record(trace, *command, flags=["--at", "*@lock-storm"])))
    calls = check_lossless(trace, 2 * STORM_ROUNDS)["events"]
    print_table(("whole module", "calls", "Heddle adds", "million calls a second",
                 "trace bytes a call"),
                ("4,096 paths", f"{calls:,}", (watched - bare) * 1e9 / calls, calls / watched / 1e6,
                 trace.stat().st_size / calls))


def run(folder):
    met = one_function(folder)
    whole_module(folder)
    return met
