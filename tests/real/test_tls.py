"""Counts, operations, statuses and parents under TLS, judged by the clients' and backend's logs."""

import collections

import pytest

import harness
from real.claims import faults


def test_apache_with_eight_http2_streams_has_200_gets_of_200(tmp_path):
    # How many of its requests change threads unseen is the scheduler's choice.
    assert faults("http2-tls", tmp_path, clients=5, most_doubted=1) == []
    [requests] = harness.graphsh_json(tmp_path / "server.heddle", "requests --limit 1000")
    assert collections.Counter((row["operation"], row["status"]) for row in requests) == {
        ("GET", "200"): 200}


@pytest.mark.parametrize("server", ["nginx", "redis", "postgresql", "mariadb", "gnutls"])
def test_each_request_is_found_once_with_its_operation_and_status(server, tmp_path):
    assert faults(f"{server}-tls", tmp_path) == []


@pytest.mark.parametrize("proxy", ["haproxy", "asyncio", "node"])
def test_backend_requests_get_their_own_parent(proxy, tmp_path):
    assert faults(f"{proxy}-tls", tmp_path, rounds=25) == []


@pytest.mark.parametrize("server", ["nginx", "gnutls", "asyncio"])
def test_an_attach_joins_sessions_that_are_under_way(server, tmp_path):
    # The attach cuts the first request of each connection to the backend, and puts it in doubt.
    assert faults(f"{server}-tls", tmp_path, attach=True, rounds=15) == []
