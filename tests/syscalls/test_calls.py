"""What the trace has of each kind of system call, and of those that Heddle missed."""

import contextlib
import errno
import mmap
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

import harness
from attach.attached import step, subject, under
from syscalls.served import serving, watching

pytestmark = pytest.mark.needs_bpf


@pytest.fixture
def scene(built, trace):
    """scene(NAME, FLAG...) gives the calls of that scene of programs/scenes.c."""
    def play(name, *flags):
        with subject(built("scenes", "musl"), name) as process, watching(process.pid, trace,
                                                                         *flags):
            assert step(process, "g") == "ready"
        return harness.calls(trace)

    return play


def causes(trace, cause, effect):
    return harness.graphsh_json(trace, f"fuse {cause} {effect} G; why {effect} G")[-1]


def test_threads_children_and_programs_are_followed_with_their_causes(scene, trace):
    calls = scene("family")
    assert [process["origin"] for process in harness.info(trace)["images"]] == [
        "attach", "fork", "fork", "exec"]
    assert [call["output"] >> 8 for call in calls if call["name"] == "::wait4"] == [7, 7]
    assert sum(link["kind"] == "message" for link in causes(trace, "write", "read")) == 6
    assert [link["kind"] for link in causes(trace, "pthread_create", "pthread_start_thread")] == [
        "create"]


def test_every_kind_of_channel_joins_its_writes_to_its_reads(scene, trace):
    calls = under(scene("channels"), "main")
    links = causes(trace, "*", "re*")
    assert [(link["channel"], link["bytes"], link["inferred"]) for link in links
            if link["kind"] == "message"][1:] == [
        ("pipe", 3, False), ("udp", 5, False), ("unix_stream", 7, False)]
    assert "eventfd" in [link["channel"] for link in links]
    assert "::fsync" in [call["name"] for call in calls]
    assert 2 not in [call["result"] for call in calls if call["name"] == "::read"]


def test_files_are_seen_only_with_their_group(scene, built, trace):
    results = [call["result"] for call in scene("channels", "--watch", "file")
               if call["name"] == "::read"]
    assert results == [2, -errno.EBADF]


def test_files_have_their_names_though_they_were_closed_before_heddle_looked(trace, tmp_path):
    script = ("echo ready; read go; echo >kept; echo >/dev/null; read line </proc/version; "
              "exec 3>gone; rm gone; echo >&3; exec 3>&-; echo done; read go; true")
    with harness.started("sh", "-c", script, cwd=tmp_path, stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE) as shell:
        assert shell.stdout.readline() == "ready\n"
        output = str(Path(f"/proc/{shell.pid}/fd/1").readlink())
        with watching(shell.pid, trace, "--syscalls", "--watch", "file,socket") as heddle:
            with harness.suspended(heddle):
                assert step(shell, "\n") == "done"
    assert {call["descriptor"]["local"] for call in harness.calls(trace)
            if call["name"] in ("::read", "::write") and call.get("descriptor")} >= {
        f"{tmp_path}/kept", f"{tmp_path}/gone (deleted)", "/dev/null", "/proc/version", output}


def test_a_restarted_call_goes_on_and_a_handler_has_its_whole_stack(scene):
    calls = under(scene("signals"), "signals")
    write, = under(calls, "on_alarm")
    assert write["stack"][:3] == ["::__libc_start_main", "::main", "::signals"]
    assert "::[signal]" in write["stack"]
    assert len([call for call in calls if call["name"] == "::read"]) <= 2
    assert [call["result"] for call in calls if call["name"] == "::nanosleep"] == [-errno.EINTR]


def test_a_stopped_heddle_holds_nobody_up_and_counts_what_it_lost(built, trace):
    count = 200_000
    with subject(built("scenes", "musl"), "storm", count) as process, watching(
            process.pid, trace, "--watch", "socket") as heddle:
        with harness.suspended(heddle):
            assert step(process, "g") == "ready"
    summary = harness.info(trace)
    kept = summary["boundaries"]["::write"]
    # Its last line, the read that follows, and perhaps the exit of one call are lost too.
    assert summary["lost"] > 0 and 0 <= kept + summary["lost"] - count <= 3
    stackless = re.match(r"(\d+) system calls have no stacks", summary["notes"][-1]["text"])
    assert int(stackless[1]) == summary["cut_stacks"] > 0


def holds(pid, text):
    """Whether a process's writable memory has these bytes."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(),
                                     re.M):
            at, end = int(start, 16), int(end, 16)
            while at < end:
                part = b""
                # Since glibc 2.42, a stack's guard page is part of its writable mapping.
                with contextlib.suppress(OSError):
                    part = os.pread(memory.fileno(), end - at, at)
                if text in part:
                    return True
                at += len(part) or mmap.PAGESIZE
    return False


@pytest.mark.parametrize("flags", [(), ("--no-protocols",)])
def test_users_bytes_are_wiped_and_never_reach_the_trace(built, trace, flags):
    secret = b"a-secret-of-the-users"
    with serving(built("server", "musl")) as (server, port), watching(
            server.pid, trace, *flags) as heddle:
        with harness.suspended(heddle):
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(b"GET /a HTTP/1.1\r\nCookie: " + secret + b"\r\n\r\n")
                assert client.recv(4096).endswith(b"/a")
            assert flags or holds(heddle.pid, secret)
        harness.wait_for(lambda: not holds(heddle.pid, secret), "the bytes to be wiped")
    assert len(harness.messages(trace)) == (0 if flags else 2)
    assert secret.decode() not in str([harness.messages(trace), harness.calls(trace)])


def test_heddle_in_a_pid_namespace_watches_its_own_program(built, trace):
    harness.run("unshare", "--pid", "--fork", "--mount-proc", *harness.recorder(trace),
                built("scenes", "musl"), "family")
    assert [process["origin"] for process in harness.info(trace)["images"]] == [
        "start", "fork", "fork", "exec"]


def test_a_program_that_executes_itself_is_not_read_in_its_next_image(trace):
    harness.record(trace, *["env"] * 20, "sleep", "0.1", flags=["--syscalls", "--watch", "file"])
    assert not [call for call in harness.calls(trace) if "::[generated]" in call["stack"]]
