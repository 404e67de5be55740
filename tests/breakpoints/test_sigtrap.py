"""A hit leaves what the program has set for SIGTRAP as it was."""

import signal
from pathlib import Path

import pytest

import harness
from attach.attached import attached, step, subject, under
from breakpoints.mechanisms import BREAKPOINTS, by_both

SOURCE = Path(__file__).parent / "programs/sigtrap.c"


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.parametrize("case", ["all_blocked", "only_it_blocked", "all_others_blocked",
                                  "in_handlers", "caught_elsewhere", "ignored"])
def test_masks_and_actions_survive_hits(program, trace, case, flags):
    harness.record(trace, program(SOURCE, *flags), case, flags=["--at", "watched"], **BREAKPOINTS)
    assert harness.graphsh_json(trace, "put watched A; count A") == [3]


def test_the_programs_own_sigtrap_reaches_its_handler_while_other_threads_hit(program, trace):
    harness.record(trace, program(SOURCE), "raised_during_hits", flags=["--at", "watched"],
                   **BREAKPOINTS)


def test_a_trap_of_its_own_with_sigtrap_blocked_still_kills_it(program, trace):
    harness.heddle("record", "-o", trace, "--at", "watched", "--", program(SOURCE),
                   "trap_while_blocked", status=128 + signal.SIGTRAP, cwd=trace.parent,
                   **BREAKPOINTS)


@pytest.mark.parametrize("case", ["attached_catching", "attached_ignoring"])
@by_both
def test_what_was_set_before_an_attach_is_there_after_it(program, trace, case, how):
    with subject(program(SOURCE), case, **how) as process:
        with attached(process.pid, trace, "--at", "watched") as calls:
            assert [step(process, "c") for _ in range(2)] == ["done"] * 2
        assert step(process, "c") == "done"
    assert len(under(calls, "watched")) == 2
