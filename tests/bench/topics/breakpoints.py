"""Microseconds for one --at hit at a breakpoint, beside gdb's break, bt and continue."""

import re

import harness
from bench.measure import build, check_lossless, medians, print_table
from breakpoints.mechanisms import BREAKPOINTS

DEPTH = 32
HITS = 10_000
GDB_HITS = 100
REQUIRED = 50.0
# The function, and what Heddle must do with its first instruction.
CASES = [("target", "emulated"), ("stepped", "run out of line")]


def microseconds(result, column):
    return float(re.search(r"ns per call: (.*)", result.stdout)[1].split()[column]) / 1000


def costs(program, folder, function, column):
    trace, script = folder / "hits.heddle", folder / "hits.gdb"
    script.write_text(f"break {function}\ncommands\nbt\ncontinue\nend\nrun\n")

    def by_gdb():
        result = harness.run("gdb", "-nx", "-batch", "-x", script, "--args", program, GDB_HITS,
                             DEPTH)
        assert result.stdout.count(f"#{DEPTH + 1} ") == GDB_HITS + 1, result.stdout
        return microseconds(result, column)

    def by_heddle():
        result = harness.record(trace, program, HITS, DEPTH, flags=["--at", function],
                                **BREAKPOINTS)
        assert check_lossless(trace, HITS)["cut_stacks"] == 0
        return microseconds(result, column)

    return medians(by_gdb, by_heddle)


def run(folder):
    program = build("deep-calls.c", folder)
    rows = []
    for column, (function, label) in enumerate(CASES):
        gdb, heddle = costs(program, folder, function, column)
        rows.append((label, gdb, heddle, gdb / heddle, REQUIRED))
    print_table((f"depth {DEPTH}, first instruction", "gdb", "Heddle", "times less", "required"),
                *rows)
    return all(row[3] >= REQUIRED for row in rows)
