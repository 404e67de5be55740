"""A hit may come before the shim knows a thread, or after it has seen the thread's end."""

from pathlib import Path

import pytest

import harness

LIVES = Path(__file__).parent / "programs/lives.c"


def roots(trace, script):
    members = harness.graphsh_json(trace, f"{script} G; list G")[-1]
    return [member["name"] for member in members if member["caller"] is None]


@pytest.mark.parametrize("function", ["_setjmp", "__ctype_init", "__call_tls_dtors", "madvise"])
def test_a_thread_has_one_root_and_its_creator(program, trace, function):
    harness.record(trace, program(LIVES), "threads", flags=["--at", f"{function}@libc"])
    calls = [call for call in harness.calls(trace) if call["tid"] != call["pid"]]
    assert len({call["thread"] for call in calls if call["name"] == f"::{function}"}) == 2
    assert [call["name"] for call in calls].count("::pthread_start_thread") == 2
    assert roots(trace, "fuse pthread_create pthread_start_thread") == ["::__libc_start_main"]


def test_a_child_that_is_first_met_at_a_hit_has_its_creator(program, trace):
    harness.record(trace, program(LIVES), "child", flags=["--at", "watched"])
    [[link]] = harness.graphsh_json(trace, "why __libc_start_main")
    assert link["kind"] == "fork"
