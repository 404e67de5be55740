"""The trace file and `heddle info`, against a second reader and against files made to hurt."""

import json
import random
import unicodedata

import pytest
import zstandard

from harness import BUILD, calls as calls_in, heddle, info, run
from .second_reader import HEADER, Reader, chunks, records


def random_trace(path, seed=1, events=500):
    run(BUILD / "tests/tools/trace_random", path, seed, events)
    return path.read_bytes()


def number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def span(content):
    return number(len(content)) + content


def packed(*contents, checksum=True):
    frames = map(zstandard.ZstdCompressor(write_checksum=checksum).compress, contents)
    return b"".join(len(frame).to_bytes(4, "little") + frame for frame in frames)


@pytest.mark.parametrize("seed, events", [(1, 2000), (2, 2000), (3, 2000), (4, 90_000)])
def test_a_reader_written_from_the_manual_agrees_on_every_call(trace, seed, events):
    second = Reader(random_trace(trace, seed, events))
    assert set(second.codes_seen) == {0, 1, 16}
    assert events < 65536 or second.codes_seen[16] > 65536, "the dictionary must wrap"
    calls = calls_in(trace)
    assert len(calls) == len(second.calls) == info(trace)["events"]
    fields = ("start_ns", "end_ns", "object", "argument", "output", "result", "messages")
    for call, expected in zip(calls, second.calls):
        assert [call[field] for field in fields] == [getattr(expected, field) for field in fields]
        assert call["tid"] == second.tables["thread"][expected.thread][1]
        assert ("waited" in call["flags"]) == (expected.waited and call["role"] != "sample")
        assert call["stack"] == second.stack_names(expected)
        assert call["cut"] == (call["stack"][0] == "::[cut]")
    assert info(trace)["cut_stacks"] == sum(call["cut"] for call in calls)
    assert info(trace)["lost"] == sum(gap[3] for gap in second.tables["gap"])


def test_info_counts_an_exec_as_the_same_process(trace):
    random_trace(trace)
    report = info(trace)
    assert (report["complete"], report["processes"], report["threads"]) == (True, 2, 3)
    assert [image["origin"] for image in report["images"]] == ["start", "fork", "exec"]
    assert sum(report["boundaries"].values()) == report["events"]
    assert report["notes"] == [{"kind": "mark", "time_ns": 5, "text": "ring\a"}]


def test_calls_show_their_endpoints(trace):
    random_trace(trace)
    described = [call for call in calls_in(trace) if call["descriptor"]]
    assert {(call["role"], call["descriptor"]["fd"], call["descriptor"]["remote"])
            for call in described} == {("receive", 3, "127.0.0.1:2")}


@pytest.mark.parametrize("flags", [(), ("--json",), ("--calls",), ("--calls", "--json")])
def test_control_characters_stay_text(trace, flags):
    random_trace(trace)
    output = heddle("info", *flags, trace).stdout
    assert {letter for letter in output if unicodedata.category(letter) == "Cc"} == {"\n"}
    if "--calls" in flags:
        assert output.count("\n") == info(trace)["events"]


def test_records_and_fields_of_a_later_release_are_skipped(trace):
    contents = list(chunks(random_trace(trace)))
    expected = calls_in(trace)
    trace.write_bytes(HEADER + packed(*(
        b"".join(number(999) + span(b"new") + number(kind) + span(fields + b"\xff\x01")
                 for kind, fields in records(content)) for content in contents)))
    assert calls_in(trace) == expected
    assert info(trace)["complete"]


@pytest.mark.parametrize("content, cause", [
    (b"", "it is empty"),
    (b"#0  main () at x.c:1\n", "is not a Heddle trace"),
    (HEADER[:8] + b"\x03\0\0\0", "format version 3"),
    (None, "No such file"),
])
def test_what_cannot_be_read_gets_one_line(trace, content, cause):
    if content is not None:
        trace.write_bytes(content)
    result = heddle("info", trace, status=125)
    assert cause in result.stderr and str(trace) in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


@pytest.mark.parametrize("tail, damage", [
    (b"", "no end mark"),
    (b"\xff\xff\xff\xff", "is damaged"),
    (packed(bytes(9 << 20)), "is damaged"),
    (packed(b"\0\0", checksum=False), "is damaged"),
    (packed(b"\0\0")[:-1] + b"?", "is damaged"),
    (packed(b"\3" + span(b"\x63\0")), "malformed record"),
    (packed(b"\1" + number(2**62)), "malformed record"),
], ids=range(7))
def test_a_damaged_end_is_named_and_costs_no_earlier_call(trace, tail, damage):
    *contents, _end = chunks(random_trace(trace))
    events = info(trace)["events"]
    trace.write_bytes(HEADER + packed(*contents) + tail)
    report = info(trace)
    assert (report["complete"], report["events"]) == (False, events)
    assert damage in report["damage"]


def test_a_file_that_unpacks_without_end_is_refused(trace):
    trace.write_bytes(HEADER + packed(number(999) + span(bytes(8_000_000))) * 1000)
    assert "1,024 times its size" in heddle("info", trace, status=125).stderr


def test_scrambled_content_under_a_good_checksum_is_survived(trace):
    content = b"".join(chunks(random_trace(trace, events=100)))
    chance = random.Random(1)
    outcomes = set()
    for _ in range(100):
        scrambled = bytearray(content)
        for _ in range(chance.randint(1, 3)):
            scrambled[chance.randrange(len(content))] = chance.choice([0, 1, 40, 127, 128, 255])
        trace.write_bytes(HEADER + packed(scrambled))
        report = info(trace)
        assert len(calls_in(trace)) == report["events"]
        outcomes.add(report["complete"])
    assert outcomes == {False, True}


def test_a_list_of_calls_says_how_many_were_lost(trace):
    random_trace(trace, events=2000)
    lost = info(trace)["lost"]
    assert lost and f"{lost} events were lost" in heddle("info", "--calls", trace).stderr


def test_the_calls_of_one_process_are_listed_as_in_the_whole_list(trace):
    random_trace(trace)
    calls = calls_in(trace)
    pids = {call["pid"] for call in calls}
    assert len(pids) > 1
    for pid in pids:
        lines = heddle("info", "--calls", "--pid", pid, "--json", trace).stdout.splitlines()
        assert list(map(json.loads, lines)) == [call for call in calls if call["pid"] == pid]
    absent = heddle("info", "--calls", "--pid", max(pids) + 1000, trace, status=125)
    assert "has no process" in absent.stderr
