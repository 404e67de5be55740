"""Root attaches from outside to real servers in a container and in a hardened unit."""

import contextlib
import re
import time

import pytest

import harness
import servers
from attach.test_rounds import attach_in_rounds, loaded, memcached_exchange, redis_exchange
from containers import confined
from real.claims import faults

pytestmark = confined.needs_root
ATTACHES = 20


@pytest.mark.parametrize("rig", [
    "container", pytest.param("strict-container", marks=pytest.mark.needs_bpf), "hardened"])
def test_requests_are_counted_exactly(rig, tmp_path):
    assert faults(rig, tmp_path) == []


@contextlib.contextmanager
def gently_loaded(server, pid, client, exchange):
    """The clients check every reply."""
    def gently(*arguments):
        exchange(*arguments)
        time.sleep(0.002)

    with contextlib.ExitStack() as stack:
        with confined.in_network_of(pid):
            stack.enter_context(loaded(lambda: client(server.port), gently, clients=2))
        yield
    assert server.process.poll() is None


def explain_and_attach_again(server, pid, client, exchange, folder):
    """Returns the page."""
    with gently_loaded(server, pid, client, exchange):
        harness.heddle("explain", "--port", server.port, "--requests", 100, "-o", "page.svg",
                       cwd=folder)
        attach_in_rounds(pid, folder / "again.heddle", rounds=ATTACHES)
    summary = harness.info(folder / "page.heddle")
    assert (summary["complete"], summary["lost"], summary["notes"]) == (True, 0, [])
    return (folder / "page.svg").read_text()


def test_a_container_is_explained_and_answers_through_twenty_attaches(tmp_path):
    with confined.contained_redis(tmp_path) as server:
        page = explain_and_attach_again(server, confined.first_process(server.process),
                                        servers.RedisClient, redis_exchange, tmp_path)
    assert re.search("GET|SET", page) and "readQueryFromClient" in page


@pytest.mark.needs_bpf
def test_a_container_that_keeps_the_shim_out_answers_through_twenty_attaches(tmp_path, trace):
    with confined.contained_redis(tmp_path, "--kill=socketpair") as server:
        pid = confined.first_process(server.process)
        with gently_loaded(server, pid, servers.RedisClient, redis_exchange):
            for _ in range(ATTACHES):
                said = harness.heddle("attach", "-o", trace, "--duration", 0.05, pid).stderr
                assert "watched from outside" in said and "socketpair" in said


def test_a_hardened_unit_is_explained_and_answers_through_twenty_attaches(tmp_path):
    with confined.hardened_memcached(tmp_path) as server:
        page = explain_and_attach_again(server, server.process.pid, servers.MemcachedClient,
                                        memcached_exchange, tmp_path)
    assert re.search(r"\b(get|set)\b", page) and "sendmsg" in page


def test_a_port_that_two_containers_use_is_refused(tmp_path, trace):
    with (confined.contained_redis(tmp_path / "a") as one,
          confined.contained_redis(tmp_path / "b", port=one.port) as other):
        said = harness.heddle("attach", "-o", trace, "--port", one.port, status=125).stderr
    assert "in 2 network namespaces" in said
    assert all(str(server.process.pid) in said for server in (one, other))
