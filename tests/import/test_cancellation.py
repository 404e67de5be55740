"""Stacks from glibc 2.43, with and without its debug information, end as older ones do.

The fixtures are the tools' own output. For gdb and eu-stack, the program has a thread each that
waits in recv, poll, pthread_cond_wait, sleep and sem_wait. For strace it calls send and recv, and
for perf it reads in a loop."""

import pytest

from tests.graphsh.reading import FIXTURES, outline, report

pytestmark = pytest.mark.parametrize("libc", ["debug", "stripped"])


def text(tool, libc):
    return (FIXTURES / f"glibc-2.43/{tool}-{libc}.txt").read_text()


def callees(content, caller):
    rows = report(content, "list G")
    callers = {row["id"] for row in rows if row["name"] == caller}
    assert callers
    return {(row["name"], row["module"]) for row in rows if row["caller"] in callers}


@pytest.mark.parametrize("tool", ["gdb", "eu-stack"])
def test_a_waiting_thread_ends_in_its_call(tool, libc):
    dump = text(tool, libc)
    assert "syscall_cancel" not in "".join(outline(dump))
    assert {name for name, _ in callees(dump, "::receiver")} == {"::recv"}
    assert callees(dump, "::recv") == callees(dump, "::poll") == set()
    if libc == "stripped":
        assert callees(dump, "::pthread_cond_wait") == set()


def test_strace_adds_no_system_call_beneath_its_wrapper(libc):
    assert outline(text("strace", libc)) == [
        "::__libc_start_main", "  ::main", "    ::send", "    ::recv"]


def test_in_perf_the_kernel_is_entered_from_the_boundary(libc):
    assert callees(text("perf", libc), "::read") == {("::entry_SYSCALL_64_after_hwframe", "kernel")}


def test_time_stays_in_libc_where_the_unwinder_has_lost_the_boundary(libc):
    lines = text("perf", libc).splitlines(keepends=True)
    lost = "".join(line for line in lines if "read+0x15" not in line)
    assert {module for _, module in callees(lost, "::main")} == {"libc"}
