"""Framing that begins inside a message finds the next one, and learns only what the bytes show."""

import random

import pytest

from protocols import rpc_bytes
from protocols.framing import UNSURE, frame, frame_and_count, split_at_random
from protocols.test_http2 import DATA, END_STREAM, Connection
from servers import redis_command

GET, OK = b"GET /a HTTP/1.1\r\nHost: a\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab"


def postgresql(kind, body=b""):
    return kind + (4 + len(body)).to_bytes(4, "big") + body


def http2_calls():
    connection = Connection()
    for stream in range(1, 41, 2):
        connection.call(stream)
    return [data for _, data in connection.calls[2:]]


PIPELINES = {
    "redis": ([redis_command("SET", "k*", "*3")] * 20, b"+OK\r\n"),
    "http/1": ([GET] * 20, OK),
    "http/2": (http2_calls(), b"\0\0\1\1\5\0\0\0\x27\x88"),
    "postgresql": ([postgresql(b"Q", b"SELECT 'Q'\0")] * 20,
                   postgresql(b"C", b"SELECT 1\0") + postgresql(b"Z", b"I")),
}


@pytest.mark.parametrize("protocol", PIPELINES)
def test_a_pipeline_is_framed_from_its_next_call_wherever_the_first_read_begins(protocol):
    calls, reply = PIPELINES[protocol]
    chance = random.Random(1)
    for cut in range(1, len(calls[0])):
        reads = split_at_random([("receive", b"".join(calls)[cut:])], chance, 100)
        found = frame([*reads, ("send", reply)], "--joined-late")
        assert [(each["protocol"], each["bytes"]) for each in found if each["kind"] == "call"] == [
            (protocol, len(call)) for call in calls[1:]], cut


def test_commands_inside_an_upload_are_not_taken_for_calls():
    upload = b"the rest of a backup " + redis_command("SET", "key", "value") * 10 + b"and its end"
    found = frame([("receive", upload), ("send", OK), ("receive", GET), ("send", OK)],
                  "--joined-late")
    assert {each["protocol"] for each in found} == {"http/1"}


def test_a_long_download_is_waited_out_and_mostly_unseen():
    chance = random.Random(1)
    download = [("send", b"." + chance.randbytes(99)) for _ in range(5000)]
    download += [("send", b"." * (1 << 20))]
    found, shown = frame_and_count([*download, ("receive", GET), ("send", OK)], "--joined-late")
    assert [each["operation"] or each["status"] for each in found] == ["GET", "200"]
    assert shown < 600_000


@pytest.mark.parametrize("due", [0, 2])
def test_a_postgresql_pipeline_is_unsure_up_to_its_sync_if_answers_were_due(due):
    call = (postgresql(b"P", b"\0SELECT 1\0\0\0") + postgresql(b"B", bytes(8))
            + postgresql(b"E", bytes(5)))
    answer = postgresql(b"1") + postgresql(b"2") + postgresql(b"C", b"SELECT 1\0")
    calls = [each for extra in (due, 0) for each in [
        ("receive", call * 3 + postgresql(b"S")),
        ("send", answer * (3 + extra) + postgresql(b"Z", b"I"))]]
    replies = [each for each in frame(calls, "--joined-late") if each["kind"] == "reply"]
    assert [bool(each["flags"] & UNSURE) for each in replies] == [due > 0] * 3 + [False] * 3


@pytest.mark.parametrize("body, protocol, operation", [
    (b"\0\0\0\0\2hi", "grpc", "/pkg.Echo/New"), (b'{"a": 1}', "http/2", "")])
def test_grpc_is_known_by_its_length_prefix_when_its_content_type_is_not(body, protocol, operation):
    connection = Connection()
    connection.grpc_call(1, "/pkg.Echo/Old")
    start = len(connection.calls)
    connection.call(3, "POST", "/pkg.Echo/New", ("content-type", "application/grpc+proto"),
                    ends=False)
    connection.add("receive", DATA, 3, body, END_STREAM)
    last = frame(connection.calls[start:], "--joined-late")[-1]
    assert (last["protocol"], last["operation"]) == (protocol, operation)


@pytest.mark.parametrize("turns, side, is_sure", [
    ("rsrsrsrs", ["--accepted"], True), ("srsrsrsr", ["--accepted"], False),
    ("rsrsrsrs", [], False), ("rrssrrss", ["--accepted"], False)])
def test_zmtp_is_sure_of_strict_turns_that_the_connecting_end_begins(turns, side, is_sure):
    calls = [("send" if turn == "s" else "receive", rpc_bytes.zmtp(b"", b"text")) for turn in turns]
    found = frame(calls, "--joined-late", *side)
    assert [each["kind"] for each in found] == [
        "reply" if turn == "s" else "call" for turn in turns]
    assert {bool(each["flags"] & UNSURE) for each in found[1:]} == {not is_sure}


def test_a_zmtp_greeting_between_the_frames_of_a_message_is_none():
    data = rpc_bytes.zmtp_frame(1, b"part") + rpc_bytes.zmtp_greeting() + rpc_bytes.zmtp(b"end")
    assert frame([("receive", data)], "--joined-late") == []
