"""Builds and loads programs/server.c."""

import concurrent.futures
import contextlib
import http.client
import signal
import subprocess
from pathlib import Path

import harness
from attach.attached import attaching, wait_until_asleep

PROGRAMS = Path(__file__).parent / "programs"
BIG_BYTES = 1 << 20
# How to build a program, and the flags with which heddle then watches it from outside.
BUILDS = {
    "musl": (("musl-gcc",), ()),
    "musl_static": (("musl-gcc", "-static"), ()),
    "musl_stripped": (("musl-gcc", "-static", "-s"), ()),
    "glibc_stripped": (("gcc", "-static", "-s"), ()),
    "glibc": (("gcc",), ("--syscalls",)),
}


def build(name, kind, folder):
    output = folder / f"{name}-{kind}"
    if not output.exists():
        harness.run(*BUILDS[kind][0], "-O2", "-g", PROGRAMS / f"{name}.c", "-o", output)
    return output


@contextlib.contextmanager
def serving(*command, **options):
    """The process and its port. It must end well when its input does."""
    with harness.started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         **options) as process:
        yield process, int(process.stdout.readline())
        process.stdin.close()
        assert process.wait(harness.TIMEOUT_S) == 0


def connect(port):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=harness.TIMEOUT_S)


def get(connection, path):
    connection.request("GET", path)
    assert connection.getresponse().read() == (bytes(BIG_BYTES) if path == "/big"
                                               else path.encode())


def load(port, paths, connections=4):
    """Asks for each path on each connection, with the connections running at once."""
    def ask(_):
        with contextlib.closing(connect(port)) as connection:
            for path in paths:
                get(connection, path)

    with concurrent.futures.ThreadPoolExecutor(connections) as pool:
        list(pool.map(ask, range(connections)))


@contextlib.contextmanager
def watching(pid, trace, *flags):
    """Heddle's process, attached from outside to a program that is idle before and afterwards.
    A client may have its reply before the call that sent it has returned."""
    wait_until_asleep(pid)
    with attaching(pid, trace, *flags) as heddle:
        yield heddle
        wait_until_asleep(pid)
        assert harness.stop(heddle, signal.SIGINT) == 0
    assert "is watched from outside" in harness.info(trace)["notes"][0]["text"]


def requests(trace):
    return harness.graphsh_json(trace, "requests")[0]
