"""What top, callers, threads, select and diff cost beside loading, and how that grows."""

import harness
from bench.measure import build, check_lossless, medians, print_table, usage

COMMANDS = ("top", "top --by wait", "top --by bytes", "callers pthread_mutex_lock", "threads",
            "select D --from 1ms", "select D --thread 1", "diff G G")
MOST_OF_LOAD, MOST_GROWTH, MOST_BYTES = 0.5, 12, 8
# Each command runs this often in one process, so that it stands out from the load's own spread.
TIMES = 4


def costs(trace):
    """The load's CPU seconds, then each command's."""
    scripts = ["stats", *(f"{command};" * TIMES for command in COMMANDS)]
    load, *rest = medians(*(lambda script=script: usage(trace, script)[0] for script in scripts),
                          repeats=3)
    return [load, *((seconds - load) / TIMES for seconds in rest)]


def run(folder):
    storm, short = build("lock-storm.c", folder), build("short-threads.c", folder)
    # Each has about ten million invocations, but for "wide/10" and the threads, with one.
    inputs = {"wide": (storm, 5_000_000, 8, 1, 1), "wide/10": (storm, 500_000, 8, 1, 1),
              "4,096 paths": (storm, 360_000, 32, 4096, 1), "deep": (storm, 10_000, 1000, 4096, 1),
              "10,000 threads": (short, 10_000)}
    traces = {name: folder / f"{index}.heddle" for index, name in enumerate(inputs)}
    for name, command in inputs.items():
        harness.record(traces[name], *command)
        check_lossless(traces[name], command[1])
    seconds = {name: costs(trace) for name, trace in traces.items()}
    small = seconds.pop("wide/10")
    invocations, = harness.graphsh_json(traces["wide"], "count G")
    loaded = usage(traces["wide"], "stats")[1]

    rows, met = [], True
    for index, command in enumerate(COMMANDS, 1):
        loads = 2 if command.startswith("diff") else 1
        shares = [figures[index] / figures[0] / loads for figures in seconds.values()]
        growth = (seconds["wide"][0] + seconds["wide"][index]) / (small[0] + small[index])
        extra = max(usage(traces["wide"], command)[1] - loaded, 0) / invocations
        rows.append((command, *(f"{share:.2f}" for share in shares), growth, extra))
        met &= max(shares) <= MOST_OF_LOAD and growth <= MOST_GROWTH and extra <= MOST_BYTES
    print_table(("of the load", *seconds, "10× the input", "bytes an invocation"), *rows)
    return met
