"""HTTP/2 and gRPC are framed as RFC 9113 says. The fields are encoded by Python's hpack."""

import random

import hpack
import pytest
from protocols.framing import (CANCELS, CONTINUED, NO_EXCHANGE, frame, frame_and_count,
                               from_the_other_end, split_at_random)

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PUSH, PING, GOAWAY, WINDOW, CONTINUATION = range(10)
END_STREAM, END_HEADERS, PADDED, HAS_PRIORITY = 1, 4, 8, 32
MAGIC = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
GRPC = ("content-type", "application/grpc+proto")


def wire(kind, stream=0, payload=b"", flags=0):
    return (len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big")
            + payload)


class Connection:
    """The calls of a server."""

    def __init__(self):
        self.encoders = {"receive": hpack.Encoder(), "send": hpack.Encoder()}
        self.calls = [("send", wire(SETTINGS)), ("receive", MAGIC + wire(SETTINGS))]

    def add(self, direction, *arguments):
        self.calls.append((direction, wire(*arguments)))

    def fields(self, direction, stream, fields, ends):
        self.add(direction, HEADERS, stream, self.encoders[direction].encode(fields),
                 END_HEADERS | ends)

    def call(self, stream, method="GET", path="/", *fields, ends=True):
        self.fields("receive", stream,
                    [(":method", method), (":scheme", "http"), (":path", path), *fields], ends)

    def reply(self, stream, status="200", *fields, ends=True):
        self.fields("send", stream, [(":status", status), *fields], ends)

    def grpc_call(self, stream, path):
        self.call(stream, "POST", path, GRPC, ends=False)
        self.add("receive", DATA, stream, bytes(5), END_STREAM)

    def grpc_reply(self, stream, code, parts=1):
        self.reply(stream, "200", GRPC, ends=False)
        for _ in range(parts):
            self.add("send", DATA, stream, bytes(5))
        self.fields("send", stream, [("grpc-status", str(code))], True)


def exchanges(messages):
    """The protocol, operation and status of each exchange whose call and reply both ended."""
    found = {}
    for number in {m["exchange"] for m in messages} - {NO_EXCHANGE}:
        calls, replies = ([m for m in messages if (m["exchange"], m["kind"]) == (number, kind)]
                          for kind in ("call", "reply"))
        if all(sum(not m["flags"] & CONTINUED for m in parts) == 1 for parts in (calls, replies)):
            found[number] = (calls[0]["protocol"], calls[0]["operation"],
                             "".join(m["status"] for m in replies))
    return found


def check(connection, expected, *options):
    whole = connection.calls
    for calls in (whole, *(split_at_random(whole, random.Random(n), n) for n in (2, 30))):
        for seen in (calls, from_the_other_end(calls)):
            found = frame(seen, *options)
            assert exchanges(found) == expected
            assert sum(m["bytes"] for m in found) == sum(len(data) for _, data in whole)
    return found


def test_streams_are_answered_in_any_order_among_control_frames():
    c = Connection()
    c.call(1)
    c.call(3, "POST", ends=False)
    c.call(5, "DELETE")
    c.add("send", PING, 0, bytes(8))
    c.add("receive", PRIORITY, 9, bytes(5))
    c.add("receive", 0x10, 0, b"an extension")
    c.reply(5, "404")
    c.reply(3, "100", ends=False)
    c.add("receive", DATA, 3, b"\2body\0\0", PADDED)
    c.fields("receive", 3, [("checksum", "1")], True)
    c.add("send", WINDOW, 3, b"\0\0\0\1")
    c.reply(3, "201")
    c.reply(1, ends=False)
    c.add("send", GOAWAY, 0, bytes(8))
    c.add("send", DATA, 1, b"", END_STREAM)
    check(c, {1: ("http/2", "GET", "200"), 3: ("http/2", "POST", "201"),
              5: ("http/2", "DELETE", "404")})


def test_a_field_block_may_be_padded_and_continued():
    c = Connection()
    block = c.encoders["receive"].encode([(":method", "PUT"), (":path", "/a?secret")])
    c.add("receive", HEADERS, 1, b"\3" + bytes(5) + block[:2] + bytes(3),
          END_STREAM | PADDED | HAS_PRIORITY)
    c.add("receive", CONTINUATION, 1, block[2:])
    c.add("receive", CONTINUATION, 1, b"", END_HEADERS)
    c.reply(1)
    check(c, {1: ("http/2", "PUT /a", "200")}, "--paths")
    check(c, {1: ("http/2", "PUT", "200")})


def test_a_push_is_no_request_but_its_fields_enter_the_table():
    c = Connection()
    c.call(1)
    promise = c.encoders["send"].encode([(":method", "GET"), (":path", "/pushed")])
    c.reply(1, "418")
    c.add("send", PUSH, 1, b"\0\0\0\2" + promise, END_HEADERS)
    c.calls[-2:] = reversed(c.calls[-2:])
    c.reply(2, "203")
    c.call(3)
    c.reply(3, "418")
    check(c, {1: ("http/2", "GET", "418"), 3: ("http/2", "GET", "418")})


