"""Heddle leaves the program its memory, and its limits."""

import contextlib
import os
import re
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

import harness
from harness import HEDDLE, info

MB = 1 << 20
PAGE_KB = 4
MCL_CURRENT, MCL_FUTURE = 1, 2


@pytest.fixture
def crowd(program):
    return program(Path(__file__).parent / "workloads/crowd.c")


def tell(process, *orders):
    for order in orders:
        print(order, file=process.stdin, flush=True)
        assert process.stdout.readline() == "ok\n", order


def status_number(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@contextlib.contextmanager
def recorded(trace, *command):
    """Yields heddle's process and the program's pid."""
    with harness.started(HEDDLE, "record", "-o", trace, "--", "sh", "-c", 'echo $$; exec "$@"',
                         "sh", *command, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        yield process, int(process.stdout.readline())
        assert process.communicate(timeout=harness.TIMEOUT_S) == ("", "")
        assert process.returncode == 0


def check_locks(trace, count):
    summary = info(trace)
    assert (summary["boundaries"].get("::pthread_mutex_lock", 0), summary["lost"]) == (count, 0)


def test_an_idle_thread_takes_one_page(crowd, trace):
    with recorded(trace, crowd) as (process, pid):
        tell(process, "start 300 1")
        shared = sum(int(end, 16) - int(start, 16) for start, end in re.findall(
            r"^(\w+)-(\w+) .*memfd:heddle", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE))
        assert shared < 300 * PAGE_KB * 1024 + MB
    check_locks(trace, 300)


def test_a_ring_shrinks_when_its_thread_idles_and_grows_again(crowd, trace):
    with recorded(trace, crowd) as (process, pid):
        tell(process, "start 20 10000")
        harness.wait_for(lambda: status_number(pid, "RssShmem") < 20 * 2 * PAGE_KB + 100,
                         "the rings' pages to be freed")
        mapped = status_number(pid, "VmSize")
        tell(process, "again 0 1")
        assert status_number(pid, "VmSize") < mapped - 20 * 100
        tell(process, "again 0 10000")
    check_locks(trace, 20 * 20001)


@pytest.mark.parametrize("limit", ["--as", "--data"])
def test_busy_threads_leave_the_program_its_limit_on_memory(crowd, trace, limit):
    with harness.started(crowd, stdin=PIPE, stdout=PIPE) as alone:
        tell(alone, "start 100 0")
        free = 64 * MB - status_number(alone.pid, "VmSize") * 1024
    with recorded(trace, "prlimit", f"{limit}={64 * MB}", crowd) as (process, _):
        tell(process, "start 100 2000", f"malloc {free - 5 * MB} 0")
    check_locks(trace, 100 * 2000)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_shared_memory_is_given_back_after_an_attach(crowd, trace, ending):
    with harness.started(crowd, stdin=PIPE, stdout=PIPE) as process:
        tell(process, "start 20 0")
        with harness.started(HEDDLE, "attach", "-o", trace, process.pid, stderr=PIPE) as attached:
            assert "attached" in attached.stderr.readline()
            tell(process, "again 0 10000")
            harness.stop(attached, ending)
            # This ends when the process that undoes the attach has.
            attached.stderr.read()
        assert status_number(process.pid, "RssShmem") <= PAGE_KB
        tell(process, "again 0 10000")
        assert status_number(process.pid, "RssShmem") <= PAGE_KB
    if ending == signal.SIGTERM:
        check_locks(trace, 20 * 10000)


def test_the_collector_has_no_more_threads_for_many_programs_than_for_one(crowd, trace):
    with recorded(trace, crowd) as (process, _):
        tell(process, "exec 1 0")
        threads = status_number(process.pid, "Threads")
        tell(process, "exec 80 0")
        assert status_number(process.pid, "Threads") == threads
        # The first program is by now among those that the collector only polls.
        tell(process, "start 1 20000")
    check_locks(trace, 20000)
    assert info(trace)["processes"] == 1 + 81


@pytest.mark.parametrize("orders", [
    (f"mlockall {MCL_CURRENT | MCL_FUTURE} 0", "start 40 10000"),
    ("start 40 10000", f"mlockall {MCL_CURRENT | MCL_FUTURE} 0"),
    ("start 1 10000", f"mlockall {MCL_CURRENT | MCL_FUTURE} 0", "start 39 10000")])
def test_the_rings_do_not_count_as_locked_memory(crowd, trace, orders):
    # Root is held to the limit only without this capability.
    powerless = ("setpriv", "--bounding-set=-ipc_lock") if os.geteuid() == 0 else ()
    with recorded(trace, *powerless, "prlimit", f"--memlock={8 * MB}", crowd) as (process, pid):
        tell(process, *orders, "again 0 10000", f"malloc {MB} 0")
        assert status_number(pid, "VmLck") > 40 * 64 + 1024
    check_locks(trace, 40 * 20000)


def test_an_attach_adds_nothing_of_the_shim_to_the_locked_memory(crowd, trace):
    with harness.started(crowd, stdin=PIPE, stdout=PIPE) as process:
        tell(process, "start 2 0", f"mlockall {MCL_CURRENT | MCL_FUTURE} 0")
        before = status_number(process.pid, "VmLck")
        with harness.started(HEDDLE, "attach", "-o", trace, process.pid, stderr=PIPE) as attached:
            assert "attached" in attached.stderr.readline()
            tell(process, "again 0 10000")
            assert status_number(process.pid, "VmLck") == before
            harness.stop(attached)
    check_locks(trace, 2 * 10000)


def test_threads_that_crowd_the_collector_off_the_processors_lose_nothing(crowd, trace):
    with recorded(trace, crowd) as (process, _):
        tell(process, "start 200 0", "again 0 20000")
    check_locks(trace, 200 * 20000)
