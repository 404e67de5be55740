"""The cost of --sample 997, and the shares that it finds, beside perf record --call-graph dwarf."""

import re
import statistics

import harness
from bench.measure import medians, print_table

HZ = 997
ROUNDS = 60
SHARES = {"seventy": 70.0, "twenty": 20.0, "ten": 10.0}
MOST_SLOWER_PERCENT = 5.0
MOST_POINTS_OFF = 3.0


def seconds(*command):
    return float(re.search(r"seconds: (.*)", harness.run(*command).stdout)[1])


def heddle_shares(trace):
    sampling = harness.info(trace)["sampling"]
    assert sampling["lost"] == sampling["throttled"] == 0, sampling
    [rows] = harness.graphsh_json(trace, "top G --limit 0")
    totals = {row["name"]: row["total"] for row in rows}
    return [100 * totals[f"::{name}"] / totals["::main"] for name in SHARES]


def perf_shares(data):
    stacks = [set(stack.split()) for stack in
              harness.run("perf", "script", "-i", data, "-F", "ip,sym").stdout.split("\n\n")]
    total = sum("main" in stack for stack in stacks)
    return [100 * sum(name in stack for stack in stacks) / total for name in SHARES]


def run(folder):
    split = harness.compile_program(harness.ROOT / "tests/sampling/programs/split.c",
                                    folder / "split"), ROUNDS
    trace, data = folder / "split.heddle", folder / "perf.data"
    found = {trace: [], data: []}

    def measure(file, shares, *recorder):
        time = seconds(*recorder, "-o", file, "--", *split)
        found[file].append(shares(file))
        return time

    bare, heddle, perf = medians(
        lambda: seconds(*split),
        lambda: measure(trace, heddle_shares, harness.HEDDLE, "record", "--sample", HZ),
        lambda: measure(data, perf_shares, "perf", "record", "--no-buildid-cache", "-e",
                        "task-clock:u", "-F", HZ, "--call-graph", "dwarf"))
    ours, theirs = ([statistics.median(column) for column in zip(*found[file])] for file in found)
    slower = 100 * (heddle / bare - 1)
    print_table((f"at {HZ} Hz", "% slower", "file, KB", *(f"% in {name}" for name in SHARES)),
                ("Heddle", slower, trace.stat().st_size / 1000, *ours),
                ("perf", 100 * (perf / bare - 1), data.stat().st_size / 1000, *theirs),
                ("required", MOST_SLOWER_PERCENT, "", *SHARES.values()))
    return slower <= MOST_SLOWER_PERCENT and all(
        abs(own - other) <= MOST_POINTS_OFF
        for others in (SHARES.values(), theirs) for own, other in zip(ours, others))
