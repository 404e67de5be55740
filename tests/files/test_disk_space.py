"""Heddle leaves a twentieth of a small disk free."""

import os
from pathlib import Path
from subprocess import PIPE

import pytest

from attach.attached import attaching
from daemon.driving import SOURCE, daemon_in, obedient
from debug_info.builds import LAYERED, build_id, is_bare, split
from debug_info.test_debuginfod import serving
from harness import TIMEOUT_S, heddle, info, record, run, started, wait_for

DISK_BYTES = 10 << 20
RESERVE = DISK_BYTES // 20
PAGE = 4096
MANY_LOCKS = "lock 1000000\n"


@pytest.fixture
def disk(tmp_path):
    """A tmpfs in a namespace of its own, reached through the process that holds that."""
    (tmp_path / "disk").mkdir()
    script = f'mount -t tmpfs -o size={DISK_BYTES} none "$0" && echo mounted && exec cat'
    with started("unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "disk",
                 stdin=PIPE, stdout=PIPE) as holder:
        assert holder.stdout.readline() == "mounted\n"
        yield Path(f"/proc/{holder.pid}/root{tmp_path}/disk")


def free(disk):
    status = os.statvfs(disk)
    return status.f_bavail * status.f_frsize


def leave(disk, size):
    with open(disk / "ballast", "ab") as ballast:
        ballast.write(bytes(free(disk) - size))


def assert_stopped_at_the_reserve(disk, trace):
    assert RESERVE <= free(disk) <= RESERVE + 8 * PAGE
    summary = info(trace)
    assert "disk is nearly full" in summary["damage"]
    assert summary["boundaries"]["::pthread_mutex_lock"] > 1000


def test_a_recording_stops_while_there_is_room_and_the_program_goes_on(disk, program):
    leave(disk, RESERVE + 50 * PAGE)
    result = record(disk / "t", program(SOURCE), input=MANY_LOCKS)
    assert result.stdout == "done\n" and "its last 0.5 MiB are left free" in result.stderr
    assert_stopped_at_the_reserve(disk, disk / "t")


def test_an_attach_stops_too(disk, program):
    leave(disk, RESERVE + 50 * PAGE)
    with obedient(program(SOURCE), os.environ) as (process, order):
        order("lock 1")
        with attaching(process.pid, disk / "t") as recorder:
            order(MANY_LOCKS.strip())
            assert recorder.wait(TIMEOUT_S) == 0
    assert_stopped_at_the_reserve(disk, disk / "t")


def test_the_daemon_stops_too_though_it_was_others_that_filled_the_disk(disk, program, tmp_path):
    (tmp_path / "traces").symlink_to(disk)
    with daemon_in(tmp_path) as daemon:
        trace = Path(daemon.status()["trace"])
        leave(disk, RESERVE + 50 * PAGE)
        run(program(SOURCE), input=MANY_LOCKS, env=daemon.environment())
        wait_for(lambda: not daemon.status()["recording"], "the daemon to stop")
        assert_stopped_at_the_reserve(disk, trace)
        leave(disk, RESERVE)
        assert "nearly full" in daemon.ctl("start", status=125).stderr
    assert sorted(os.listdir(disk)) == [trace.name, "ballast"]


def test_only_a_modest_size_limit_lets_a_recording_into_the_reserve(disk):
    leave(disk, RESERVE // 2)
    for flags in [], ["--max-size", "200K"]:
        assert "--max-size" in record(disk / "t", "true", flags=flags, status=125).stderr
        assert os.listdir(disk) == ["ballast"]
    record(disk / "t", "true", flags=["--max-size", "100K"])
    assert info(disk / "t")["complete"]


def test_a_snapshot_that_does_not_fit_is_not_begun(disk, program, tmp_path):
    leave(disk, RESERVE + 4 * PAGE)
    with daemon_in(tmp_path) as daemon:
        run(program(SOURCE), input="lock 50000\n", env=daemon.environment())
        assert "nearly full" in daemon.ctl("snapshot", disk / "t", status=125).stderr
    assert os.listdir(disk) == ["ballast"]


def test_symbolize_leaves_a_trace_as_it_is_if_the_copy_does_not_fit(disk, program, tmp_path):
    built = program(LAYERED)
    hidden = tmp_path / "debug/.build-id" / build_id(built)[:2] / f"{build_id(built)[2:]}.debug"
    record(disk / "t", split(built, tmp_path, hidden))
    leave(disk, RESERVE + PAGE)
    result = heddle("symbolize", "t", "--debug-dir", tmp_path / "debug", cwd=disk, status=125)
    assert "nearly full" in result.stderr and is_bare(disk / "t")


def test_a_download_that_does_not_fit_is_given_up(disk, program, trace, tmp_path):
    built = program(LAYERED)
    served = tmp_path / "served/buildid" / build_id(built) / "debuginfo"
    record(trace, split(built, tmp_path, served))
    os.truncate(served, RESERVE)
    leave(disk, RESERVE + RESERVE // 2)
    with serving(tmp_path / "served") as port:
        environment = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
                       "DEBUGINFOD_CACHE_PATH": str(disk / "cache")}
        assert "nearly full" in heddle("symbolize", trace, env=environment).stderr
        assert free(disk) > RESERVE and is_bare(trace)
        (disk / "ballast").unlink()
        heddle("symbolize", trace, env=environment)
    assert not is_bare(trace)
