"""Requests in real middleware, and the page that `explain` draws of each."""

import contextlib
import itertools
import re

import pytest

import harness
import kept
import servers
from harness import recorder
from following import CALLS, Followed, record_pair, record_under_load, report
from viz.pages import explain, thread_of

GIOP_EMPTY_REPLY_BYTES = 24
ZEROMQ_BYTES = (4 + len("world"), 4 + len("Hello, world"))


def kept_pair(name):
    traces = kept.traces(name)
    return traces, report(traces, "requests")[0]


def test_omniorb_serves_a_connection_on_one_thread(tmp_path):
    # Else a thread that is slow to come back from a call finds that a second has taken the next.
    traces, requests = record_pair(tmp_path, "hello", "-ORBmaxServerThreadPerConnection", 1,
                                   client=("-ORBverifyObjectExistsAndType", 1))
    call = Followed(traces, requests[5])
    assert "omni::GIOP_S::handleLocateRequest" not in Followed(traces, requests[0]).names
    assert call.names.count("omni::GIOP_S::handleRequest") == 1
    assert "_objref_Hello::say_hello" in call.names
    assert call.link_names() == [("::send", "::recv")] * 2 and len(call.threads) == 1
    [[commonest, *others]] = report(traces, "requests --shapes")
    assert commonest["count"] == sum(request["shape"] == 0 for request in requests) >= CALLS - 1
    # The CloseConnection that another thread sends at the end is no part of the last reply.
    assert [request["bytes_out"] for request in requests[CALLS:]] == [GIOP_EMPTY_REPLY_BYTES]
    latencies = sorted(request["duration_ns"] for request in requests if request["shape"] == 0)
    assert (commonest["p50_ns"], commonest["max_ns"]) == (latencies[(len(latencies) - 1) // 2],
                                                          latencies[-1])

    alone, both = (explain(some, tmp_path / "page.svg") for some in (traces[:1], traces))
    assert alone.hops == [("from", "recv"), ("send", "to")] and "not traced" in alone.text
    assert both.hops == [("send", "recv")] * 2 and "Only the client's sends" in both.text
    for page in (alone, both):
        assert page.has_in_order(
            "recv", "omni::GIOP_S::handleRequest", "omni::omniOrbPOA::dispatch",
            "_impl_Hello::_dispatch", "omni::GIOP_S::SendReply", "send")
        assert re.search(r"omni::internalLock\n1× by t\d+, held .*; shared with", page.text)
        assert "libomniORB4" in page.text


def test_an_omniorb_pool_hands_off_unless_a_worker_has_kept_the_socket(tmp_path):
    traces, requests = kept_pair("omniorb_pool")
    assert {request["threads"] for request in requests[:5]} == {1, 2}
    for request in requests[:5]:
        followed = Followed(traces, request)
        assert followed.names.count("omni::tcpConnection::Send") == 2
        dispatched = "omni::giopServer::notifyRzReadable" in followed.names
        assert dispatched == (request["threads"] == 2) == (len(followed.links) == 3)

    handed_off = next(request for request in requests if request["threads"] == 2)
    page = explain(traces, tmp_path / "page.svg", handed_off["id"])
    assert len(page.threads) == len(page.links) == 3
    poller, worker = page.links[1]
    assert thread_of(poller) == thread_of(page.find("omni::giopServer::notifyRzReadable"))
    assert thread_of(worker) == thread_of(page.find("_impl_Hello::_dispatch"))
    direct = next(request for request in requests if request["threads"] == 1)
    assert "to cross more threads" in explain(traces[:1], tmp_path / "page.svg", direct["id"]).text


def test_follow_leaves_nothing_of_what_its_variable_held(tmp_path):
    traces, requests = record_pair(tmp_path, "hello")
    last = requests[-1]["id"]
    befores = ("copy G R; fuse pthread_create pthread_start_thread R; absPatern *lock* R",
               "put *lock* R; backward R G", "follow 0 R")
    fresh, *reused = report(traces, f"follow {last} N; list N;" + "".join(
        f"{before}; follow {last} R; list R;" for before in befores))
    assert fresh and reused == [fresh] * len(befores)


def test_ices_signal_to_the_next_leader_is_no_hand_off(tmp_path):
    traces, requests = kept_pair("ice_pool")
    assert len(requests) == CALLS + 1 and {request["threads"] for request in requests} == {1}
    followed = [Followed(traces, request) for request in requests[:CALLS]]
    signalling = [one for one in followed if "::pthread_cond_signal" in one.names]
    assert signalling and all(len(one.threads) == 1 for one in signalling)
    assert len(set().union(*(one.threads for one in followed))) > 1

    page = explain(traces[:1], tmp_path / "page.svg")
    assert len(page.threads) == 1 and "libIce++11" in page.text
    assert page.has_in_order("recv 14 B", "IceInternal::Incoming::invoke", "send")
    [connection_lock] = page.locks_around(page.find("send"))
    assert page.locks_around(page.find("recv 14 B")) == [connection_lock]


def with_graphs(trace, requests):
    graphs = report([trace], "".join(f"follow {row['id']} R; list R;" for row in requests))
    return zip(requests, graphs, strict=True)


def follow_under_load(folder, name, *arguments):
    """Each request of several clients at once, with its graph."""
    trace = record_under_load(folder, name, *arguments)
    [requests] = report([trace], "requests")
    assert len(requests) > 6 * 29  # ZeroMQ may read a first one with the handshake
    return with_graphs(trace, requests)


def test_a_request_has_nothing_of_the_pollers_other_dispatches(tmp_path):
    dispatches = [sum(row["name"] == "omni::giopServer::notifyRzReadable" for row in rows)
                  for _, rows in follow_under_load(tmp_path, "hello", *servers.OMNIORB_POOL)]
    assert max(dispatches) == 1


def test_a_lock_held_across_the_read_is_the_requests_under_load_too(tmp_path):
    for request, rows in follow_under_load(tmp_path, "ice", "--Ice.ThreadPool.Server.Size=3"):
        before = " ".join(row["name"].removeprefix("::pthread_mutex_") for row in rows
                          if row["id"] < request["first_read"] and "pthread_mutex" in row["name"])
        # Ice 3.8 moves a timer, under its own lock, just before it reads.
        assert before.removesuffix(" lock unlock").split()[-1:] == ["lock"]


def test_zeromq_under_load_shows_the_applications_reply_or_says_that_it_may_not(tmp_path):
    followed = [(request, {row["id"] for row in rows if row["name"] == "::zmq_send"})
                for request, rows in follow_under_load(tmp_path, "zeromq")
                if (request["bytes_in"], request["bytes_out"]) == ZEROMQ_BYTES]
    assert len(followed) >= 6 * 29  # a first one may be read with the handshake
    # A connection's first reply may need no wake-up, and then zmq_send makes no recorded call.
    firsts = {request["client"]: request["id"] for request, _ in reversed(followed)}
    for request, sends in followed:
        assert request["partial"] == (request["threads"] == 1)
        assert sends or request["doubts"] or request["id"] == firsts[request["client"]]


def test_zeromqs_application_is_followed_even_where_it_was_not_woken(tmp_path):
    traces = kept.traces("zeromq_load")
    [requests] = report(traces, "requests")
    greetings = [request for request in requests
                 if (request["bytes_in"], request["bytes_out"]) == ZEROMQ_BYTES]
    assert len(greetings) >= 6 * 29
    for request, rows in with_graphs(traces[0], greetings):
        assert "::zmq_send" in [row["name"] for row in rows] and not request["partial"]
    assert len(explain(traces, tmp_path / "page.svg").threads) == 2


def test_zeromq_goes_from_its_io_thread_to_the_application_and_back(tmp_path):
    traces, requests = kept_pair("zeromq_pair")
    request = requests[report(traces, "requests --shapes")[0][0]["typical"]]
    followed = Followed(traces, request)
    assert followed.link_names() == [("::send", "::recv"), ("::write", "::read"),
                                     ("::write", "::read"), ("::send", "::recv")]
    assert followed.names.count("::zmq_send") == 1
    io, application, back = [thread for thread, _ in itertools.groupby(
        segment["thread"] for segment in followed.path)]
    assert io == back != application and followed.time_ns("waiting") > 0

    page = explain(traces, tmp_path / "page.svg")
    assert page.hops == [("send", "recv"), ("write", "read"), ("write", "read"), ("send", "recv")]
    assert [thread_of(end) for _, end in page.links[:3]] == [io, application, io]
    assert page.has_in_order("::zmq_recv", "::zmq_send") and "ZMQbg/IO/0" in page.text


def test_memcached_hands_off_connections_and_not_requests(tmp_path, trace):
    with servers.memcached(tmp_path, under=recorder(trace)) as server:
        for _ in range(2):
            with servers.MemcachedClient(server.port) as client:
                client.set("key", "value")
                client.get("key")
        harness.stop(server.process)
    [requests] = report([trace], "requests")
    assert [request["bytes_in"] for request in requests] == [22, 9] * 2
    followed = [Followed([trace], request) for request in requests]
    assert all(len(one.threads) == 1 and "::accept4" not in one.names for one in followed)
    assert followed[0].threads == followed[1].threads != followed[2].threads

    page = explain([trace], tmp_path / "page.svg")
    assert page.hops == [("from", "read"), ("sendmsg", "to")] and len(page.threads) == 1
    assert page.has_in_order("::event_base_loop", "read", "lock A", "lock B", "sendmsg")
    assert "mc-worker" in page.text and "libevent" in page.text


def test_redis_keeps_apart_the_requests_that_one_turn_of_its_loop_serves(tmp_path, trace):
    with servers.redis(tmp_path, under=recorder(trace)) as server, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(servers.RedisClient(server.port)) for _ in range(8)]
        for _ in range(3):
            for size, client in enumerate(clients, 1):
                client.socket.sendall(b"ECHO " + b"x" * size + b"\r\n")
            for size, client in enumerate(clients, 1):
                assert client.replies.read(size + 6).startswith(b"$%d" % size)
        harness.stop(server.process)
    [requests] = report([trace], "requests")
    assert sorted((request["bytes_in"], request["bytes_out"]) for request in requests) == sorted(
        [(size + 7, size + 6) for size in range(1, 9)] * 3)
    for request, rows in with_graphs(trace, requests):
        assert [row["id"] for row in rows if row["name"] in ("::read", "::write")] == [
            request["first_read"], request["last_write"]]

    page = explain([trace], tmp_path / "page.svg")
    assert page.hops == [("from", "read"), ("write", "to")] and "redis-server" in page.text
    # The loop is aeMain, or aeProcessEvents where that is inlined.
    assert page.has_in_order("::ae", "::readQueryFromClient", "read", "::beforeSleep",
                             "::handleClientsWithPendingWrites", "write")


