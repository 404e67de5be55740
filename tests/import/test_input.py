"""What holds for every format."""

import functools
import gzip
import re
import resource
import subprocess
from pathlib import Path

import pytest

import harness
from tests.graphsh.inputs import EXAMPLE, spell_trace
from tests.graphsh.reading import FIXTURES, outline, refusal, run, warnings, weights

TEXTS = {name: (FIXTURES / f"{name}.txt").read_text()
         for name in ("eu-stack", "perf", "strace", "jstack", "folded", "lldb", "coredumpctl",
                      "sanitizer", "bpftrace", "go")}
TEXTS["gdb"] = EXAMPLE.read_text()
CHATTER = "[12:00:01] worker 3 said: 200 OK (cached)\nadd user bob\n  at last f(x) is über\n"

SAVED_FORMS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "utf-16le": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "gzip parts": lambda text: b"".join(gzip.compress(part.encode())
                                        for part in (text[:99], text[99:])),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n").rstrip(),
    "indented": lambda text: "    " + text.replace("\n", " \n    "),
    "title": lambda text: "Stacks of the server\n====\n\n" + text,
    "program output": lambda text: text.replace("\n", "\n" + CHATTER),
    "long preamble": lambda text: CHATTER * 2000 + text,
}


def reading(content, *arguments):
    return run(content, "-e", "list G; threads G; top G; stats", *arguments).stdout


@functools.cache
def clean_reading(name):
    return reading(TEXTS[name], "--format", name.upper())


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("name", TEXTS)
def test_a_file_reads_the_same_however_it_was_saved(name, form):
    assert reading(SAVED_FORMS[form](TEXTS[name])) == clean_reading(name)


def test_program_output_does_not_decide_the_format():
    assert reading("404 not found (/favicon.ico)\na;b 3\n" + TEXTS["gdb"]) == clean_reading("gdb")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_characters_and_line_ends_may_straddle_buffers(encoding):
    data = ("a;\U0001f9f5é 1\r\n" * 200000 + "a;b\r\n").encode(encoding)
    assert weights(data) == {"::\U0001f9f5é": 200000}
    assert "standard input:200001: " in warnings(data)


def test_text_takes_no_memory_per_line(tmp_path):
    def peak_mb(megabytes):
        line = b"main;" + b"f" * 1000 + b" 1\n"
        (tmp_path / "input").write_bytes(gzip.compress(line * 1000) * megabytes)
        with harness.started(harness.GRAPHSH, tmp_path / "input", stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE) as process:
            print("count G", file=process.stdin, flush=True)
            assert process.stdout.readline() == "2\n"
            status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) / 1000

    assert peak_mb(100) - peak_mb(1) < 20


def test_a_trace_may_come_through_a_pipe_and_gzipped(tmp_path):
    trace = spell_trace(tmp_path / "a.heddle", "0 1 whole write 0 main@1\n")
    assert outline(gzip.compress(trace.read_bytes())) == ["::main", "  ::write"]


def test_more_files_than_descriptors_load():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))

    result = harness.graphsh(*[FIXTURES / "folded.txt"] * 40, "-e", "stats", preexec_fn=limit)
    assert result.stdout.split()[:2] == ["threads", "40"]


def test_weights_in_different_units_are_not_added():
    message = refusal(TEXTS["folded"], FIXTURES / "go-cpu.pb")
    assert "go-cpu.pb: samples of cpu (nanoseconds) cannot be added" in message
    assert sum(weights("a;b 1\n", FIXTURES / "eu-stack.txt").values()) == 3


@pytest.mark.parametrize("make, cause", [
    (lambda: b"a" * (16 * 2**20 + 1), "line 1 is longer than the limit of 16 MiB"),
    (lambda: b"a;" * 10**6 + b"a 1", "deeper than the limit of 1000000 frames"),
    (lambda: gzip.compress(b"." * 2**20 + b"\n") * 65, "first 64 MiB; name its format"),
    (lambda: gzip.compress(b"a;b 1\n" * 99)[:-9], "gzip data is cut short"),
    (lambda: b"PERFILE2" + bytes(99), "perf script"),
    (lambda: b"notes\n#0 is the best\n", "line 2 looks like a frame in a format that graphsh does"),
    (lambda: b"", "standard input is empty"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_read_is_refused_with_its_cause(make, cause):
    assert cause in refusal(make())


@pytest.mark.parametrize("text, cause", [
    ('Traceback:\n  File "a.py", line 3, in f\n    x = 1; y = 2\n', "2 looks like a Python stack"),
    ("java.io.IOException: closed\n\tat a.B.g(B.java:1)\n", "reads thread dumps, but not"),
    ("Error: no\n    at f (/srv/a.js:1:7)\n", "a JavaScript stack"),
    ("stack backtrace:\n   0: shop::main\n", "a Rust backtrace"),
    ("#0 /srv/a.php(12): pay()\n#1 {main}\n", "a format that graphsh does not read"),
    ("#0      main (file:///a.dart:2:3)\n", "a format that graphsh does not read"),
    ("  #00 pc 000000000004e40c  /lib64/libc.so (abort+164)\n", "an Android tombstone"),
    ("[   12.100000] Call Trace:\n[   12.100001]  schedule+0x2e/0xd0\n", "a kernel stack"),
    ("==7== Invalid read of size 4\n==7==    at 0x1091: main (a.c:3)\n", "a Valgrind report"),
    ("libc.so.1`read+0x15\nshop`main+0x20\n  3\n", "a DTrace stack"),
    ("heap profile: 1: 48 [1: 48] @ heap/1048576\n", "graphsh reads the binary form"),
    ("a.c:6:9: runtime error: load of null pointer\n", "print_stacktrace=1"),
    ("Attaching 1 probe...\n\n        main+4\n", "`@[ustack] = count()`"),
    ("A title\n\nIt is free; see version 2\nof the licence.\n", "has no stacks in the format"),
    ("Breakpoint 1, f () at a.c:1\n", "run bt at each stop"),
])
def test_a_format_that_is_not_read_is_named_and_gets_no_other_tools_advice(text, cause):
    message = refusal(text)
    assert cause in message and "read as" not in message


@pytest.mark.parametrize("arguments, cause", [
    (["--format", "dtrace"], "takes gdb, lldb, eu-stack, coredumpctl, sanitizer, perf,"),
    (["--format", "jstack"], "read as jstack, it has no stack"),
    (["--format", "pprof"], "the profile is"),
    (["--event", "cycles"], "--event is for perf, pprof and bpftrace"),
    (["-"], "only once"),
])
def test_options_that_do_not_fit_are_refused(arguments, cause):
    assert cause in refusal(TEXTS["folded"], *arguments)


def test_stacks_on_standard_input_need_commands_or_a_terminal():
    assert "give the commands with -e" in run(TEXTS["folded"], status=2).stderr
