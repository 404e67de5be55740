"""A hit leaves what the program has set for SIGTRAP as it was."""

from pathlib import Path

import pytest

import harness
from attach.attached import attached, step, subject, under

SOURCE = Path(__file__).parent / "programs/sigtrap.c"


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.parametrize("case", ["all_blocked", "only_it_blocked", "all_others_blocked",
                                  "in_handlers", "caught_elsewhere", "ignored"])
def test_masks_and_actions_survive_hits(program, trace, case, flags):
    harness.record(trace, program(SOURCE, *flags), case, flags=["--at", "watched"])
    assert harness.graphsh_json(trace, "put watched A; count A") == [3]


@pytest.mark.parametrize("case", ["attached_catching", "attached_ignoring"])
def test_what_was_set_before_an_attach_is_there_after_it(program, trace, case):
    with subject(program(SOURCE), case) as process:
        with attached(process.pid, trace, "--at", "watched") as calls:
            assert [step(process, "c") for _ in range(2)] == ["done"] * 2
        assert step(process, "c") == "done"
    assert len(under(calls, "watched")) == 2
