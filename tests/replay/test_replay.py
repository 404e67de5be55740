"""A replay takes each lock in the recorded order."""

import json
import signal
import subprocess

import pytest

import harness
from causes.made_up import Trace
from replay.replaying import PROGRAMS, ROUNDS, is_whole, replay, replayer

KINDS = 13


@pytest.fixture
def interleave(program):
    return program(PROGRAMS / "interleave.c")


@pytest.fixture
def wayward(program, trace):
    path = program(PROGRAMS / "wayward.c")
    harness.record(trace, path, "usual", status=7)
    return path


def test_every_replay_gives_the_recorded_output_and_plain_runs_do_not(interleave, trace):
    recorded = harness.record(trace, interleave).stdout
    assert len(recorded.splitlines()) == KINDS
    for _ in range(ROUNDS):
        result = replay(trace, interleave)
        assert result.stdout == recorded and is_whole(result.stderr), result.stderr
    plain = [harness.run(interleave).stdout.splitlines() for _ in range(3)]
    assert all(len(set(lines)) > 1 for lines in zip(recorded.splitlines(), *plain))


def test_the_recording_of_a_replay_replays_alike(interleave, trace, tmp_path):
    again = tmp_path / "again.heddle"
    recorded = harness.record(trace, interleave).stdout
    for source, flags in (trace, ["-o", again]), (again, []):
        result = replay(source, interleave, flags=flags)
        assert result.stdout == recorded and is_whole(result.stderr), result.stderr
    assert {tuple(call["stack"]) for call in harness.calls(again) if call["role"] == "unlock"} == {
        tuple(call["stack"]) for call in harness.calls(trace) if call["role"] == "unlock"}


def test_programs_that_a_script_starts_are_matched(interleave, trace, tmp_path):
    script = f"{interleave} mutex > a & {interleave} try > b & {interleave} spin; wait; cat a b"
    recorded = harness.record(trace, "sh", "-c", script, cwd=tmp_path).stdout
    result = replay(trace, "sh", "-c", script, cwd=tmp_path)
    assert result.stdout == recorded and is_whole(result.stderr), result.stderr


@pytest.mark.parametrize("file", ["chosen.txt", "chosen.json"])
def test_only_the_chosen_locks_keep_their_order(interleave, trace, tmp_path, file):
    command = interleave, "spin", "condition", "passing"
    spin, *recorded = harness.record(trace, *command).stdout.splitlines()
    harness.graphsh(trace, "-e", f"put by_condition R; put by_mutex R; forward R G; "
                    f"locks R > {file}", cwd=tmp_path)
    spins = {spin}
    for _ in range(3):
        result = replay(trace, *command, flags=["--locks", tmp_path / file])
        spin, *replayed = result.stdout.splitlines()
        assert replayed == recorded and is_whole(result.stderr), result.stderr
        spins.add(spin)
    assert len(spins) > 1


def test_a_file_of_locks_may_be_saved_in_other_ways(wayward, trace, tmp_path):
    harness.graphsh(trace, "-e", "put work R; forward R G; locks R > a.txt; locks R > a.json",
                    cwd=tmp_path)
    rows = (tmp_path / "a.txt").read_text().splitlines()[1:]
    listed, saved = json.loads((tmp_path / "a.json").read_text()), tmp_path / "saved"
    for text in ("\ufeff" + "\r\n".join(rows), "\t".join(rows[0].split()),
                 2 * json.dumps(listed, indent=2), json.dumps(listed[0])):
        saved.write_text(text)
        result = replay(trace, wayward, "usual", flags=["--locks", saved], status=7)
        assert "replayed all 4 steps" in result.stderr


def test_a_rare_failure_happens_on_every_replay_and_under_gdb(program, trace):
    overdraft, aborted = program(PROGRAMS / "overdraft.c"), 128 + signal.SIGABRT
    harness.record(trace, overdraft, "unlucky", status=aborted)
    for _ in range(ROUNDS):
        assert "balance >= 0" in replay(trace, overdraft, status=aborted).stderr
    debugged = replay(trace, "gdb", "-nx", "-batch", "-ex", "tbreak pay", "-ex", "run", "-ex",
                      "continue", "-ex", "backtrace", "--args", overdraft)
    assert "SIGABRT" in debugged.stdout and "in pay" in debugged.stdout
    assert is_whole(debugged.stderr), debugged.stderr


def test_a_thread_that_had_not_started_when_the_recording_ended_is_held(program, trace):
    unstarted = program(PROGRAMS / "unstarted.c")
    assert harness.record(trace, unstarted, "late").stdout == "main\n"
    result = replay(trace, unstarted, "prompt")
    assert result.stdout == "main\n" and is_whole(result.stderr), result.stderr


def test_an_abort_that_overtakes_a_call_which_never_returned_is_no_departure(program, trace):
    aborting, aborted = program(PROGRAMS / "aborting.c"), 128 + signal.SIGABRT
    harness.record(trace, aborting, "waiter", status=aborted)
    said = replay(trace, aborting, "straggler", status=aborted).stderr
    assert "replayed all 2 steps that returned" in said and "departs" not in said


def test_threads_end_as_they_did(program, trace):
    endings = program(PROGRAMS / "endings.cpp")
    expected = "cancelled, holding\ntimed out\ndetached\n"
    assert harness.record(trace, endings, 1).stdout == expected
    result = replay(trace, endings, 0)
    assert result.stdout == expected and is_whole(result.stderr), result.stderr


