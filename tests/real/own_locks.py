"""PostgreSQL, gRPC and nginx under eight clients, for the locks that they build themselves."""

import contextlib
import os
import signal
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psycopg

import harness
import servers
from real import web
from real.recording import family

CLIENTS = 8
WAITS = "SELECT wait_event FROM pg_stat_activity WHERE wait_event_type = 'LWLock'"


@contextlib.contextmanager
def _scratch():
    """A server that gives up root must be able to reach it."""
    with tempfile.TemporaryDirectory(prefix="heddle-locks-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def _cpu_s(server):
    """Of the server and its recorder, with the children that they have reaped."""
    ticks = 0
    for pid in family(server.process.pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _at_once(client, rounds):
    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(lambda _: client(rounds), range(CLIENTS)))


@contextlib.contextmanager
def _sampling_waits(connection):
    """Counts the backends that PostgreSQL shows in each LWLock's wait event."""
    waits, is_done = Counter(), threading.Event()

    def sample():
        while not is_done.wait(0.002):
            waits.update(event for event, in connection.execute(WAITS))

    with ThreadPoolExecutor(1) as thread:
        sampler = thread.submit(sample)
        try:
            yield waits
        finally:
            is_done.set()
            sampler.result()


def postgresql(under, rounds, script=(), samples=True):
    """Runs pgbench. Returns the CPU seconds that it cost the server, and the wait events."""
    pgbench = max(Path("/usr/lib/postgresql").glob("*/bin")) / "pgbench"
    with _scratch() as folder, servers.postgresql(folder, under=under) as server:
        where = "-h", "127.0.0.1", "-p", server.port, "-U", "postgres", "postgres"
        with psycopg.connect(host="127.0.0.1", port=server.port, user="postgres",
                             autocommit=True) as connection:
            harness.run(pgbench, "-iq", "-I", "dtGp", *where)
            before_s = _cpu_s(server)
            with _sampling_waits(connection) if samples else contextlib.nullcontext() as waits:
                harness.run(pgbench, "-n", "-c", CLIENTS, "-t", rounds, *script, *where)
            cpu_s = _cpu_s(server) - before_s
        assert harness.stop(server.process, signal.SIGINT) == 0
    return cpu_s, waits


def grpc_echo(under, rounds, watching=contextlib.nullcontext):
    """Returns the CPU seconds that it cost the server. The load runs within `watching(pid)`."""
    with servers.program(None, [web.built("grpc_server.cpp")], under=under) as server:
        with grpc.insecure_channel(f"ipv4:127.0.0.1:{server.port}",
                                   [("grpc.enable_http_proxy", 0)]) as channel:
            say = channel.unary_unary("/test.Echo/Say0")
            before_s = _cpu_s(server)
            with watching(server.process.pid):
                _at_once(lambda count: [say(b"hello", timeout=harness.TIMEOUT_S)
                                        for _ in range(count)], rounds)
            cpu_s = _cpu_s(server) - before_s
        harness.stop(server.process)
    return cpu_s


def nginx(under, rounds):
    """Each request takes the mutex of one zone, once, to be counted."""
    zone = "limit_req_zone $server_port zone=all:64k rate=1000000r/s;"
    with (_scratch() as folder,
          servers.nginx(folder, under=under, workers=4, listen="reuseport", http=zone,
                        settings="limit_req zone=all burst=100000 nodelay;") as server):
        (folder / "www/here").write_text("x")
        _at_once(lambda count: [servers.http_get(server.port, "/here") for _ in range(count)],
                 rounds)
        harness.stop(server.process, signal.SIGQUIT)
