"""The times of a mutex's calls give the order in which threads held it."""

import collections

import harness
from record.recorded import PROGRAMS


def test_holds_do_not_overlap_and_are_in_the_programs_own_order(program, trace):
    said = harness.record(trace, program(PROGRAMS / "holders.c")).stdout
    edges = collections.defaultdict(list)
    for call in harness.calls(trace):
        if call["role"] in ("lock", "unlock") and call["result"] == 0:
            edges[call["object"]].append((call["end_ns"], call["tid"], call["role"]))
    for line in said.splitlines():
        mutex, *holders = map(int, line.split())
        recorded = [edge[1:] for edge in sorted(edges[mutex], key=lambda edge: edge[0])]
        assert recorded == [(tid, role) for tid in holders for role in ("lock", "unlock")]
    assert len(said.splitlines()) == 100
