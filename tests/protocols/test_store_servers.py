"""Recorded Debian servers have exactly the requests that their clients made."""

import json
import signal
import tempfile
from collections import Counter
from pathlib import Path

import pytest

import servers
from harness import heddle, recorder, stop
from protocols import store_clients


def count_requests(trace):
    listing = heddle("info", "--messages", "--json", trace).stdout
    messages = [json.loads(line) for line in listing.splitlines()]

    def exchange(message):
        return message["descriptor"]["identity"], message["exchange"]

    statuses = {exchange(each): each["status"] for each in messages if each["kind"] == "reply"}

    def status(message):
        may_be_one_way = message["kind"] == "one_way" or "reply_optional" in message["flags"]
        return statuses.get(exchange(message), None if may_be_one_way else "unanswered")

    assert "secret" not in listing.lower()
    return Counter((message["operation"] or "", status(message)) for message in messages
                   if message["kind"] in ("call", "one_way"))


@pytest.mark.parametrize("name", ["redis", "memcached", "mariadb", "postgresql"])
def test_each_request_is_found_once_with_its_operation_and_status(name, tmp_path):
    trace = tmp_path / "server.heddle"
    # Not within tmp_path, which a server that gives up root may be unable to reach.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        folder.chmod(0o755)
        with getattr(servers, name)(folder, under=recorder(trace, "--watch", "socket")) as server:
            made = getattr(store_clients, f"use_{name}")(server.port, folder)
            stop(server.process, signal.SIGINT if name == "postgresql" else signal.SIGTERM)
    assert count_requests(trace) == made