@pytest.mark.parametrize("source", [
    "abrupt-exit.c", "cancel-blocked-threads.c", "cond-timedwait-monotonic.c",
    "daemon-closes-descriptors.c", "errno-survives-calls.c", "lock-before-and-after-main.c",
    "malloc-takes-mutex.c", "many-short-threads.c", "tiny-thread-stack.c"])
def test_a_program_of_a_kind_that_breaks_tracers_runs_as_ever(program, trace, source):
    path = program(harness.ROOT / "tests/record/programs" / source)
    assert harness.record(trace, path).stdout == replay(trace, path).stdout == f"{path.name} ok\n"


@pytest.mark.parametrize("how, deed, recorded, now", [
    ("call", "made another call", "usual_path", "other_path"),
    ("object", "made its call on another object", "usual_path", "usual_path"),
    ("extra", "made a call after its last recorded one", "usual_path", "other_path"),
    ("short", "has ended", "usual_path", "usual_path"),
])
def test_a_departure_is_shown_with_both_stacks_and_the_program_goes_on(wayward, trace, how, deed,
                                                                       recorded, now):
    result = replay(trace, wayward, how, status=7)
    assert result.stdout == "waiting\ndone\n"
    heading, _, stacks = result.stderr.partition("\nheddle:   recorded")
    assert "departs from the recording" in heading and f"t2 {deed}" in heading
    for stack, function in zip(stacks.split("\nheddle:   now"), (recorded, now), strict=True):
        names = [line.split()[1] for line in stack.splitlines()[1:4]]
        assert names == ["::pthread_mutex_lock", f"::{function}", "::work"]
        assert "wayward.c:" in stack


def test_a_stall_shows_where_the_late_thread_sleeps(wayward, trace):
    result = replay(trace, wayward, "stuck", flags=["--patience", 0.5], status=7)
    assert result.stdout == "waiting\ndone\n"
    recorded, now = result.stderr.split("now, asleep:")
    assert "t2 has kept other threads waiting" in recorded and "::usual_path" in recorded
    assert "::work  wayward.c:" in now and "read" in now and "::usual_path" not in now


@pytest.mark.parametrize("how", ["early", "extra", "stuck"])
def test_keep_going_lets_only_the_thread_that_departs_run_free(program, trace, how):
    ticker = program(PROGRAMS / "ticker.c")
    recorded = harness.record(trace, ticker, "usual").stdout
    flags = ["--keep-going", *(["--patience", 2] if how == "stuck" else [])]
    result = replay(trace, ticker, how, flags=flags)
    assert result.stdout == recorded, result.stderr
    assert result.stderr.count("departs") == result.stderr.count("t2 now runs free") == 1


def test_a_child_that_the_program_has_stopped_does_not_hang_it(program, trace):
    pausing = program(PROGRAMS / "pausing.c")
    harness.record(trace, pausing)
    result = replay(trace, pausing, "pause", flags=["--patience", 0.5])
    assert result.stdout == "done\n" and "has kept other threads waiting" in result.stderr


def test_the_program_goes_free_if_heddle_is_killed(wayward, trace):
    with harness.started(*replayer(trace), wayward, "stuck", stdout=subprocess.PIPE) as heddle:
        assert heddle.stdout.readline() == "waiting\n"
        heddle.kill()
        assert heddle.stdout.readline() == "done\n"


def test_a_signal_to_heddle_reaches_the_program(wayward, trace):
    with harness.started(*replayer(trace), wayward, "stuck", stdout=subprocess.PIPE) as heddle:
        assert heddle.stdout.readline() == "waiting\n"
        assert harness.stop(heddle) == 128 + signal.SIGTERM


def refusal(*arguments):
    result = harness.heddle("replay", *arguments, status=125)
    assert result.stdout == ""
    return result.stderr


def test_a_trace_that_lacks_calls_is_refused_with_the_reason(wayward, trace, tmp_path):
    cut, lossy = tmp_path / "cut.heddle", Trace()
    cut.write_bytes(trace.read_bytes()[:-5])
    assert "incomplete" in refusal(cut, "--", wayward, "usual")
    lossy.call("", "lock", 10, 10, 0x100)
    lossy.lose(15, 18)
    assert "it lost" in refusal(lossy.save(cut), "--", wayward, "usual")
    harness.record(trace, wayward, "usual", flags=["--watch", "lock"], status=7)
    assert "both lock and thread" in refusal(trace, "--", wayward, "usual")


def test_bad_command_lines_are_refused(wayward, trace, tmp_path):
    assert "needs a trace" in refusal(trace)
    assert "put -- before" in refusal(trace, wayward)
    assert "another file" in refusal(trace, "-o", trace, "--", wayward)
    assert "nothing was replayed" in refusal(trace, "--", "true")
    locks = tmp_path / "locks.json"
    for text, reason in [("", "lists no lock"),
                         ('[{"id": 0, "acquired": 1, "name": "foreign"}]', "not from this trace"),
                         ("0  1  0  -  1 ns  1  foreign", "not from this trace"),
                         ('[{"id": "0", "acquired": 1, "name": "first"}]', "whole number"),
                         ('[{"id": 0,', "invalid JSON"),
                         ("20 of 31 locks; --all lists each", "only the first rows")]:
        locks.write_text(text)
        assert reason in refusal(trace, "--locks", locks, "--", wayward, "usual")
