"""An attach to a server that its project's own client keeps busy misses no whole request, and
pairs none wrongly. A call's operation implies its reply's status and size."""

import contextlib
import json
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

import harness
import servers
from attach.attached import attaching
from real.recording import workers

FOR_EVER = 10**9
RECORDED_CPU_NS = 30_000_000
LARGEST_CALL_BYTES = 400
LARGE_REPLIES = {"GET /large", "SELECT"}


class Load(NamedTuple):
    server: servers.Server
    client: tuple  # its command
    statuses: dict  # by operation
    depth: int  # the most calls of a connection that the server has read and not answered
    connections: int = 2
    feed: bytes = b""  # its input, over and over


@pytest.fixture
def enter():
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


# It takes long enough to keep the trace small.
SCRIPT = "EVAL", "for i = 1, 5000 do end", "0"


def redis_benchmark(folder, enter, depth):
    server = enter(servers.redis(folder))
    return Load(server, ("redis-benchmark", "-p", server.port, "-c", 2, "-n", FOR_EVER, "-P", depth,
                         *SCRIPT), {"EVAL": "OK"}, depth)


def redis_pipe(folder, enter):
    """It never waits for replies, and cuts its writes anywhere."""
    server = enter(servers.redis(folder))
    return Load(server, ("redis-cli", "-p", server.port, "--pipe"),
                {"SET": "OK", "LPUSH": "WRONGTYPE", "INCR": "ERR", "EVAL": "OK"}, 600, 1,
                b"".join(servers.redis_command(*words) for words in [
                    ("SET", "key", "v" * 300), ("LPUSH", "key", "v"), ("INCR", "key"), SCRIPT]))


PAGES = {"GET /small": "200", "GET /missing": "404", "GET /large": "200"}


def web_server(folder, enter, starter, **options):
    server = enter(starter(folder, **options))
    (folder / "www/small").write_text("x" * 100)
    (folder / "www/large").write_text("x" * 40_000)
    return server


def h2load(folder, enter):
    server = web_server(folder, enter, servers.apache)
    urls = (f"http://127.0.0.1:{server.port}{page.split()[1]}" for page in PAGES)
    return Load(server, ("h2load", "-c", 2, "-m", 32, "-D", 600, *urls), PAGES, 32)


def wrk(folder, enter):
    server = web_server(folder, enter, servers.nginx, workers=1,
                        settings=f"keepalive_requests {FOR_EVER}; log_not_found off;")
    calls = " .. ".join(f"wrk.format(nil, '{page.split()[1]}')" for page in PAGES)
    (folder / "pipeline.lua").write_text(f"function request() return ({calls}):rep(50) end")
    return Load(server, ("wrk", "-t", 1, "-c", 2, "-d", 600, "-s", folder / "pipeline.lua",
                         f"http://127.0.0.1:{server.port}/"), PAGES, 150)


def pgbench(folder, enter):
    server = enter(servers.postgresql(folder))
    statements = f"SELECT repeat('v', 1500);\nSHOW port;\nVALUES ('{'v' * 100}');\n" * 100
    (folder / "pipeline.sql").write_text(f"\\startpipeline\n{statements}\\endpipeline\n")
    return Load(server, ("pgbench", "-h", "127.0.0.1", "-p", server.port, "-U", "postgres", "-n",
                         "-M", "extended", "-T", 600, "-f", folder / "pipeline.sql", "postgres"),
                {"SELECT": "OK", "SHOW": "OK", "VALUES": "OK"}, 300, 1)


def mariadb_slap(folder, enter):
    server = enter(servers.mariadb(folder))
    return Load(server, ("mariadb-slap", "--no-defaults", "-h", "127.0.0.1", "-P", server.port,
                         "--skip-ssl",  # the default until 11.4
                         "--create-schema=shop", "-c", 2, f"--number-of-queries={FOR_EVER}",
                         "--delimiter=;", "--query=SELECT repeat('v', 1500);DO 1"),
                {"SELECT": "OK", "DO": "OK"}, 1)


def mosquitto_pub(folder, enter):
    server = enter(servers.mosquitto(folder))
    return Load(server, ("mosquitto_pub", "-h", "127.0.0.1", "-p", server.port, "-t", "news", "-m",
                         "v" * 100, "-q", 1, "--repeat", FOR_EVER), {"PUBLISH news": None}, 1, 1)


LOADS = {"redis-benchmark-16": (redis_benchmark, 16),
         "redis-benchmark-1000": (redis_benchmark, 1000),
         **{load.__name__: (load,)
            for load in (redis_pipe, h2load, wrk, pgbench, mariadb_slap, mosquitto_pub)}}


def cpu_ns(pid):
    return sum(int(stat.read_text().split()[0])
               for stat in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def await_work(find_pids):
    """Returns the process that worked. Others may come and go: pgbench first makes a connection
    that it closes again."""
    enough = {}

    def has_worked():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return [pid for pid in find_pids()
                    if cpu_ns(pid) > enough.setdefault(pid, cpu_ns(pid) + RECORDED_CPU_NS)]

    [pid] = harness.wait_for(has_worked, "the server to work")
    return pid


def record(load, enter, trace):
    feeder = "import sys\nwhile True: sys.stdout.buffer.write(bytes.fromhex(sys.argv[1]))"
    feed = load.feed and enter(harness.started(sys.executable, "-c", feeder, load.feed.hex(),
                                               stdout=subprocess.PIPE)).stdout
    enter(harness.started(*load.client, stdin=feed or subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
    harness.wait_for(lambda: load.connections <= sum(
        row[1].endswith(f":{load.server.port:04X}") and row[3] == "01"
        for row in harness.tcp_sockets()), "the client to connect", 10)
    pid = await_work(lambda: workers(load.server.process.pid))
    with attaching(pid, trace, "--paths", "--watch", "socket") as heddle:
        await_work(lambda: [pid])
        assert harness.stop(heddle, signal.SIGINT) == 0
    assert harness.info(trace)["lost"] == 0


def unframed_bytes(trace, messages):
    """How many of each connection's received bytes belong to no message."""
    left = Counter()
    for call in harness.calls(trace):
        if call["role"] == "receive" and (call["descriptor"] or {}).get("kind") == "tcp":
            left[call["descriptor"]["remote"]] += max(call["result"] or 0, 0)
    for message in messages:
        if message["direction"] == "received":
            left[message["descriptor"]["remote"]] -= message["bytes"]
    return left


@pytest.mark.parametrize("name", LOADS)
def test_every_whole_request_is_found_with_its_own_reply(name, trace, enter):
    # Not within tmp_path, which a server that gives up root may be unable to reach.
    folder = Path(enter(tempfile.TemporaryDirectory()))
    folder.chmod(0o755)
    start, *arguments = LOADS[name]
    load = start(folder, enter, *arguments)
    record(load, enter, trace)
    requests = json.loads(harness.graphsh(trace, "--json", "-e", "requests").stdout)
    whole = [request for request in requests if not request["doubts"]]
    assert {(each["operation"], each["status"], each["bytes_out"] > 1000) for each in whole} == {
        (operation, status, operation in LARGE_REPLIES)
        for operation, status in load.statuses.items()}
    # Only a call's end at the start, and a call's start at the end, are left unframed.
    messages = harness.messages(trace)
    assert max(unframed_bytes(trace, messages).values()) < 2 * LARGEST_CALL_BYTES
    calls = sum(message["kind"] in ("call", "one_way") for message in messages)
    in_flight = load.depth * load.connections
    assert calls - in_flight <= len(requests) <= calls + load.connections
    assert len(requests) - len(whole) <= in_flight
