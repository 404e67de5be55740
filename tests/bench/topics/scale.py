"""graphsh on large traces: beside uftrace, its memory, and how every command's cost grows.

Times are CPU time, the least of a few runs. The commands come from graphsh's own table, and each
runs as its example does, so a new one is measured without a change here.
"""

import json
import math
import os
import signal
from pathlib import Path
from typing import NamedTuple

import harness
from bench.measure import (PROGRAMS, build, check_lossless, command_usage, instructions_of,
                           print_table)

EVENTS = 10_000_000
THREE_OPERATORS = "put pthread_mutex_lock L; backward L G; absPatern pthread_start_thread L"
LEAST_SPEEDUP, GOAL_SPEEDUP = 2, 10
MOST_BYTES, GOAL_BYTES = 64, 24
MOST_GROWTH = 12
MOST_OF_LOAD = {"operator": 0.25, "report": 0.5}
MOST_REPORT_BYTES = 8
MOST_SECONDS = 20  # after which a command is ended, and has missed
STATUSES = 0, 1, -signal.SIGKILL  # a `check` may fail

ORB_EVENTS = 49  # for each request, in client and server together
# The arguments of shaped-server, for about 2 million invocations with `tenths` at 10.
SHAPES = {
    "wide": lambda tenths: (1, 1, 8, 100_000 * tenths),
    "deep": lambda tenths: (1, 200 * tenths, 1000, 1),
    "threads": lambda tenths: (1000 * tenths, 1, 8, 90),
    "paths": lambda tenths: (1, 5000 * tenths, 32, 1),
}

# Examples are gentle, so each operator has work on most of the trace too. Beforehand, L holds the
# lock calls, T the threads' roots, and D all.
SETUP = "put pthread_mutex_* L; put pthread_start_thread T; copy G D"
OPERATORS = {
    "put": ("put *lock* D", "put /.*(send|unlock).*/ D", "put *'t*-*7 D"),
    "forward": ("copy T D; forward D G",),
    "backward": ("copy L D; backward D G",),
    "forwN": ("copy T D; forwN 20 D G",),
    "backN": ("copy L D; backN 20 D G",),
    "add": ("add L D",),
    "exclude": ("exclude L D",),
    "keep": ("keep L D",),
    "remove": ("remove *lock* D",),
    "abstract": ("abstract L D",),
    "absPatern": ("absPatern *lock* D",),
    "fuse": ("fuse pthread_create pthread_start_thread D",),
    "unfuse": ("unfuse D",),
    "copy": ("copy L D",),
    "select": ("select D --from 1ms", "select D --thread 1"),
    "simplify": ("simplify D",),
    "keepStacks": ("keepStacks L D",),
    "dropStacks": ("dropStacks L D",),
    "dropBefore": ("dropBefore T D",),
}
REPORTS = ("top", "top --by wait", "top --by bytes", "callers pthread_mutex_lock", "threads")
# Whole graphs, for the commands whose examples take a part.
WHOLE = ("tree G", "diff G G", "locks G")
# What else sums a whole graph by call path.
BY_PATH = ("diff G G", "export G all.folded", "export G all.pprof", "boxes G",
           "compact G 1; boxes G", "compact G 1; expand libc G; tree G")
# Each command runs this often in one process, so that it stands out from the load's own spread.
TIMES = 6


class Cost(NamedTuple):
    seconds: float
    bytes: int


class Input(NamedTuple):
    trace: Path  # in a folder of its own, with the name that the examples use
    invocations: int

    def cost(self, commands, runs=1):
        def once():
            with open(script) as stdin:
                return Cost(*command_usage(
                    "prlimit", f"--cpu={MOST_SECONDS}", "--core=0", harness.GRAPHSH, self.trace,
                    statuses=STATUSES, stdin=stdin, cwd=script.parent))

        script = self.trace.with_name("commands.gsh")
        script.write_text(commands)
        return min(once() for _ in range(runs))


def record(folder, *command, least_events=1, **options):
    folder.mkdir()
    trace = folder / "server.heddle"
    harness.record(trace, *command, **options)
    check_lossless(trace, least_events)
    return Input(trace, *harness.graphsh_json(trace, "count G"))


def record_orb(folder, requests, least_events=1):
    return record(folder, harness.ROOT / "samples/omniorb/pair.sh", harness.BUILD / "samples",
                  folder / "hello.ior", least_events=least_events,
                  env={**os.environ, "REQUESTS": str(requests)})


def uftrace_seconds(folder, *storm):
    """It records the calls into libc of the same program."""
    program = harness.compile_program(PROGRAMS / "lock-storm.c", folder / "storm-pg", "-pg")
    harness.run("uftrace", "record", "--no-event", program, *storm, cwd=folder)
    report = "uftrace", "report", "--no-pager", "--output-fields=call"
    rows = [row.split() for row in harness.run(*report, cwd=folder).stdout.splitlines()[2:]]
    assert sum(int(calls) for calls, *_ in rows) >= EVENTS, rows
    return min(command_usage(*report, cwd=folder)[0] for _ in range(3))


