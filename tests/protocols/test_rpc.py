"""The framers of GIOP, Ice, ZMTP, Thrift and MQTT, on bytes from their specifications."""

import struct
from collections import namedtuple
from functools import partial
from random import Random

import pytest

from protocols import rpc_bytes as wire
from protocols.framing import (CANCELS, CONTINUED, CUT, IN_ORDER, JOINED_LATE, NO_EXCHANGE, UNSURE,
                               frame, frame_and_count, from_the_other_end, split_at_random)
from protocols.rpc_bytes import THRIFT_CALL, THRIFT_EXCEPTION, THRIFT_ONEWAY, THRIFT_REPLY

# One message as a server sees it. A call and its reply have the same `pair`.
Said = namedtuple("Said", "direction data kind word pair", defaults=("", None))
heard, said = partial(Said, "receive"), partial(Said, "send")


def giop_rounds(minor, order, body):
    form = {"minor": minor, "order": order}
    yield heard(wire.giop("LocateRequest", 1, b"a key", **form), "control", "LocateRequest")
    yield said(wire.giop("LocateReply", 1, 1, **form), "control", "LocateReply")
    for n in range(2, 14, 2):
        yield heard(wire.giop_request(n, "say_hello", body, **form), "call", "say_hello", n)
        yield heard(wire.giop_request(n + 1, "fail", **form), "call", "fail", n + 1)
        yield heard(wire.giop_request(99, "note", oneway=True, **form), "one_way", "note")
        yield said(wire.giop_reply(n + 1, 1, **form), "reply", "USER_EXCEPTION", n + 1)
        yield said(wire.giop_reply(n, 0, body, **form), "reply", "NO_EXCEPTION", n)
    yield said(wire.giop("CloseConnection", **form), "control", "CloseConnection")


def ice_rounds(body):
    yield said(wire.ice(3), "control", "ValidateConnection")
    for n in range(2, 14, 2):
        yield heard(wire.ice_request(n, "sayHello", body), "call", "sayHello", n)
        yield heard(wire.ice_request(n + 1, "fail"), "call", "fail", n + 1)
        yield heard(wire.ice_request(0, "note"), "one_way", "note")
        yield said(wire.ice_reply(n + 1, 4), "reply", "OperationNotExist", n + 1)
        yield said(wire.ice_reply(n, 0, body), "reply", "Ok", n)
    yield heard(wire.ice(4), "control", "CloseConnection")


def zmtp_handshake(client, server):
    yield heard(wire.zmtp_greeting(), "control", "greeting")
    yield said(wire.zmtp_greeting(), "control", "greeting")
    yield heard(wire.zmtp_ready(client), "control", "READY")
    yield said(wire.zmtp_ready(server), "control", "READY")


def zmtp_rounds(body):
    yield from zmtp_handshake("REQ", "REP")
    for n in range(12):
        yield heard(wire.zmtp(b"", body), "call", "REQ", n)
        yield said(wire.zmtp(b"", b"first", body), "reply", "", n)
    yield heard(wire.zmtp_command("PING", b"\0\0"), "control", "PING")
    yield said(wire.zmtp_command("PONG"), "control", "PONG")


def thrift_rounds(form, body):
    message = partial(wire.thrift, form)
    for n in range(2, 14, 2):
        yield heard(message(THRIFT_CALL, "Shop:get", n, body), "call", "Shop:get", n)
        yield heard(message(THRIFT_CALL, "fail", n + 1), "call", "fail", n + 1)
        yield heard(message(THRIFT_ONEWAY, "note", 300), "one_way", "note")
        yield (said(message(THRIFT_REPLY, "fail", n + 1), "reply", "declared_exception", n + 1)
               if n % 4 else said(message(THRIFT_EXCEPTION, "fail", n + 1), "reply",
                                  "application_exception", n + 1))
        yield said(message(THRIFT_REPLY, "get", n, body, field=0), "reply", "success", n)


def mqtt_rounds(version, body):
    yield heard(wire.mqtt_connect(version), "control", "CONNECT")
    yield said(wire.mqtt(0x20, bytes(2 + (version == 5))), "control", "CONNACK")
    for _ in range(4):
        yield heard(wire.mqtt_publish(version, "a/b", body), "one_way", "PUBLISH")
        yield heard(wire.mqtt_publish(version, "a/b", b"", qos=1), "one_way", "PUBLISH")
        yield said(wire.mqtt(0x40, b"\0\7"), "control", "PUBACK")
        yield said(wire.mqtt_publish(version, "c", body, qos=2), "one_way", "PUBLISH")
        yield heard(wire.mqtt(0x50, b"\0\7"), "control", "PUBREC")
        yield said(wire.mqtt(0x62, b"\0\7"), "control", "PUBREL")
        yield heard(wire.mqtt(0x70, b"\0\7"), "control", "PUBCOMP")
    yield heard(wire.mqtt(0xe0), "control", "DISCONNECT")


