"""Redis, memcached, MySQL and PostgreSQL are framed as their specifications say."""

import random

import pytest
from protocols import store_bytes as wire
from protocols.framing import (CONTINUED, CUT, UNSURE, frame, frame_and_count, from_the_other_end,
                               split_at_random)
from protocols.store_bytes import CONVERSATIONS, resp

each_protocol = pytest.mark.parametrize("name", CONVERSATIONS)


def calls_of(turns):
    return [(part.direction, part.data) for turn in turns for part in turn]


def expected(turns):
    """Each request as [kind, operation, bytes, its reply's bytes, status], by who made it."""
    requests = {"receive": [], "send": []}
    for turn in turns:
        calls = []
        for part in turn:
            if part.kind == "reply":
                calls[part.answers][3] += len(part.data)
                calls[part.answers][4] = part.word
            elif part.kind != "control":
                requests[part.direction].append([part.kind, part.word, len(part.data), 0, None])
                calls += requests[part.direction][-1:] * (part.kind == "call")
    return requests["receive"], requests["send"]


def found(messages, client_sends=False):
    requests, calls = {True: [], False: []}, {}
    for message in sorted(messages, key=lambda each: (each["first_call"], each["start"])):
        assert not message["flags"] & (CUT | UNSURE)
        if message["kind"] == "reply":
            request = calls[message["exchange"]]
            request[3] += message["bytes"]
            if not message["flags"] & CONTINUED:
                request[4] = message["status"]
        elif message["kind"] != "control":
            request = [message["kind"], message["operation"], message["bytes"], 0, None]
            requests[message["sent"]].append(request)
            calls[message["exchange"]] = request
    return requests[client_sends], requests[not client_sends]


@each_protocol
@pytest.mark.parametrize("longest", [1, 7, 60, 1 << 20])
def test_requests_are_found_at_both_ends_however_the_bytes_are_split(name, longest):
    turns = CONVERSATIONS[name]
    calls = split_at_random(calls_of(turns), random.Random(longest), longest)
    messages = frame(calls)
    assert found(messages) == expected(turns)
    assert found(frame(from_the_other_end(calls), "--connected"), True) == expected(turns)
    assert {message["protocol"] for message in messages} == {name.split()[0]}
    assert sum(message["bytes"] for message in messages) == sum(len(data) for _, data in calls)
    assert "secret" not in str(messages).lower()


@each_protocol
@pytest.mark.parametrize("side", [(), ("--accepted",)])
def test_counts_are_exact_from_whichever_turn_framing_begins(name, side):
    turns = CONVERSATIONS[name]
    for first in range(1, len(turns)):
        # It begins with the end of an earlier reply.
        calls = [("send", turns[first - 1][-1].data[-3:]), *calls_of(turns[first:])]
        assert found(frame(calls, "--joined-late", *side)) == expected(turns[first:]), first


@each_protocol
def test_a_conversation_in_one_call_each_way_at_a_time_is_framed_alike(name):
    merged = []
    for direction, data in calls_of(CONVERSATIONS[name]):
        if merged and merged[-1][0] == direction:
            data = merged.pop()[1] + data
        merged.append((direction, data))
    assert found(frame(merged)) == expected(CONVERSATIONS[name])


