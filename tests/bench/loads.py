"""Real servers, each with a client that keeps it busy over 8 connections.

A load is a context manager that takes a folder and the words to put before the server's command.
It gives the process, and a function that sends so many requests.
"""

import contextlib
import tempfile
from pathlib import Path

import harness
import servers
from real import web


def _h2load(port, path, *flags):
    def send(requests):
        said = harness.run("h2load", *flags, "-n", requests, "-c", min(8, requests),
                           f"http://127.0.0.1:{port}{path}").stdout
        assert f" {requests} succeeded" in said, said

    return send


@contextlib.contextmanager
def redis(folder, under):
    with servers.redis(folder, under=under) as server:
        yield server.process, lambda requests: harness.run(
            "redis-benchmark", "-p", server.port, "-n", requests, "-c", 8, "-t", "set")


def nginx_of(size, http2=False):
    @contextlib.contextmanager
    def nginx(folder, under):
        starting = servers.nginx(folder, under=under, workers=1, listen="http2" if http2 else "",
                                 settings="sendfile off; keepalive_requests 1000000;")
        (folder / "www/page").write_bytes(bytes(size))
        with starting as server:
            yield server.process, _h2load(server.port, "/page", *(() if http2 else ("--h1",)))

    return nginx


@contextlib.contextmanager
def omniorb(folder, under):
    with servers.sample("hello", folder, under=under) as server:
        yield server.process, server.ask


@contextlib.contextmanager
def apache(folder, under):
    """It maps the file for each request."""
    starting = servers.apache(folder, under=under)
    (folder / "www/page").write_bytes(bytes(600))
    with starting as server:
        yield server.process, _h2load(server.port, "/page", "--h1")


@contextlib.contextmanager
def memcached(folder, under):
    with servers.memcached(folder, "-t", 2, under=under) as server:
        yield server.process, lambda requests: harness.run(
            "memcaslap", "-s", f"127.0.0.1:{server.port}", "-c", 8, "-X", 100, "-x", requests)


@contextlib.contextmanager
def mariadb(folder, under):
    with (tempfile.TemporaryDirectory(dir=folder) as data,
          servers.mariadb(Path(data), under=under) as server):
        client = "--no-defaults", "-h", "127.0.0.1", "-P", server.port
        harness.run("mariadb", *client, "-e", "INSERT INTO shop.items VALUES (1, 5)")
        yield server.process, lambda requests: harness.run(
            "mariadb-slap", *client, "--create-schema=shop", "--no-drop", "--concurrency=8",
            f"--number-of-queries={requests}", "--query=SELECT price FROM items WHERE id = 1")


@contextlib.contextmanager
def grpc(folder, under):
    body = folder / "message"
    body.write_bytes(b"\0\0\0\0\5hello")
    with servers.program(folder, [web.built("grpc_server.cpp")], under=under) as server:
        yield server.process, _h2load(server.port, "/test.Echo/Say0", "-d", body, "-H",
                                      "content-type: application/grpc", "-H", "te: trailers")
