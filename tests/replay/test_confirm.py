"""A predicted cycle is made to happen if it can, and never otherwise."""

import json
import subprocess
import time

import pytest

import harness
from replay.replaying import PROGRAMS, ROUNDS, is_whole, replayer

LONG_WAIT_S = 0.2  # `deadlocks` counts no shorter wait for a lock that was free when it began
IS_SOAK = ROUNDS >= 100
# The number of threads in each scene's cycle.
REAL = {"two": 2, "three": 3, "rwlocks": 2, "three-rwlocks": 3, "mixed": 2, "passing": 2,
        "accounts": 2, "condition": 2, "processes": 2}


@pytest.fixture
def cycles(program):
    return program(PROGRAMS / "cycles.c")


def confirm(trace, *command, runs, **options):
    return harness.heddle("confirm", trace, "--runs", runs, "--", *command, cwd=trace.parent,
                          **options)


def blocked_threads(growing_trace):
    listing = harness.heddle("info", "--calls", "--json", growing_trace, status=None).stdout
    return sum(call["end_ns"] is None and call["role"].startswith(("lock", "cond_wait"))
               for call in map(json.loads, listing.splitlines()))


def deadlock_in(trace):
    found = harness.graphsh_json(trace, "deadlocks")[0][0]
    assert found["kind"] == "cycle"
    return sorted((edge["held"], edge["wanted"], edge["wanted_stack"]) for edge in found["edges"])


@pytest.mark.parametrize("scene", REAL)
def test_a_real_cycle_is_confirmed_with_its_stacks(cycles, trace, tmp_path, scene):
    harness.record(trace, cycles, "in-turn", scene)
    if IS_SOAK:
        reports = [confirm(trace, cycles, scene, runs=1, status=None) for _ in range(ROUNDS)]
        assert sum(": confirmed in run 1" in one.stdout for one in reports) >= 0.95 * ROUNDS
    report = confirm(trace, cycles, scene, runs=10, status=1).stdout
    assert ": confirmed in run" in report and report.count("waits for ") == REAL[scene]
    assert "cycles.c:" in report
    assert len(deadlock_in(tmp_path / "deadlock.heddle")) == REAL[scene]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["deadlock.heddle", trace.name]


@pytest.mark.parametrize("scene", ["two", "three-rwlocks", "mixed", "condition"])
def test_the_trace_replays_into_the_deadlock(cycles, trace, tmp_path, scene):
    confirmed, again = tmp_path / "deadlock.heddle", tmp_path / "again.heddle"
    harness.record(trace, cycles, "in-turn", scene)
    confirm(trace, cycles, scene, runs=10, status=1)
    with harness.started(*replayer(confirmed, "-o", again), cycles, scene,
                         stderr=subprocess.PIPE) as heddle:
        said = heddle.stderr.readline()
        assert is_whole(said) and "left waiting" in said
        harness.wait_for(lambda: blocked_threads(again) == REAL[scene], "the threads to block")
        time.sleep(LONG_WAIT_S)
        harness.stop(heddle)
    assert deadlock_in(again) == deadlock_in(confirmed)


@pytest.mark.parametrize("scene", ["flag", "join"])
def test_a_cycle_that_is_ruled_out_is_never_confirmed(cycles, trace, tmp_path, scene):
    harness.record(trace, cycles, "in-turn", scene)
    runs = ROUNDS if IS_SOAK else 2
    report = confirm(trace, cycles, scene, runs=runs, timeout=10 * runs + harness.TIMEOUT_S).stdout
    assert report == f"locks[0] → locks[1]: not reproduced in {runs} runs\n"
    assert list(tmp_path.iterdir()) == [trace]


def test_a_program_that_misses_the_stacks_is_told_apart(cycles, trace):
    harness.record(trace, cycles, "in-turn", "two")
    assert "no thread reached the cycle's stacks" in confirm(trace, "true", runs=1).stdout


def test_it_ends_the_programs_daemons_and_nothing_else(cycles, trace, tmp_path):
    harness.record(trace, cycles, "in-turn", "two")
    program = f"(setsid sleep 600 & echo $! > daemon); exec {cycles} two"
    script = f"sleep 600 & echo $! > other; exec {harness.HEDDLE} confirm {trace} -- sh -c \"$0\""
    with harness.started("sh", "-c", script, program, cwd=tmp_path) as heddle:
        assert heddle.wait(harness.TIMEOUT_S) == 1
        daemon, other = (f"/proc/{int((tmp_path / name).read_text())}/cmdline"
                         for name in ("daemon", "other"))
        assert [harness.run("cat", file, status=None).stdout for file in (daemon, other)] == [
            "", "sleep\x00600\x00"]


def test_what_cannot_be_tried_is_said(cycles, trace, tmp_path):
    harness.record(trace, "true")
    assert "predicts no cycle" in confirm(trace, "true", runs=1).stdout
    assert "whole number" in confirm(trace, "true", runs=0, status=125).stderr
    (tmp_path / "deadlock.heddle").write_text("notes")
    assert "is not replaced" in confirm(trace, "true", runs=1, status=125).stderr
