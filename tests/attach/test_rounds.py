"""Attaching to busy programs again and again. `make soak` does it 100 times."""

import contextlib
import itertools
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import servers
from attach.attached import PLUGIN, SUBJECT, is_free, step, subject

ROUNDS = int(os.environ.get("HEDDLE_ROUNDS", 3))


@contextlib.contextmanager
def loaded(connect, exchange, clients=3):
    """Each client checks every reply, and comes back on a new connection now and then."""
    done = threading.Event()

    def work(name):
        counts = itertools.count()
        while not done.is_set():
            with connect() as client:
                for count in itertools.islice(counts, 200):
                    exchange(client, f"key{name}", f"value{count}")

    with ThreadPoolExecutor(clients) as pool:
        results = [pool.submit(work, name) for name in range(clients)]
        try:
            yield
        finally:
            done.set()
        for result in results:
            result.result()


def rounds_until(has_seen_enough, rounds=ROUNDS):
    """So many, and a few more if need be: the load may get no processor in a short one."""
    yield from range(rounds)
    yield from itertools.takewhile(lambda _: not has_seen_enough(), range(20))
    assert has_seen_enough()


def attach_in_rounds(pid, trace, boundaries=frozenset(), rounds=ROUNDS):
    seen, mappings = set(), []
    for _ in rounds_until(lambda: boundaries <= seen, rounds):
        said = harness.heddle("attach", "-o", trace, "--duration", 0.05, pid).stderr
        assert len(said.splitlines()) == 1, said
        assert is_free(pid)
        summary = harness.info(trace)
        assert (summary["complete"], summary["lost"], summary["notes"]) == (True, 0, [])
        seen |= set(summary["boundaries"])
        maps = Path(f"/proc/{pid}/maps").read_text()
        assert len(set(re.findall(r"(\d+) +/memfd:heddle(?!-probes)", maps))) == 1
        mappings.append(len(maps.splitlines()))
    # Rings and thread stacks come and go, but a leak would add at least one each round.
    assert mappings[-1] < mappings[0] + 50, mappings


def memcached_exchange(client, key, value):
    client.set(key, value)
    assert client.get(key) == value


def redis_exchange(client, key, value):
    assert client.call("SET", key, value) == "OK"
    assert client.call("GET", key) == value


def test_memcached(tmp_path, trace):
    with servers.memcached(tmp_path) as server:
        with loaded(lambda: servers.MemcachedClient(server.port), memcached_exchange):
            attach_in_rounds(server.process.pid, trace, {"::sendmsg", "::pthread_mutex_lock"})
        assert harness.stop(server.process) == 0


def test_redis(tmp_path, trace):
    with servers.redis(tmp_path) as server:
        with loaded(lambda: servers.RedisClient(server.port), redis_exchange):
            attach_in_rounds(server.process.pid, trace, {"::read", "::write", "::epoll_wait"})
        assert harness.stop(server.process) == 0


def test_a_program_that_churns_threads_and_malloc(program, trace):
    with subject(program(SUBJECT), "churn", program(PLUGIN)) as process:
        attach_in_rounds(process.pid, trace, {"::pthread_create", "::pthread_mutex_lock"})
        assert step(process, "b") == "libc.so.6 libc.so.6"
