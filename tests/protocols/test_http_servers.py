"""Real HTTP servers and clients are framed with exact counts, at both ends."""

import json
import os
import tempfile
from collections import Counter
from pathlib import Path

import pytest

import harness
import servers

REQUESTS = 200
BODY_BYTES = 300_000


@pytest.fixture
def folder():
    """One that a server can enter after it has changed its user."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        (Path(name) / "www").mkdir()
        (Path(name) / "www/small").write_text("x" * 1000)
        (Path(name) / "www/large").write_text(os.urandom(BODY_BYTES // 2).hex())
        yield Path(name)


def messages(trace):
    listing = harness.heddle("info", "--messages", "--json", trace).stdout
    return [json.loads(line) for line in listing.splitlines()]


def words(trace):
    """How many calls have each operation, and how many replies to a known call each status."""
    return Counter(m["operation"] or m["status"] for m in messages(trace)
                   if m["kind"] in ("call", "reply") and (m["operation"] or m["status"])
                   and m["exchange"] is not None)


def check(folder, start, client, expected, **options):
    traces = folder / "server.heddle", folder / "client.heddle"
    with start(folder, under=harness.recorder(traces[0], "--paths"), **options) as server:
        command = [str(word).replace("URL", f"http://127.0.0.1:{server.port}") for word in client]
        harness.record(traces[1], *command, flags=["--paths"], cwd=folder)
        harness.stop(server.process)
    assert [words(trace) for trace in traces] == [expected] * 2


@pytest.mark.parametrize("start, version", [(servers.nginx, ["--h1"]), (servers.apache, ["--h1"]),
                                            (servers.apache, [])],
                         ids=["nginx-pipelined", "apache-pipelined", "apache-http2"])
def test_eight_requests_at_once_on_each_connection_are_all_counted(folder, start, version):
    paths = ("small", "large", "small", "missing")
    client = ("h2load", *version, "-n", REQUESTS, "-c", 2, "-m", 8,
              *(f"URL/{path}?secret" for path in paths))
    check(folder, start, client,
          {"GET /small": REQUESTS // 2, "GET /large": REQUESTS // 4, "GET /missing": REQUESTS // 4,
           "200": 3 * REQUESTS // 4, "404": REQUESTS // 4})


CURL = ("curl", "--silent", "--noproxy", "*")


def test_the_request_that_upgrades_to_http2_has_its_reply(folder):
    # Under the event MPM, Apache closes an upgraded connection as soon as it is idle.
    check(folder, servers.apache, ("nghttp", "--upgrade", "URL/small", "URL/missing"),
          {"GET /small": 1, "GET /missing": 1, "200": 1, "404": 1}, mpm="mpm_worker")


@pytest.mark.parametrize("version", ["--http1.0", "--http1.1"])
def test_replies_of_unknown_length_are_counted(folder, version):
    check(folder, servers.nginx, (*CURL, version, *["URL/large"] * 3), {"GET /large": 3, "200": 3},
          settings="ssi on; ssi_types *;")


def test_uploads_that_await_permission_are_one_request_each(folder):
    client = (*CURL, "-H", "Expect: 100-continue", "-H", "Transfer-Encoding: chunked",
              "--data-binary", "@www/large", "URL/small", "URL/small")
    check(folder, servers.apache, client, {"POST /small": 2, "200": 2})


def test_requests_after_a_proxy_header_are_counted(folder):
    check(folder, servers.nginx, (*CURL, "--haproxy-protocol", "--head", *["URL/small"] * 2),
          {"HEAD /small": 2, "200": 2}, listen="proxy_protocol")
