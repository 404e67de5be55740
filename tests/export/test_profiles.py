"""Folded stacks and pprof, and the command itself."""

import collections
import random
import re
import resource
import signal

import pytest

import harness
from tests.causes.made_up import Trace
from tests.graphsh.inputs import EXAMPLE, folded, spell_trace

SAMPLES = """
    0 1 enter sample 10 main@0 parse@1
    0 2 enter sample 5 main@0 parse@1 lex@1
    0 3 enter sample 200 main@0 parse@2 lex@1
    1 4 enter sample 3000 main@0 parse@1"""


def pprof(path, *flags):
    """What real pprof says. It has nothing to complain of."""
    result = harness.run("go", "tool", "pprof", *flags, path, timeout=harness.BUILD_TIMEOUT_S)
    assert result.stderr == ""
    return result.stdout


def pprof_stacks(path):
    """For each sample type, as "wait/nanoseconds", the weight of each stack."""
    samples, locations = re.search(r"Samples:\n(.*)Locations\n(.*)Mappings", pprof(path, "-raw"),
                                   re.DOTALL).groups()
    names = dict(re.findall(r"(?m)^ *(\d+): 0x0 M=\d+ (.*) \S*:\d+ s=0", locations))
    heading, *lines = samples.splitlines()
    types = {kind: collections.Counter() for kind in heading.split()}
    for line in (line for line in lines if ":[" not in line):  # the others are labels
        values, frames = line.split(":")
        stack = ";".join(names[frame] for frame in reversed(frames.split()))
        for weights, value in zip(types.values(), values.split(), strict=True):
            weights[stack] += int(value)
    return {kind: +weights for kind, weights in types.items()}


def exported(source, path, commands="", options=""):
    harness.graphsh(source, "-e", f"{commands}; export G {path} {options}")
    return path


def calls_from(tmp_path, names):
    """A trace with one call under each name."""
    trace = Trace()
    for time, name in enumerate(names, 1):
        trace.call(name, "lock", time, time, 1)
    return trace.save(tmp_path / "names.heddle")


def test_folded_has_one_line_for_each_path_that_weighs_anything(tmp_path):
    trace = spell_trace(tmp_path / "trace", SAMPLES)
    assert exported(trace, tmp_path / "a.folded").read_text() == (
        "main;parse 3010\nmain;parse;lex 205\n")
    assert folded(trace, "absPatern parse G") == {"main": 3010, "main;lex": 205}
    assert folded(trace, "remove parse G") == {"lex": 205}


def test_paths_follow_links(relay):
    weights = folded(relay, "source threads", "--by bytes")
    assert weights["__libc_start_main;main;work;reply;send"] == 25


@pytest.mark.parametrize("extension", ["folded", "pprof"])
@pytest.mark.parametrize("by", ["count", "wait", "bytes"])
def test_what_is_exported_reads_back_with_the_same_weights(tmp_path, relay, extension, by):
    commands = "absPatern pthread_mutex_* G; source drop sem_post"
    path = exported(relay, tmp_path / f"a.{extension}", commands, f"--by {by}")
    weights = folded(path)
    assert weights == folded(relay, commands, f"--by {by}")
    rows, = harness.graphsh_json(relay, f"{commands}; top G --by {by}")
    assert sum(weights.values()) == sum(row["self"] for row in rows) > 0


AWKWARD = {"a;b": "a:b", "two\nlines 9\r": "two\\x0alines 9\\x0d", "worker 7": "worker_7",
           "#1": "_1", " padded ": "_padded_", "::operator new": "operator new", "::": "::",
           "": "??", "größe<[u8; 4]>": "größe<[u8: 4]>", "\x1b[2J": "\\x1b[2J"}


def test_no_name_corrupts_folded_stacks(tmp_path):
    trace = calls_from(tmp_path, AWKWARD)
    assert folded(trace) == {f"{spelt};lock": 1 for spelt in AWKWARD.values()}
    for commands in ("", "absPatern lock G"):
        path = exported(trace, tmp_path / "a.folded", commands)
        assert len(path.read_bytes().splitlines()) == len(AWKWARD)
        result = harness.graphsh("--format", "folded", path,
                                 "-e", "export G /dev/stdout --format folded")
        assert [line[-2:] for line in result.stdout.splitlines()] == [" 1"] * len(AWKWARD)
        assert result.stderr == ""


