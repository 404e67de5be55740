"""A probed call has its true end, or a bound that is marked as one."""

import os
import subprocess
from pathlib import Path

import pytest

import harness
from record.recorded import Recorded

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def case(program, trace):
    def record(name, *flags):
        return Recorded(trace, program(PROGRAMS / "call-ends.cpp"), name,
                        flags=["--at", "w_*@call-ends", *flags])
    return record


def ending(call):
    assert "probed" in call["flags"]
    (how,) = {"returned", "bounded"} & set(call["flags"]) or {"unknown"}
    assert (call["end_ns"] is None) == (how == "unknown")
    return how


def endings(recorded):
    return [(call["name"], ending(call)) for call in recorded.calls
            if call["name"].startswith("w_")]


def holds(outer, inner):
    return outer["start_ns"] <= inner["start_ns"] <= inner["end_ns"] <= outer["end_ns"]


def test_each_level_of_a_recursion_ends_after_its_own_last_call(case):
    run = case("recursion")
    levels, marks = run.named("w_recurse"), run.named("w_mark")[::-1]
    assert [ending(call) for call in levels] == 4 * ["returned"]
    assert [call["stack"].count("w_recurse") for call in levels] == [1, 2, 3, 4]
    assert all(map(holds, levels, marks))
    assert all(level["end_ns"] <= later["start_ns"] for level, later in zip(levels[1:], marks))


def test_a_chain_of_tail_jumps_ends_when_its_last_function_returns(case):
    run = case("tail-chain")
    chain = [run.one(name) for name in ("w_first", "w_middle", "w_last")]
    assert [ending(call) for call in chain] == 3 * ["returned"]
    assert ["tail_called" in call["flags"] for call in chain] == [False, True, True]
    assert len({call["end_ns"] for call in chain}) == 1
    assert holds(chain[0], run.one("w_mark"))


def test_a_jump_to_an_unwatched_function_is_bounded_by_the_first_stack_without_it(case):
    run = case("tail-to-unwatched")
    jumper = run.one("w_jumps_out")
    assert ending(jumper) == "bounded"
    assert jumper["end_ns"] == run.one("pthread_mutex_lock", under="lock_deeper")["start_ns"]


def test_the_next_call_from_the_same_place_is_not_taken_for_a_tail_call(case):
    run = case("one-call-site")
    jumper, mark = ("w_jumps_out", "bounded"), ("w_mark", "returned")
    assert endings(run) == [jumper, mark, jumper, jumper, mark]
    assert not any("tail_called" in call["flags"] for call in run.calls)
    _, second, third = run.named("w_jumps_out")
    assert second["end_ns"] == third["start_ns"]


def test_a_jump_to_a_boundary_is_bounded_by_the_return_of_that(case):
    run = case("tail-to-libc")
    assert run.one("w_jumps_to_libc")["end_ns"] == run.one("write")["end_ns"]


def test_calls_that_an_exception_leaves_are_bounded_by_the_handlers_first_call(case):
    run = case("exception")
    assert endings(run) == [("w_catches", "returned"), ("w_passes", "bounded"),
                            ("w_throws", "bounded"), ("w_mark", "returned")]
    assert {run.one(name)["end_ns"] for name in ("w_passes", "w_throws")} == {
        run.one("w_mark")["start_ns"]}


def test_a_call_that_longjmp_leaves_is_bounded_by_its_callers_return(case):
    run = case("longjmp")
    assert endings(run) == [("w_sets_jump", "returned"), ("w_jumps_back", "bounded")]
    assert run.one("w_jumps_back")["end_ns"] == run.one("w_sets_jump")["end_ns"]


def test_a_handler_on_a_higher_stack_ends_nothing_unless_it_jumps_away(case):
    run = case("signals")
    assert endings(run) == [
        ("w_raises", "returned"), ("w_handler", "returned"), ("w_mark", "returned"),
        ("w_raises", "bounded"), ("w_leaving_handler", "bounded"), ("w_jumps_back", "bounded"),
        ("w_mark", "returned")]
    assert holds(run.named("w_raises")[0], run.one("w_handler"))
    assert run.one("w_leaving_handler")["end_ns"] == run.named("w_mark")[1]["start_ns"]


