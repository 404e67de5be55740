"""How often `follow` is right, on a server whose requests say which they are."""

import identity
from bench.measure import print_table

REQUESTS = 2_000
TARGETS = {1: 100, 8: 95}


def run(folder):
    def percent_right(design, clients):
        wrong = identity.wrongly_followed(identity.record(folder, design, clients, REQUESTS))
        return 100 - 100 * len(wrong) / REQUESTS

    rows = {design: [percent_right(design, clients) for clients in TARGETS]
            for design in identity.DESIGNS}
    columns = list(zip(*rows.values()))
    print_table(("design", *[f"% right, {clients} at once" for clients in TARGETS]),
                *[(design, *(f"{value:.2f}" for value in row)) for design, row in rows.items()],
                ("all", *(f"{sum(column) / len(column):.2f}" for column in columns)))
    return all(min(column) >= target for column, target in zip(columns, TARGETS.values()))
