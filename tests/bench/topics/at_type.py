"""Watching one class's method, beside watching every method of that name."""

import harness
from bench.measure import build, check_lossless, medians, print_table

REQUESTS = 1_000
TASKS_PER_REQUEST = 20


def run(folder):
    program = build("same-name.cpp", folder)
    choices = [("--at-type", "Handler"), ("--at", "*::run")]
    traces = [folder / "by-type.heddle", folder / "by-name.heddle"]

    def microseconds(which):
        result = harness.record(traces[which], program, REQUESTS, flags=choices[which])
        check_lossless(traces[which], REQUESTS)
        return float(result.stdout) / 1000

    costs = medians(lambda: microseconds(0), lambda: microseconds(1), repeats=3)
    hits = [harness.graphsh_json(trace, "put *::run R; count R")[0] for trace in traces]
    print_table(("", "calls recorded", "µs a request", "ratio"),
                *[(" ".join(choice), count, cost, cost / costs[0])
                  for choice, count, cost in zip(choices, hits, costs)])
    return hits == [REQUESTS, REQUESTS * (1 + TASKS_PER_REQUEST)] and costs[0] < costs[1]
