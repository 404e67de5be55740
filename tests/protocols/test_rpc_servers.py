"""Debian's omniORB, Ice, ZeroMQ, Thrift and mosquitto, recorded under overlapping calls."""

import json
import signal
from collections import Counter
from pathlib import Path

import pytest

import harness
from attach.attached import attaching, states
from protocols import rpc_clients

ROUNDS = 5
CASES = [("giop", "1.0"), ("giop", "1.1"), ("giop", "1.2"), ("ice", "plain"), ("ice", "compressed"),
         ("zmtp", "REQ-REP"), ("zmtp", "DEALER-ROUTER"), ("zmtp", "PUSH-PULL"),
         ("zmtp", "XPUB-SUB"), ("thrift", "strict"), ("thrift", "framed old"),
         ("thrift", "compact"), ("mqtt", 0), ("mqtt", 2)]


def messages_of(trace, protocol):
    """Those that are not control. A message in fragments is given as its first."""
    listing = harness.heddle("info", "--messages", "--json", trace).stdout
    messages, continued = [], set()
    for message in map(json.loads, listing.splitlines()):
        assert message["protocol"] == protocol
        key = message["direction"], message["exchange"]
        if message["kind"] != "control" and key not in continued:
            messages.append(message)
        (continued.add if "continued" in message["flags"] else continued.discard)(key)
    return sorted(messages, key=lambda message: message["start_ns"])


def await_idle(*pids):
    """A client may have its reply before the server's write has returned, and been recorded."""
    harness.wait_for(lambda: all(state == "S" for pid in pids for state, _ in states(pid)))


def assert_rounds(messages, a_round):
    found = Counter((each["kind"], each["operation"] or each["status"] or "") for each in messages)
    assert found == Counter({key: ROUNDS * count for key, count in a_round.items()})
    calls, replies = (sorted(each["exchange"] for each in messages if each["kind"] == kind)
                      for kind in ("call", "reply"))
    assert calls == replies


@pytest.mark.parametrize("protocol, variant", CASES)
def test_every_message_is_counted(tmp_path, trace, program, protocol, variant):
    connect = getattr(rpc_clients, protocol)
    with connect(tmp_path, harness.recorder(trace), program, variant) as running:
        heddle, run_round, a_round = running
        for _ in range(ROUNDS):
            run_round()
        await_idle(*Path(f"/proc/{heddle.pid}/task/{heddle.pid}/children").read_text().split())
        harness.stop(heddle, signal.SIGTERM)
    messages = messages_of(trace, protocol)
    assert_rounds(messages, a_round)
    if protocol == "mqtt":
        published, delivered = ([each["content"] for each in messages if each["direction"] == way]
                                for way in ("received", "sent"))
        assert published == delivered and len(set(published) - {None}) == len(published)


@pytest.mark.parametrize("protocol, variant", [
    ("giop", "1.2"), ("ice", "plain"), ("zmtp", "REQ-REP"), ("thrift", "strict"), ("mqtt", 1)])
def test_every_message_is_counted_after_an_attach(tmp_path, trace, program, protocol, variant):
    with getattr(rpc_clients, protocol)(tmp_path, (), program, variant) as running:
        server, run_round, a_round = running
        run_round()
        with attaching(server.pid, trace) as heddle:
            for _ in range(1 + ROUNDS):
                run_round()
            await_idle(server.pid)
            assert harness.stop(heddle, signal.SIGINT) == 0
    messages = messages_of(trace, protocol)
    if protocol == "zmtp":  # The socket type, which is the operation, was in the handshake.
        a_round = {("call", ""): 3, ("reply", ""): 3}
    size = sum(a_round.values())
    # These servers were inside a read when heddle attached, and that read is not recorded.
    missed = range(6) if protocol in ("giop", "thrift") else [0]
    assert (1 + ROUNDS) * size - len(messages) in missed
    assert_rounds(messages[-ROUNDS * size:], a_round)
