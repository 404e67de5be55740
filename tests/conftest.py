"""Fixtures for every test. Plain helpers are in harness.py."""

import fcntl
import functools
import hashlib
import os
import signal
from pathlib import Path

import pytest

import fast
import harness

# Some distributions set it for every user, and no test may leave this machine.
os.environ.pop("DEBUGINFOD_URLS", None)

# A shell's & and nohup leave these ignored, and the programs under test would inherit that.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@functools.cache
def has_bpf():
    """Even root may lack it. The system is asked, so that no fault of Heddle's skips a test."""
    if os.geteuid() != 0 or not os.path.exists("/sys/kernel/btf/vmlinux"):
        return False
    probed = harness.run("bpftool", "feature", "probe", "kernel", status=None).stdout
    return "program_type raw_tracepoint is available" in probed


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_bpf: it watches a program from outside")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_bpf") and not has_bpf():
        pytest.skip("BPF cannot be loaded here")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    with fast.guarding(item.nodeid):
        yield


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """program(SOURCE, FLAG...) gives the built program's path. Workers share each build."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent

    def build(source, *flags):
        source = Path(source).resolve()
        key = hashlib.sha256(repr((source.read_bytes(), flags)).encode()).hexdigest()[:12]
        folder = shared / f"program-{key}"
        folder.mkdir(exist_ok=True)
        output = folder / source.stem
        with open(folder / f"{source.name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not output.exists():
                harness.compile_program(source, output, *flags)
        return output

    return build


@pytest.fixture
def trace(tmp_path):
    """Where a test's recording goes."""
    return tmp_path / "test.heddle"
