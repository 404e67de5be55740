"""How `topology`'s instructions grow with ten times the threads, and ten times the messages."""

import harness
from bench.measure import build, check_lossless, instructions_of, print_table

MOST_GROWTH = 12
# Threads, and messages from each.
INPUTS = {"threads": ((5_000, 2), (50_000, 2)), "messages": ((4, 25_000), (4, 250_000))}


def costs(trace, program, threads, messages):
    """Of the load alone, and with the command."""
    harness.record(trace, program, threads, messages)
    check_lossless(trace, 2 * threads * messages)
    found, = harness.graphsh_json(trace, "topology")
    assert sum(edge["messages"] for edge in found["edges"]) == threads * messages
    assert sum(node["instances"] for node in found["nodes"]) == threads + 1
    return instructions_of(trace, "stats"), instructions_of(trace, "topology")


def run(folder):
    program, rows = build("messengers.c", folder), []
    for name, sizes in INPUTS.items():
        (_, small), (load, large) = (costs(folder / f"{name}-{index}.heddle", program, *size)
                                     for index, size in enumerate(sizes))
        rows.append((name, large / small, large / load))
    print_table(("ten times the", "times as many", "times the load alone"), *rows)
    return all(growth <= MOST_GROWTH for _, growth, _ in rows)
