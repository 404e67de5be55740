"""Programs that no shim can enter are recorded by breakpoints, and look the same."""

import errno
from collections import Counter
from pathlib import Path

import pytest

import harness
from breakpoints.mechanisms import other_notes
from record import recorded
from record.recorded import MAIN, Recorded

SCENES = Path(__file__).parent / "programs/scenes.c"


def record(trace, *command, flags=()):
    run = Recorded(trace, *command, flags=flags, verify=False, clean=False)
    assert run.stdout.endswith("ok\n") and run.info["lost"] == 0
    assert any("by breakpoints, which is slower" in note for note in run.notes)
    assert other_notes(run.notes) == []
    return run


@pytest.fixture
def static(program):
    return program(SCENES, "-static", "-DSTATIC")


def test_being_recorded_by_breakpoints_is_no_loss(program, trace):
    record(trace, program(recorded.PROGRAMS / "static-binary.c"))
    harness.graphsh(trace, "-e", "check deadlocks")


def test_a_static_program_shows_its_locks_under_each_thread(program, trace):
    run = record(trace, program(recorded.PROGRAMS / "static-binary.c"))
    assert len(run.notes) == 1 and "statically linked" in run.stderr
    assert sorted(Counter(call["thread"] for call in run.probes).values()) == [10, 10]
    assert {(*call["stack"], call["result"]) for call in run.probes} == {
        ("pthread_start_thread", "worker", "probe_lock", "pthread_mutex_lock", 0)}
    assert len({call["object"] for call in run.probes}) == 1
    assert [call["stack"] for call in run.named("pthread_create")] == [
        [*MAIN, "pthread_create"]] * 2
    members = harness.graphsh_json(trace, "fuse pthread_create pthread_start_thread G; list G")[-1]
    assert [member["name"] for member in members if member["caller"] is None] == [
        "::__libc_start_main"]


@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
@pytest.mark.parametrize("scene", ["talk", "order"])
def test_it_shows_what_the_shim_shows_of_the_same_source(program, tmp_path, linking, scene):
    def story(run):
        return sorted(((call["thread"], call["stack"], call["role"], call["result"])
                       for call in run.calls
                       if call["stack"][-2:-1] in ([scene], ["watched_locking"])),
                      key=lambda call: call[0])

    by_shim = Recorded(tmp_path / "shim.heddle", program(SCENES), scene)
    by_traps = record(tmp_path / "traps.heddle", program(SCENES, linking, "-DSTATIC"), scene)
    assert story(by_traps) == story(by_shim) != []


def test_results_and_descriptors_are_recorded(static, trace):
    run = record(trace, static, "talk")
    assert run.one("recv")["result"] == -errno.EAGAIN
    assert run.one("mtx_trylock")["result"] == -errno.EBUSY
    assert run.one("read", under="talk")["object"] == run.one("accept")["output"]
    assert not run.named("pthread_mutex_lock", under="mtx_lock")


@pytest.mark.parametrize("first_is_static", [True, False])
def test_an_exec_between_static_and_dynamic_is_followed(program, static, trace, first_is_static):
    first, second = (static, program(SCENES))[::1 if first_is_static else -1]
    run = record(trace, first, "launch", second, "order", flags=["--at", "watched"])
    assert len(run.named("watched")) == 4
    assert len(run.named("pthread_mutex_lock", under="watched_locking")) == 4
    assert len({call["thread"] for call in run.named("watched")}) == 2


def test_children_of_a_static_program_are_recorded(static, trace):
    run = record(trace, static, "children")
    assert run.one("pthread_mutex_lock", under="watched_locking")["pid"] == run.one(
        "fork", under="children")["result"]


def test_a_stripped_static_program_runs_and_is_explained(program, trace):
    done = harness.record(trace, program(SCENES, "-static", "-DSTATIC", "-s"), "order")
    assert done.stdout == "ok\n" and "statically linked and stripped" in done.stderr


@pytest.mark.parametrize("linking", [["-static", "-DSTATIC"], []], ids=["static", "dynamic"])
def test_start_at_can_await_a_watched_function(program, trace, linking):
    run = Recorded(trace, program(SCENES, *linking), "order", verify=False, clean=False,
                   flags=["--at", "watched", "--start-at", "watched"])
    assert [len(run.named(name, under="in_thread"))
            for name in ("pthread_mutex_lock", "pthread_mutex_unlock")] == [2, 3]


MUSL = SCENES.with_name("musl.c")


def names_in_second_thread(run):
    second = run.one("pthread_start_thread")["thread"]
    return [call["name"].removeprefix("pthread_") for call in run.calls
            if call["thread"] == second]


def test_what_musl_calls_within_a_lock_is_not_the_programs_but_a_handlers_call_is(program, trace):
    run = record(trace, program(MUSL), "contended")
    assert names_in_second_thread(run) == [
        "start_thread", "mutex_lock", "mutex_trylock", "mutex_unlock", "exit"]
    assert run.one("pthread_mutex_trylock")["result"] == 0
    [[lock]] = harness.graphsh_json(trace, "lock shared")
    assert (lock["acquired"], lock["contended"]) == (2, 1)


def test_the_cleanup_of_a_thread_that_musl_cancels_in_a_wait_is_the_programs(program, trace):
    run = record(trace, program(MUSL), "cancelled")
    assert names_in_second_thread(run) == [
        "start_thread", "mutex_lock", "cond_wait", "exit", "mutex_unlock"]
    assert run.one("pthread_mutex_unlock", under="clean_up")
