"""A hit may come before the shim knows a thread, or after it has seen the thread's end."""

from pathlib import Path

import pytest

import harness
from breakpoints.mechanisms import BREAKPOINTS, PROBES, by_both

LIVES = Path(__file__).parent / "programs/lives.c"


def roots(trace, script):
    members = harness.graphsh_json(trace, f"{script} G; list G")[-1]
    return [member["name"] for member in members if member["caller"] is None]


# Probes do not record what libc calls in a new thread before the start routine.
@pytest.mark.parametrize("function, how", [
    *((function, BREAKPOINTS) for function in ("_setjmp", "__ctype_init")),
    *((function, how) for function in ("__call_tls_dtors", "madvise")
      for how in (PROBES, BREAKPOINTS))])
def test_a_thread_has_one_root_and_its_creator(program, trace, function, how):
    harness.record(trace, program(LIVES), "threads", flags=["--at", f"{function}@libc"], **how)
    calls = [call for call in harness.calls(trace) if call["tid"] != call["pid"]]
    assert len({call["thread"] for call in calls if call["name"] == f"::{function}"}) == 2
    assert [call["name"] for call in calls].count("::pthread_start_thread") == 2
    assert roots(trace, "fuse pthread_create pthread_start_thread") == ["::__libc_start_main"]


@by_both
def test_a_child_that_is_first_met_at_a_hit_has_its_creator(program, trace, how):
    harness.record(trace, program(LIVES), "child", flags=["--at", "watched"], **how)
    [[link]] = harness.graphsh_json(trace, "why __libc_start_main")
    assert link["kind"] == "fork"