THRIFT_FORMS = [framed + form for framed in ("", "framed ")
                for form in ("strict", "old", "compact")]
CONVERSATIONS = {
    **{f"giop 1.{minor} {name}": partial(giop_rounds, minor, order)
       for minor in range(3) for name, order in (("little", "<"), ("big", ">"))},
    "ice": ice_rounds,
    "zmtp": zmtp_rounds,
    **{f"thrift {form}": partial(thrift_rounds, form) for form in THRIFT_FORMS},
    **{f"mqtt {version}": partial(mqtt_rounds, version) for version in (4, 5)},
}
every_conversation = pytest.mark.parametrize("name", CONVERSATIONS)


def calls_of(conversation):
    return [(message.direction, message.data) for message in conversation]


def columns(messages, *names):
    return [tuple(message[name] for name in names) for message in messages]


def assert_framed(name, messages, conversation, sending="send", has_words=True):
    """Checks each direction's messages, and that every reply has its own call's number."""
    numbers = {}
    for sent in False, True:
        found = [message for message in messages if message["sent"] == sent]
        expected = [message for message in conversation if (message.direction == sending) == sent]
        assert columns(found, "protocol", "kind", "bytes") == [
            (name.split()[0], message.kind, len(message.data)) for message in expected]
        for message, truth in zip(found, expected):
            if has_words:
                assert message["operation"] + message["status"] == truth.word
                assert not message["flags"] & (UNSURE | CUT)
            if truth.pair is not None:
                numbers.setdefault(truth.pair, []).append(message["exchange"])
    pairs = [tuple(pair) for pair in numbers.values() if len(pair) == 2]
    assert all(call == reply != NO_EXCHANGE for call, reply in pairs)
    assert len(set(pairs)) == len(pairs)


@every_conversation
def test_messages_are_the_same_from_either_end_however_calls_divide_them(name):
    conversation = list(CONVERSATIONS[name](b"a body" * 50))
    calls = calls_of(conversation)
    assert_framed(name, frame(from_the_other_end(calls)), conversation, sending="receive")
    for longest in 1, 7, 1000:
        assert_framed(name, frame(split_at_random(calls, Random(longest), longest)), conversation)
    joined = []
    for direction, data in calls:
        earlier = joined.pop()[1] if joined and joined[-1][0] == direction else b""
        joined.append((direction, earlier + data))
    assert_framed(name, frame(joined), conversation)


@every_conversation
def test_no_message_is_lost_when_framing_begins_at_any_of_them(name):
    conversation = list(CONVERSATIONS[name](b"a body"))
    for first in range(1, 12):
        rest = conversation[first:]
        messages = frame(calls_of(rest), "--joined-late", "--accepted")
        assert all(message["flags"] & JOINED_LATE for message in messages)
        if name == "zmtp" and first > 3:
            without_side = frame(calls_of(rest), "--joined-late")
            assert all(message["flags"] & UNSURE for message in without_side
                       if message["kind"] != "control")
        assert_framed(name, messages, rest, has_words=name != "zmtp")


@every_conversation
def test_framing_that_begins_inside_a_message_finds_the_later_ones(name):
    conversation = list(CONVERSATIONS[name](b"a body" * 20))
    last = next(at for at, message in enumerate(conversation) if len(message.data) > 120)
    rest = conversation[last + 1:]
    calls = [("receive", conversation[last].data[-100:]), *calls_of(rest)]
    assert len(frame(calls, "--joined-late")) == len(rest)


@every_conversation
def test_large_bodies_are_skipped_unseen(name):
    conversation = list(CONVERSATIONS[name](b"x" * 200_000))[:8]
    messages, shown = frame_and_count(calls_of(conversation))
    assert_framed(name, messages, conversation)
    assert shown < 30_000


@every_conversation
def test_a_message_that_the_connection_cuts_short_is_marked(name):
    conversation = list(CONVERSATIONS[name](b"x" * 1000))
    last = next(at for at, message in enumerate(conversation) if len(message.data) > 1000)
    cut = conversation[last]
    calls = [*calls_of(conversation[:last]), ("receive", cut.data[:500]), ("receive", b"")]
    if last == 0:
        calls[:0] = calls_of(conversation[1:4])
    message = frame(calls)[-1]
    assert (message["kind"], message["bytes"], message["flags"] & CUT) == (cut.kind, 500, CUT)


