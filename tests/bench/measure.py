"""What benchmark topics share."""

import os
import re
import statistics
import subprocess
from pathlib import Path

from harness import GRAPHSH, compile_program, info, run, started

PROGRAMS = Path(__file__).parent / "programs"


def build(name, folder):
    return compile_program(PROGRAMS / name, folder / Path(name).stem)


def medians(*contenders, repeats=5):
    """The median of what each function returns. They take turns, so a busy spell hits all alike."""
    rounds = [[contender() for contender in contenders] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*rounds)]


def check_lossless(trace, least_events):
    """A recorder that drops events is cheap for the wrong reason. Returns the trace's summary."""
    summary = info(trace)
    assert summary["complete"] and summary["lost"] == 0, summary
    assert summary["events"] >= least_events, summary
    return summary


def command_usage(*command, statuses=(0,), **options):
    """CPU seconds and peak bytes."""
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with started(*command, **quiet, **options) as process:
        _, status, used = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in statuses, command
    return used.ru_utime + used.ru_stime, used.ru_maxrss * 1024


def peak_bytes(*command):
    """For a small program, whose peak as a child of Python would be Python's own."""
    return 1024 * int(run("/usr/bin/time", "--format=%M", *command).stderr.splitlines()[-1])


def instructions(*command):
    """How many a command runs. Unlike its time, that varies with neither caches nor neighbours."""
    # Valgrind's data segment is small, and malloc can fail where that ends. This keeps it out.
    environment = {**os.environ, "GLIBC_TUNABLES": "glibc.malloc.top_pad=16777216"}
    counter = "valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"
    report = run(*counter, *command, env=environment, timeout=None).stderr
    return int(re.search(r"I +refs: +([\d,]+)", report)[1].replace(",", ""))


def instructions_of(trace, commands):
    """Without those of graphsh's start, which would hide growth."""
    return instructions(GRAPHSH, trace, "-e", commands) - instructions(GRAPHSH, "--version")


def usage(trace, commands):
    return command_usage(GRAPHSH, trace, "-e", commands)


def print_table(*rows):
    """The first row is the heading. Floats get one decimal."""
    cells = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row]
             for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for label, *figures in cells:
        print(label.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), sep="  ")
