"""heddle daemon, heddle ctl and --start-at."""

import contextlib
import signal
import socket
import stat
from pathlib import Path

import pytest

from daemon.driving import SOURCE, Daemon, daemon_in, locks, obedient
from harness import TIMEOUT_S, calls, graphsh_json, heddle, info, run, stop, wait_for


@pytest.fixture
def daemon(tmp_path):
    with daemon_in(tmp_path) as running:
        yield running


def test_a_process_joins_with_two_variables_and_sees_neither(daemon, program):
    run(program(SOURCE), input="lock 5\n", env=daemon.environment())
    listing = run("/usr/bin/env", env=daemon.environment()).stdout
    assert "LD_PRELOAD" not in listing and "HEDDLE_SOCKET" not in listing
    trace = daemon.stop()
    assert trace.parent == daemon.folder and stat.S_IMODE(trace.stat().st_mode) == 0o600
    assert info(trace)["complete"] and len(locks(trace)) == 5


def test_a_program_runs_untraced_when_no_daemon_is_there(tmp_path, program):
    environment = Daemon(None, tmp_path).environment()
    result = run(program(SOURCE), input="lock 5\n", env=environment)
    assert (result.stdout, result.stderr) == ("done\n", "")


def test_each_trace_has_what_happened_between_its_start_and_its_stop(tmp_path, program):
    with daemon_in(tmp_path, "--stopped") as daemon, \
            obedient(program(SOURCE), daemon.environment()) as (process, order):
        assert daemon.status()["recording"] is False
        traces = []
        for count in (3, 4, 5):
            order("lock 100")
            order("send 9")
            daemon.ctl("start")
            order(f"lock {count}")
            order(f"send {count}")
            traces.append(daemon.stop())
    assert sorted(daemon.folder.iterdir()) == traces
    for count, trace in zip((3, 4, 5), traces):
        assert info(trace)["complete"] and info(trace)["processes"] == 1
        assert [call["pid"] for call in locks(trace)] == [process.pid] * count
        [send] = [call for call in calls(trace) if call["name"] == "::send"]
        assert send["result"] == count and "unix" in send["descriptor"]["kind"]


def test_starting_twice_keeps_the_open_trace(daemon):
    assert daemon.ctl("start").stdout.strip() == daemon.status()["trace"]
    assert len(list(daemon.folder.iterdir())) == 1


def test_a_snapshot_is_whole_and_recording_goes_on(daemon, program, tmp_path):
    with obedient(program(SOURCE), daemon.environment()) as (_, order):
        order("lock 3")
        daemon.ctl("snapshot", "early.heddle", cwd=tmp_path)
        order("lock 4")
    early = tmp_path / "early.heddle"
    assert info(early)["complete"] and len(locks(early)) == 3
    assert stat.S_IMODE(early.stat().st_mode) == 0o600
    assert len(locks(daemon.stop())) == 7


def test_a_snapshot_cannot_replace_the_open_trace(daemon):
    result = daemon.ctl("snapshot", daemon.status()["trace"], status=125)
    assert "itself" in result.stderr
    assert info(daemon.stop())["complete"]


def test_marks_show_in_graphsh_between_the_invocations_around_them(daemon, program):
    with obedient(program(SOURCE), daemon.environment()) as (_, order):
        order("lock 2")
        daemon.ctl("mark", 'load "é" begins')
        order("lock 1")
    [mark], found = graphsh_json(daemon.stop(), "marks; put pthread_mutex_lock G L; list L")
    assert mark["text"] == 'load "é" begins'
    assert [row["id"] >= mark["next"] for row in found] == [False, False, True]


def test_sigterm_completes_the_trace_and_the_program_goes_on(daemon, program):
    with obedient(program(SOURCE), daemon.environment()) as (_, order):
        order("lock 6")
        assert stop(daemon.process) == 0
        order("lock 100000")
    [trace] = daemon.folder.iterdir()
    assert info(trace)["complete"] and len(locks(trace)) == 6
    assert not daemon.socket.exists()


def test_a_hundred_processes_lose_nothing_though_some_are_killed(daemon, program):
    with contextlib.ExitStack() as stack:
        crowd = []
        for _ in range(100):
            process, order = stack.enter_context(obedient(program(SOURCE), daemon.environment()))
            order("lock 0")  # One that waited over two seconds to join would run untraced.
            crowd.append(process)
        for process in crowd:
            print("lock 20000", file=process.stdin, flush=True)
        assert all(process.stdout.readline() == "done\n" for process in crowd)
        assert daemon.status()["processes"] == 100
        for process in crowd[::2]:
            stop(process, signal.SIGKILL)
        wait_for(lambda: daemon.status()["processes"] == 50, "the dead to be noticed")
        trace = daemon.stop()
    summary = info(trace)
    assert (summary["complete"], summary["lost"], summary["processes"]) == (True, 0, 100)
    assert graphsh_json(trace, "put pthread_mutex_lock G L; count L") == [100 * 20000]


