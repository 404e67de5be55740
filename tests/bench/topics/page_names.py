"""The share of the lines on real servers' pages that have a name or a hint."""

import re
from collections import Counter

import harness
from bench.measure import print_table
from real import recording
from real.rigs import RIGS
from real.truth import Truth
from viz.pages import explain

SERVERS = {"memcached": "memcached", "nginx": "nginx-proxy", "Apache": "mod_proxy",
           "PostgreSQL": "postgresql", "Ice": "ice", "ZeroMQ": "zeromq"}
TARGET_PERCENT = 90
KINDS = ("symbol", "inferred", "hint", "only a lock", "neither")


def kind_of(line, page):
    """A slot's number is no name, and a source file counts as a hint."""
    if "no symbol" not in line.tooltip:
        return "symbol"
    if not re.search(r"::v?fn_", line.label):
        return "inferred"
    beside = " ".join(text for mark in page.marks if mark.tooltip == line.tooltip
                      for text in mark.texts)
    if re.search(r"(calls|may reach) pthread_mutex_lock\b(?!,)", beside) and ".c" not in beside:
        return "only a lock"
    hints = r"“|calls \S|has code of |may reach |serves |\.c"
    return "hint" if re.search(hints, beside) else "neither"


def count_lines(traces, folder):
    """On the typical page of each operation."""
    requests, = harness.graphsh_json(traces[-1], "requests")
    lines = Counter()
    for number, operation in enumerate(sorted({each["operation"] or "*" for each in requests})):
        page = explain(traces[-1:], folder / f"{number}.svg", f'--operation "{operation}"')
        lines.update(kind_of(box, page) for box in page.boxes if "'t" in box.tooltip)
    return lines


def run(folder):
    rows = []
    for label, rig in SERVERS.items():
        recording.record(RIGS[rig], folder / rig, rounds=10)
        traces = [folder / rig / trace for trace in Truth.load(folder / rig).traces]
        lines = count_lines(traces, folder / rig)
        rows.append((label, *(lines[kind] for kind in KINDS),
                     100 - 100 * lines["neither"] / lines.total()))
    print_table(("lines", *KINDS, "% named or hinted"), *rows)
    return all(row[-1] >= TARGET_PERCENT for row in rows)
