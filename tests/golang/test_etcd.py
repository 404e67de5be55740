"""Debian's etcd: a stripped gRPC server that passes each write through several goroutines."""

import collections
import concurrent.futures
import functools

import grpc
import pytest

import harness
from syscalls.served import requests, watching

pytestmark = pytest.mark.needs_bpf

CLIENTS, ROUNDS = 4, 15


def connect(port):
    return grpc.insecure_channel(f"127.0.0.1:{port}", options=[
        ("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)])


def put_and_get(port, rounds, client):
    key = b"\x0a\x02k%d" % client
    with connect(port) as channel:
        for _ in range(rounds):
            channel.unary_unary("/etcdserverpb.KV/Put")(key + b"\x12\x05value", wait_for_ready=True,
                                                        timeout=harness.TIMEOUT_S)
            assert b"value" in channel.unary_unary("/etcdserverpb.KV/Range")(key)


def test_etcds_requests_are_counted_and_have_their_own_handlers(trace, tmp_path):
    port = harness.free_port()
    clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{harness.free_port()}"
    with harness.server("etcd", "--data-dir", tmp_path / "data", "--listen-client-urls", clients,
                        "--advertise-client-urls", clients, "--listen-peer-urls", peers,
                        "--initial-advertise-peer-urls", peers, "--initial-cluster",
                        f"default={peers}",
                        ready=functools.partial(harness.is_listening, port)) as etcd:
        put_and_get(port, 1, 0)
        with watching(etcd.pid, trace), concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(functools.partial(put_and_get, port, ROUNDS), range(CLIENTS)))
    rows = requests(trace)
    methods = [row["operation"].removeprefix("/etcdserverpb.KV/") for row in rows]
    assert collections.Counter(methods) == {"Put": CLIENTS * ROUNDS, "Range": CLIENTS * ROUNDS}
    listings = harness.graphsh_json(
        trace, ";".join(f"follow {row['id']} R; list R" for row in rows))
    for row, method, listing in zip(rows, methods, listings, strict=True):
        handlers = [item["name"].rsplit(".")[-1] for item in listing
                    if item["name"].endswith("_Handler")]
        assert handlers == [f"_KV_{method}_Handler"] or row["doubts"]
    assert sum(bool(row["doubts"]) for row in rows) < len(rows) / 4
    assert any(item["name"] == "::fdatasync" for listing in listings for item in listing)