def test_a_full_trace_is_closed_and_another_can_begin(tmp_path, program):
    with daemon_in(tmp_path, "--max-size", "8K") as daemon, \
            obedient(program(SOURCE), daemon.environment()) as (_, order):
        wait_for(lambda: order("lock 100000") or not daemon.status()["recording"], "the limit")
        daemon.ctl("start")
        order("lock 2")
        assert len(locks(daemon.stop())) == 2
    assert [trace.stat().st_size <= 8192 for trace in daemon.folder.iterdir()] == [True] * 2


def test_duration_ends_each_trace(tmp_path):
    with daemon_in(tmp_path, "--duration", "0.1") as daemon:
        wait_for(lambda: not daemon.status()["recording"], "the duration to pass")
        [trace] = daemon.folder.iterdir()
        assert info(trace)["complete"]


def test_a_second_daemon_is_refused_but_a_dead_ones_socket_is_reused(daemon, tmp_path):
    result = heddle("daemon", "--socket", daemon.socket, "--dir", daemon.folder, status=125)
    assert "another daemon" in result.stderr
    stop(daemon.process, signal.SIGKILL)
    with daemon_in(tmp_path) as successor:
        assert successor.status()["recording"]


def test_a_file_in_the_sockets_place_is_left_alone(tmp_path):
    (tmp_path / "s").write_text("precious")
    result = heddle("daemon", "--socket", tmp_path / "s", "--dir", tmp_path, status=125)
    assert "not a socket" in result.stderr and (tmp_path / "s").read_text() == "precious"


@pytest.mark.parametrize("words, cause", [
    (["mark", "now"], "not recording"), (["snapshot", "x"], "not recording"),
    (["mark"], "mark TEXT"), (["halt"], "status, start"), (["mark", "x" * 1001], "at most")])
def test_a_request_that_cannot_be_met_gets_one_line(daemon, words, cause):
    daemon.stop()
    [line] = daemon.ctl(*words, status=125).stderr.splitlines()
    assert cause in line


def test_nonsense_and_silence_on_the_socket_do_no_harm(daemon):
    with contextlib.ExitStack() as stack:
        for message in (None, b"\0" * 24, b"{", b'{"command": 7}', b"\xff" * 60000):
            client = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            client.settimeout(TIMEOUT_S)
            client.connect(str(daemon.socket))
            if message:
                client.send(message)
        assert daemon.status()["recording"]


@pytest.mark.parametrize("pattern", ["send", "::sen?", "/::send/"])
def test_start_at_holds_back_locks_until_that_boundary(trace, program, pattern):
    heddle("record", "-o", trace, "--start-at", pattern, "--", program(SOURCE),
           input="lock 50\nsend 1\nlock 3\n")
    assert len(locks(trace)) == 3
    assert "::socketpair" in [call["name"] for call in calls(trace)]


def test_start_at_holds_back_locks_again_in_each_of_a_daemons_traces(tmp_path, program):
    with daemon_in(tmp_path, "--start-at", "send") as daemon, \
            obedient(program(SOURCE), daemon.environment()) as (_, order):
        for count in (1, 2):
            daemon.ctl("start")
            order("lock 50")
            order("send 1")
            order(f"lock {count}")
            assert len(locks(daemon.stop())) == count


def test_start_at_refuses_a_pattern_that_could_never_be_met(trace):
    result = heddle("record", "-o", trace, "--start-at", "malloc", "--", "true", status=125)
    assert "no boundary that is watched" in result.stderr


def test_start_at_can_await_a_watched_function(trace, program):
    heddle("record", "-o", trace, "--at", "puts", "--start-at", "puts", "--", program(SOURCE),
           input="lock 50\nlock 3\n")
    assert len(locks(trace)) == 3


def test_a_daemon_watches_functions_only_while_it_records(tmp_path, program):
    def hits(trace):
        return [call["pid"] for call in calls(trace) if call["name"] == "::take_locks"]

    with daemon_in(tmp_path, "--at", "take_locks") as daemon, \
            obedient(program(SOURCE), daemon.environment()) as (process, order):
        order("lock 2")
        assert hits(daemon.stop()) == [process.pid]
        assert "TracerPid:\t0\n" in Path(f"/proc/{process.pid}/status").read_text()
        order("lock 2")
        daemon.ctl("start")
        order("lock 1")
        order("lock 1")
        trace = daemon.stop()
    assert hits(trace) == [process.pid] * 2 and len(locks(trace)) == 2
