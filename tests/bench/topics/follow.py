"""How often `follow` is right, on a server whose requests say which they are; and how its cost
grows with the trace."""

import harness
import identity
from bench.measure import (GRAPHSH, build, check_lossless, command_usage, medians, peak_bytes,
                           print_table)

REQUESTS = 2_000
TARGETS = {1: 100, 8: 99.7}

SHAPES = ("pool", "connections", "threads", "crowd")
SIZES = (4_000, 40_000)  # requests; the larger crowd has 800 descriptors
FOLLOWS = 20_000  # enough to stand out from the time of loading
MOST_GROWTH = 2  # of the cost of one request


def is_right(folder):
    def percent_right(design, clients):
        verdict = identity.judge(identity.record(folder, design, clients, REQUESTS))
        assert not verdict.wrong_without_doubt, design
        return 100 - 100 * len(verdict.wrong) / REQUESTS

    rows = {design: [percent_right(design, clients) for clients in TARGETS]
            for design in identity.DESIGNS}
    columns = list(zip(*rows.values()))
    print_table(("design", *[f"% right, {clients} at once" for clients in TARGETS]),
                *[(design, *(f"{value:.2f}" for value in row)) for design, row in rows.items()],
                ("all", *(f"{sum(column) / len(column):.2f}" for column in columns)))
    return all(min(column) >= target for column, target in zip(columns, TARGETS.values()))


def costs(program, folder, shape, requests):
    """CPU microseconds and bytes for each request that is found, and microseconds for a follow."""
    trace, script = folder / "conversations.heddle", folder / "follows.gsh"
    harness.record(trace, program, shape, requests)
    check_lossless(trace, 4 * requests)
    [shapes] = harness.graphsh_json(trace, "requests --shapes")
    found = sum(row["count"] for row in shapes)
    assert found >= requests - 1  # the program may end before the last write returns
    script.write_text("".join(f"follow {i * found // FOLLOWS} R\n" for i in range(FOLLOWS)))

    one = GRAPHSH, trace, "-e", "follow 0 R"
    once, often = medians(lambda: command_usage(*one)[0],
                          lambda: command_usage(GRAPHSH, trace, "-f", script)[0], repeats=3)
    return (1e6 * once / requests, peak_bytes(*one) / requests,
            1e6 * (often - once) / FOLLOWS)


def is_linear(folder):
    program = build("conversations.c", folder)
    rows, verdicts = [], []
    for shape in SHAPES:
        small, large = (costs(program, folder, shape, requests) for requests in SIZES)
        names = ("CPU µs a request", "bytes a request", "CPU µs a follow")
        rows += [(f"{shape}, {name}", a, b, b / a) for name, a, b in zip(names, small, large)]
        verdicts += [b <= MOST_GROWTH * a for a, b in zip(small, large)]
    print_table(("", *(f"{requests:,} requests" for requests in SIZES), "growth"), *rows)
    return all(verdicts)


def run(folder):
    return all([is_right(folder), is_linear(folder)])
