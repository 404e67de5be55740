"""Programs of the kinds that break tracers: each runs as ever, and shows what its header says."""

import errno
import re
from collections import Counter

import pytest

from record.recorded import MAIN, PROGRAMS, Recorded, duration_ms

PROBE = ["probe_lock", "pthread_mutex_lock"]
EXPECTATIONS = {}


def shows(check):
    EXPECTATIONS[check.__name__.replace("_", "-")] = check


def spread(calls, key):
    return sorted(Counter(call[key] for call in calls).values())


def callers(run):
    return Counter(call["stack"][-3] for call in run.probes)


@shows
def abrupt_exit(run):
    assert spread(run.probes, "pid") == [25] * 5


@shows
def cancel_blocked_threads(run):
    open_calls = [call["name"] for call in run.calls
                  if call["end_ns"] is None and call["role"] in ("cond_wait", "receive")]
    assert sorted(open_calls) == ["pthread_cond_wait", "recv"]
    assert spread(run.probes_under("clean_up"), "thread") == [1, 1, 1]
    assert callers(run)["keeps_locking"] == 500


@shows
def cond_timedwait_monotonic(run):
    first, second = run.named("pthread_cond_timedwait", under="main")
    assert (first["result"], second["result"]) == (-errno.ETIMEDOUT, 0)
    # The deadline is set after this lock, and the wait may begin at any time after that.
    gate = next(call for call in run.named("pthread_mutex_lock")
                if call["object"] == first["argument"])
    assert gate["end_ns"] < first["start_ns"] and first["end_ns"] - gate["end_ns"] >= 119_000_000


@shows
def daemon_closes_descriptors(run):
    assert spread(run.probes, "pid") == [2, 11]


@shows
def dlclose_address_reuse(run):
    assert [call["stack"] for call in run.probes] == [
        [*MAIN, "use_plugin", plugin, *PROBE] for plugin in ["plugin_amber", "plugin_coral"] * 3]


@shows
def drop_privileges_chroot(run):
    assert spread(run.probes, "pid") == [2, 10]
    assert spread(run.probes_under("confined_work"), "thread") == [5, 5]


@shows
def epoll_wait_uninterrupted(run):
    assert duration_ms(run.one("epoll_wait")) >= 599
    assert duration_ms(run.one("recv")) >= 590  # a socket's timeout is counted in scheduler ticks
    assert len(run.probes_under("main")) == 4


@shows
def errno_survives_calls(run):
    assert spread(run.probes_under("check_errno"), "thread") == [303, 303]
    assert {call["result"] for call in run.named("recv")} == {-errno.EAGAIN}
    assert {call["result"] for call in run.named("send")} == {-errno.EPIPE}


@shows
def exception_through_call_once(run):
    assert len(run.probes_under("load_settings")) == 4
    assert len(run.probes_under("main")) == 8
    assert len(run.probes_under("leave_early")) == 1


@shows
def fork_while_threads_lock(run):
    assert spread(run.probes, "thread") == [5] * 20 + [20, 2000, 2000]
    assert spread(run.probes, "pid") == [5] * 20 + [4020]


@shows
def fortified_socket_calls(run):
    for name in ("send", "poll", "recv", "recvfrom", "read"):
        assert [call["stack"] for call in run.named(name)] == [[*MAIN, "exchange", name]] * 4


@shows
def jit_frames(run):
    assert [call["stack"] for call in run.probes] == [
        ["[cut]", "[generated]", "from_generated", *PROBE]] * 9
    assert all(call["cut"] for call in run.probes)


@shows
def lock_before_and_after_main(run):
    assert [call["stack"][-3] for call in run.probes] == [
        "before_libraries", "library_start", "main", "at_exit", "library_stop"]


@shows
def lock_while_loader_busy(run):
    assert callers(run) == {"registry_owner": 1, "visit_module": 1, "plugin_thread": 1}


@shows
def malloc_takes_mutex(run):
    assert spread(run.probes_under("allocate_records", "heap_take"), "thread") == [10] * 4


@shows
def many_short_threads(run):
    assert spread(run.probes_under("short_task"), "thread") == [1] * 2000


@shows
def realigned_vla_frames(run):
    assert sorted(call["stack"] for call in run.probes) == sorted(
        [[*MAIN, *["with_vla"] * depth, "realigned", "with_alloca", *PROBE]
         for depth in range(1, 9)] + [[*MAIN, "ends_in_call", "finish", *PROBE]])


@shows
def signal_handlers_alt_stack(run):
    assert len(run.probes_under("main", "raise_request", "[signal]", "on_request")) == 10
    assert callers(run)["main"] == 1
    assert len(run.named("send", under="on_tick")) == 50


@shows
def spawn_with_empty_environment(run):
    assert spread(run.probes, "pid") == [3, 3, 3, 4]


@shows
def tiny_thread_stack(run):
    assert spread(run.probes_under("small_worker"), "thread") == [5] * 4
    assert callers(run)["main"] == 1


@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", EXPECTATIONS)
def test_runs_as_ever_and_shows_what_its_header_says(program, trace, name, level, frames):
    (source,) = PROGRAMS.glob(f"{name}.c*")
    run = Recorded(trace, program(source, level, frames))
    assert run.stdout == f"{name} ok\n"
    assert len(run.probes) == int(re.search(r"// probe_lock: (\d+)", source.read_text())[1])
    assert name == "jit-frames" or run.info["cut_stacks"] == 0
    EXPECTATIONS[name](run)
