"""Stacks that have passed through a journal, a container runtime or a CI service."""

import functools
import json
import struct

import pytest

from tests.graphsh.inputs import EXAMPLE
from tests.graphsh.reading import FIXTURES, outline, run, thread_names, warnings

TEXTS = {name: (FIXTURES / name).read_text() for name in (
    "eu-stack.txt", "perf.txt", "strace.txt", "jstack.txt", "folded.txt", "lldb.txt",
    "coredumpctl.txt", "sanitizer.txt", "bpftrace.txt", "go.txt", "go-profile.txt",
    "jdk21-dump.txt", "jdk25-dump.json")}
TEXTS["gdb"] = EXAMPLE.read_text()
TIME = "2025-03-01T08:09:50"


def each(prefix, convert=str):
    return lambda text: "".join(prefix.replace("%", str(number)) + convert(line) + "\n"
                                for number, line in enumerate(text.splitlines(), 8))


def journal(timestamp):
    return each(timestamp + " web1 shop[700]: ", lambda line: line.replace("\t", " " * 8))


def entry(message, **options):
    return json.dumps({"_PID": "700", "MESSAGE": message}, **options)


def export(text):
    return (b"__CURSOR=s=1;i=1\nMESSAGE\n" + struct.pack("<Q", len(text.encode())) +
            text.encode() + b"\n_PID=700\n\n")


LOGS = {
    "short": journal("Mar 01 08:09:50"),
    "short-full": journal("Sat 2025-03-01 08:09:50 UTC"),
    "short-iso": journal(TIME + "+0000"),
    "short-iso-precise": journal(TIME + ".%+01:00"),
    "short-precise": journal("Mar 01 08:09:50.%"),
    "short-monotonic": journal("[   12.%]"),
    "short-delta": journal("[   12.% <    0.100000 >]"),
    "short-unix": journal("1740816590.000001"),
    "one entry": lambda text: "Mar 01 08:09:50 a b[7]: " + text.replace("\n", "\n" + " " * 24),
    "verbose": each("Sat 2025-03-01 08:09:50.% UTC [s=b5;i=%]\n    _PID=700\n    MESSAGE="),
    "export": each("\n__CURSOR=s=b5;i=%\n_PID=700\nMESSAGE="),
    "binary export": export,
    "json": each("", entry),
    "json of bytes": lambda text: entry(list(f"\033[31m{text}".encode())),
    "json-pretty": each("", lambda line: entry(line, indent="\t", separators=(",", " : "))),
    "json-sse": each("\ndata: ", entry),
    "json-seq": each("\036", entry),
    "rsyslog": each("Mar  1 08:09:50 web1 shop: ", lambda line: line.replace("\t", "#011")),
    "rfc 5424": each(f"<30>1 {TIME}Z web1 shop 700 - - "),
    "docker": each("", lambda line: json.dumps({"log": line + "\n", "stream": "stderr"})),
    "compose": each(f"\033[36mweb-1  | \033[0m{TIME}.%Z "),
    "docker build": each("#12 0.% "),
    "kubectl": each(f"[pod/shop-5d9c/app] {TIME}.%Z "),
    "containerd": each(f"{TIME}.%Z stderr P ",
                       lambda line: f"{line[:9]}\n{TIME}Z stderr F {line[9:]}"),
    "github": each(f"test\tRun make\t{TIME}.%Z "),
    "gitlab": each(f"{TIME}.%Z 01E \033[0K"),
    "jenkins": each(f"[{TIME}.%Z] "),
    "glog": each("I0301 08:09:50.%   7 run.cc:12] "),
    "logger": each("2025-03-01 08:09:50,% INFO "),
}


def reading(content, *arguments):
    return run(content, "-e", "list G; threads G; top G; stats", *arguments).stdout


@functools.cache
def clean_reading(name):
    return reading(TEXTS[name])


@pytest.mark.parametrize("log", LOGS)
def test_every_format_reads_the_same_from_a_log(log):
    assert [name for name, text in TEXTS.items()
            if reading(LOGS[log](text)) != clean_reading(name)] == []


@pytest.mark.parametrize("prefix", ["> ", "node%: ", "job % of web, out: ",
                                    "[1,0]<stderr>:"])
def test_a_prefix_of_no_known_kind_is_learned_from_the_stacks(prefix):
    assert [name for name, text in TEXTS.items()
            if name != "folded.txt" and reading(each(prefix)(text)) != clean_reading(name)] == []
    assert reading(each(prefix)(TEXTS["gdb"]), "--format", "gdb") == clean_reading("gdb")


def test_interleaved_containers_keep_their_stacks_and_threads_apart():
    def dump(name):
        return each(f"{name}-1  | ")(f"goroutine 1 [running]:\nmain.{name}()\n\ta.go:1 +0x1\n"
                                     "main.main()\n\ta.go:2 +0x2\n").splitlines(keepends=True)

    text = "".join(a + b for a, b in zip(dump("web"), dump("db")))
    assert outline(text) == ["main.main", "  main.web", "main.main", "  main.db"]
    assert thread_names(text) == ["goroutine 1"] * 2
    assert "standard input:8: " in warnings(text[:text.rindex("db-1")])


def test_program_output_that_looks_like_a_log_moves_no_frame():
    chatter = ["a | 1\n", "b | 2\nc | 3\n", "Mar 01 08:09:50 web1 shop[700]: up\n"]
    text = "".join(line + chatter[number % 3]
                   for number, line in enumerate(TEXTS["jstack.txt"].splitlines(keepends=True)))
    assert reading(text) == clean_reading("jstack.txt")


def test_a_frame_joins_no_stack_of_another_process():
    text = ('a-1 | "main" #1 prio=5 tid=0x1\na-1 | \tat A.f(A.java:1)\n'
            "b-1 | \tat B.g(B.java:1)\n")
    assert outline(text) == ["A.f"]
    assert "standard input:3: another process wrote this frame" in warnings(text)
