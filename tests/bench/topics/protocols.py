"""The CPU time that framing protocols adds to a recorded server and its collector."""

import os
import resource
import signal
from pathlib import Path

import harness
import servers
from bench.measure import check_lossless, medians, print_table

REPEATS = 9
MOST_PERCENT = 2.0


def children_s():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def threads_s(pid):
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def redis(folder, under, requests):
    with servers.redis(folder, under=under) as server:
        harness.run("redis-benchmark", "-p", server.port, "-n", requests, "-c", 8, "-t", "set")
        yield server.process


def nginx_of(size):
    def nginx(folder, under, requests):
        starting = servers.nginx(folder, under=under, workers=1, settings="sendfile off;")
        (folder / "www/page").write_bytes(bytes(size))
        with starting as server:
            harness.run("h2load", "--h1", "-n", requests, "-c", 8,
                        f"http://127.0.0.1:{server.port}/page")
            yield server.process

    return nginx


def omniorb(folder, under, requests):
    with servers.sample("hello", folder, under=under) as server:
        server.ask(requests)
        yield server.process


LOADS = (("Redis", redis, 50_000), ("nginx, 600 bytes", nginx_of(600), 7000),
         ("omniORB", omniorb, 20_000), ("nginx, 4 MB", nginx_of(4 << 20), 200))


def cpu_us(folder, load, requests, *flags):
    """For each request: of the server and the collector together, and of the collector alone."""
    trace = folder / "server.heddle"
    for recorder in load(folder, harness.recorder(trace, *flags), requests):
        collector_s, before_s = threads_s(recorder.pid), children_s()
        harness.stop(recorder, signal.SIGTERM)
        total_s = children_s() - before_s
    check_lossless(trace, 2 * requests)
    return 1e6 * total_s / requests, 1e6 * collector_s / requests


def run(folder):
    os.chmod(folder, 0o755)  # Started by root, nginx serves as nobody.
    rows = []
    for label, load, requests in LOADS:
        latest = {}

        def measure(*flags):
            latest[flags] = cpu_us(folder, load, requests, *flags)
            return latest[flags][0]

        plain, plain_collector, framed, framed_collector = medians(
            lambda: measure("--no-protocols"), lambda: latest["--no-protocols", ][1],
            measure, lambda: latest[()][1], repeats=REPEATS)
        rows.append((label, plain, framed, framed_collector - plain_collector,
                     100 * (framed / plain - 1), MOST_PERCENT))
    print_table(("µs of CPU a request", "--no-protocols", "framed", "of which the collector adds",
                 "% more", "at most"), *rows)
    return all(more <= most for *_, more, most in rows)