def test_a_reset_cancels_its_call():
    c = Connection()
    c.call(1)
    c.add("receive", RST_STREAM, 1, bytes(4))
    assert [m["exchange"] for m in check(c, {}) if m["flags"] & CANCELS] == [1]


def test_grpc_calls_have_their_method_and_their_status():
    c = Connection()
    for stream in (1, 3, 5):
        c.grpc_call(stream, "/pkg.Echo/Say")
    c.grpc_call(7, "/users/1/secret?x")
    c.grpc_reply(3, 5, parts=40)
    c.grpc_reply(1, 0)
    c.reply(5, "200", GRPC, ("grpc-status", "12"))
    c.reply(7, "404")
    check(c, {1: ("grpc", "/pkg.Echo/Say", "OK"), 3: ("grpc", "/pkg.Echo/Say", "NOT_FOUND"),
              5: ("grpc", "/pkg.Echo/Say", "UNIMPLEMENTED"), 7: ("grpc", "POST", "404")})


@pytest.mark.parametrize("earlier", [0, 3])
def test_the_request_that_upgrades_is_answered_on_stream_one(earlier):
    c = Connection()
    request = b"GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n"
    c.calls[:0] = [("receive", request), ("send", b"HTTP/1.1 204 A\r\n\r\n")] * earlier + [
        ("receive", request), ("send", b"HTTP/1.1 101 A\r\nUpgrade: h2c\r\n\r\n")]
    c.reply(1, "404")
    c.calls[-2:] = reversed(c.calls[-2:])
    c.call(3, "HEAD")
    c.reply(3)
    check(c, {**{n: ("http/1", "GET", "204") for n in range(earlier)},
              earlier: ("http/1", "GET", "404"), earlier + 2: ("http/2", "HEAD", "200")})


@pytest.mark.parametrize("table_bytes", [256, 4096, 65536])
def test_joining_at_any_frame_counts_every_later_call_and_names_none_wrongly(table_bytes):
    c, chance, truth, opened_at = Connection(), random.Random(1), {}, {}
    c.encoders["receive"].header_table_size = table_bytes
    for first in range(1, 40, 4):
        for stream in (first, first + 2):
            opened_at[stream] = len(c.calls)
            if chance.random() < 0.5:
                truth[stream] = (f"/pkg.Echo/Say{chance.randrange(3)}", "NOT_FOUND")
                c.grpc_call(stream, truth[stream][0])
            else:
                method, path = chance.choice(["POST", "PUT", "GET"]), f"/p{chance.randrange(6)}"
                truth[stream] = (f"{method} {path}", chance.choice(["200", "201", "418"]))
                c.call(stream, method, path, *((f"x{stream}", str(n)) for n in range(30)))
        for stream in (first + 2, first):
            if truth[stream][1] == "NOT_FOUND":
                c.grpc_reply(stream, 5)
            else:
                c.reply(stream, truth[stream][1])
    named = 0
    for start in range(len(c.calls)):
        found = exchanges(frame(c.calls[start:], "--joined-late", "--paths"))
        assert set(found) == {stream for stream, at in opened_at.items() if at >= start}
        for stream, (_, operation, status) in found.items():
            assert operation in ("", truth[stream][0], truth[stream][0].split()[0])
            assert status in ("", truth[stream][1])
            named += start > 10 and operation == truth[stream][0]
    assert named > 0


def test_a_block_that_cannot_be_decoded_costs_only_its_own_names():
    c = Connection()
    c.add("receive", HEADERS, 1, b"\xff\xff\xff\x01", END_HEADERS | END_STREAM)
    c.call(3)
    c.reply(1)
    c.reply(3)
    check(c, {1: ("http/2", "", "200"), 3: ("http/2", "GET", "200")})


def test_large_frames_of_one_stream_that_follow_each_other_are_one_part():
    c = Connection()
    for stream in (1, 3):
        c.call(stream)
        c.reply(stream, ends=False)
    for stream in [1] * 5 + [3] * 2 + [1] * 3:
        c.add("send", DATA, stream, bytes(8192))
    c.add("send", DATA, 1, bytes(8192), END_STREAM)
    for calls in (c.calls, split_at_random(c.calls, random.Random(1), 5000)):
        assert [(m["exchange"], m["bytes"] / (9 + 8192), bool(m["flags"] & CONTINUED))
                for m in frame(calls) if m["bytes"] > 8192] == [
                    (1, 5, True), (3, 2, True), (1, 3, True), (1, 1, False)]


def test_large_bodies_are_skipped_unseen():
    c = Connection()
    c.call(1)
    c.reply(1, ends=False)
    c.add("send", DATA, 1, bytes(1 << 20), END_STREAM)
    found, shown = frame_and_count(c.calls)
    assert exchanges(found) == {1: ("http/2", "GET", "200")} and shown < 2 * 4096
