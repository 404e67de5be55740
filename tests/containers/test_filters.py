"""Each filter here kills for what it forbids, so a program that ends well was never provoked."""

import os
import signal
import socket
from pathlib import Path

import pytest

import harness
import servers
from attach.attached import attached, attaching, is_free, states, step, subject, under
from containers.confined import HARDENING, confining, needs_root

pytestmark = needs_root

OPTIONAL_CALLS = ("process_vm_readv getrusage getrandom prctl prlimit64 tgkill munlock socket "
                  "connect sendto getuid fcntl").split()


def has_shim(pid):
    return "libheddle" in Path(f"/proc/{pid}/maps").read_text()


def is_waiting(pid):
    return states(pid) == {("S", "0")}


def test_the_shim_does_without_what_it_can(tenant, trace):
    with subject(tenant, "locking_after_forbidding", *OPTIONAL_CALLS) as process:
        with attached(process.pid, trace) as calls:
            assert has_shim(process.pid) and step(process, "l") == "done"
    assert under(calls, "private_step", "::pthread_mutex_lock")


def test_a_filter_that_came_between_two_attaches_is_heeded(tenant, trace):
    with subject(tenant, "forbidding_at_first_step", *OPTIONAL_CALLS) as process:
        with attached(process.pid, trace):
            pass
        assert step(process, "f") == "done"
        with attached(process.pid, trace) as calls:
            assert step(process, "f") == "done"
    assert under(calls, "private_step", "::pthread_mutex_lock")


@pytest.mark.parametrize("call", ["socketpair", "mremap", "getpid", "rt_sigreturn", "openat"])
@pytest.mark.needs_bpf
def test_the_shim_stays_out_if_it_needs_what_is_forbidden(tenant, trace, call):
    with subject(tenant, "locking_after_forbidding", call) as process:
        said = harness.heddle("attach", "-o", trace, "--duration", 0.01, process.pid).stderr
        assert f"by its system calls, because its seccomp filter forbids a call of {call} " in said
        assert not has_shim(process.pid) and is_free(process.pid) and step(process, "l") == "done"


@pytest.mark.needs_bpf
def test_a_server_in_strict_mode_is_watched_from_outside(tenant, trace):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = servers.RedisClient(listener.getsockname()[1])
        served, _ = listener.accept()
    fd = served.fileno()
    with served, subject(tenant, "strictly", fd, pass_fds=[fd]) as process:
        with client, attaching(process.pid, trace) as heddle:
            assert [client.call("PING") for _ in range(50)] == ["PONG"] * 50
            harness.wait_for(lambda: is_waiting(process.pid))
            assert harness.stop(heddle, signal.SIGINT) == 0
    [note] = harness.info(trace)["notes"]
    assert "from outside, by its system calls, because it is in seccomp's strict" in note["text"]
    [requests] = harness.graphsh_json(trace, "requests")
    assert [request["operation"] for request in requests] == ["PING"] * 50


def test_a_forbidden_call_that_loading_leads_to_is_left_out(tenant, odd_malloc, trace):
    with subject(tenant, "locking_after_forbidding", "sysinfo",
                 env={**os.environ, "LD_PRELOAD": str(odd_malloc)}) as process:
        harness.wait_for(lambda: is_waiting(process.pid))
        process.send_signal(signal.SIGUSR1)
        harness.wait_for(lambda: is_waiting(process.pid))
        with attached(process.pid, trace):
            assert has_shim(process.pid)
        process.send_signal(signal.SIGUSR1)


def test_a_sleep_is_not_resumed_by_a_forbidden_call(tenant, trace):
    with subject(*confining("--kill=restart_syscall"), tenant, "polling") as process:
        harness.wait_for(lambda: is_waiting(process.pid))
        with attached(process.pid, trace):
            assert has_shim(process.pid)


@pytest.mark.parametrize("flags", [HARDENING, ["--mdwe"]], ids=["filter", "prctl"])
def test_an_attach_has_probes_where_writable_code_is_forbidden(tenant, trace, flags):
    with subject(*confining(*flags), tenant, "locking") as process:
        with attached(process.pid, trace, "--at", "private_step") as calls:
            assert is_free(process.pid) and step(process, "l") == "done"
    [call] = under(calls, "private_step", "::private_step")
    assert "returned" in call["flags"]


@pytest.mark.parametrize("flag", ["--filter=deny_write_execute", "--mdwe"])
def test_what_is_loaded_later_there_gets_breakpoints(tenant, plugin, trace, flag):
    with subject(*confining(flag), tenant, "loading", plugin) as process:
        with attaching(process.pid, trace, "--at", "plugin_step") as heddle:
            assert step(process, "l") == "done"
            assert harness.stop(heddle, signal.SIGINT) == 0
    assert len(under(harness.calls(trace), "plugin_step")) == 1


def test_filters_that_cannot_be_read_keep_the_shim_out(tenant, trace):
    with subject(*confining("--kill=acct"), tenant, "locking") as process:
        said = harness.run("setpriv", "--bounding-set=-sys_admin", harness.HEDDLE, "attach", "-o",
                           trace, "--duration", 0.01, process.pid, status=None).stderr
        assert "filters can be read only by root" in said and not has_shim(process.pid)
