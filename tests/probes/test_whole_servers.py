"""Real servers with probes on all of their own functions. `make soak` attaches 100 times."""

import contextlib
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
import servers
from attach.attached import attaching, is_free
from attach.test_rounds import ROUNDS, loaded, rounds_until
from real.recording import workers

IS_SOAK = "HEDDLE_ROUNDS" in os.environ
CLIENTS, REQUESTS = 3, ROUNDS
PAGE = b"0123456789" * 500


def ask_memcached(client, key, value):
    client.set(key, value)
    assert client.get(key) == value


def ask_redis(client, key, value):
    assert client.call("SET", key, value) == "OK"
    assert client.call("GET", key) == value
    assert client.call("EVAL", "return {pcall(error), KEYS[1]}", 1, key) == [None, key]


def ask_nginx(port, *_):
    assert servers.http_get(port, "/page") == PAGE


def start_nginx(folder, **options):
    server = servers.nginx(folder, workers=1, **options)
    (folder / "www/page").write_bytes(PAGE)
    return server


SERVERS = {
    "memcached": (servers.memcached, "memcached", servers.MemcachedClient, ask_memcached),
    "redis": (servers.redis, "redis-*", servers.RedisClient, ask_redis),
    "nginx": (start_nginx, "nginx", contextlib.nullcontext, ask_nginx),
}


@pytest.fixture
def folder():
    """Open to a server that gives up root."""
    with tempfile.TemporaryDirectory(prefix="heddle-probes-") as path:
        os.chmod(path, 0o755)
        yield Path(path)


def at_once(work):
    with ThreadPoolExecutor(CLIENTS) as pool:
        return list(pool.map(work, range(CLIENTS)))


def verifying(*modules):
    return "--verify-stacks", *(word for module in modules for word in ("--at", f"*@{module}"))


def ask_at_once(name, port):
    *_, connect, ask = SERVERS[name]

    def work(number):
        with connect(port) as client:
            for count in range(REQUESTS):
                ask(client, f"key{number}", f"value{count}")

    at_once(work)


def check_trace(trace, said):
    summary = harness.info(trace)
    assert (summary["complete"], summary["lost"]) == (True, 0), said
    assert re.search(r"verified \d{4,} stacks .*: 0 differed", said), said
    assert len(summary["boundaries"]) > 100


# To verify the 100,000 calls by which Redis starts is left to the soak.
@pytest.mark.parametrize("name", ["memcached", "nginx", *["redis"] * IS_SOAK])
def test_a_server_answers_rightly_untraced_and_with_true_stacks(name, folder, trace):
    start, module, *_ = SERVERS[name]
    with start(folder, under=harness.recorder(trace, *verifying(module)),
               stderr=subprocess.PIPE) as server:
        ask_at_once(name, server.port)
        assert all(map(is_free, workers(server.process.pid)))
        assert harness.stop(server.process) == 0
        check_trace(trace, server.process.stderr.read())


def test_redis_does_so_after_an_attach(folder, trace):
    with (servers.redis(folder) as server,
          attaching(server.process.pid, trace, *verifying("redis-*")) as heddle):
        ask_at_once("redis", server.port)
        assert is_free(server.process.pid)
        assert harness.stop(heddle, signal.SIGINT) == 0
        check_trace(trace, heddle.stderr.read())


@pytest.mark.parametrize("name, libraries", [("hello", "libomni*"), ("ice", "libIce*")])
def test_a_sample_answers_rightly_untraced_and_with_true_stacks(name, libraries, folder, trace):
    under = harness.recorder(trace, *verifying(f"{name}-server", libraries))
    with servers.sample(name, folder, under=under, stderr=subprocess.PIPE) as server:
        for answer in at_once(lambda _: server.ask(REQUESTS)):
            assert answer.startswith("Hello, world (")
        assert all(map(is_free, workers(server.process.pid)))
        server.ask(1, quit=True)
        check_trace(trace, server.process.stderr.read())


@contextlib.contextmanager
def loaded_server(name, folder):
    """Gives the process that serves, and the flags that watch all of its functions."""
    start, module, connect, ask = SERVERS[name]
    with start(folder) as server:
        with connect(server.port) as client:
            ask(client, "key", "value")
        with loaded(lambda: connect(server.port), ask):
            [pid] = workers(server.process.pid)
            yield pid, ("--at", f"*@{module}")
        assert workers(server.process.pid) == [pid]
        assert harness.stop(server.process) == 0


def own_code(pid):
    start, end = re.search(r"^(\w+)-(\w+) r-xp.* /usr/s?bin/",
                           Path(f"/proc/{pid}/maps").read_text(), re.M).groups()
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(int(start, 16))
        return memory.read(int(end, 16) - int(start, 16))


def stub_mappings(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("/memfd:heddle-probes")


def attach_briefly(pid, trace, flags):
    harness.heddle("attach", "-o", trace, "--duration", 0.05, *flags, pid)
    assert is_free(pid) and harness.info(trace)["complete"]


@pytest.mark.parametrize("name", SERVERS)
def test_rounds_of_attaching_leave_the_code_as_it_was_and_no_more_mappings(name, folder, trace):
    with loaded_server(name, folder) as (pid, flags):
        code, stubs, mappings, seen = own_code(pid), set(), [], set()
        for _ in rounds_until(lambda: len(seen) > 30):
            attach_briefly(pid, trace, flags)
            assert own_code(pid) == code
            stubs.add(stub_mappings(pid))
            mappings.append(Path(f"/proc/{pid}/maps").read_text().count("\n"))
            seen |= set(harness.info(trace)["boundaries"])
    assert len(stubs) == 1 and stubs != {0}
    assert mappings[-1] < mappings[0] + 50, mappings


def test_kills_at_random_moments_do_no_harm(folder, trace):
    chance = random.Random(1)
    with loaded_server("memcached", folder) as (pid, flags):
        code, started = own_code(pid), time.monotonic()
        attach_briefly(pid, trace, flags)
        whole_round_s = time.monotonic() - started
        for _ in range(2 * ROUNDS):
            with harness.started(harness.HEDDLE, "attach", "-o", trace, "--duration", 0.05, *flags,
                                 pid, stderr=subprocess.PIPE) as heddle:
                time.sleep(chance.uniform(0, whole_round_s))
                helpers = Path(f"/proc/{heddle.pid}/task/{heddle.pid}/children").read_text().split()
                for victim in chance.choice([[heddle.pid], helpers, [*helpers, heddle.pid]]):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(int(victim), signal.SIGKILL)
                heddle.communicate(timeout=harness.TIMEOUT_S)
            harness.wait_for(lambda: is_free(pid))
        with attaching(pid, trace, *flags) as heddle:
            assert own_code(pid) != code
            assert harness.stop(heddle, signal.SIGINT) == 0
        assert own_code(pid) == code
