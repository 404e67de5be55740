"""What benchmark topics share."""

import statistics
from pathlib import Path

from harness import compile_program, info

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


def print_table(*rows):
    """The first row is the heading. Floats get one decimal."""
    cells = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row]
             for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for label, *figures in cells:
        print(label.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), sep="  ")
