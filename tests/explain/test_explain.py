"""`heddle explain` records until it has enough, lets go, and leaves a page, a trace and advice."""

import contextlib
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import threading

import pytest

import harness
import servers
from attach.attached import is_free


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with servers.redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@contextlib.contextmanager
def pinging(port):
    done = threading.Event()

    def ping():
        with servers.RedisClient(port) as client:
            while not done.wait(0.005):
                client.call("PING")

    thread = threading.Thread(target=ping)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def explain(folder, *words, **options):
    return harness.heddle("explain", *words, cwd=folder, **options)


def count_requests(trace):
    return len(harness.graphsh_json(trace, "requests")[0])


def test_it_stops_at_enough_and_its_last_line_is_a_command_that_works(redis, tmp_path):
    name = """-it's "a" $page; #1"""
    with pinging(redis.port):
        result = explain(tmp_path, "--port", redis.port, "--requests", 20, "-o", f"{name}.svg",
                         "--duration", 10 * harness.TIMEOUT_S)
    assert is_free(redis.process.pid)
    assert "PING" in (tmp_path / f"{name}.svg").read_text()
    assert re.search(r"PING .*\d µs|PING .*\d ms", result.stdout) and "\nOf " in result.stdout
    assert count_requests(tmp_path / f"{name}.heddle") >= 19
    assert harness.info(tmp_path / f"{name}.heddle")["complete"]
    assert "\r" not in result.stderr
    going_on = harness.run("sh", "-c", result.stdout.splitlines()[-1], cwd=tmp_path,
                           env={"PATH": f"{harness.BUILD}/bin:/bin"})
    assert "PING" in going_on.stdout


ECHO_SERVER = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
client, _ = listener.accept()
while data := client.recv(100):
    client.send(data)
"""


def test_it_counts_an_unknown_protocols_requests_on_a_connection_that_was_open_before(tmp_path):
    def ask():
        client.send(b"? anyone")
        assert client.recv(100) == b"? anyone"

    port = harness.free_port()
    with harness.started(sys.executable, "-c", ECHO_SERVER, port):
        harness.wait_for(lambda: harness.is_listening(port))
        with socket.create_connection(("127.0.0.1", port), harness.TIMEOUT_S) as client:
            ask()
            with harness.started(harness.HEDDLE, "explain", "--port", port, "--requests", 20,
                                 "--duration", 10 * harness.TIMEOUT_S, cwd=tmp_path,
                                 stderr=subprocess.PIPE) as heddle:
                while "attached" not in (line := heddle.stderr.readline()):
                    assert line
                for _ in range(30):
                    ask()
                assert heddle.wait(harness.TIMEOUT_S) == 0
    assert count_requests(tmp_path / "explain.heddle") >= 19


def test_with_no_traffic_it_draws_the_threads_and_replaces_no_file(redis, tmp_path):
    (tmp_path / "explain.svg").write_text("mine")
    result = explain(tmp_path, redis.process.pid, "--duration", 0.1)
    assert result.stdout.startswith("No request was seen")
    assert "These are the threads" in (tmp_path / "explain-2.svg").read_text()
    assert (tmp_path / "explain.svg").read_text() == "mine"
    assert (tmp_path / "explain-2.heddle").exists()


@pytest.mark.parametrize("extension, start",
                         [("html", b"<!"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_a_page_that_is_named_keeps_the_earlier_one(tmp_path, extension, start):
    (tmp_path / f"page.{extension}").write_text("mine")
    explain(tmp_path, "-o", f"page.{extension}", "--", "true")
    assert (tmp_path / f"page.{extension}").read_bytes().startswith(start)
    assert (tmp_path / f"page.{extension}.old").read_text() == "mine"


@pytest.mark.parametrize("words, said", [
    (["-o", "page.svg"], "page.svg.old is not Heddle's"),
    (["-o", "notes.svg"], "notes.heddle is not a Heddle trace"),
    (["-o", "page.heddle"], "end page.heddle in .svg"),
    (["-o", "missing/page.svg"], "No such file"),
    (["--requests", "0"], "--requests needs"),
    (["./server"], "put -- before a program"),
    (["--port", "1"], "either process ids")])
def test_what_cannot_work_is_refused_before_anything_runs(tmp_path, words, said):
    mine = {"page.svg", "page.svg.old", "notes.heddle"}
    for name in mine:
        (tmp_path / name).write_text("mine")
    assert said in explain(tmp_path, *words, "--", "touch", "ran", status=125).stderr
    left = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert left == dict.fromkeys(mine, "mine")


def test_a_terminal_gets_a_live_count_and_ctrl_c_draws_what_there_is(redis, tmp_path):
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(tmp_path)
        os.execve(harness.HEDDLE, ["heddle", "explain", str(redis.process.pid)], {"TERM": "xterm"})
    shown = b""
    with open(terminal, "r+b", buffering=0) as screen, servers.RedisClient(redis.port) as client:
        for requests in range(4):
            while b"\r\x1b[Kheddle: recording: %d of 200 requests" % requests not in shown:
                shown += screen.read(4096)
            client.call("PING")
        screen.write(b"\x03")
        while b"To go on" not in shown:
            shown += screen.read(4096)
        assert os.waitpid(pid, 0)[1] == 0
    assert "PING" in (tmp_path / "explain.svg").read_text()


def test_a_program_that_it_started_goes_on_after_the_page_until_it_is_stopped(tmp_path):
    under = harness.HEDDLE, "explain", "--requests", 10, "-o", tmp_path / "page.svg", "--"
    with servers.redis(tmp_path, "--logfile", "log", under=under, stdout=subprocess.PIPE,
                       stderr=subprocess.STDOUT) as server:
        with pinging(server.port):
            while "goes on, untraced" not in (line := server.process.stdout.readline()):
                assert line
        assert "PING" in (tmp_path / "page.svg").read_text()
        with servers.RedisClient(server.port) as client:
            assert client.call("PING") == "PONG"
        assert harness.stop(server.process, signal.SIGINT) == 0
    assert not harness.is_listening(server.port)


def test_a_program_that_ends_by_itself_gives_its_output_and_status(tmp_path):
    result = explain(tmp_path, "--", "sh", "-c", "echo its own; exit 3", status=3)
    assert result.stdout.startswith("its own\nNo request was seen")
