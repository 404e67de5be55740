"""Whatever goes wrong, the program goes on and no call is lost in silence."""

import os
import resource
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

import harness
from harness import HEDDLE, info

WORKLOADS = Path(__file__).parent / "workloads"


@pytest.fixture
def recorder(puppet, trace):
    with harness.started(HEDDLE, "record", "-o", trace, "--watch", "lock", "--", puppet,
                         stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        yield process


def tell(process, order):
    print(order, file=process.stdin, flush=True)
    assert process.stdout.readline() == "ok\n"


def finish(process):
    """Returns what heddle said."""
    _, said = process.communicate(timeout=harness.TIMEOUT_S)
    assert process.returncode == 0, said
    return said


@pytest.mark.parametrize("rounds", [1, 100_000])
def test_a_killed_program_leaves_every_call(puppet, trace, rounds):
    harness.record(trace, puppet, input=f"die {rounds}\n", status=128 + signal.SIGKILL)
    summary = info(trace)
    assert (summary["complete"], summary["events"], summary["lost"]) == (True, 2 * rounds, 0)


def test_the_program_outlives_a_killed_collector(recorder, trace):
    tell(recorder, "lock 1000")
    harness.wait_for(lambda: info(trace)["events"] == 2000, "the calls to reach the file")
    assert harness.stop(recorder, signal.SIGKILL) == -signal.SIGKILL
    assert recorder.communicate("lock 100000\nthreads 100000\n",
                                harness.TIMEOUT_S) == ("ok\nok\n", "")
    summary = info(trace)
    assert (summary["complete"], summary["events"]) == (False, 2000)
    assert "the recorder was killed" in harness.heddle("info", trace).stdout


def test_a_stopped_collector_leaves_a_gap_that_is_counted_exactly(recorder, trace):
    tell(recorder, "lock 1000")
    with harness.suspended(recorder):
        tell(recorder, "lock 100000")
        tell(recorder, "threads 20000")
    harness.wait_for(lambda: info(trace)["lost"], "the collector to catch up")
    tell(recorder, "lock 50000")
    said = finish(recorder)
    summary = info(trace)
    assert summary["complete"] and summary["events"] >= 2 * 51000
    assert summary["events"] + summary["lost"] == 2 * (1000 + 100000 + 4 * 20000 + 50000)
    assert sum(gap["lost"] for gap in summary["gaps"]) == summary["lost"]
    assert all(gap["start_ns"] < gap["end_ns"] for gap in summary["gaps"])
    assert f"{summary['lost']} calls were lost" in said
    assert "gap from" in harness.heddle("info", trace).stdout


def test_a_short_stop_of_the_collector_loses_nothing(recorder, trace):
    tell(recorder, "lock 1000")
    with harness.suspended(recorder):
        tell(recorder, "lock 1000")
    assert finish(recorder) == ""
    assert (info(trace)["events"], info(trace)["lost"]) == (4000, 0)


def test_a_question_from_a_program_that_has_since_died_is_no_cause_for_a_warning(program, trace):
    built = program(WORKLOADS / "dies-asking.c")
    with harness.started(HEDDLE, "record", "-o", trace, "--", built, f"{built}.so",
                         stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        with harness.suspended(process):
            print(file=process.stdin, flush=True)
            assert process.stdout.read() == ""
        assert process.communicate(timeout=harness.TIMEOUT_S) == ("", "")
        assert process.returncode == 128 + signal.SIGKILL


def check_ran_out_of_room(puppet, trace, limit, cause, **options):
    result = harness.record(trace, puppet, input="noise 1000000\nlock 100000\n", **options)
    assert result.stdout == "ok\nok\n"
    [message] = result.stderr.splitlines()
    assert cause in message and str(trace) in message
    assert trace.stat().st_size <= limit
    summary = info(trace)
    assert not summary["complete"] and cause in summary["damage"] and summary["lost"] == 0
    locks, unlocks = (summary["boundaries"].get(f"::pthread_mutex_{name}", 0)
                      for name in ("lock", "unlock"))
    assert locks - unlocks in (0, 1) and locks > limit / 20


def test_recording_stops_at_the_size_limit(puppet, trace):
    check_ran_out_of_room(puppet, trace, 64 << 10, "size limit", flags=("--max-size", "64K"))


def test_recording_stops_when_the_disk_is_full(puppet, trace, program):
    environment = {**os.environ, "LD_PRELOAD": str(program(WORKLOADS / "small-disk.c"))}
    check_ran_out_of_room(puppet, trace, 1_000_000, "No space left", env=environment)


def test_recording_stops_at_the_users_limit_on_files(puppet, trace):
    limit = 1 << 20
    check_ran_out_of_room(
        puppet, trace, limit, "File too large",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))


def shared_kilobytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("RssShmem:")[1].split()[0])


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("way", ["zeros", "everything", "header", "ring-count", "head", "tail",
                                 "limit", "slots"])
def test_both_survive_a_scribble_on_the_shared_memory(recorder, trace, way, seed):
    tell(recorder, "lock 1000")
    tell(recorder, "threads 1")
    tell(recorder, f"{way} {seed}")
    tell(recorder, "lock 50000")
    tell(recorder, "threads 1000")
    assert shared_kilobytes(recorder.pid) < 10_000
    assert "overwrote Heddle's shared memory" in finish(recorder)
    summary = info(trace)
    assert summary["complete"], summary["damage"]
    assert any("overwrote" in note["text"] for note in summary["notes"])
    assert summary["events"] >= 2 * 50000


def test_the_least_size_limit_that_is_allowed_runs_the_program_and_gives_a_trace(trace):
    refusal = harness.heddle("record", "-o", trace, "--max-size", "1", "true", status=125).stderr
    least = refusal.split()[-1]
    flags = ("--max-size", least, "--watch", "lock,thread,socket,memory,file")
    assert harness.record(trace, "echo", "ran", flags=flags).stdout == "ran\n"
    assert info(trace)["lost"] == 0 and trace.stat().st_size <= int(least)
