"""spin checks reservation.pml. `make soak` adds the larger cases."""

import os
import re
from pathlib import Path

import pytest

from harness import run

MODEL = Path(__file__).with_name("reservation.pml")

# Clients, hosts, failures, and for client c the mask of its candidates and how many it wants.
BOTH_WANT_BOTH = 2, 2, 1, "3", "2"
SMALL_CASES = {
    "one client wants both hosts, and two want one each": (3, 2, 0, "3 - c", "1 + !c"),
    "two clients want any two of three hosts": (2, 3, 0, "7", "2"),
}
CASES = {**SMALL_CASES, "two clients want both hosts, with a failure": BOTH_WANT_BOTH}
if "HEDDLE_ROUNDS" in os.environ:
    CASES |= {
        "two clients want both hosts, with two failures": (2, 2, 2, "3", "2"),
        "three clients want both hosts": (3, 2, 0, "3", "2"),
        "three clients want overlapping pairs, with a failure": (3, 3, 1, "7 - (1 << c)", "2"),
        "two clients want any two of three hosts, with a failure": (2, 3, 1, "7", "2"),
    }


def verify(folder, case, flaw=None):
    """The verifier's report, from an exhaustive search under weak fairness."""
    names = "CLIENTS", "HOSTS", "FAILURES", "CANDIDATES(c)", "WANTED(c)"
    lines = [f"#define {name} ({value})" for name, value in zip(names, case)]
    lines += [f"#define {flaw}"] if flaw else []
    (folder / "case.pml").write_text("\n".join([*lines, MODEL.read_text()]))
    run("spin", "-a", "case.pml", cwd=folder)
    is_quick = flaw or case in SMALL_CASES.values()
    run("gcc", "-O0" if is_quick else "-O1", "-w", "-DNFAIR=3", "pan.c", "-o", "pan", cwd=folder)
    return run("./pan", "-a", "-f", "-w20", cwd=folder, timeout=1800).stdout


@pytest.mark.parametrize("case", CASES)
def test_exclusion_order_and_completion_hold(tmp_path, case):
    report = verify(tmp_path, CASES[case])
    assert "errors: 0" in report, report
    assert not re.search("Search not completed|too small", report), report


@pytest.mark.parametrize("flaw, finding", [
    ("WITHOUT_LINE", "acceptance cycle"),  # each takes one host and gives it back, for ever
    ("WITHOUT_LEASE", "acceptance cycle"),  # a dead client keeps its host
    ("WITHOUT_HANGING_UP", "assertion violated"),  # one whose lease ran out still gives orders
])
def test_the_checks_notice_a_missing_part_of_the_protocol(tmp_path, flaw, finding):
    assert f"pan:1: {finding}" in verify(tmp_path, BOTH_WANT_BOTH, flaw)
