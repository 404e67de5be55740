"""What export and the filters cost beside loading, and how that grows."""

import harness
from bench.measure import build, check_lossless, medians, print_table, usage

COMMANDS = (*(f"export G /dev/null --format {name}"
              for name in ("folded", "pprof", "perfetto", "chrome")),
            "source only touch", "source drop pthread_mutex_unlock", "source nostd",
            "source noalloc", "source nostartup")
ROUNDS = 5_000_000
MOST_GROWTH, MOST_BYTES = 12, 8


def run(folder):
    storm, large, small = build("lock-storm.c", folder), folder / "large", folder / "small"
    for trace, rounds in (large, ROUNDS), (small, ROUNDS // 10):
        harness.record(trace, storm, rounds, 8, 1, 1)
        check_lossless(trace, 2 * rounds)
    invocations, = harness.graphsh_json(large, "count G")
    loaded = usage(large, "stats")[1]

    rows, met = [], True
    for command in COMMANDS:
        load, whole, tenth = medians(lambda: usage(large, "stats")[0],
                                     lambda: usage(large, command)[0],
                                     lambda: usage(small, command)[0], repeats=3)
        extra = max(usage(large, command)[1] - loaded, 0) / invocations
        rows.append((command, f"{whole / load - 1:.2f}", whole / tenth, extra))
        met &= whole / tenth <= MOST_GROWTH and extra <= MOST_BYTES
    print_table(("", "of the load", "10× the input", "bytes an invocation"), *rows)
    return met
