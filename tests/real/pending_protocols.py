"""Counts, operations and statuses on real servers, judged by the clients' logs."""

import pytest

from real.claims import faults

OVERLAPPING = ["nginx-pipeline", "http2", "grpc", "redis-pipeline", "memcached", "omniorb-pool",
               "ice", "thrift"]
IN_TURN = ["redis", "mariadb", "postgresql", "omniorb", "zeromq"]
PUBLISHING = ["redis-subscribe", "mosquitto"]


@pytest.mark.parametrize("attach", [False, True], ids=["record", "attach"])
@pytest.mark.parametrize("rig", OVERLAPPING + IN_TURN + PUBLISHING)
def test_each_request_is_found_once_with_its_operation_and_status(rig, attach, tmp_path):
    assert faults(rig, tmp_path, attach) == []


@pytest.mark.parametrize("rig", ["grpc-handler", "grpc-handlers"])
def test_a_grpc_call_is_followed_into_its_own_handler(rig, tmp_path):
    assert faults(rig, tmp_path, rounds=20) == []