BODY = b"x" * (1 << 20)
LARGE = {
    "redis": [wire.call("SET", resp("SET", "k", BODY.decode())), wire.reply("OK", wire.OK)],
    "memcached text": [wire.call("get", b"get a\r\n"),
                       wire.reply("END", b"VALUE a 0 %d\r\n" % len(BODY), BODY, b"\r\nEND\r\n")],
    "memcached binary": [wire.call("set", wire.binary(0x80, 1, b"a", BODY, bytes(8))),
                         wire.reply("OK", wire.binary(0x81, 1))],
    "postgresql": [wire.call("SELECT", wire.pg("Q", b"SELECT ", BODY, b"\0")),
                   wire.reply("OK", wire.pg("D", BODY), wire.DONE, wire.READY)],
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_body_is_skipped_unseen(name):
    turns = [CONVERSATIONS[name][0], LARGE[name]]
    messages, shown = frame_and_count(calls_of(turns))
    assert found(messages) == expected(turns) and shown < 20000


def test_a_mysql_payload_goes_on_after_a_full_packet():
    row = (b"\xfe" + bytes(8)).ljust(0xffffff, b"x") + wire.eof()
    turns = [wire.MYSQL[0], [
        wire.call("SELECT", wire.command(b"\x03SELECT ".ljust(0xffffff))),
        wire.reply("OK", wire.packets(b"\x01", wire.COLUMN, row, wire.eof(), first=2))]]
    messages, shown = frame_and_count(calls_of(turns))
    assert found(messages) == expected(turns) and shown < 20000


def test_a_redis_publication_has_the_digest_of_its_deliveries_alone():
    payload = "p" * 1000
    messages = frame([("receive", resp("PUBLISH", "a", payload)), ("send", b":2\r\n"),
                      ("send", resp("message", "a", payload)),
                      ("send", resp("pmessage", "*", "a", payload, kind=b">")),
                      ("send", resp("message", "b", payload)), ("send", resp("message", "a", "p"))])
    published, answer, *delivered = (message["digest"] for message in messages)
    assert published != 0 == answer
    assert [digest == published for digest in delivered] == [True, True, False, False]


def test_a_redis_replica_makes_no_requests():
    messages = frame([("receive", resp("PSYNC", "?", "-1")), ("send", b"+CONTINUE\r\n"),
                      ("send", resp("SET", "a", "b")), ("receive", resp("REPLCONF", "ACK", "9"))])
    assert [message["kind"] for message in messages] == ["control"] * 3


def test_a_mysql_replica_makes_no_requests():
    link = [wire.client_control(wire.command(b"\x12", bytes(10))),
            wire.server_control(wire.packets(bytes(30))),
            wire.client_control(wire.command(b"\xef", bytes(8))),
            wire.server_control(wire.packets(bytes(30)))]
    assert {message["kind"] for message in frame(calls_of([wire.MYSQL[0], link]))} == {"control"}


def test_a_reply_that_two_quiet_commands_may_have_caused_is_unsure():
    messages = frame([("receive", b"mg a v q\r\nmg b v q\r\nmn\r\n"), ("send", b"VA 1\r\nx\r\n")])
    assert messages[-1]["kind"] == "reply" and messages[-1]["flags"] & UNSURE


def test_replies_are_unsure_from_an_ambiguous_one_until_the_next_marker():
    messages = frame([("receive", b"ms a 1 q\r\nx\r\nms b 1 ME\r\nx\r\n"), ("send", b"NS\r\n"),
                      ("receive", b"mg c\r\nmn\r\n"), ("send", b"EN\r\nMN\r\n"),
                      ("receive", b"mg d\r\n"), ("send", b"EN\r\n")])
    doubted, sure = (message for message in messages if message["kind"] == "reply")
    assert doubted["flags"] & UNSURE and not sure["flags"] & UNSURE
    assert sure["exchange"] == messages[-2]["exchange"]


@pytest.mark.parametrize("opening", [
    wire.mysql_login(0xa00), wire.mysql_login(0x220),
    [wire.client_control(wire.SSL_REQUEST), wire.server_control(b"S")]])
def test_a_connection_that_turns_to_tls_or_compression_has_no_messages(opening):
    assert frame([*calls_of([opening]), ("receive", b"\x16\x03\x01" + bytes(40))]) == []


def test_a_reply_that_the_end_of_the_connection_cuts_short_says_so():
    *_, last = frame([("receive", resp("MGET", "a", "b")), ("send", b"*2\r\n:1\r\n"),
                      ("send", b"")])
    assert (last["kind"], last["bytes"], last["flags"] & CUT) == ("reply", 8, CUT)


def test_random_bytes_and_other_line_protocols_are_no_store():
    source = random.Random(1)
    noise = [(source.choice(("send", "receive")), source.randbytes(source.randint(1, 200)))
             for _ in range(3000)]
    others = [("receive", b"GET / HTTP/1.1\r\n\r\n"), ("send", b"HTTP/1.1 204 No\r\n\r\n"),
              ("receive", b"QUIT\r\n"), ("send", b"221 Bye\r\n"),
              ("receive", b"get 1\n"), ("send", b"got 1\n")]
    for calls in (noise, others):
        protocols = {message["protocol"] for message in frame(calls, "--joined-late")}
        assert not protocols & {name.split()[0] for name in CONVERSATIONS}


def line_calls(*turns):
    return [call for command, reply in turns for call in (("receive", command), ("send", reply))]


TAKE_JOB = (b"take\r\n", b"JOB 7 5\r\nhello\r\n")
DELETE_JOB = (b"delete 7\r\n", b"DELETED\r\n")


@pytest.mark.parametrize("turns, options", [
    ([TAKE_JOB, DELETE_JOB] * 20, ["--joined-late"]),
    ([(b"PING\r\n", b"PONG\r\n"), (b"SEND a 2\r\nhi\r\n", b"+OK\r\n")] * 20, ["--joined-late"]),
    ([(b"stats\r\n", b"OK 12\r\n---\njobs: 3\n\r\n")], [])])
def test_a_line_protocol_that_shares_one_command_with_a_store_is_not_that_store(turns, options):
    assert frame(line_calls(*turns), "--accepted", *options) == []


@pytest.mark.parametrize("shared", [DELETE_JOB, (b"GET a\r\n", b"+OK\r\n")])
def test_a_store_is_not_tried_again_once_a_command_that_it_lacks_has_been_served(shared):
    messages = frame(line_calls(*[shared, shared, TAKE_JOB] * 20), "--joined-late", "--accepted")
    assert max(message["last_call"] for message in messages) < 6


@pytest.mark.parametrize("known, refusal", [((b"get a\r\n", b"END\r\n"), b"ERROR\r\n"),
                                            ((b"GET a\r\n", b"$-1\r\n"), b"-ERR unknown\r\n")])
def test_a_store_that_refuses_an_unknown_command_is_still_framed(known, refusal):
    calls = line_calls(*[known, (b"take\r\n", refusal)] * 5)
    messages = frame(calls, "--joined-late", "--accepted")
    assert [message["kind"] for message in messages] == ["call", "reply"] * 10


def test_one_common_reply_is_enough_for_a_connection_that_carries_nothing_else():
    messages = frame(line_calls(DELETE_JOB, (b"", b"")), "--accepted")
    assert [message["protocol"] for message in messages] == ["memcached"] * 2