@pytest.mark.parametrize("length_format", ["", ">H", ">I", "<I", ">Q"])
@pytest.mark.parametrize("options", [(), ("--joined-late",)])
def test_random_records_after_a_length_are_none_of_these_protocols(length_format, options):
    random = Random(15)
    calls = []
    for _ in range(3000):
        body = random.randbytes(random.randint(1, 200))
        length = struct.pack(length_format, len(body)) if length_format else b""
        calls.append((random.choice(["send", "receive"]), length + body))
    found = {message["protocol"] for message in frame(calls, *options)}
    assert not found & {name.split()[0] for name in CONVERSATIONS}


def test_giop_fragments_continue_their_own_messages():
    calls = [wire.giop_request(2, "first", more=True),
             wire.giop_request(4, "second", oneway=True, more=True),
             wire.giop("Fragment", 2, b"more", more=True), wire.giop("Fragment", 4, b"end"),
             wire.giop("Fragment", 2, b"end"), wire.giop("Fragment", 6, b"of none")]
    assert columns(frame([("receive", data) for data in calls]), "kind", "exchange", "flags") == [
        ("call", 2, CONTINUED), ("one_way", 4, CONTINUED), ("call", 2, CONTINUED),
        ("one_way", 4, 0), ("call", 2, 0), ("control", NO_EXCHANGE, CUT)]


def test_a_fragment_of_giop_1_1_continues_the_message_before_it():
    calls = [("send", wire.giop_reply(7, minor=1, more=True) + wire.giop("Fragment", 1, minor=1))]
    assert columns(frame(calls), "kind", "exchange", "flags") == [
        ("reply", 7, CONTINUED), ("reply", 7, 0)]


def test_a_giop_server_may_call_back_and_a_client_may_cancel():
    calls = [("receive", wire.giop_request(2, "watch")), ("send", wire.giop_request(1, "changed")),
             ("receive", wire.giop_reply(1) + wire.giop("CancelRequest", 2))]
    assert columns(frame(calls), "sent", "kind", "exchange", "flags") == [
        (False, "call", 2, 0), (True, "call", 1, 0), (False, "reply", 1, 0),
        (False, "control", 2, CANCELS)]


@pytest.mark.parametrize("target", [([1, 0], 0, b"profile"),
                                    ([2, 0], 0, "IDL:Hello:1.0", 2, 0, b"one", 1, b"another")])
def test_a_giop_operation_is_found_after_any_kind_of_address(target):
    assert frame([("send", wire.giop_request(2, "go", target=target))])[0]["operation"] == "go"


def test_each_request_of_an_ice_batch_is_a_one_way_message():
    parts = [wire.ice_invocation("first"), wire.ice_invocation("big", bytes(70_000), bytes(70_000)),
             wire.ice_invocation("last")]
    calls = [("receive", wire.ice_batch(*parts) + wire.ice_batch() + wire.ice_request(1, "next"))]
    for pieces in calls, split_at_random(calls, Random(1), 9):
        messages = frame(pieces)
        assert columns(messages[:3], "kind", "operation", "bytes") == [
            ("one_way", "first", 18 + len(parts[0])), ("one_way", "big", len(parts[1])),
            ("one_way", "last", len(parts[2]))]
        assert columns(messages[3:], "kind") == [("control",), ("call",)]


def test_compressed_ice_messages_are_paired_in_order_and_say_when_that_is_a_guess():
    hidden = b"\0\1\0\0BZh1 and so on"
    calls = [("receive", wire.ice_request(1, "fetch", compression=1)),
             ("send", wire.ice(2, hidden, 2)),
             ("receive", wire.ice(0, hidden, 2) + wire.ice_request(3, "plain")),
             ("send", wire.ice_reply(3) + wire.ice_reply(2))]
    fetch, fetched, store, plain, answer, stored = frame(calls)
    assert (fetched["exchange"], fetched["flags"]) == (fetch["exchange"], 0)
    assert (store["operation"], store["flags"]) == ("", UNSURE)
    assert stored["exchange"] == store["exchange"] != plain["exchange"] == answer["exchange"]


def zmtp_messages(client, server, *calls):
    return frame([*calls_of(zmtp_handshake(client, server)), *calls])[4:]


@pytest.mark.parametrize("client, server, kinds, flags", [
    ("REQ", "ROUTER", ["call", "reply"], IN_ORDER),
    ("DEALER", "REP", ["call", "reply"], IN_ORDER),
    ("DEALER", "ROUTER", ["call", "reply"], IN_ORDER | UNSURE),
    ("PAIR", "PAIR", ["call", "reply"], IN_ORDER | UNSURE),
    ("PUSH", "PULL", ["one_way"], 0),
    ("PUB", "SUB", ["one_way"], 0),
])
def test_zmtp_socket_types_tell_what_a_message_is(client, server, kinds, flags):
    calls = [("receive", wire.zmtp(b"", b"ask")), ("send", wire.zmtp(b"", b"answer"))]
    messages = zmtp_messages(client, server, *calls[:len(kinds)])
    assert columns(messages, "kind", "flags") == [(kind, flags) for kind in kinds]


