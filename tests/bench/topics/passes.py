"""`explain` and `locks` on a long recording of omniORB, and with many waiters on one mutex.

Loads go by the clock, since the passes use several processors. Growth goes by instructions.
"""

import functools
import time

import harness
from bench.measure import build, instructions_of, medians, print_table, usage
from bench.topics.scale import ORB_EVENTS, record_orb

EVENTS = 7_700_000
MOST_LOADS, GOAL_LOADS = 2.5, 1.5
MOST_MEGABYTES = 430
WAITERS = 1_200, 12_000
MOST_GROWTH = 12


def seconds(trace, command):
    start = time.monotonic()
    usage(trace, command)
    return time.monotonic() - start


def long_recording(folder):
    trace = record_orb(folder / "orb", EVENTS // (ORB_EVENTS - 1), least_events=EVENTS).trace
    scripts = {"explain": f"explain {folder}/page.svg", "locks": "locks",
               "requestAt, with no target": "requestAt *::dispatch; requests --limit 1"}
    load, *times = medians(*(functools.partial(seconds, trace, script)
                             for script in ("stats", *scripts.values())))
    load_cpu, load_bytes = usage(trace, "stats")
    rows = [(name, own / load, cpu / load_cpu, size // 10**6)
            for (name, script), own in zip(scripts.items(), times)
            for cpu, size in [usage(trace, script)]]
    print_table((f"{harness.info(trace)['events']:,} events", "loads", "in CPU time", "MB"), *rows,
                (f"the load, {load:.2f} s", 1.0, 1.0, load_bytes // 10**6),
                ("target", MOST_LOADS, "", MOST_MEGABYTES), ("goal", GOAL_LOADS, "", ""))
    explain, locks, _ = rows
    return max(explain[1], locks[1]) <= MOST_LOADS and explain[-1] <= MOST_MEGABYTES


def many_waiters(folder):
    program = build("waiters.c", folder)
    few, many = traces = [folder / f"{count}.heddle" for count in WAITERS]
    for trace, count in zip(traces, WAITERS):
        harness.record(trace, program, count)
        locks, = harness.graphsh_json(trace, "locks")
        assert locks[0]["contended"] > 0.9 * count, locks[0]["contended"]
    rows = [(script.split()[0], instructions_of(many, script) / instructions_of(few, script))
            for script in ("locks", "deadlocks", f"explain {folder}/page.svg")]
    print()
    print_table(("ten times the waiters", "times the instructions"), *rows, ("target", MOST_GROWTH))
    return all(growth <= MOST_GROWTH for _, growth in rows)


def run(folder):
    return all([long_recording(folder), many_waiters(folder)])
