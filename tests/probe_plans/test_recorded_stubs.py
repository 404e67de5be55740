"""How a recording shows a stack that passes through a stub."""

import harness
from probe_plans.applying import PROGRAMS


def test_a_handler_that_interrupts_a_stub_stands_on_its_function(program, trace):
    done = harness.record(trace, program(PROGRAMS / "locks_in_stubs.c"),
                          flags=["--at", "watched", "--verify-stacks"])
    locks = [call["stack"] for call in harness.calls(trace)
             if call["name"] == "::pthread_mutex_lock"]
    assert len(locks) == int(done.stdout) >= 4
    assert {(*stack[-5:-3], stack[-2]) for stack in locks} == {("::main", "::watched", "::on_step")}
    assert "differs" not in done.stderr + harness.heddle("info", trace).stdout
