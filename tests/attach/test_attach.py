"""What an attach records, and that the program is none the worse for it."""

import array
import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

import harness
from attach.attached import (PLUGIN, SUBJECT, attached, attaching, is_free, states, step,
                             subject, under, wait_until_asleep)

LOCK = "::pthread_mutex_lock"
REAL, WRAPPED = "libc.so.6 libc.so.6", "libheddle.so libheddle.so"


@pytest.mark.parametrize("flags", [
    ("-Wl,-z,lazy",), ("-Wl,-z,now,-z,relro",), ("-fno-plt",), ("-fno-pie", "-no-pie")])
def test_calls_are_seen_however_they_were_bound(program, trace, flags):
    with subject(program(SUBJECT, *flags), "steps", program(PLUGIN)) as process:
        with attached(process.pid, trace, "--verify-stacks") as calls:
            assert is_free(process.pid)
            assert [step(process, letter) for letter in "llvp"] == ["done"] * 4
    assert [call["stack"] for call in under(calls, "probe_lock", LOCK)] == 2 * [
        ["::__libc_start_main", "::main", "::steps", "::take_steps", "::probe_lock", LOCK]]
    assert len(under(calls, "signal_both_versions", "::pthread_cond_signal")) == 2
    assert len(under(calls, "plugin_lock", LOCK)) == 1
    assert [image["origin"] for image in harness.info(trace)["images"]] == ["attach"]


def test_duration_restores_the_bindings(program, trace):
    with subject(program(SUBJECT), "steps") as process:
        assert step(process, "b") == REAL
        harness.heddle("attach", "-o", trace, "--duration", 0.05, process.pid)
        assert step(process, "b") == REAL
    assert harness.info(trace)["complete"]


def test_children_are_followed_and_restored(program, trace):
    with subject(program(SUBJECT), "steps") as process:
        with attached(process.pid, trace) as calls:
            assert [step(process, letter) for letter in "xflb"] == ["done"] * 3 + [WRAPPED]
        assert step(process, "b") == REAL
    (probe,) = under(calls, "probe_lock", LOCK)
    assert probe["pid"] != process.pid
    assert {image["origin"] for image in harness.info(trace)["images"]} == {
        "attach", "fork", "exec"}


def test_another_preload_still_gets_its_calls(program, trace):
    environment = {**os.environ, "LD_PRELOAD": str(program(PLUGIN))}
    with subject(program(SUBJECT), "steps", env=environment) as process:
        with attached(process.pid, trace) as calls:
            assert step(process, "l") == "interposed done"
        assert step(process, "l") == "interposed done"
    assert len(under(calls, "probe_lock", "::pthread_mutex_unlock")) == 1


def test_blocked_threads_appear_and_are_not_interrupted_in_any_round(program, trace):
    with subject(program(SUBJECT), "blocked") as process:
        for _ in range(3):
            wait_until_asleep(process.pid)
            with attached(process.pid, trace, "--verify-stacks") as calls:
                assert {step(process, "s"), process.stdout.readline().strip()} == {
                    "done", "received"}
            blocked, probe = under(calls, "receiver")[:2]
            assert blocked["stack"] == ["::pthread_start_thread", "::receiver", "::recv"]
            assert blocked["descriptor"]["kind"] == "unix_stream"
            assert {"found", "left"} <= set(blocked["flags"]) or "returned" in blocked["flags"]
            assert under(calls, "poller")[0]["flags"] == ["timed", "found"]
            assert (probe["name"], probe["thread"]) == (LOCK, blocked["thread"])
            assert [call["name"] for call in under(calls, "poller")] == ["::epoll_wait"]
            for function, role in (("signal_waiter", "sample"), ("sleeper", "sleep")):
                assert [(call["role"], call["argument"])
                        for call in under(calls, function)] == [(role, 0)]
            assert harness.info(trace)["threads"] == 5


