"""Eight clients through real proxies, judged by the backend's log."""

import pytest

from real.claims import faults


@pytest.mark.parametrize("proxy", ["haproxy", "nginx-proxy", "mod_proxy", "asyncio"])
def test_backend_requests_get_their_own_parent(proxy, tmp_path):
    assert faults(proxy, tmp_path, rounds=25) == []


def test_backend_requests_get_their_own_parent_after_an_attach(tmp_path):
    assert faults("haproxy", tmp_path, attach=True, rounds=25) == []


def test_through_node_a_wrong_parent_is_in_doubt(tmp_path):
    assert faults("node", tmp_path, rounds=10) == []


def test_a_pooled_backend_that_is_probed_first_is_still_waited_for(tmp_path):
    assert faults("probed-backend", tmp_path, clients=2) == []