def test_a_start_routine_returns_or_is_bounded_by_its_threads_exit(case):
    run = case("threads")
    assert endings(run) == [("w_runs", "returned"), ("w_exits", "bounded")]
    assert run.one("w_exits")["end_ns"] >= run.one("pthread_exit")["start_ns"]


def test_a_forked_child_does_not_end_its_parents_call(case):
    run = case("fork")
    forker = run.one("w_forks")
    assert ending(forker) == "returned"
    assert {(call["pid"] == forker["pid"], ending(call)) for call in run.named("w_mark")} == {
        (True, "returned"), (False, "returned")}


def test_coroutines_calls_overlap_and_each_has_its_own_end(case):
    run = case("coroutines")
    turns, yields = run.named("w_resumes"), run.named("w_yields")
    assert [ending(call) for call in turns + yields] == 6 * ["returned"]
    for call, began_in, ended_in in zip(yields, turns, turns[2:]):
        assert began_in["start_ns"] <= call["start_ns"] <= began_in["end_ns"]
        assert ended_in["start_ns"] <= call["end_ns"] <= ended_in["end_ns"]


def test_a_coroutine_whose_stack_leads_to_its_threads_is_still_suspended_and_not_gone(case):
    run = case("linked-coroutine")
    assert "main" in run.one("w_suspends")["stack"]
    assert ending(run.one("w_suspends")) == "returned"
    assert holds(run.one("w_suspends"), run.named("w_mark")[0])


def test_a_coroutine_that_changes_threads_gets_no_false_duration(case):
    assert [ending(call) for call in case("migration").named("w_yields")] == ["bounded", "unknown"]


def test_start_at_a_probed_function_records_the_very_next_lock_and_none_before(case):
    run = case("tail-to-unwatched", "--start-at", "w_mark")
    (lock,) = run.named("pthread_mutex_lock")
    assert "lock_deeper" not in lock["stack"]


def test_an_exit_after_lost_events_gives_only_a_bound(program, trace):
    """The first w_outer's return is lost with the second's entry, at the same address."""
    command = *harness.recorder(trace, "--at", "w_*@floods"), program(PROGRAMS / "floods.c")
    with harness.started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        def go_on():
            os.write(recorder.stdin.fileno(), b"x")
        recorder.stdout.readline()
        with harness.suspended(recorder):
            go_on()
            recorder.stdout.readline()
        harness.wait_for(lambda: harness.info(trace)["lost"], "the gap")
        go_on()
        assert recorder.wait(harness.TIMEOUT_S) == 0
    calls = [call for call in harness.calls(trace) if call["name"].startswith("::w_")]
    assert [ending(call) for call in calls if call["name"] == "::w_outer"] == ["bounded"]
    assert ending(calls[-1]) == "returned"


@pytest.mark.parametrize("flags, calls", [([], 10_000), (["--verify-stacks"], 20)])
def test_a_probe_keeps_every_register_the_flags_and_errno(program, trace, flags, calls):
    harness.record(trace, program(PROGRAMS / "kept-registers.c"), calls,
                   flags=["--at", "w_idle", *flags])
    idle = [call for call in harness.calls(trace) if call["name"] == "::w_idle"]
    assert [ending(call) for call in idle] == 3 * calls * ["returned"]


def test_more_functions_than_a_trace_has_boundaries_keep_their_names_and_ends(program, trace):
    harness.record(trace, program(PROGRAMS / "many-functions.c"),
                   flags=["--at", "w_*@many-functions"])
    calls = [call for call in harness.calls(trace) if call["role"] == "function"]
    assert [(call["name"], call["stack"][-2:], ending(call)) for call in calls] == [
        (f"::w_{number}", ["::main", f"::w_{number}"], "returned") for number in range(70_000)]