def beside_uftrace(folder):
    storm, one_stack = build("lock-storm.c", folder), (EVENTS // 2, 8, 1, 1)
    inputs = {
        "one stack": record(folder / "one", storm, *one_stack, least_events=EVENTS),
        "8 threads, 4 stacks": record(folder / "eight", storm, EVENTS // 16, 8, 4, 8,
                                      least_events=EVENTS),
        "omniORB": record_orb(folder / "orb", EVENTS // (ORB_EVENTS - 1), least_events=EVENTS),
    }
    peer = uftrace_seconds(folder, *one_stack)
    rows = []
    for name, source in inputs.items():
        cost = source.cost(THREE_OPERATORS, runs=5)
        rows.append((name, f"{source.invocations:,}", f"{cost.seconds:.2f}", peer / cost.seconds,
                     cost.bytes / source.invocations))
    print_table((f"{EVENTS:,} events", "invocations", "seconds", "× uftrace", "bytes each"), *rows,
                ("uftrace report", "", f"{peer:.2f}", "", ""),
                ("target", "", "", LEAST_SPEEDUP, MOST_BYTES),
                ("goal", "", "", GOAL_SPEEDUP, GOAL_BYTES))
    return all(speedup >= LEAST_SPEEDUP and size <= MOST_BYTES for *_, speedup, size in rows)


def best_of(measure, most):
    """Noise only adds time, so a figure over the limit gets two more tries."""
    figure = measure()
    for _ in range(2):
        if most < figure < 4 * most:
            figure = min(figure, measure())
    return figure


def print_figures(heading, names, figures, most, digits=1):
    """`figures` has a list for each label. Returns whether all are within the limit."""
    print()
    print_table((f"{heading}; at most {most}", *names),
                *((label, *(f"{figure:.{digits}f}{' !' if figure > most else '  '}"
                            for figure in row)) for label, row in figures.items()))
    return all(figure <= most for row in figures.values() for figure in row)


def shares_of_load(kind, scripts, inputs):
    """What an analysis finds once, such as the causes, is left to the table of growth."""
    def share(source, script, load):
        once, often = (source.cost(f"{SETUP};" + f"copy G D; {script};" * times).seconds
                       for times in (1, 1 + TIMES))
        return max(often - once, 0) / TIMES / load

    most = MOST_OF_LOAD[kind]
    loads = {source: source.cost("stats", runs=5).seconds for source in inputs.values()}
    figures = {script: [best_of(lambda: share(source, script, load), most)
                        for source, load in loads.items()] for script in scripts}
    return print_figures(f"each {kind}, of the load", inputs, figures, most, digits=2)


def memory(inputs):
    def each(script):
        return [source.cost(script).bytes / source.invocations for source in inputs.values()]

    scripts = {"three operators": THREE_OPERATORS,
               **{script: script for script in (*REPORTS, *BY_PATH)}}
    met = print_figures("peak bytes an invocation", inputs,
                        {label: each(script) for label, script in scripts.items()}, MOST_BYTES)
    wide = inputs["wide"]
    loaded = wide.cost("stats").bytes
    extra = {script: [max(wide.cost(script).bytes - loaded, 0) / wide.invocations]
             for script in (*REPORTS, "diff G G", *OPERATORS["select"])}
    return print_figures("more bytes an invocation", ["wide"], extra, MOST_REPORT_BYTES) and met


def growth(scripts, small, large):
    def ratio(name, script):
        whole, tenth = (inputs[name].cost(script).seconds for inputs in (large, small))
        return whole / tenth if whole < 0.9 * MOST_SECONDS else math.inf

    figures = {label: [best_of(lambda: ratio(name, script), MOST_GROWTH) for name in large]
               for label, script in scripts.items()}
    return print_figures("time for ten times the input", large, figures, MOST_GROWTH)


def growth_in_names(folder):
    def profile(names):
        path = folder / f"{names}.folded"
        path.write_text("".join(f"main;serve;function_{i} 1\n" for i in range(names)))
        return path

    small, large = (instructions_of(profile(names), "stats") for names in (100_000, 1_000_000))
    return print_figures("instructions for ten times the names", ["folded"],
                         {"load": [large / small]}, MOST_GROWTH)


def record_shapes(folder, server, tenths):
    inputs = {name: record(folder / f"{name}-{tenths}", server, *arguments(tenths))
              for name, arguments in SHAPES.items()}
    assert all(source.invocations > 180_000 * tenths for source in inputs.values()), inputs
    return {**inputs, "omniORB": record_orb(folder / f"orb-{tenths}", 2000 * tenths)}


def run(folder):
    table = json.loads(harness.graphsh("--json", "-e", "help").stdout)
    server = build("shaped-server.c", folder)
    small, large = (record_shapes(folder, server, tenths) for tenths in (1, 10))
    operators = [script for command in table if command["topic"] == "Operators"
                 for script in OPERATORS.get(command["name"], [command["example"]])]
    scripts = {command["name"]: command["example"] for command in table
               if command["topic"] != "Static analysis"}
    scripts.update({script: script for script in WHOLE})
    scripts["all operators, on most of it"] = ";".join([SETUP, *operators])
    return all([beside_uftrace(folder), memory(large),
                shares_of_load("operator", operators, large),
                shares_of_load("report", REPORTS, large), growth(scripts, small, large),
                growth_in_names(folder)])
