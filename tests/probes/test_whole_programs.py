"""The programs that break tracers run as ever with probes on all of their code and of libc's."""

import re

import pytest

import harness
from record.recorded import PROGRAMS
from record.test_ordinary_programs import EXPECTATIONS


@pytest.mark.parametrize("name", EXPECTATIONS)
def test_runs_as_ever_and_each_call_is_recorded_once(program, trace, name):
    (source,) = PROGRAMS.glob(f"{name}.c*")
    done = harness.record(trace, program(source, "-O2", "-fomit-frame-pointer"),
                          flags=["--at", f"*@{name}", "--at", "*@libc"])
    assert done.stdout == f"{name} ok\n"
    summary = harness.info(trace)
    assert (summary["complete"], summary["lost"]) == (True, 0)
    assert summary["boundaries"]["::probe_lock"] == int(
        re.search(r"// probe_lock: (\d+)", source.read_text())[1])


def test_the_base_of_a_coroutines_stack_is_not_taken_for_a_function(program, trace):
    done = harness.record(trace, program(PROGRAMS / "control-flow.c"), "coroutine_returns",
                          flags=["--verify-stacks", "--at", "*@libc"])
    assert re.search(r"verified \d\d+ stacks .*: 0 differed", done.stderr), done.stderr
    assert [call["stack"] for call in harness.calls(trace) if call["name"] == "::exit"] == [
        ["::__start_context", "::exit"]]