def test_real_pprof_reads_every_metric(tmp_path, relay):
    types = pprof_stacks(exported(relay, tmp_path / "a.pb.gz", options="--by bytes"))
    assert list(types) == ["calls/count", "wait/nanoseconds", "contention/nanoseconds",
                           "locks/count", "transferred/bytes[dflt]"]
    assert types["locks/count"]["pthread_start_thread;work;compute;touch;pthread_mutex_lock"] == 35
    assert types["transferred/bytes[dflt]"] == {
        "__libc_start_main;main;send": 15, "__libc_start_main;main;recv": 15 + 25,
        "pthread_start_thread;work;reply;send": 25}
    assert types["calls/count"]["pthread_start_thread;work;compute;touch;pthread_mutex_lock"] == 35
    assert types["wait/nanoseconds"] == folded(relay, options="--by wait")


def test_real_pprof_chooses_by_thread(tmp_path):
    path = exported(spell_trace(tmp_path / "trace", SAMPLES), tmp_path / "a.pprof")
    assert "accounting for 215ns," in pprof(path, "-top", "-unit=ns", "-tagfocus=thread=t1")
    assert "accounting for 3000ns," in pprof(path, "-top", "-unit=ns", "-tagfocus=thread=t2")


def test_real_pprof_has_the_lines_of_calls_that_the_caller_itself_made(tmp_path):
    log = tmp_path / "log"
    log.write_text("".join(
        f"Breakpoint 1, send ()\n#0  send () at io.c:5\n#1  0x1000 in put () at io.c:9\n"
        f"#2  0x20{line} in main () at main.c:{line}\n" for line in (20, 30, 30)))

    def lines(commands):
        report = pprof(exported(log, tmp_path / "a.pprof", commands), "-top", "-lines")
        rows = re.findall(r"(\d+) +\S+  (\w+ \S+:\d+)", report)
        return {place: int(total) for total, place in rows}

    assert lines("") == {"put io.c:9": 3, "main main.c:20": 1, "main main.c:30": 2}
    assert lines("absPatern put G") == {}


def test_real_pprof_keeps_names_as_they_are(tmp_path):
    names = ["Box<int>::get", "Box<long>::get", "(anonymous namespace)::run", "a;b größe"]
    path = exported(calls_from(tmp_path, names), tmp_path / "a.pprof")
    report = pprof(path, "-top")
    assert "of 4 total" in report and all(f"  {name}\n" in report for name in names)


def test_a_profile_of_many_batches_is_whole(tmp_path):
    rng = random.Random(1)
    stacks = [([f"f{rng.randrange(500)}" for _ in range(12)], rng.randrange(1, 2**40))
              for _ in range(3000)]
    trace = spell_trace(tmp_path / "trace", "\n".join(
        f"0 {time} enter sample {weight} " + " ".join(f"{name}@1" for name in stack)
        for time, (stack, weight) in enumerate(stacks, 1)))
    assert pprof_stacks(exported(trace, tmp_path / "a.pprof")) == {
        "cpu/nanoseconds[dflt]": {";".join(stack): weight for stack, weight in stacks}}


def test_an_empty_graph_gives_valid_files_and_a_note(tmp_path):
    result = harness.graphsh(EXAMPLE, "-e", "remove * G; export G a.folded; export G a.pprof",
                             cwd=tmp_path)
    assert result.stderr.count("nothing in the graph has weight by count") == 2
    assert (tmp_path / "a.folded").read_text() == ""
    assert pprof_stacks(tmp_path / "a.pprof") == {"calls/count[dflt]": {}}


@pytest.mark.parametrize("words, start", [
    ("A.JSON", b"{"), ("a.collapsed", b"main"), ("a.pprof.gz", b"\x1f\x8b"),
    ("a.json --format FOLDED", b"main"), ("a --format=chrome", b"{")])
def test_the_format_comes_from_the_option_or_else_the_extension(tmp_path, words, start):
    harness.graphsh(EXAMPLE, "-e", f"export G {words}", cwd=tmp_path)
    assert (tmp_path / words.split()[0]).read_bytes().startswith(start)


@pytest.mark.parametrize("words, message", [
    ("old.txt", "give --format: folded (.folded), pprof (.pprof), otlp (.otlp.json)"),
    ("old.txt --format csv", "there is no format 'csv'"),
    ("old.txt --format chrome --by count", "--by does not apply"),
    ("old.txt --format pprof --by wait", "cannot be weighed by wait"),
    ("missing/a.json", "cannot write missing/a.json"),
    ("old.txt --format chrome", "cannot write old.txt"),
    ("old.txt --format pprof", "cannot write old.txt"),
    ("old.txt --format folded", "cannot write old.txt")])
def test_a_failure_names_its_cause_and_leaves_the_old_file(tmp_path, words, message):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))

    (tmp_path / "old.txt").write_text("old")
    result = harness.graphsh(EXAMPLE, "-e", f"export G {words}", cwd=tmp_path, status=2,
                             preexec_fn=fill_disk)
    assert message in result.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.txt", "old")]