def test_zmtp_replies_out_of_order_are_paired_by_their_envelopes():
    first, second, to_second, to_first = columns(zmtp_messages(
        "DEALER", "ROUTER", ("receive", wire.zmtp(b"A", b"", b"x") + wire.zmtp(b"B", b"", b"x")),
        ("send", wire.zmtp(b"B", b"", b"y") + wire.zmtp(b"A", b"", b"y"))), "exchange")
    assert first == to_first != second == to_second


def test_zmtp_subscriptions_of_either_version_are_control():
    calls = [("receive", wire.zmtp(b"\1news") + wire.zmtp_command("SUBSCRIBE", b"news")),
             ("send", wire.zmtp_frame(1, b"news") + wire.zmtp_command("PING", b"\0\0") +
              wire.zmtp(b"a heartbeat came between these frames"))]
    assert columns(zmtp_messages("SUB", "PUB", *calls), "kind") == [
        ("control",), ("control",), ("one_way",)]


def test_encrypted_zmtp_is_not_framed():
    greeting = wire.zmtp_greeting(b"CURVE")
    assert frame([("send", greeting), ("receive", greeting + wire.zmtp(b"\7MESSAGE"))]) == []


@pytest.mark.parametrize("form", THRIFT_FORMS)
def test_thrift_calls_with_one_sequence_id_are_paired_in_order_by_method(form):
    names = ["unanswered"] + ["get", "put"] * 500
    calls = [("receive", b"".join(wire.thrift(form, THRIFT_CALL, name, 0) for name in names)),
             ("send", b"".join(wire.thrift(form, THRIFT_REPLY, name, 0) for name in names[1:]))]
    numbers = columns(frame(calls), "exchange", "flags")
    assert numbers[1:len(names)] == numbers[len(names):]
    assert len(set(numbers)) == len(names) and {flags for _, flags in numbers} == {0}


def test_thrift_calls_with_sequence_id_0_are_counted_in_mid_connection():
    call, reply = (wire.thrift("strict", kind, "get", 0) for kind in (THRIFT_CALL, THRIFT_REPLY))
    calls = [("send", reply), ("receive", 2 * call), ("send", 2 * reply), ("receive", call),
             ("send", wire.thrift("strict", THRIFT_REPLY, "another", 0))]
    counted = IN_ORDER | JOINED_LATE
    assert columns(frame(calls, "--joined-late"), "exchange", "flags") == [
        *((number, counted) for number in (NO_EXCHANGE, 0, 1, 0, 1, 2)), (2, counted | UNSURE)]


def test_old_thrift_is_not_believed_until_a_reply_repeats_a_method():
    calls = [("receive", wire.thrift("framed old", THRIFT_CALL, "secret", 1)), ("send", b"OK")]
    assert frame(3 * calls) == []


def test_thrift_structs_that_nest_without_end_are_refused():
    assert frame([("receive", b"\x82\x21\0\1f" + b"\x1c" * 1000 + bytes(1001))]) == []


def mqtt_digests(version, *packets, late=False):
    calls = [("receive", data) for data in (wire.mqtt_connect(version), *packets)]
    messages = frame(calls[1:], "--joined-late") if late else frame(calls)[1:]
    return [message["digest"] for message in messages]


@pytest.mark.parametrize("late", [False, True])
def test_an_mqtt_delivery_has_its_publications_digest_at_any_version_and_qos(late):
    contents = [("a", b"one"), ("b", b"one"), ("a", b"two"), ("a", b"x" * 500), ("a", b"x" * 501)]
    published = mqtt_digests(4, *(wire.mqtt_publish(4, *each, qos=1) for each in contents))
    assert len(set(published) - {0}) == len(contents)
    for version in 4, 5:
        deliveries = (wire.mqtt_publish(version, *each, properties=b"\x0b\5") for each in contents)
        assert mqtt_digests(version, *deliveries, late=late) == published


def test_an_mqtt_topic_is_kept_only_with_paths_and_an_alias_stands_for_it():
    packets = [wire.mqtt_connect(5), wire.mqtt_publish(5, "a/b", b"x", properties=b"\x23\0\1"),
               wire.mqtt_publish(5, "", b"x", properties=b"\x23\0\1")]
    calls = [("receive", data) for data in packets]
    for options, operation in ((), "PUBLISH"), (("--paths",), "PUBLISH a/b"):
        _, named, aliased = columns(frame(calls, *options), "operation", "digest")
        assert named == aliased and named[0] == operation and named[1] != 0


def test_mqtt_is_recognised_in_mid_connection_when_every_topic_is_an_alias():
    packet = wire.mqtt_publish(5, "", b"x", properties=b"\x23\0\1")
    assert mqtt_digests(5, *[packet] * 4, late=True) == [0] * 4
