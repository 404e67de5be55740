"""eu-stack and jstack."""

import re
import subprocess
from pathlib import Path

import pytest

import harness
from tests.graphsh.reading import FIXTURES, outline, report, thread_names, warnings, weights

EU_STACK = (FIXTURES / "eu-stack.txt").read_text()
JSTACK = (FIXTURES / "jstack.txt").read_text()


@pytest.mark.parametrize("flags", [["-m"], ["-v"], ["-m", "-b", "-r"]])
def test_eu_stack_of_a_stripped_program(sleeper, flags):
    pipe = subprocess.PIPE
    with harness.started(sleeper, stdin=pipe, stdout=pipe) as process:
        process.stdout.readline()
        tasks = Path(f"/proc/{process.pid}/task")
        harness.wait_for(lambda: all(") S " in path.read_text() for path in tasks.glob("*/stat")))
        dump = harness.run("eu-stack", *flags, "-p", process.pid).stdout
    tree = outline(dump)
    assert [line for line in tree if not line.startswith("    ")] == [
        "::__libc_start_main", "  ::main", "::pthread_start_thread", "  ::work"]
    assert tree[-1] == "    ::read"
    assert {row["pid"] for row in report(dump, "list G")} == {process.pid}


def test_eu_stack_gives_call_lines_and_inlined_frames():
    rows = {row["name"]: row for row in report(EU_STACK, "list G")}
    assert (rows["::__sleep"]["call_file"], rows["::__sleep"]["call_line"]) == (
        "/opt/demo/w.cc", 10)
    assert [name for name in rows if rows[name]["inlined"]] == ["::__futex_abstimed_wait_common64"]


def eu_stack(*frames):
    return "TID 7:\n" + "".join(f"#{number:<2} 0x{address:016x} {name}\n"
                                for number, (address, name) in enumerate(frames))


def test_recursion_is_not_taken_for_inlining():
    assert outline(eu_stack((1, "g"), (2, "f"), (2, "f"), (3, "main"))) == [
        "::main", "  ::f", "    ::f", "      ::g"]


@pytest.mark.parametrize("last, warning", [
    ("eu-stack: tid 7: shown max number of frames (1, use -n 0 for unlimited)", ""),
    ("#1  0x00007f", "standard input:3: cannot read"),
    ("#2  0x0000000000000001 main", "standard input:3: the frames before"),
])
def test_an_eu_stack_that_ends_early_is_cut(last, warning):
    text = eu_stack((1, "f")) + last
    assert outline(text) == ["::[cut]", "  ::f"]
    assert warning in warnings(text) and bool(warning) == bool(warnings(text))


def test_jstack_counts_each_thread_once_though_a_deadlock_repeats_it():
    dump, _ = JSTACK.split("Found one Java-level deadlock")
    assert report(JSTACK, "stats")["frames"] == len(re.findall(r"^\tat ", dump, re.M))
    assert weights(JSTACK)["Dead.both"] == 2
    assert {"main", 'größe "1"'} <= set(thread_names(JSTACK))
    assert f"reports a deadlock at line {dump.count(chr(10)) + 1}" in warnings(JSTACK)


def jstack(*frames, name="pool-1", number=1):
    return (f'"{name}" #{number} prio=5 tid=0x7f{number} nid=0x2a{number} runnable\n'
            "   java.lang.Thread.State: RUNNABLE\n" +
            "".join(f"\tat {frame}\n\t- locked <0x69ec> (a a.Lock)\n" for frame in frames) + "\n")


def test_later_dumps_continue_a_thread_until_its_call_site_moves():
    text = (jstack("A.f(A.java:1)", "A.main(A.java:7)") +
            jstack("A.f(A.java:2)", "A.main(A.java:7)") +
            jstack("A.f(A.java:1)", "A.main(A.java:8)", name="renamed") +
            jstack("A.g(A.java:3)", name="renamed", number=2))
    assert outline(text) == ["A.main", "  A.f", "  A.f", "A.g"]
    assert (thread_names(text), weights(text)) == (["renamed"] * 2, {"A.f": 3, "A.g": 1})


@pytest.mark.parametrize("frame, name, module", [
    ("java.lang.Thread.run(java.base@17.0.15/Thread.java:840)", "java.lang.Thread.run",
     "java.base"),
    ("java.base@21/java.lang.Object.wait0(Native Method)", "java.lang.Object.wait0", "java.base"),
    ("app//org.part.cold.B.<init>(B.java:3)", "org.part.cold.B.<init>", None),
    ("A$$Lambda$1/0x00007f6cc4000a08.run(Unknown Source)", "A$$Lambda$1.run", None),
    ("app//A$$Lambda$1/834600351.run(Unknown Source)", "A$$Lambda$1.run", None),
])
def test_java_names_keep_their_dots_and_lose_addresses(frame, name, module):
    [row] = report(jstack(frame), "list G")
    assert (row["name"], row["module"]) == (name, module)


def test_an_exception_in_the_log_joins_no_thread():
    text = jstack("A.f(A.java:1)") + "java.io.IOException: closed\n\tat B.g(B.java:1)\n"
    assert outline(text) == ["A.f"]
    assert "standard input:7: this frame belongs to no thread" in warnings(text)


def test_a_bad_java_frame_is_reported_and_cuts_its_stack():
    text = jstack("A.f(A.java:1)", "A.g(A.ja", "A.main(A.java:7)")
    assert outline(text) == ["::[cut]", "  A.f"]
    assert "standard input:5: cannot read this frame" in warnings(text)
