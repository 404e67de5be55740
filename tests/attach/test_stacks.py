"""A mapping says nothing of where a stack ends."""

from pathlib import Path

import pytest

import harness
from attach.attached import SUBJECT, attached, step, subject, under

STACKS = SUBJECT.with_name("stacks.c")


@pytest.mark.parametrize("case", ["merged", "coroutine_in_heap", "coroutine_in_main_stack",
                                  "main_stack_in_use"])
def test_attaching_needs_no_room_on_a_threads_stack(program, trace, case):
    with subject(program(STACKS), case) as process:
        with attached(process.pid, trace) as calls:
            assert [step(process, "l") for _ in range(2)] == ["done"] * 2
    assert under(calls, "probe_lock")


def test_another_round_leaves_no_more_memory_mapped(program, trace):
    def anonymous_bytes_after_a_round():
        harness.heddle("attach", "-o", trace, "--duration", 0.01, process.pid)
        lines = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
        extents = [line.split()[0].split("-") for line in lines if "/" not in line]
        return sum(int(end, 16) - int(start, 16) for start, end in extents)

    with subject(program(SUBJECT), "steps") as process:
        assert anonymous_bytes_after_a_round() == anonymous_bytes_after_a_round()


def test_the_shim_does_not_take_a_neighbour_for_part_of_a_threads_stack(program, trace):
    harness.record(trace, program(STACKS), "neighbour_unmapped")
    assert len(under(harness.calls(trace), "probe_lock", "::pthread_mutex_lock")) == 2
