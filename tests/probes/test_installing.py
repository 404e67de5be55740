"""Probes go in without ptrace where they can, come out again, and give way to breakpoints."""

import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

import harness
from attach.attached import attached, attaching, is_free, step, subject
from record.recorded import Recorded

SOURCE = Path(__file__).parent / "programs/installing.c"
OTHERS = Path(__file__).parents[1] / "breakpoints/programs"


@pytest.fixture
def installing(program):
    return program(SOURCE)


@pytest.fixture
def plugin(program):
    return program(OTHERS / "plugin.c", "-DWORK=work")


def watch(trace, patterns, *command):
    flags = [word for pattern in patterns for word in ("--at", pattern)]
    return Recorded(trace, *command, flags=flags, verify=False, clean=False)


def hits(calls):
    return Counter((call["name"].removeprefix("::"),
                    "probe" if "probed" in call["flags"] else "breakpoint")
                   for call in calls if call["role"] == "function")


def test_a_program_with_probes_has_no_tracer_and_finds_its_state_as_it_was(installing, plugin,
                                                                           trace):
    run = watch(trace, ["load", "work"], installing, "looking", plugin)
    assert (run.facts, run.notes) == ({"traced": 0}, [])
    assert hits(run.calls) == {("load", "probe"): 1, ("work", "probe"): 2}


def test_a_named_function_that_cannot_take_a_probe_gets_a_breakpoint(installing, plugin, trace):
    run = watch(trace, ["load", "work", "unprobeable"], installing, "looking", plugin)
    assert run.facts == {"traced": 1}
    assert "1 function of installing cannot take a probe, and needs a breakpoint" in run.stderr
    assert hits(run.calls) == {("load", "probe"): 1, ("work", "probe"): 2,
                               ("unprobeable", "breakpoint"): 1}


def test_a_whole_module_gets_no_breakpoints(installing, plugin, trace):
    run = watch(trace, ["*@installing"], installing, "looking", plugin)
    assert run.facts == {"traced": 0} and "left out unless --at names" in run.stderr
    assert hits(run.calls)["load", "probe"] == 1 and not run.named("unprobeable")


def test_a_library_that_is_loaded_again_has_its_probes_again_and_no_more_stubs(installing, plugin,
                                                                               trace):
    run = watch(trace, ["work"], installing, "reloading", plugin)
    assert hits(run.calls) == {("work", "probe"): 80}
    # The stubs and their patches, for the first place and the one that the library then keeps.
    assert run.facts["mappings"] <= 4 and not run.facts["traced"]


@pytest.mark.parametrize("case", ["filtering", "denying"])
def test_what_is_loaded_once_new_code_is_forbidden_gets_breakpoints(installing, plugin, trace,
                                                                    case):
    run = watch(trace, ["load", "work"], installing, case, plugin)
    assert re.search("needs a breakpoint.*forbids new executable memory", run.stderr)
    assert hits(run.calls) == {("load", "probe"): 1, ("work", "breakpoint"): 2}


@pytest.mark.parametrize("filtered", ["program", "heddle"])
@pytest.mark.parametrize("flags", [[], ["--at", "load", "--at", "work"]], ids=["default", "at"])
def test_an_inherited_filter_is_never_provoked(installing, plugin, trace, filtered, flags):
    launcher, recorder = (installing, "launching_filtered"), harness.recorder(trace, *flags)
    words = (*recorder, *launcher) if filtered == "program" else (*launcher, *recorder)
    done = harness.run(*words, installing, "looking", plugin)
    assert f"fact traced {int(bool(flags))}" in done.stdout
    assert ("forbids new executable memory" in done.stderr) == bool(flags)
    assert hits(harness.calls(trace)) == (
        {("load", "breakpoint"): 1, ("work", "breakpoint"): 2} if flags else {})


