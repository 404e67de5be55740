"""Programs that jump, switch stacks, end oddly or confine themselves are unharmed, and the stacks
recorded of them are true."""

import os
import random
import re

import pytest

import harness
from record.recorded import MAIN, PROGRAMS, Recorded

SOURCE = PROGRAMS / "control-flow.c"
PROBE = ["probe_lock", "pthread_mutex_lock"]
NO_RSEQ = {**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
SYSCALLS = {"fstat": 5, "mremap": 25, "getpid": 39, "socket": 41, "getppid": 110, "fstatfs": 138,
            "prctl": 157, "gettid": 186}

either_way_of_publishing = pytest.mark.parametrize("env", [None, NO_RSEQ], ids=["rseq", "no-rseq"])


@pytest.fixture
def case(program, trace):
    return lambda *words, **options: Recorded(trace, program(SOURCE), *words, **options)


def stacks(calls):
    return [call["stack"] for call in calls]


def test_a_stack_that_breaks_a_long_habit_is_not_taken_for_the_usual_one(case):
    chance, paths = random.Random(1), []
    for _ in range(40):
        habit = ["".join(chance.choices("lr", k=chance.choice([2, 5]))) for _ in range(3)]
        paths += habit * chance.choice([1, 3, 70])
    run = case("take_paths", *paths, verify=False)
    turns = ["".join(name[0] for name in stack if name in ("left", "right"))
             for stack in stacks(run.probes)]
    assert turns == ["l" + path for path in paths]
    assert [stack[:-1] for stack in stacks(run.named("pthread_mutex_unlock", under="left"))] == [
        stack[:-1] for stack in stacks(run.probes)]


def test_a_call_left_by_a_jump_never_returns_and_the_next_does(case):
    run = case("jump_out_of_a_blocked_call")
    assert [call["result"] for call in run.named("recv")] == [None, 1]
    (stack,) = stacks(run.probes)
    assert stack[:4] == [*MAIN, "jump_out_of_a_blocked_call", "recv"]
    assert stack[-4:] == ["[signal]", "jump_out", *PROBE] and stack.count("recv") == 1


@either_way_of_publishing
@pytest.mark.parametrize("verify", [False, True])
def test_jumps_out_of_wrappers_lose_no_call_and_show_no_frame_of_the_shim(case, env, verify):
    run = case("jump_out_of_busy_wrappers", env=env, verify=verify)
    assert len(run.probes_under("main", "[signal]", "jump_out")) == 100
    # A post is recorded before it is made, and each jump may come between the two.
    assert 0 <= len(run.named("sem_post")) - run.facts["posts"] <= 100
    symbols = harness.run("nm", "--defined-only", harness.SHIM).stdout
    private = set(re.findall(r" t (\w+)", symbols))
    frames = {frame for call in run.calls for frame in call["stack"]}
    assert "walk_stack" in private and not frames & private
    assert not any("libheddle" in frame for frame in frames)


@either_way_of_publishing
def test_a_handler_that_records_and_returns_loses_no_call_and_repeats_none(program, trace, env):
    said = harness.record(trace, program(SOURCE), "handlers_return_into_busy_wrappers", env=env)
    [objects] = harness.graphsh_json(trace, "objects")
    posts = sorted(one["calls"] for one in objects if one["kind"] == "semaphore")
    assert len(posts) == 2 and posts == sorted(map(int, re.findall(r"posts (\d+)", said.stdout)))


def count_mask_changes_without_rseq(trace, *command):
    log = trace.parent / "strace.log"
    harness.run("strace", "-f", "--seccomp-bpf", "-e", "trace=rt_sigprocmask", "-o", log,
                *harness.recorder(trace), *command, env=NO_RSEQ)
    return log.read_text().count("rt_sigprocmask(")


def test_without_rseq_a_call_makes_no_system_call(program, trace):
    storm = program(harness.ROOT / "tests/bench/programs/lock-storm.c")
    changes = count_mask_changes_without_rseq(trace, storm, 10_000, 32, 1, 1)
    assert harness.info(trace)["events"] >= 20_000 > 10 * changes


def test_that_holds_for_a_thread_whose_ring_the_collector_keeps_empty(program, trace):
    changes = count_mask_changes_without_rseq(trace, program(SOURCE), "slower_than_the_collector")
    # A call that holds signals makes two changes. The collector may cause ten such calls a second.
    assert harness.info(trace)["events"] >= 1000 and changes < 2 * 1000


@either_way_of_publishing
def test_asynchronous_cancellation_inside_wrappers(case, env):
    run = case("cancel_asynchronously", env=env, verify=False)
    assert len(run.probes) == 10
    assert 0 <= len(run.named("sem_post")) - run.facts["posts"] <= 10


def test_a_coroutine_keeps_its_own_stack_on_any_thread(case):
    run = case("coroutine_moves_between_threads")
    assert stacks(run.probes[:3]) == [["__start_context", "coroutine", *PROBE]] * 3
    assert [call["thread"] for call in run.probes] == [1, 2, 1, 1]
    assert run.probes[3]["stack"][:2] == MAIN


def test_what_libc_calls_once_a_coroutine_has_returned_is_on_that_stack(case):
    [call] = case("coroutine_returns").probes
    assert call["stack"][:2] == ["__start_context", "exit"]


def test_unwind_data_that_points_off_the_stack_cuts_it(case):
    assert stacks(case("wrong_unwind_data").probes) == [["[cut]", "on_stack", *PROBE]] * 2


def test_the_search_for_return_addresses_stops_at_a_guard_page_among_locals(case):
    assert stacks(case("guard_page_among_locals").probes)[1] == [
        *MAIN, "guard_page_among_locals", "below_a_guard_page", *PROBE]


def test_code_without_unwind_data_cuts_the_stack(case):
    assert stacks(case("no_unwind_data").probes) == [["[cut]", "undescribed", *PROBE]]


def test_the_verifier_reports_a_stack_that_libunwind_follows_further(case):
    run = case("frame_in_an_odd_register", clean=False)
    assert stacks(run.probes) == [["[cut]", "through_r12", *PROBE]]
    assert run.notes and all("differs from libunwind" in note for note in run.notes)
    assert ": 2 differed" in run.stderr


def test_a_stack_over_1024_frames_is_cut(case):
    whole, cut = case("deep").probes
    assert whole["stack"] == [*MAIN, "deep", *["descend"] * 1000, *PROBE] and not whole["cut"]
    assert cut["stack"] == ["[cut]", *["descend"] * 1023, *PROBE] and cut["cut"]


def test_stripped_code_is_named_by_module_and_address(program, trace, tmp_path):
    harness.run("strip", "-o", tmp_path / "bare", program(SOURCE))
    symbols = harness.run("nm", program(SOURCE)).stdout
    names = [f"bare::fn_{re.search(f'0*([0-9a-f]+) T {name}$', symbols, re.M)[1]}"
             for name in ("main", "deep", "descend")]
    run = Recorded(trace, tmp_path / "bare", "deep")
    assert run.calls[0]["stack"][:4] == [MAIN[0], *names]


def test_threads_are_recorded_after_the_main_thread_has_exited(case):
    (stack,) = stacks(case("main_thread_exits_first").probes)
    assert stack[0] == "pthread_start_thread" and stack[-3:] == ["probing_thread", *PROBE]


def test_thread_local_destructors_lock_on_their_own_threads(case):
    run = case("destructors_lock")
    assert [call["thread"] for call in run.probes_under("destroy_value")] == [2, 3]


def test_exit_from_another_thread(case):
    run = case("exit_from_another_thread", status=7)
    assert len(run.probes_under("leave")) == 2 and run.one("pthread_join")["end_ns"] is None


def test_a_stopped_process_goes_on_being_recorded(case):
    assert len(case("stop_and_continue").probes) == 2


@pytest.mark.parametrize("name", SYSCALLS)
def test_a_filter_that_kills_is_obeyed_and_no_call_vanishes(case, name):
    run = case("filtered", SYSCALLS[name], clean=False)
    assert run.one("write")["result"] == 1 and run.notes == []
    # The second thread starts, locks and unlocks.
    assert (len(run.probes), run.info["lost"]) in [(2, 0), (1, 3)]


def test_a_program_launched_under_a_hostile_filter_is_untraced_and_noted(case):
    (note,) = case("filtered_exec", SYSCALLS["socket"], clean=False).notes
    assert "seccomp" in note


def test_a_filter_at_a_wild_pointer_is_the_kernels_to_refuse(case):
    assert len(case("wild_filters").probes) == 1


def test_strict_mode_ends_the_recording_and_not_the_program(case):
    run = case("strict", clean=False)
    (note,) = run.notes
    assert run.stdout == "alive\n" and len(run.probes) == 1 and "strict mode" in note


def test_locked_memory(case):
    assert len(case("memory_locked").probes) == 2


def test_with_no_address_space_left_calls_are_recorded_or_counted(case):
    run = case("address_space_used_up", clean=False)
    assert (len(run.probes), run.info["lost"]) in [(3, 0), (2, 3)]


@pytest.mark.parametrize("options", ["-UOWN_OPTIONS", "-DOWN_OPTIONS"])
def test_a_program_built_with_address_sanitizer(program, trace, options):
    run = Recorded(trace, program(SOURCE, "-fsanitize=address", "-O0", options), "destructors_lock")
    assert len(run.probes_under("destroy_value")) == 2
