"""A server that no shim can enter gives its requests, and never notices."""

import collections
import contextlib
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

import harness
from attach.attached import attaching, is_free, wait_until_asleep
from golang import building
from real.claims import faults
from syscalls.served import BIG_BYTES, BUILDS, connect, get, load, requests, serving, watching

PATHS = ["/a"] * 20 + ["/big"] + ["/b"] * 20


@pytest.mark.parametrize("kind", BUILDS)
@pytest.mark.needs_bpf
def test_an_attach_counts_every_request_and_has_whole_stacks(built, trace, kind):
    with serving(built("server", kind)) as (server, port), contextlib.closing(connect(port)) as old:
        get(old, "/before")
        with watching(server.pid, trace, "--paths", *BUILDS[kind][1]):
            get(old, "/taken-by-a-blocked-read")
            load(port, PATHS)
    served = requests(trace)
    assert collections.Counter((row["operation"], row["status"]) for row in served) == {
        ("GET /taken-by-a-blocked-read", "200"): 1, ("GET /a", "200"): 80, ("GET /b", "200"): 80,
        ("GET /big", "200"): 4}
    assert sum(row["bytes_out"] > BIG_BYTES for row in served) == 4
    assert harness.info(trace)["lost"] == 0
    # musl leaves a detached thread's own stack in order to unmap it.
    roots = {call["stack"][0] for call in harness.calls(trace) if call["name"] != "::pthread_exit"}
    assert roots == {"::__libc_start_main", "::pthread_start_thread"}


@pytest.mark.parametrize("kind", ["musl", "musl_static"])
@pytest.mark.needs_bpf
def test_explain_says_where_a_slow_request_was(built, tmp_path, kind):
    page = tmp_path / "page.svg"
    with serving(built("server", kind)) as (server, port), harness.started(
            harness.HEDDLE, "explain", "--slowest", "--requests", 42, "-o", page, server.pid,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE) as heddle:
        assert "is watched from outside" in heddle.stderr.readline()
        while "attached to" not in heddle.stderr.readline():
            assert heddle.poll() is None
        with contextlib.closing(connect(port)) as connection:
            for path in ["/a"] * 20 + ["/slow"] + ["/a"] * 21:
                # A worker that was still awake would take the job with no system call.
                wait_until_asleep(server.pid)
                get(connection, path)
        assert heddle.wait(harness.TIMEOUT_S) == 0
    trace = page.with_suffix(".heddle")
    slow = requests(trace)[20]
    steps, = harness.graphsh_json(trace, f"critical {slow['id']}")
    asleep = [step for step in steps if step["state"] == "sleep"]
    assert [step["function"] for step in asleep] == ["::look_up"]
    assert asleep[0]["duration_ns"] >= 20_000_000 and slow["threads"] == 2
    assert all(name in page.read_text() for name in ("read_requests", "send_reply"))


@pytest.mark.needs_bpf
def test_stacks_pass_through_musl_and_end_at_what_the_program_called(built, trace):
    with serving(built("server", "musl")) as (server, port), watching(server.pid, trace):
        load(port, ["/slow"], connections=1)
    stacks = {" ".join(name.lstrip(":") for name in call["stack"]): call
              for call in harness.calls(trace)}
    assert {"__libc_start_main main accept",
            "__libc_start_main main start pthread_create",
            "pthread_start_thread read_requests read",
            "pthread_start_thread work handle_request look_up nanosleep",
            "pthread_start_thread work handle_request send_reply writev"} <= set(stacks)
    never_woken = stacks["pthread_start_thread wait_for_ever pthread_cond_timedwait futex"]
    assert "found" in never_woken["flags"] and "returned" not in never_woken["flags"]


def bpf_objects(pid):
    """The ids of the programs that a process holds."""
    found = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.update(re.findall(r"^prog_id:\t(\d+)", path.read_text(), re.M))
    return found


def is_loaded(program_id):
    return harness.run("bpftool", "prog", "show", "id", program_id, status=None).returncode == 0