@pytest.mark.parametrize("upstream_is_traced", [True, False])
def test_a_proxied_request_goes_on_to_the_next_server(tmp_path, upstream_is_traced):
    traces = [tmp_path / "front.heddle", tmp_path / "back.heddle"][:1 + upstream_is_traced]
    for name in ("front", "back"):
        (tmp_path / name).mkdir()
    under = recorder(traces[1]) if upstream_is_traced else ()
    with (servers.nginx(tmp_path / "back", under=under, workers=1) as back,
          servers.nginx(tmp_path / "front", under=recorder(traces[0]), workers=1,
                        upstream=back.port) as front,
          contextlib.ExitStack() as stack):
        clients = [stack.enter_context(servers.RedisClient(front.port)) for _ in range(4)]
        for size, client in enumerate(clients, 1):
            client.socket.sendall(b"GET /" + b"x" * size + b" HTTP/1.0\r\n\r\n")
        for client in clients:
            assert client.replies.read().startswith(b"HTTP/1.1 40")
        for server in (front, back):
            harness.stop(server.process)
    [requests] = report(traces, "requests")
    outer = [request for request in requests if request["server"].endswith(f":{front.port}")]
    inner = {request["parent"]: request for request in requests if request not in outer}
    assert len(outer) == 4
    for request in outer:
        followed = Followed(traces, request)
        assert followed.names.count("::connect") == 1
        assert len({row["pid"] for row in followed.rows}) == len(traces)
        # The critical path has each server's one worker.
        assert len({step["thread"] for step in followed.path}) == len(traces)
    if upstream_is_traced:
        assert len({inner[row["id"]]["bytes_in"] - row["bytes_in"] for row in outer}) == 1

    page = explain(traces, tmp_path / "page.svg")
    assert len(page.threads) == len(traces)
    assert page.hops[0] == ("from", "recv") and page.hops[-1] == ("writev", "to")
    assert page.hops[1] == ("writev", "recv" if upstream_is_traced else "to")
    assert page.has_in_order("::ngx_http_process_request", "::ngx_event_connect_peer", "connect")
