"""The forms of a JVM's thread dump. The fixtures are of one program, under several JDKs."""

import json

import pytest

from tests.graphsh.reading import (FIXTURES, outline, refusal, report, thread_names, warnings,
                                   weights)

ODD_NAMES = {'sel"ler', "two\nlines", 'say "hi" #7 prio=5', "\nend\n"}


def fixture(name):
    return (FIXTURES / name).read_bytes()


@pytest.mark.parametrize("name", [
    "jdk8-jstack.txt", "jdk25-jstack.txt", "jdk8-threadinfo.txt", "jdk25-threadinfo.txt",
    "jdk21-dump.txt", "jdk25-dump.txt", "jdk21-dump.json", "jdk25-dump.json"])
def test_each_thread_has_its_own_name_and_stack(name):
    names = thread_names(fixture(name))
    assert ODD_NAMES <= set(names)
    assert any(name and name.startswith("größe ") for name in names)
    assert weights(fixture(name))["Shop.pay"] == 5
    assert warnings(fixture(name)) == ""
    assert thread_names(fixture(name) * 2) == names


@pytest.mark.parametrize("name", ["jdk21-dump.txt", "jdk25-dump.txt", "jdk21-dump.json",
                                  "jdk25-dump.json"])
def test_dump_to_file_has_virtual_threads_of_their_own(name):
    threads = {row["name"]: row for row in report(fixture(name), "threads G")}
    assert {threads[name]["entry"] for name in ("parked", "mounted")} == {
        "java.lang.VirtualThread.run"}
    assert threads["parked"]["pid"] > 0
    assert [threads[name]["kind"] for name in ("Finalizer", "parked", "mounted")] == [
        None, "virtual", "virtual"]


def test_dump_to_file_counts_threads_without_frames():
    text = '#1 "main"\n      A.f(A.java:1)\n\n#2 "idle"\n\n#3 "" virtual\n      A.g(A.java:2)\n'
    assert report(text, "stats")["threads"] == 3
    assert [(row["name"], row["samples"], row["kind"]) for row in report(text, "threads G")] == [
        ("main", 1, None), ("idle", 0, None), (None, 1, "virtual")]
    assert [row["name"] for row in report(text, "put A.f D; threads D")] == ["main"]


def test_a_mounted_virtual_thread_runs_inside_its_carrier():
    names = [line.strip() for line in outline(fixture("jdk25-jstack.txt"))]
    start = names.index("jdk.internal.vm.Continuation.run")
    assert names[start + 1] == "jdk.internal.vm.Continuation.enter"
    assert weights(fixture("jdk25-jstack.txt"))["java.io.FileInputStream.readBytes"] == 1


@pytest.mark.parametrize("form", [
    '"{name}" id={id} in RUNNABLE\n    at {frame}(A.java:1)',
    '"{name}" Id={id} in BLOCKED on lock=a.B@1\n    at {frame}(A.java:1)',
    '"{name}" id={id} state=WAITING\n    at {frame}(A.java:1)',
    '"{name}" - Thread t@{id}\n   java.lang.Thread.State: RUNNABLE\n\tat {frame}(A.java:1)',
    '"{name}" prio=10 tid=0x7f{id} nid=0x{id} runnable\n\tat {frame}(A.java:1)',
    '"{name}" #{id} prio=5 tid=0x7f{id} nid={id} runnable\n'
    ' - {frame}(long) @bci=0, line=5 (Interpreted frame)',
    "Name: {name}\nState: BLOCKED on a.B@1 owned by: x\nTotal blocked: 1  Total waited: 0\n\n"
    "Stack trace: \napp//{frame}(A.java:1)\n   - locked a.B@2",
])
def test_other_tools_headings_begin_threads(form):
    text = "\n\n".join(form.format(name=name, id=id, frame=f"A.{name}")
                       for id, name in enumerate(["buy", "sell"], 1))
    assert (thread_names(text), outline(text)) == (["buy", "sell"], ["A.buy", "A.sell"])


def test_the_jvms_own_encoding_of_a_name_is_understood():
    name = "\ud83e\uddf5".encode("utf-8", "surrogatepass")
    assert thread_names(b'"' + name + b'" #1 prio=5 tid=0x1\n\tat A.f(A.java:1)\n') == ["🧵"]


def test_frames_under_an_unknown_heading_join_no_other_thread():
    text = ('"a" #1 prio=5 tid=0x1\n\tat A.f(A.java:1)\n'
            "worker two\n   java.lang.Thread.State: RUNNABLE\n\tat A.g(A.java:1)\n")
    assert outline(text) == ["A.f"]
    assert "standard input:5: this frame belongs to no thread" in warnings(text)


def test_json_may_be_laid_out_anew_but_not_cut_short():
    dump = fixture("jdk25-dump.json")
    assert outline(json.dumps(json.loads(dump), sort_keys=True)) == outline(dump)
    assert "is not valid JSON" in refusal(dump[:2000])
