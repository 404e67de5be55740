"""A refusal says why, and leaves the process and any earlier trace alone."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

import harness
from attach.attached import SUBJECT, attached, is_free, states, step, subject, under


def refusal(pid, trace, under=()):
    said = harness.run(*under, harness.HEDDLE, "attach", "-o", trace, pid, status=125).stderr
    assert not trace.exists()
    return said


def is_untouched(pid):
    return is_free(pid) and "heddle" not in Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.parametrize("words", [(), ("redis",), ("0",), ("--", "redis")])
def test_it_needs_a_target(words):
    assert "process id" in harness.heddle("attach", *words, status=125).stderr


def test_a_zombie_and_then_a_process_that_is_gone(trace):
    with harness.started("true") as process:
        harness.wait_for(lambda: states(process.pid) == {("Z", "0")})
        assert "zombie" in refusal(process.pid, trace)
        process.wait()
        assert "no such process" in refusal(process.pid, trace)


def test_a_thread_is_answered_with_its_process(program, trace):
    with subject(program(SUBJECT), "blocked") as process:
        tid = max(set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)})
        assert f"give its process, {process.pid}" in refusal(tid, trace)


def test_another_tracer_is_named(program, trace):
    with subject(program(SUBJECT), "steps") as process:
        with harness.started("gdb", "-nx", "-q", "-p", process.pid, stdin=subprocess.PIPE,
                             stdout=subprocess.DEVNULL) as gdb:
            harness.wait_for(lambda: states(process.pid) == {("t", str(gdb.pid))})
            assert f"gdb (pid {gdb.pid}) is tracing it" in refusal(process.pid, trace)
            gdb.communicate("detach\n")


def test_no_permission(program, trace):
    powerless = ("setpriv", "--bounding-set", "-sys_ptrace") if os.geteuid() == 0 else ()
    with subject(program(SUBJECT), "undumpable") as process:
        said = refusal(process.pid, trace, powerless)
        assert ("CAP_SYS_PTRACE" if powerless else "as root") in said
        assert step(process, "b") == "libc.so.6 libc.so.6"


def test_a_process_that_is_being_recorded(program, trace, tmp_path):
    with subject(program(SUBJECT), "steps") as process:
        with attached(process.pid, trace) as calls:
            assert "being recorded already" in refusal(process.pid, tmp_path / "second.heddle")
            step(process, "l")
    assert under(calls, "probe_lock")


def test_a_trace_that_cannot_be_written(program, tmp_path):
    with subject(program(SUBJECT), "steps") as process:
        assert "No such file" in refusal(process.pid, tmp_path / "missing/trace")
        assert is_untouched(process.pid)


def test_a_process_that_may_map_nothing_more(program, trace):
    with subject(program(SUBJECT), "steps") as process:
        resource.prlimit(process.pid, resource.RLIMIT_AS, (0, 0))
        said = harness.heddle("attach", "-o", trace, process.pid, status=125).stderr
        assert "cannot map a stack" in said
        assert step(process, "l") == "done" and is_untouched(process.pid)


def test_a_foreign_loader_where_there_is_no_bpf(program, trace):
    with subject(program(SUBJECT.with_name("foreign.c"))) as process:
        said = refusal(process.pid, trace, under=harness.WITHOUT_BPF)
        assert "it runs on musl" in said and "needs BPF" in said


def test_a_process_that_is_stopped_inside_a_signal_handler(program, trace):
    with subject(program(SUBJECT), "inside_handler") as process:
        process.send_signal(signal.SIGSTOP)
        harness.wait_for(lambda: states(process.pid) == {("T", "0")})
        assert "not safe" in harness.heddle("attach", "-o", trace, process.pid, status=125).stderr
        process.send_signal(signal.SIGCONT)
        assert step(process, "l") == "done" and is_untouched(process.pid)
