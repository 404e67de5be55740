"""Downloads, from servers on 127.0.0.1 that these tests start."""

import contextlib
import functools
import http.server
import socket
import subprocess
import threading

import pytest

from daemon.driving import daemon_in
from debug_info.builds import FULL, LAYERED, build_id, is_bare, lock_stack, put, split
from harness import (HEDDLE, TIMEOUT_S, free_port, heddle, info, record, run, started, stop,
                     wait_for)


@pytest.fixture
def use_server(monkeypatch, tmp_path):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda port: monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")


@contextlib.contextmanager
def serving(folder):
    """The protocol is files by path. The real debuginfod would listen on every address."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@pytest.fixture
def stripped(program, tmp_path):
    built = program(LAYERED)
    return split(built, tmp_path, tmp_path / "served/buildid" / build_id(built) / "debuginfo")


@pytest.fixture
def port(tmp_path):
    with serving(tmp_path / "served") as number:
        yield number


@pytest.fixture
def silent_server(use_server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(TIMEOUT_S)
        use_server(listener.getsockname()[1])
        yield listener


def test_nothing_is_asked_until_the_variable_is_set(stripped, port, use_server, trace, tmp_path):
    record(trace, stripped)
    heddle("symbolize", trace)
    assert is_bare(trace) and not (tmp_path / "cache").exists()
    use_server(port)
    heddle("symbolize", trace)
    assert lock_stack(trace) == FULL


def test_record_downloads_when_the_program_has_ended(stripped, port, use_server, trace):
    use_server(port)
    assert record(trace, stripped).stderr == ""
    assert lock_stack(trace) == FULL


def test_the_daemon_downloads_for_a_closed_trace(stripped, port, use_server, tmp_path):
    use_server(port)
    with daemon_in(tmp_path) as daemon:
        run(stripped, env=daemon.environment())
        trace = daemon.stop()
        wait_for(lambda: lock_stack(trace) == FULL, "the names")


def test_a_served_file_of_another_build_is_refused(stripped, port, use_server, program, trace,
                                                   tmp_path):
    put(program(LAYERED, "-O1"), tmp_path / "served/buildid" / build_id(stripped) / "debuginfo")
    use_server(port)
    record(trace, stripped)
    assert "its build id is" in heddle("symbolize", trace, status=1).stderr
    assert is_bare(trace)


def test_a_dead_server_costs_only_the_names(stripped, use_server, trace):
    use_server(free_port())
    assert "gave up on DEBUGINFOD_URLS" in record(trace, stripped).stderr
    assert info(trace)["complete"] and is_bare(trace)


def test_a_silent_server_holds_up_neither_program_nor_trace(stripped, silent_server, trace):
    with started(HEDDLE, "record", "-o", trace, "--", stripped, stderr=subprocess.PIPE) as recorder:
        with silent_server.accept()[0]:
            assert info(trace)["complete"] and is_bare(trace)
            assert stop(recorder) == 0
        assert "the trace is whole" in recorder.stderr.read()


def test_record_gives_up_on_a_silent_server(stripped, silent_server, trace):
    assert "timed out" in record(trace, stripped).stderr
    assert info(trace)["complete"]


def test_a_silent_server_does_not_hold_up_the_daemon(stripped, silent_server, tmp_path):
    with daemon_in(tmp_path) as daemon:
        run(stripped, env=daemon.environment())
        trace = daemon.stop()
        with silent_server.accept()[0]:
            daemon.ctl("start")
            run(stripped, env=daemon.environment())
            assert info(trace)["complete"]
