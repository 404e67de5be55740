"""A window of a long trace, and the search for its slowest request, as the trace grows.

The longer trace has a billion events, and takes 1.1 GB of disk. EVENTS in the environment sets
another number. The server is made up (tests/tools/long_trace.c), so its slowest request is known.
"""

import json
import os
import time

import harness
from bench.measure import print_table

EVENTS = int(float(os.environ.get("EVENTS", "1e9")))
REQUEST_EVENTS = 28
MOST_SEARCH_BYTES = 2e9
MOST_WINDOW_GROWTH = 1.25  # in memory; in time, twice
WINDOW = "--from", "-110ms", "--to", "-10ms"


def measure(trace, *words):
    """The output, CPU seconds, seconds by the clock, and peak bytes."""
    began = time.monotonic()
    result = harness.run("/usr/bin/time", "--format=%U %S %M", harness.GRAPHSH, trace, "--json",
                         *words, timeout=3600)
    user, system, peak = map(float, result.stderr.splitlines()[-1].split())
    return json.loads(result.stdout), user + system, time.monotonic() - began, 1024 * peak


def measure_length(folder, events):
    trace = folder / "long.heddle"
    made = harness.run(harness.BUILD / "tests/tools/long_trace", trace, events // REQUEST_EVENTS,
                       "default", timeout=3600)
    slow = sorted((int(line.split()[1]) for line in made.stdout.splitlines()), reverse=True)
    window = min((measure(trace, *WINDOW, "-e", "requests --shapes") for _ in range(3)),
                 key=lambda cost: cost[1])
    listed = measure(trace, "-e", "requests --slowest")
    drawn = measure(trace, "-e", f"explain {folder / 'slowest.svg'} slowest")
    assert [row["duration_ns"] for row in listed[0][:len(slow)]] == slow
    assert "dawdle" in drawn[0]["summary"]
    size = trace.stat().st_size
    trace.unlink()
    return size, {"a window of 0.1 s": window, "requests --slowest": listed,
                  "explain slowest": drawn}


def run(folder):
    lengths = {events: measure_length(folder, events) for events in (EVENTS // 10, EVENTS)}
    print_table(("", "million events", "file MB", "CPU s", "clock s", "peak MB"), *(
        (name, events // 10**6, size / 1e6, f"{cpu:.2f}", f"{clock:.2f}", peak / 1e6)
        for events, (size, costs) in lengths.items()
        for name, (_, cpu, clock, peak) in costs.items()))
    (short, *_), (long, *searches) = (costs.values() for _, costs in lengths.values())
    return (long[1] <= 2 * short[1] and long[3] <= MOST_WINDOW_GROWTH * short[3]
            and all(search[3] <= MOST_SEARCH_BYTES for search in searches))