def test_a_found_call_that_ends_unseen_is_not_taken_for_blocked(program, trace):
    with subject(program(SUBJECT), "woken_once") as process:
        wait_until_asleep(process.pid)
        with attached(process.pid, trace) as calls:
            assert step(process, "x") == "woken"
    assert [(call["name"], call["flags"]) for call in calls] == [
        ("::read", ["timed", "found", "left"])]


def test_a_thread_that_waits_long_for_a_processor_has_not_left_its_call(program, trace):
    starving = {**os.environ, "LD_PRELOAD": str(program(SUBJECT.with_name("seems_starved.c")))}
    with subject(program(SUBJECT), "steps") as process:
        wait_until_asleep(process.pid)
        said = harness.heddle("attach", "-o", trace, "--duration", 0.01, process.pid,
                              env=starving).stderr
    assert "it runs at last" in said
    assert [call["flags"] for call in harness.calls(trace)] == [["timed", "found"]]


def test_a_found_call_whose_thread_goes_on_to_compute_is_not_taken_for_blocked(program, trace):
    with subject(program(SUBJECT), "woken_to_compute") as process:
        wait_until_asleep(process.pid)
        with attached(process.pid, trace) as calls:
            assert step(process, "x") == "woken"
        process.terminate()
    assert [call["flags"] for call in calls] == [["timed", "found", "left"]]


