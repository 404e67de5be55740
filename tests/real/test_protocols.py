"""Counts, operations and statuses on real servers, judged by the clients' logs."""

import pytest

from real.claims import faults

OVERLAPPING = ["nginx-pipeline", "http2", "grpc", "redis-pipeline", "memcached", "omniorb-pool",
               "ice", "thrift"]
IN_TURN = ["redis", "mariadb", "postgresql", "omniorb", "zeromq"]
PUBLISHING = ["redis-subscribe", "mosquitto"]
# How many of these servers' requests change threads unseen is the scheduler's choice. The benchmark
# holds them to the limit on doubts.
CHANGING_THREADS = {"grpc", "omniorb", "omniorb-pool", "ice", "zeromq"}


@pytest.mark.parametrize("attach", [False, True], ids=["record", "attach"])
@pytest.mark.parametrize("rig", OVERLAPPING + IN_TURN + PUBLISHING)
def test_each_request_is_found_once_with_its_operation_and_status(rig, attach, tmp_path):
    limits = {"most_doubted": 1} if rig in CHANGING_THREADS else {}
    assert faults(rig, tmp_path, attach, **limits) == []


def test_with_one_client_every_grpc_call_is_followed_into_its_own_handler(tmp_path):
    assert faults("grpc-handler", tmp_path, rounds=50) == []


def test_among_eight_a_zeromq_request_has_its_own_handler_or_a_doubt(tmp_path):
    assert faults("zeromq-handlers", tmp_path, rounds=20, most_doubted=1) == []


def test_among_eight_a_grpc_call_has_its_own_handler_and_seldom_a_doubt(tmp_path):
    assert faults("grpc-handlers", tmp_path, rounds=50) == []
