"""Microseconds for a system call watched from outside, with its stack, beside strace -f -k."""

import re
import resource
import subprocess

import harness
from attach.attached import attaching
from bench.measure import build, check_lossless, medians, print_table

DEPTH = 32
CALLS = 100_000
STRACE_CALLS = 2_000
REQUIRED = 5.0


def microseconds(*command):
    """A call's time in the program, and the CPU time of all processes for each call."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = harness.run(*command).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return float(re.search(r"ns per call: (.*)", output)[1]) / 1000, seconds * 1e6 / command[-2]


def run(folder):
    program = build("deep-writes.c", folder)
    trace, log = folder / "calls.heddle", folder / "strace.txt"

    def bare():
        return microseconds(program, CALLS, DEPTH)

    def by_strace():
        costs = microseconds("strace", "-f", "-k", "-o", log, program, STRACE_CALLS, DEPTH)
        assert log.read_text().count("\n > ") >= STRACE_CALLS * DEPTH
        return costs

    def by_heddle():
        costs = microseconds(*harness.recorder(trace, "--syscalls"), program, CALLS, DEPTH)
        assert check_lossless(trace, CALLS)["cut_stacks"] == 0
        return costs

    def beside_heddle():
        with harness.started("cat", stdin=subprocess.PIPE) as other, attaching(
                other.pid, trace, "--syscalls"):
            return bare()

    plain, strace, heddle, bystander = medians(bare, by_strace, by_heddle, beside_heddle, repeats=3)
    ratios = [(theirs - own) / (ours - own) for own, theirs, ours in zip(plain, strace, heddle)]
    print_table((f"µs a call, at depth {DEPTH}", "in the program", "CPU in all"),
                ("untraced", *(f"{cost:.2f}" for cost in plain)),
                ("untraced, while another is watched", *(f"{cost:.2f}" for cost in bystander)),
                ("Heddle", *(f"{cost:.2f}" for cost in heddle)), ("strace -f -k", *strace),
                ("times less added", *ratios), ("required", REQUIRED, REQUIRED))
    return min(ratios) >= REQUIRED