@pytest.mark.parametrize("kind", ["musl", "musl_stripped"])
@pytest.mark.needs_bpf
def test_a_loaded_server_answers_rightly_through_twenty_attaches_and_kills(built, trace, kind):
    done = threading.Event()
    answered = []

    def ask(connection):
        while not done.wait(0.005):
            get(connection, ("/a", "/slow", "/big")[len(answered) % 3])
            answered.append(True)

    with serving(built("server", kind)) as (server, port), contextlib.closing(connect(port)) as one:
        client = threading.Thread(target=ask, args=(one,))
        client.start()
        try:
            for ending in [signal.SIGINT, signal.SIGKILL] * 10:
                with attaching(server.pid, trace) as heddle:
                    programs, before = bpf_objects(heddle.pid), len(answered)
                    harness.wait_for(lambda: len(answered) > before + 2, "more answers")
                    assert is_free(server.pid) and is_loaded(min(programs))
                    harness.stop(heddle, ending)
        finally:
            done.set()
            client.join()
        get(one, "/after")
        harness.wait_for(lambda: not any(map(is_loaded, programs)), "the programs to be unloaded")
        assert "heddle" not in Path(f"/proc/{server.pid}/maps").read_text()


@pytest.mark.needs_bpf
def test_record_follows_a_server_from_its_start(built, trace):
    with serving(*harness.recorder(trace), built("server", "musl")) as (_, port):
        load(port, PATHS)
    assert len(requests(trace)) == 4 * len(PATHS)
    assert {"::bind", "::listen", "::epoll_create1"} <= {call["name"]
                                                         for call in harness.calls(trace)}


def test_without_bpf_the_program_runs_and_the_reason_is_given(built, trace):
    done = harness.run(*harness.WITHOUT_BPF, *harness.recorder(trace), built("server", "musl"))
    assert int(done.stdout) and "it runs on musl" in done.stderr and "needs BPF" in done.stderr
    refused = harness.run(*harness.WITHOUT_BPF, *harness.recorder(trace, "--syscalls"), "true",
                          status=125)
    assert "needs BPF" in refused.stderr


@pytest.mark.parametrize("script", ["exec {}", "{}; true"])
@pytest.mark.needs_bpf
def test_a_server_that_a_script_starts_is_found(built, trace, script):
    with serving(*harness.recorder(trace), "sh", "-c", script.format(built("server", "musl")),
                 stderr=subprocess.PIPE) as (heddle, port):
        assert "is watched from outside" in heddle.stderr.readline()
        assert "first moments" in heddle.stderr.readline()
        load(port, PATHS)
    assert len(requests(trace)) == 4 * len(PATHS)
    assert not [note for note in harness.info(trace)["notes"] if "not traced" in note["text"]]


@pytest.mark.parametrize("kind", ["musl", "musl_stripped"])
@pytest.mark.needs_bpf
def test_a_launcher_is_not_taken_for_the_server_whose_name_it_has(built, trace, tmp_path, kind):
    server = built("server", kind)
    shell = shutil.copy("/bin/sh", tmp_path / server.name)
    with serving(*harness.recorder(trace), shell, "-c", f"{server}; true",
                 stderr=subprocess.PIPE) as (heddle, _):
        assert "is watched from outside" in heddle.stderr.readline()
        assert f"first moments of {server} " in heddle.stderr.readline()
    assert [image["origin"] for image in harness.info(trace)["images"]].count("attach") == 1


@pytest.mark.needs_bpf
def test_busybox_forks_for_each_request(trace, tmp_path):
    port = harness.free_port()
    (tmp_path / "a").write_text("/a")
    with harness.started("busybox", "httpd", "-f", "-p", f"127.0.0.1:{port}", "-h",
                         tmp_path) as server:
        harness.wait_for(lambda: harness.is_listening(port), "busybox to listen")
        with watching(server.pid, trace):
            load(port, ["/a"] * 10)
            children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
            harness.wait_for(lambda: not children.read_text(), "its children to end")
    assert [(row["operation"], row["status"]) for row in requests(trace)] == [("GET", "200")] * 40
    assert harness.info(trace)["cut_stacks"] == 0


def test_go_code_that_the_shim_has_entered_is_warned_of(trace, tmp_path):
    program = building.build("go", "small", "cgo", tmp_path)
    said = harness.record(trace, "sh", "-c", f"exec {program}", status=None).stderr
    assert "small has Go code" in said and "--syscalls" in said


@pytest.mark.needs_bpf
def test_haproxy_has_the_parents_and_latencies_of_its_own_log(tmp_path):
    assert faults("haproxy", tmp_path, attach=True, rounds=10, flags=["--syscalls"]) == []


@pytest.mark.needs_bpf
def test_no_request_lacks_its_workers_job_without_a_doubt(tmp_path):
    assert faults("http2", tmp_path, flags=["--syscalls"], most_doubted=1) == []