@pytest.mark.parametrize("others", [[], ["others"]], ids=["alone", "with others"])
def test_a_deadlock_shows_who_waits_for_which_lock_and_who_holds_it(program, trace, others):
    with harness.started(program(SUBJECT), "deadlocked", *others,
                         stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        left, right, table = (int(word, 16) for word in process.stdout.readline().split())
        wait_until_asleep(process.pid)
        with attached(process.pid, trace) as calls:
            pass
    waits = {call["object"]: call for call in under(calls, "diner", LOCK)}
    assert waits[left]["tid"] == waits[right]["argument"] == process.pid
    assert waits[right]["tid"] == waits[left]["argument"]
    assert all("found" in call["flags"] and "left" not in call["flags"] for call in calls)
    if others:
        assert {(call["role"], call["object"], call["argument"])
                for call in under(calls, "visitor")} == {
            ("lock", table, process.pid), ("lock_shared", table, process.pid)}


@pytest.mark.parametrize("name", ["write", "writev", "send"])
def test_a_transfer_that_is_partly_done_is_finished(program, trace, name):
    ours, theirs = socket.socketpair()
    with ours, theirs, subject(program(SUBJECT), "bulk", name, theirs.fileno(),
                               pass_fds=[theirs.fileno()]) as process:
        theirs.close()
        received = b""
        for _ in range(2):
            wait_until_asleep(process.pid)
            with attached(process.pid, trace) as calls:
                received += ours.recv(1 << 19, socket.MSG_WAITALL)
            assert [call["stack"][-2:] for call in calls] == [["::bulk", f"::{name}"]]
        received += ours.makefile("rb").read()
    assert received == array.array("I", range(1 << 20)).tobytes()


def test_a_resumed_epoll_wait_has_only_the_rest_of_its_timeout(program, trace):
    began = time.monotonic()
    with subject(program(SUBJECT), "timed") as process:
        wait_until_asleep(process.pid)
        with attached(process.pid, trace):
            time.sleep(0.3)
        wait_until_asleep(process.pid)
        left_ms = int(Path(f"/proc/{process.pid}/syscall").read_text().split()[4], 16)
        assert 100 < 100000 - left_ms <= (time.monotonic() - began) * 1000


def test_epoll_wait_uninterrupted_survives(program, trace):
    source = harness.ROOT / "tests/record/programs/epoll-wait-uninterrupted.c"
    with harness.started(program(source), "repeat", stdout=subprocess.PIPE) as process:
        def find_call():
            """Its wait may have just timed out, and then the attach finds it running."""
            with attached(process.pid, trace) as calls:
                pass
            return calls[0]["role"] != "sample" and calls[0]["name"]

        call = Path(f"/proc/{process.pid}/syscall")
        for number, name in ((232, "::epoll_wait"), (45, "::recv")):
            harness.wait_for(lambda: call.read_text().startswith(f"{number} "), name)
            assert harness.wait_for(find_call, "an attach during a wait") == name
            process.send_signal(signal.SIGUSR1)
        assert process.stdout.read() == "epoll-wait-uninterrupted ok\n"


def test_a_computing_thread_keeps_its_registers_errno_mask_and_dlerror(program, trace):
    with subject(program(SUBJECT), "computing") as process:
        with attached(process.pid, trace) as calls:
            pass
        process.terminate()
    assert [call["role"] for call in under(calls, "computing")] == ["sample"]


def test_a_thread_that_is_mostly_inside_its_own_malloc_does_not_deadlock(program, trace):
    with subject(program(SUBJECT, "-DOWN_MALLOC"), "inside_malloc") as process:
        with attached(process.pid, trace, "--watch", "lock,memory") as calls:
            harness.wait_for(lambda: harness.info(trace)["events"] > 10, "some calls")
    assert under(calls, "malloc", LOCK)


def test_a_stopped_process_stays_stopped(program, trace):
    with subject(program(SUBJECT), "steps") as process:
        def is_stopped():
            return states(process.pid) == {("T", "0")}

        wait_until_asleep(process.pid)
        process.send_signal(signal.SIGSTOP)
        harness.wait_for(is_stopped)
        with attached(process.pid, trace) as calls:
            harness.wait_for(is_stopped)
        harness.wait_for(is_stopped)
        process.send_signal(signal.SIGCONT)
        assert step(process, "b") == REAL
    assert under(calls, "take_steps", "::read")


def test_killing_heddle_restores_the_bindings(program, trace):
    with subject(program(SUBJECT), "steps") as process:
        with attaching(process.pid, trace) as heddle:
            assert step(process, "b") == WRAPPED
            os.killpg(heddle.pid, signal.SIGKILL)
            # This ends when the process that undoes the attach has.
            heddle.stderr.read()
        assert step(process, "b") == REAL
        with attached(process.pid, trace) as calls:
            step(process, "l")
    assert under(calls, "probe_lock")


@pytest.mark.parametrize("victim", ["heddle", "its helper"])
def test_a_kill_in_the_middle_of_attaching_does_no_harm(program, trace, victim):
    """The kill comes while the one thread is lent out, which its signal mask shows."""
    with subject(program(SUBJECT), "computing") as process:
        status = Path(f"/proc/{process.pid}/status")

        def attach_and_kill():
            caught = False
            with harness.started(harness.HEDDLE, "attach", "-o", trace, "--duration", 0.01,
                                 process.pid, stderr=subprocess.DEVNULL) as heddle:
                deadline = time.monotonic() + harness.TIMEOUT_S
                while heddle.poll() is None and not caught:
                    assert time.monotonic() < deadline, "the attach does not end"
                    fields = dict(line.split(":\t", 1) for line in status.read_text().splitlines())
                    tracer = int(fields["TracerPid"])
                    caught = tracer and fields["SigBlk"].startswith("ffff")
                if caught:
                    with contextlib.suppress(ProcessLookupError):  # The attach has ended since.
                        os.kill(heddle.pid if victim == "heddle" else tracer, signal.SIGKILL)
                        return True
            return False

        harness.wait_for(attach_and_kill, "an attach that is caught in a remote call")
        harness.wait_for(lambda: is_free(process.pid), "the process to be let go")
        process.terminate()
        process.wait(harness.TIMEOUT_S)


def test_errno_and_dlerror_survive_a_kill_of_the_helper_during_dlopen(program, trace):
    preload = f"LD_PRELOAD={program(SUBJECT.with_name('held_malloc.c'))}"
    with subject("env", preload, program(SUBJECT), "computing") as process:
        with harness.started(harness.HEDDLE, "attach", "-o", trace, process.pid):
            assert process.stdout.readline() == "in malloc\n"
            [(_, tracer)] = states(process.pid)
            os.kill(int(tracer), signal.SIGKILL)
        process.terminate()
        step(process, "g")


def test_a_process_in_other_namespaces_is_named_through_its_own_root(program, trace, tmp_path):
    """There the shim's folder is empty, and the plugin has a path that means an empty file here."""
    (tmp_path / "plugin.so").touch()
    with subject(program(SUBJECT), "isolated", tmp_path / "plugin.so", harness.SHIM.parent,
                 program(PLUGIN), tmp_path / "plugin.so") as process:
        with attached(process.pid, trace) as calls:
            assert step(process, "p") == "done"
    assert under(calls, "plugin_lock", LOCK)


def test_a_program_whose_recording_has_ended_can_be_attached_to(program, trace, tmp_path):
    first = tmp_path / "first.heddle"
    with subject(harness.HEDDLE, "record", "-o", first, "--duration", 0.2, "--", program(SUBJECT),
                 "steps") as heddle:
        step(heddle, "l")
        harness.wait_for(lambda: harness.info(first)["complete"], "the recording to end")
        [pid] = Path(f"/proc/{heddle.pid}/task/{heddle.pid}/children").read_text().split()
        with attached(pid, trace, "--verify-stacks") as calls:
            step(heddle, "l")
    assert len(under(calls, "probe_lock", LOCK)) == 1


def test_at_watches_a_function_in_order_with_the_shims_calls(program, trace):
    with subject(program(SUBJECT), "steps") as process:
        for _ in range(2):
            wait_until_asleep(process.pid)
            with attached(process.pid, trace, "--at", "::probe_lock") as calls:
                step(process, "l")
            assert [call["name"] for call in calls][:3] == ["::read", "::probe_lock", LOCK]
            assert harness.info(trace)["threads"] == 1
            assert is_free(process.pid) and step(process, "b") == REAL


def test_no_call_is_recorded_while_the_breakpoints_are_not_in(program, trace):
    with subject(program(SUBJECT), "probing") as process:
        with attached(process.pid, trace, "--at", "::probe_lock") as calls:
            step(process, "l")
    names = [call["name"] for call in under(calls, "probe_until_done")]
    # A round may be under way at either end.
    assert names.count(LOCK) <= names.count("::probe_lock") + 2


@pytest.mark.parametrize("case", ["handler_over_wait", "handler_over_nested_wait"])
def test_a_process_that_lives_in_a_handler_which_interrupted_a_wait(program, trace, case):
    with subject(program(SUBJECT), case) as process:
        with attached(process.pid, trace) as calls:
            assert step(process, "l") == "done"
    [probe] = under(calls, "probe_lock", LOCK)
    assert "::[signal]" in probe["stack"]


def test_a_static_program_is_recorded_by_breakpoints(program, trace):
    with subject(program(SUBJECT, "-static", "-DSTATIC"), "blocked") as process:
        wait_until_asleep(process.pid)
        with attaching(process.pid, trace) as heddle:
            step(process, "l")
            assert harness.stop(heddle, signal.SIGINT) == 0
        assert is_free(process.pid)
    calls = harness.calls(trace)
    assert len(under(calls, "probe_lock", LOCK)) == 1
    assert [call["role"] for call in under(calls, "poller")] == ["sample"]
    assert (harness.info(trace)["processes"], harness.info(trace)["threads"]) == (1, 5)


def test_a_process_whose_first_thread_has_exited(program, trace):
    with subject(program(SUBJECT), "leader_exits") as process:
        harness.wait_for(lambda: states(process.pid) == {("Z", "0"), ("S", "0")})
        with attached(process.pid, trace) as calls:
            step(process, "l")
        assert step(process, "b") == REAL
    assert len(under(calls, "probe_lock", LOCK)) == 1
