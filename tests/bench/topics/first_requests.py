"""How many milliseconds later than a bare server's the first requests are, after a start or attach.

That is when the shim meets the stacks, and has yet to learn their frame rules.
"""

import contextlib
import functools
import os
import re
import signal
import tempfile
import time
from pathlib import Path

import pymysql

import harness
import servers
from attach.attached import attaching
from bench.measure import check_lossless, medians, print_table

REQUESTS, REPEATS = 5, 7
MOST_LATE_MS = 5.0
SETTLING_S = 0.3  # for a server that listens before it has finished starting


def elapsed_ms(ask):
    start = time.monotonic()
    ask()
    return 1000 * (time.monotonic() - start)


def ask_redis(server):
    with servers.RedisClient(server.port) as client:
        for _ in range(REQUESTS):
            client.call("SET", "key", "value")


def ask_memcached(server):
    with servers.MemcachedClient(server.port) as client:
        for _ in range(REQUESTS):
            client.set("key", "value")


def ask_http(server):
    for _ in range(REQUESTS):
        servers.http_get(server.port, "/page")


def ask_mariadb(server):
    with pymysql.connect(host="127.0.0.1", port=server.port) as client, client.cursor() as cursor:
        for _ in range(REQUESTS):
            cursor.execute("SELECT price FROM shop.items")


def omniorb_ms(server):
    return REQUESTS * float(re.search(r"\((.*) us/", server.ask(REQUESTS))[1]) / 1000


def nginx(folder, under):
    starting = servers.nginx(folder, under=under, workers=1)
    (folder / "www/page").write_text("page")
    return starting


def timed(ask):
    return lambda server: elapsed_ms(lambda: ask(server))


# Each server's starter, and a function that gives the time that its requests took in all.
SERVERS = {"Redis": (servers.redis, timed(ask_redis)),
           "memcached": (servers.memcached, timed(ask_memcached)),
           "nginx": (nginx, timed(ask_http)),
           "omniORB": (functools.partial(servers.sample, "hello"), omniorb_ms),
           "MariaDB": (servers.mariadb, timed(ask_mariadb))}


@contextlib.contextmanager
def attached_to(server, trace):
    with attaching(server.process.pid, trace) as heddle:
        yield
        harness.stop(heddle, signal.SIGINT)


def first_ms(folder, start, ask_ms, way):
    trace = folder / "first.heddle"
    with tempfile.TemporaryDirectory(dir=folder) as own:
        os.chmod(own, 0o755)
        with start(Path(own), under=harness.recorder(trace) if way == "record" else ()) as server:
            time.sleep(SETTLING_S)
            with attached_to(server, trace) if way == "attach" else contextlib.nullcontext():
                taken_ms = ask_ms(server)
            harness.stop(server.process)
    if way != "bare":
        check_lossless(trace, REQUESTS)
    return taken_ms


def run(folder):
    os.chmod(folder, 0o755)  # Started by root, nginx serves as nobody.
    rows = []
    for label, (start, ask_ms) in SERVERS.items():
        bare, *ours = medians(*(functools.partial(first_ms, folder, start, ask_ms, way)
                                for way in ("bare", "record", "attach")), repeats=REPEATS)
        rows.append((label, bare, *(own - bare for own in ours), MOST_LATE_MS))
    print_table((f"ms for {REQUESTS} requests", "bare", "later after a start", "after an attach",
                 "at most"), *rows)
    return all(max(late) <= most for _, _, *late, most in rows)
