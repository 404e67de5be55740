"""Servers in namespaces and under filters that the tests make themselves."""

import contextlib
import ctypes
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import harness
import servers

CONFINE = Path(__file__).parent / "programs/confine.py"
HARDENING = "--filter=system_service", "--filter=deny_write_execute", "--filter=no_unix_sockets"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can read filters")
each_way = pytest.mark.parametrize(
    "way", [[], pytest.param(["--syscalls"], marks=pytest.mark.needs_bpf)], ids=["shim", "outside"])


def confining(*flags):
    """The words to put before a command."""
    return sys.executable, CONFINE, *flags, "--"


def make_root(folder, *files):
    """A root folder with these files in /opt, and their libraries. It has no shim and no /proc."""
    root = folder / "root"
    (root / "opt").mkdir(parents=True)
    for file in files:
        shutil.copy(file, root / "opt")
        for library in re.findall(r"(/\S+) \(0x", harness.run("ldd", file).stdout):
            copy = root / library[1:]
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)
    return root


def container(root, *flags):
    return confining("--root", root, "--filter=runtime_default", *flags)


def first_process(launcher):
    """A container's, by our pid for it."""
    return int(Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text())


@contextlib.contextmanager
def in_network_of(pid):
    """The sockets, threads and processes that this thread makes meanwhile stay there."""
    with open("/proc/thread-self/ns/net") as own, open(f"/proc/{pid}/ns/net") as other:
        assert ctypes.CDLL(None).setns(other.fileno(), 0) == 0
        try:
            yield
        finally:
            assert ctypes.CDLL(None).setns(own.fileno(), 0) == 0


@contextlib.contextmanager
def contained_redis(folder, *flags, under=(), port=None):
    port = port or harness.free_port()
    with harness.started(*under, *container(make_root(folder, "/usr/bin/redis-server"), *flags),
                         "/opt/redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                         stdout=subprocess.DEVNULL, env={"PATH": os.environ["PATH"]}) as process:
        def is_up():
            assert process.poll() is None
            return harness.is_listening(port, process.pid)

        harness.wait_for(is_up, "the container to start")
        yield servers.Server(process, port)


def hardened_memcached(folder, under=()):
    return servers.memcached(folder, under=(*under, *confining(*HARDENING, "--mdwe")))
