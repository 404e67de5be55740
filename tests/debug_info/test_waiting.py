"""However long a debug file takes to read, no program waits for it, and it is read once."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from daemon.driving import daemon_in
from debug_info.builds import FULL, LAYERED, PROGRAMS, by_build_id, calls, put, split
from harness import HEDDLE, TIMEOUT_S, graphsh_json, run, started, wait_for


@pytest.fixture
def slow(program, tmp_path):
    """Under `environment`, opening the debug file of `program` hangs until `go` exists."""
    debug_file = by_build_id(tmp_path, program(LAYERED))
    environment = {
        **os.environ, "LD_PRELOAD": str(program(PROGRAMS / "slow_disk.c")),
        "SLOW_FILE": str(debug_file), "SLOW_NOTES": str(tmp_path),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
    return SimpleNamespace(program=split(program(LAYERED), tmp_path, debug_file),
                           environment=environment, opened=tmp_path / "opened", go=tmp_path / "go")


def lock_stacks(trace):
    return [call["stack"][1:] for call in calls(trace, "::pthread_mutex_lock")]


def test_naming_holds_up_no_program_and_reads_a_build_once(slow, trace, tmp_path):
    copy = put(slow.program, tmp_path / "elsewhere/copy")
    script = f"{slow.program}; until [ -s opened ]; do :; done; {copy}; {slow.program}; touch ended"
    with started(HEDDLE, "record", "-o", trace, "--debug-dir", tmp_path, "--", "sh", "-c", script,
                 cwd=tmp_path, env=slow.environment) as recorder:
        wait_for((tmp_path / "ended").exists, "the programs to end while naming is stuck")
        slow.go.touch()
        assert recorder.wait(TIMEOUT_S) == 0
    assert slow.opened.read_text() == "once\n"
    assert lock_stacks(trace) == [FULL] * 6
    assert [each["name"] for each in graphsh_json(trace, "objects")[0]
            if each["kind"] == "lock"] == ["ledger_lock"] * 3


@pytest.mark.parametrize("words, result, flags", [
    ("stop", "traces/*", []), ("snapshot copy", "copy", []),
    ("snapshot copy", "copy", ["--at", "setlocale@libc"])])
def test_a_program_joins_a_daemon_that_is_waiting_for_names(words, result, flags, slow, tmp_path):
    def is_waiting(daemon):
        threads = f"/proc/{daemon.process.pid}/task/*/comm"
        return run("sh", "-c", f"cat {threads}", status=None).stdout.count("await names")

    with daemon_in(tmp_path, "--debug-dir", tmp_path, *flags, env=slow.environment) as daemon:
        run(slow.program, env=daemon.environment())
        with started(HEDDLE, "ctl", "--socket", daemon.socket, *words.split(), cwd=tmp_path,
                     stdout=subprocess.PIPE) as asker:
            wait_for(lambda: is_waiting(daemon), "the daemon to take the request")
            maps = run("cat", "/proc/self/maps", env=daemon.environment()).stdout
            assert "memfd:heddle" in maps and asker.poll() is None
            slow.go.touch()
            assert asker.wait(TIMEOUT_S) == 0
        assert lock_stacks(*tmp_path.glob(result)) == [FULL] * 2
        assert bool(calls(*tmp_path.glob(result), "::setlocale")) == bool(flags)
