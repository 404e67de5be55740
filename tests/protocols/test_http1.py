"""HTTP/1 is framed as RFC 9112 says, however its bytes are split between calls."""

import random

import pytest
from protocols.framing import (CUT, IN_ORDER, JOINED_LATE, NO_EXCHANGE, frame, frame_and_count,
                               from_the_other_end, split_at_random)


def head(line, *fields):
    return "".join(f"{text}\r\n" for text in (line, *fields, "")).encode()


def call(method="GET", *fields, target="/", body=b"", version="1.1"):
    data = head(f"{method} {target} HTTP/{version}", "Host: a", *fields) + body
    return "receive", data, "call", method


def reply(status="200", *fields, body=b"", kind="reply"):
    return "send", head(f"HTTP/1.1 {status} Reason", *fields) + body, kind, status


def sized(body, status="200"):
    return reply(status, f"content-LENGTH:  {len(body)} ", body=body)


def calls_of(messages):
    return [(direction, data) for direction, data, *_ in messages]


def summary(messages, sent):
    return [(m["kind"], m["operation"] or m["status"], m["bytes"])
            for m in messages if m["sent"] == sent]


def expected(messages, direction):
    return [(kind, word, len(data)) for way, data, kind, word in messages if way == direction]


DECOY = head("HTTP/1.1 500 In a body", "Content-Length: 0")
CHUNKS = b"%X;name=value\r\n%s\r\n1\r\n\n\r\n0\r\nChecksum: 1\r\n\r\n" % (len(DECOY), DECOY)
CONVERSATIONS = {
    "pipelined": [call(), call("HEAD"), call("DELETE"), sized(DECOY),
                  reply("200", "Content-Length: 70"), sized(b"", "404")],
    "statuses without a body": [call(), reply("304", "Content-Length: 9"), call(), reply("204"),
                                call(), sized(b"x")],
    "interim replies": [call(), reply("103", kind="control"), reply("102", kind="control"),
                        sized(b"x")],
    "chunks": [call("POST", "Transfer-Encoding: chunked", body=CHUNKS),
               reply("200", "Content-Length: 3", "Transfer-Encoding: gzip, Chunked", body=CHUNKS),
               call(), sized(b"x")],
    "a body that is refused and never sent": [
        call("PUT", "Expect: 100-continue", "Content-Length: 900"), sized(b"", "417"),
        call(), sized(b"x")],
    "long lines": [call("GET", "Cookie: " + "c" * 70000, target="/" + "p" * 70000), sized(b"x"),
                   call("GET", *["A: b"] * 14000), sized(b"x")],
    "an empty line after a body": [call("POST", "Content-Length: 1", body=b"x"),
                                   ("receive", b"\r\n", "control", ""), sized(b"x"),
                                   call(), sized(b"x")],
    "bare line feeds": [("receive", b"GET / HTTP/1.1\nHost: a\n\n", "call", "GET"), sized(b"x")],
    "a body that ends with the connection": [call(version="1.0"), reply(body=DECOY)],
    "a timeout that nobody asked for": [call(), sized(b"x"), reply("408", kind="control")],
    "an extension method": [call("M-SEARCH"), sized(b"x")],
    "a tunnel": [call("CONNECT", target="a:80"), reply("200"), call(), sized(b"x")],
    "a tunnel that is refused": [call("CONNECT", target="a:80"), sized(b"no", "403"),
                                 call(), sized(b"x")],
    "a PROXY header": [("receive", b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n", "control", ""),
                       call(), sized(b"x")],
    "a binary PROXY header": [
        ("receive", b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c" + bytes(12), "control", ""),
        call(), sized(b"x")],
}
ENDS = [("send", b""), ("receive", b"")]


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_messages_are_found_from_either_end_however_they_are_split(name):
    messages = CONVERSATIONS[name]
    whole = calls_of(messages) + ENDS
    for calls in (whole, *(split_at_random(whole, random.Random(n), n) for n in (3, 40, 900))):
        for is_server in (True, False):
            found = frame(calls if is_server else from_the_other_end(calls))
            assert summary(found, not is_server) == expected(messages, "receive")
            assert summary(found, is_server) == expected(messages, "send")
            assert {m["flags"] & ~IN_ORDER for m in found} == {0}
            assert ([m["exchange"] for m in found if m["kind"] == "call"]
                    == [m["exchange"] for m in found if m["kind"] == "reply"])


@pytest.mark.parametrize("fields, answer", [(["Expect: 100-continue"], reply("100")), ([], None)])
def test_a_body_that_follows_a_reply_is_part_of_its_request(fields, answer):
    start = call("PUT", "Content-Length: 5", *fields)
    calls = calls_of([start, answer or sized(b"", "413"), ("receive", b"12345")])
    found = frame(calls + (calls_of([sized(b"")]) if answer else []))
    assert [(m["first_call"], m["last_call"], m["bytes"]) for m in found
            if m["kind"] == "call"] == [(0, 2, len(start[1]) + 5)]
    assert [m["exchange"] for m in found if m["kind"] == "reply"] == [0]


@pytest.mark.parametrize("target, operation", [
    ("/a/b?token=secret", "GET /a/b"), ("/a#secret", "GET /a"), ("*", "GET *"),
    ("http://user:secret@host/a?secret", "GET /a"), ("http://user:secret@host?a/secret", "GET /"),
    ("secret:443", "GET"), ("/" + "p" * 300, "GET"), ("/\x1b[2J", "GET"),
])
def test_only_the_path_is_kept_and_only_when_asked(target, operation):
    calls = calls_of([call(target=target)])
    assert [m["operation"] for m in frame(calls, "--paths")] == [operation]
    assert [m["operation"] for m in frame(calls)] == ["GET"]


def test_joining_at_any_byte_finds_every_later_exchange():
    first = calls_of([call("POST", "Content-Length: 2", body=b"ab"), sized(b"x")])
    later = calls_of([call("HEAD"), reply("200", "Content-Length: 70"), call(), sized(DECOY)])
    starts = [[(first[0][0], first[0][1][at:]), first[1]] for at in range(1, len(first[0][1]), 3)]
    starts += [[(first[1][0], first[1][1][at:])] for at in range(0, len(first[1][1]), 3)]
    for start in starts:
        found = [m for m in frame(start + later, "--joined-late") if m["exchange"] != NO_EXCHANGE]
        assert [(m["operation"] or m["status"], m["exchange"]) for m in found] == [
            ("HEAD", 0), ("200", 0), ("GET", 1), ("200", 1)]
        assert all(m["flags"] & JOINED_LATE for m in found)


def test_a_reply_to_an_unseen_head_request_does_not_swallow_the_next():
    messages = [reply("200", "Content-Length: 5000"), call(), sized(b"x", "404")]
    found = frame(calls_of(messages), "--joined-late")
    assert summary(found, True) == expected(messages, "send")


@pytest.mark.parametrize("answer", [
    reply("200", "Content-Length: 9", body=b"ab"), reply("200", body=b"ab"),
    reply("200", "Transfer-Encoding: chunked", body=b"9\r\nab")])
def test_a_reply_that_outlasts_the_recording_is_cut(answer):
    found = frame(calls_of([call(), answer]))
    assert (found[1]["flags"] & CUT, found[1]["bytes"]) == (CUT, len(answer[1]))


def test_large_bodies_are_skipped_unseen():
    body = bytes(1 << 19)
    found, shown = frame_and_count(calls_of([
        call("PUT", "Transfer-Encoding: chunked", body=b"80000\r\n" + body + b"\r\n0\r\n\r\n"),
        sized(body), call(), reply(body=body)]))
    assert len(found) == 4 and shown < 4 * 4096


def test_framing_ends_at_an_upgrade_to_websocket():
    messages = [call("GET", "Upgrade: websocket"), reply("101", "Upgrade: websocket")]
    found = frame(calls_of(messages) + [("send", b"\x81\x02hi"), *calls_of([call()])])
    assert [(m["kind"], m["operation"] or m["status"]) for m in found] == [
        ("call", "GET"), ("reply", "101")]


def test_framing_resumes_after_a_request_with_two_lengths():
    bad = call("POST", "Content-Length: 1", "Content-Length: 2")
    found = frame(calls_of([bad, call(), sized(b"x")]))
    assert [(m["operation"] or m["status"], m["flags"] & CUT) for m in found] == [
        ("POST", CUT), ("GET", 0), ("200", 0)]


@pytest.mark.parametrize("data", [b"GET key\r\n", b"OPTIONS sip:a SIP/2.0\r\n\r\n",
                                  b"DESCRIBE rtsp://a RTSP/1.0\r\n\r\n", b"\x16\x03\x01\x02\x00\n"])
def test_similar_protocols_are_not_http(data):
    for options in ([], ["--joined-late"]):
        found = frame([("receive", data), ("send", data)], *options)
        assert not [m for m in found if m["protocol"].startswith("http")]
