"""`--last` keeps the latest stretch, with the names and the calls that still bear on it."""

import json
import os
from pathlib import Path
from subprocess import PIPE

import pytest

from daemon.driving import daemon_in
from harness import (HEDDLE, TIMEOUT_S, calls, graphsh, heddle, info, recorder, started, stop,
                     wait_for)

LAST_NS = 300_000_000
LAST = "--last", LAST_NS / 1e9


@pytest.fixture
def incident(program):
    return program(Path(__file__).parent / "programs/incident.c")


def start_of(trace):
    """0 until older sections have been dropped."""
    result = heddle("info", "--json", trace, status=None)
    return json.loads(result.stdout)["start_ns"] if result.returncode == 0 else 0


def await_dropping(trace):
    """Until the file begins well after the deadlock."""
    def waits():
        listed = calls(trace) if start_of(trace) else []
        return [call["start_ns"] for call in listed
                if call["role"] == "lock" and call["end_ns"] is None]

    since_ns = max(wait_for(lambda: len(found := waits()) == 2 and found, "the deadlock"))
    wait_for(lambda: start_of(trace) > since_ns + LAST_NS, "the file to be trimmed")


def check_kept(trace):
    """Returns the calls from before the stretch."""
    summary = info(trace)
    assert summary["complete"] and summary["lost"] == 0
    assert summary["start_ns"] > LAST_NS and summary["duration_ns"] >= LAST_NS - 1
    listed = calls(trace)
    assert any(call["start_ns"] >= summary["start_ns"] for call in listed)
    return [call for call in listed
            if call["start_ns"] < summary["start_ns"] and "::main" not in call["stack"]]


def check_deadlock(trace):
    earlier = check_kept(trace)
    assert sorted((call["stack"][-2], call["end_ns"] is None) for call in earlier) == [
        ("::bill", False), ("::bill", True), ("::ship", False), ("::ship", True)]
    report = graphsh(trace, "-e", "deadlocks", status=None).stdout
    assert all(words in report for words in ("1 deadlock", "accounts_lock", "orders_lock"))


def test_a_recording_ends_with_its_last_stretch_and_an_older_deadlock(trace, incident):
    with started(*recorder(trace, *LAST), incident, stdin=PIPE) as recording:
        await_dropping(trace)
        assert "still being written" in heddle("record", "-o", trace, "true", status=125).stderr
        recording.stdin.close()
        assert recording.wait(TIMEOUT_S) == 0
    check_deadlock(trace)
    assert trace.stat().st_mode & 0o777 == 0o600
    assert not list(trace.parent.glob(".heddle-*"))


def test_a_daemons_snapshot_after_the_incident_shows_it(tmp_path, trace, incident):
    with daemon_in(tmp_path, *LAST) as daemon, \
            started(incident, env=daemon.environment(), stdin=PIPE):
        await_dropping(daemon.status()["trace"])
        daemon.ctl("snapshot", trace)
        assert daemon.status()["recording"]
    check_deadlock(trace)


def test_an_attach_keeps_the_calls_that_it_found_blocked(trace, incident):
    with started(incident, stdin=PIPE) as program:
        tasks = Path(f"/proc/{program.pid}/task")
        wait_for(lambda: sum("futex" in (task / "wchan").read_text()
                             for task in tasks.iterdir()) == 2, "the threads to block")
        with started(HEDDLE, "attach", "-o", trace, *LAST, program.pid, stderr=PIPE) as attach:
            await_dropping(trace)
            stop(attach)
    assert [call["role"] for call in check_kept(trace)] == ["lock", "lock"]


def test_a_recording_shorter_than_the_stretch_is_whole(trace):
    heddle("record", "-o", trace, "--last", "1000", "true")
    assert info(trace)["start_ns"] == 0


@pytest.mark.parametrize("words, cause", [
    (("--last", "0"), "--last needs a number of seconds"),
    (("--last", "soon"), "--last needs a number of seconds"),
    (("--last", "5", "-o", os.devnull), "not an ordinary file"),
])
def test_what_cannot_be_kept_is_refused(trace, words, cause):
    assert cause in heddle("record", "-o", trace, *words, "true", status=125).stderr
