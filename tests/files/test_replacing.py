"""A new trace takes the place of nothing but a finished one, and only once it has begun."""

import os
import shutil
import signal
import stat
from pathlib import Path
from subprocess import PIPE

import pytest

from daemon.driving import SOURCE, daemon_in, locks
from harness import (HEDDLE, TIMEOUT_S, heddle, info, record, recorder, run, started, stop,
                     wait_for)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def earlier(trace, program):
    """A trace of one lock as .old, and one of two locks."""
    for count in 1, 2:
        record(trace, program(SOURCE), input=f"lock {count}\n")
    return trace


def old(trace):
    return trace.with_name(trace.name + ".old")


def take_locks(process, count):
    print("lock", count, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_new_trace_is_private_and_the_one_before_is_kept(earlier, program, tmp_path, link):
    if link is os.symlink:
        link(earlier, tmp_path / "link")
    elif link:
        old(earlier).unlink()
        link(earlier, old(earlier))
    earlier.chmod(0o644)
    names = set(os.listdir(tmp_path))
    output = tmp_path / "link" if link is os.symlink else earlier
    record(output, program(SOURCE), input="lock 3\n", umask=0)
    assert (len(locks(old(earlier))), len(locks(earlier))) == (2, 3)
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o600 and set(os.listdir(tmp_path)) == names


def test_an_empty_file_is_replaced_and_not_kept(earlier):
    earlier.write_text("")
    record(earlier, "true")
    assert info(earlier)["complete"] and len(locks(old(earlier))) == 1


def test_a_program_that_never_starts_changes_no_file(earlier, tmp_path):
    script = tmp_path / "start.sh"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    run("gcc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "libgone.so")
    run("gcc", SOURCE, "-o", tmp_path / "needy", "-L", tmp_path, "-Wl,--no-as-needed", "-lgone")
    before = contents(tmp_path)
    record(earlier, script, status=127)
    record(tmp_path / "new.heddle", script, status=127)
    assert "still the earlier trace" in record(earlier, tmp_path / "needy", status=127).stderr
    assert contents(tmp_path) == before


def test_an_attach_that_fails_after_opening_its_trace_changes_no_file(earlier, tmp_path):
    before = contents(tmp_path)
    with started("sleep", "60") as process:
        result = heddle("attach", "-o", earlier, "--at", "/(/", process.pid, status=125)
    assert "regular expression" in result.stderr and contents(tmp_path) == before


@pytest.mark.parametrize("suffix", ["", ".old"])
def test_a_file_that_is_no_trace_is_left_alone(earlier, tmp_path, suffix):
    precious = earlier.with_name(earlier.name + suffix)
    shutil.copy("/bin/true", precious)
    with daemon_in(tmp_path) as daemon:
        before = contents(tmp_path)
        for result in (record(earlier, precious, status=125),
                       daemon.ctl("snapshot", earlier, status=125)):
            assert f"{precious} is not a Heddle trace" in result.stderr
        assert contents(tmp_path) == before


def test_the_programs_own_output_is_not_replaced(tmp_path):
    with open(tmp_path / "log", "w") as log:
        assert "own output" in record("/dev/stdout", "true", stdout=log, status=125).stderr


def test_a_snapshot_can_go_to_stdout(tmp_path, trace):
    with daemon_in(tmp_path) as daemon, open(trace, "w") as file:
        daemon.ctl("snapshot", "/dev/stdout", stdout=file)
        (tmp_path / "piped").write_bytes(daemon.ctl("snapshot", "/dev/stdout", input=b"").stdout)
    assert info(trace)["complete"] and info(tmp_path / "piped")["complete"]


@pytest.mark.parametrize("suffix", ["", ".old"])
def test_a_recording_in_progress_is_left_alone(earlier, program, suffix):
    busy = earlier.with_name(earlier.name + suffix)
    with started(*recorder(busy), program(SOURCE), stdin=PIPE, stdout=PIPE) as first:
        take_locks(first, 5)
        assert "still being written" in record(earlier, "true", status=125).stderr
        first.stdin.close()
        assert first.wait(TIMEOUT_S) == 0
    assert info(busy)["complete"] and len(locks(busy)) == 5


@pytest.mark.parametrize("has_earlier", [False, True])
def test_of_recorders_that_race_one_has_the_file(trace, program, has_earlier):
    if has_earlier:
        record(trace, "true")
    script = 'exec 3<&0; for i in 1 2 3 4 5 6; do ("$@" <&3; echo $?) & done; wait'
    with started("sh", "-c", script, "sh", *recorder(trace), program(SOURCE), stdin=PIPE,
                 stdout=PIPE, stderr=PIPE) as race:
        assert [race.stdout.readline() for _ in range(5)] == ["125\n"] * 5
        assert race.communicate("lock 4\n", TIMEOUT_S)[0] == "done\n0\n"
    assert len(locks(trace)) == 4 and old(trace).exists() == has_earlier


def test_recorders_that_race_for_the_default_name_each_have_a_trace(program, tmp_path):
    script = 'exec 3<&0; for i in 1 2 3; do "$@" <&3 & done; wait'
    with started("sh", "-c", script, "sh", HEDDLE, "record", "sh", "-c",
                 'echo lock 4 | "$0"; read -r _', program(SOURCE),
                 stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=tmp_path) as race:
        assert [race.stdout.readline() for _ in range(3)] == ["done\n"] * 3
        _, said = race.communicate(timeout=TIMEOUT_S)
    assert "this trace is trace-2.heddle" in said and "this trace is trace-3.heddle" in said
    assert {path.name: len(locks(path)) for path in tmp_path.iterdir()} == {
        "trace.heddle": 4, "trace-2.heddle": 4, "trace-3.heddle": 4}


def test_a_file_system_like_nfs_keeps_the_same_rules(earlier, program, tmp_path):
    like_nfs = {**os.environ, "LD_PRELOAD": str(program(Path(__file__).with_name("like_nfs.c")))}
    before = contents(tmp_path)
    assert "O_TMPFILE" in record(earlier, "true", flags=["--at", "/(/"], env=like_nfs,
                                 status=125).stderr
    assert contents(tmp_path) == before
    with started(*recorder(earlier), program(SOURCE), stdin=PIPE, stdout=PIPE, stderr=PIPE,
                 env=like_nfs) as first:
        take_locks(first, 3)
        wait_for(lambda: old(earlier).read_bytes() == before[earlier.name] and earlier.exists(),
                 "the new trace to have its name")
        assert "still being written" in record(earlier, "true", env=like_nfs, status=125).stderr
        _, said = first.communicate(timeout=TIMEOUT_S)
    assert set(said.splitlines()) == {"refused O_TMPFILE", "refused LOCK_EX", "refused renameat2"}
    assert (len(locks(old(earlier))), len(locks(earlier))) == (2, 3)
    assert contents(tmp_path).keys() == before.keys()


def test_a_character_device_takes_the_trace():
    assert record("/dev/null", "echo", "hello").stdout == "hello\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a device")
def test_a_block_device_is_left_alone(trace):
    os.mknod(trace, stat.S_IFBLK | 0o600, os.makedev(0, 0))  # No driver has this number.
    assert "is a block device" in record(trace, "true", status=125).stderr


def test_the_trace_of_a_killed_recorder_is_kept_like_any_other(trace, program):
    with started(*recorder(trace), program(SOURCE), stdin=PIPE, stdout=PIPE) as killed:
        take_locks(killed, 5)
        wait_for(lambda: info(trace)["boundaries"].get("::pthread_mutex_lock") == 5, "the calls")
        stop(killed, signal.SIGKILL)
        record(trace, "true")
    assert info(old(trace))["boundaries"]["::pthread_mutex_lock"] == 5 and info(trace)["complete"]
