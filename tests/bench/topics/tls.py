"""The CPU time that following TLS adds, at a program's start and to each request.

Both are measured against `--no-protocols`, so the second includes the framing itself.
"""

import contextlib
import os
import resource
import statistics

import harness
import servers
from bench.measure import print_table
from bench.topics import protocols

REPEATS = 3
WITHOUT = ("--no-protocols",)
PROGRAMS = (("openssl version", ("openssl", "version")),
            ("curl, with both libraries", ("curl", "--version")),
            ("Python, import ssl", ("/usr/bin/python3", "-c", "import ssl")),
            ("Node", ("/usr/bin/node", "-e", "0")))


def cpu_ms(folder, command, flags):
    def children_s():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before_s = children_s()
    harness.run(*harness.recorder(folder / "start.heddle", *flags), *command)
    return 1000 * (children_s() - before_s)


def start_up(folder, command):
    pairs = [[cpu_ms(folder, command, flags) for flags in (WITHOUT, ())] for _ in range(REPEATS)]
    without, following = map(statistics.median, zip(*pairs))
    return without, following, f"{following / without:.2f}"


@contextlib.contextmanager
def redis(folder, under):
    with servers.redis(folder, under=under, tls=servers.certificate(folder)) as server:
        yield server.process, lambda requests: harness.run(
            "redis-benchmark", "--tls", "--insecure", "-p", server.port, "-n", requests, "-c", 8,
            "-t", "set")


@contextlib.contextmanager
def nginx(folder, under):
    starting = servers.nginx(folder, under=under, workers=1, tls=servers.certificate(folder),
                             settings="keepalive_requests 1000000;")
    (folder / "www/page").write_bytes(bytes(600))
    with starting as server:
        yield server.process, lambda requests: harness.run(
            "h2load", "--h1", "-n", requests, "-c", 8, f"https://127.0.0.1:{server.port}/page")


def per_request(folder, load):
    """The percentages that the shim and the collector add."""
    return protocols.compare(folder, (harness.HEDDLE, WITHOUT), load, 20_000, REPEATS)[:3]


def run(folder):
    os.chmod(folder, 0o755)  # Started by root, nginx serves as nobody.
    print_table(("ms of CPU to start", "--no-protocols", "default", "ratio"),
                *((label, *start_up(folder, command)) for label, command in PROGRAMS))
    print_table(("% more CPU time", "shim", "collector", "both"),
                ("Redis", *per_request(folder, redis)),
                ("nginx, 600 bytes", *per_request(folder, nginx)))
    return True
