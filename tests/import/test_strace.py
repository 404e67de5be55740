import re

import pytest

import harness
from tests.graphsh.reading import FIXTURES, outline, report, warnings

REAL = (FIXTURES / "strace.txt").read_text()
MAIN = " > /opt/demo(main+0x10) [0x1110]\n"
WRITE = " > /opt/lib/libc.so.6(__write+0x4f) [0xf838f]\n"


def test_a_name_that_the_file_itself_refutes_is_dropped(sleeper, tmp_path):
    log = tmp_path / "strace.txt"
    harness.run("strace", "-k", "-f", "-e", "trace=write,read", "-o", log, sleeper)
    # With libunwind, strace gives a stripped function the name before it; with libdw, none.
    start = int(re.search(r"(\w+) T neighbour", harness.run("nm", "-D", sleeper).stdout)[1], 16)
    text = re.sub(r"\((?:\+0x0)?\) \[(\w+)](?=\n.*\(work\+)",
                  lambda frame: f"(neighbour+{int(frame[1], 16) - start:#x}) [{frame[1]}]",
                  log.read_text())
    assert "(neighbour+0x" in text
    tree = outline(text)
    assert tree == outline(log.read_text())
    assert tree[tree.index("::pthread_start_thread"):] == [
        "::pthread_start_thread", "  ::work", "    sleeper::??", "      ::write", "    ::read"]
    assert warnings(text) == ""


def test_without_the_file_far_offsets_are_no_names_and_a_note_says_so():
    names = {row["name"] for row in report(REAL, "list G")}
    assert {"libc::??", "::gsignal", "::fork", "::pthread_start_thread"} <= names
    assert not names & {"::__libc_init_first", "::__xmknodat", "::pthread_key_delete"}
    assert "lacks that build of /opt/demo/lib/" in warnings(REAL)


def test_a_real_log_from_a_terminal_has_each_call_on_its_thread():
    rows = report(REAL, "list G")
    calls = [(row["thread"], row["name"]) for row in rows
             if row["module"] == "kernel" or row["name"] in ("::write", "::wait4")]
    assert calls == [(1, "::execve"), (1, "::write"), (1, "::tgkill"), (1, "::write"),
                     (2, "::write"), (1, "::clone"), (3, "::exit_group"), (1, "::wait4"),
                     (2, "::exit"), (1, "::exit_group")]
    assert report(REAL, "stats")["frames"] == len(re.findall("^ > ", REAL, re.M))


@pytest.mark.parametrize("heading", [
    'write(1, "a", 1) = 1',
    '7  12:00:01.000123 write(1, "[pid 9] read(", 1) = 1 <0.000010>',
    '7<demo> [   1] [00007f0000001000] write(1</dev/pts/0>, "a", 1) = -1 EIO (Input/output error)',
    'no line break[pid     7] write(1, "a", 1) = 1',
    '7 write(1, "a", 1 <unfinished ...>\n8 read(0,  <unfinished ...>\n7 <... write resumed>) = 1',
    'write(1, "f(x)\\n", 5f(x)\n) = 5',
    'write(1, typed\n{sin_port=htons(80)}, 1) = 1',
])
def test_each_call_is_a_new_invocation_whatever_its_line_has(heading):
    assert outline((heading + "\n" + WRITE + MAIN) * 2) == ["::main", "  ::write", "  ::write"]


def test_a_system_call_is_a_frame_unless_libc_names_it():
    text = ("recvfrom(3) = 1\n > /opt/lib/libc.so.6(recv+0x64) [0x10a974]\n" + MAIN +
            "futex(0x1) = 0\n > /opt/lib/libc.so.6(sem_post+0x3) [0x90003]\n" + MAIN)
    assert outline(text) == ["::main", "  ::recv", "  ::sem_post", "    ::futex"]


def test_frames_below_an_unreadable_call_do_not_join_the_stack_above():
    text = f"write(1) = 1\n{WRITE}{MAIN}1, 2) = 3\n{MAIN}"
    assert outline(text) == ["::main", "  ::write"]
    assert "standard input:5: this frame has no system call" in warnings(text)


def test_the_stack_of_a_signal_is_no_new_call():
    text = "".join(f"{line}\n{WRITE}{MAIN}" for line in [
        "write(1) = 1", "--- SIGPIPE {si_signo=SIGPIPE} ---", "rt_sigreturn({mask=[]}) = 1"])
    assert outline(text) == ["::main", "  ::write"]


@pytest.mark.parametrize("last, is_reported", [
    (" > unexpected_backtracing_error [0x7f10]", False),
    (" > too many stack frames", False),
    (" > /opt/demo(ma", True),
])
def test_a_stack_that_ends_badly_is_cut(last, is_reported):
    text = f"write(1) = 1\n{WRITE}{last}\n"
    assert outline(text) == ["::[cut]", "  ::write"]
    assert ("standard input:3: " in warnings(text)) == is_reported