def test_the_programs_unwinder_passes_through_a_stub(installing, trace):
    run = watch(trace, ["load"], installing, "unwinding")
    assert run.facts == {"unwound": 1} and hits(run.calls) == {("load", "probe"): 1}


def test_a_vforked_static_program_is_followed(program, trace):
    static = program(OTHERS / "scenes.c", "-static", "-DSTATIC")
    run = watch(trace, ["watched"], "dash", "-c", f"{static} order; exit")
    assert hits(run.calls) == {("watched", "breakpoint"): 3}


def test_an_attach_moves_a_thread_that_a_signal_interrupted_in_the_patched_bytes(installing, trace):
    with subject(installing, "interrupted") as process:
        with attached(process.pid, trace, "--at", "load") as calls:
            assert is_free(process.pid)
            assert [step(process, "c") for _ in range(2)] == ["done"] * 2
    assert hits(calls) == {("load", "probe"): 1}


def test_each_detach_restores_the_code_and_each_attach_reuses_the_stubs(installing, trace):
    with subject(installing, "spinning") as process:
        for _ in range(4):
            with attaching(process.pid, trace, "--at", "load") as heddle:
                assert step(process, "c") == "patched 2"
                assert harness.stop(heddle, signal.SIGINT) == 0
            assert step(process, "c") == "original 2"


@pytest.mark.parametrize("others", [[], ["--at", "unprobeable"]],
                         ids=["alone", "with a breakpoint"])
def test_the_jumps_come_out_when_heddle_is_killed(installing, trace, others):
    with subject(installing, "spinning") as process:
        with attaching(process.pid, trace, "--at", "load", *others) as heddle:
            assert step(process, "c") == "patched 2" and is_free(process.pid) == (not others)
            heddle.kill()
        harness.wait_for(lambda: step(process, "c") == "original 2" and is_free(process.pid))


def test_the_next_attach_takes_out_what_a_killed_helper_left(installing, trace):
    with subject(installing, "spinning") as process:
        with attaching(process.pid, trace, "--at", "load") as heddle:
            [helper] = Path(f"/proc/{heddle.pid}/task/{heddle.pid}/children").read_text().split()
            with harness.suspended(heddle):
                os.kill(int(helper), signal.SIGKILL)
                heddle.kill()
            # This ends when both have.
            heddle.stderr.read()
        assert step(process, "c") == "patched 2"
        with attached(process.pid, trace):
            assert step(process, "c") == "original 2"


def test_a_library_whose_code_the_loader_relocates_gets_breakpoints(program, installing, trace):
    plugin = program(OTHERS / "plugin.c", "-DWORK=work", "-fno-pic", "-mcmodel=large",
                     "-Wl,-z,notext")
    run = watch(trace, ["work"], installing, "looking", plugin)
    assert "the loader relocates its code" in run.stderr
    assert hits(run.calls) == {("work", "breakpoint"): 2}


def test_a_library_is_loaded_though_heddle_is_stopped_and_the_trace_says_so(installing, plugin,
                                                                            trace):
    with subject(*harness.recorder(trace, "--at", "work"), installing, "prompted",
                 plugin) as heddle:
        with harness.suspended(heddle):
            assert step(heddle, "c") == "done"
    assert any("could not reach Heddle" in note["text"] for note in harness.info(trace)["notes"])


@pytest.mark.parametrize("others, kind", [([], "probe"), (["--at", "main"], "breakpoint")],
                         ids=["same stubs", "other stubs"])
def test_a_thread_that_is_left_in_a_stub_never_meets_other_stubs_jumps(installing, trace, others,
                                                                       kind):
    with subject(installing, "interrupted_later") as process:
        with attached(process.pid, trace, "--at", "load"):
            assert step(process, "c") == "ready"
        with attached(process.pid, trace, "--at", "load", *others) as calls:
            assert [step(process, "c") for _ in range(2)] == ["done"] * 2
    assert hits(calls) == {("load", kind): 1}
