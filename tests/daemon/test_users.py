"""What the daemon lets other users do."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from daemon.driving import SOURCE, daemon_in, locks, obedient
from harness import HEDDLE, SHIM, SHIM_INCLUDES, info, run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


@pytest.fixture
def commons(program):
    """A folder that every user can read, with Heddle and the programs in it."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        impostor = program(SOURCE.with_name("impostor.c"), *SHIM_INCLUDES)
        for path in (HEDDLE, SHIM, program(SOURCE), impostor):
            shutil.copy(path, name)
        yield Path(name)


def lock_as_nobody(daemon, commons):
    result = run(commons / "obedient", input="lock 3\n",
                 env=daemon.environment(commons / SHIM.name), **NOBODY)
    assert (result.stdout, result.stderr) == ("done\n", "")
    return locks(daemon.stop())


@pytest.mark.parametrize("flags, recorded", [
    ([], 0), (["--allow-user", "1"], 0), (["--allow-user", "nobody"], 3)])
def test_another_users_process_joins_only_if_allowed(commons, flags, recorded):
    with daemon_in(commons, *flags) as daemon:
        assert len(lock_as_nobody(daemon, commons)) == recorded


@pytest.mark.parametrize("flags, cause", [
    ([], "Permission denied"), (["--allow-user", "nobody"], "only root and")])
def test_another_user_cannot_control_the_daemon(commons, flags, cause):
    with daemon_in(commons, *flags) as daemon:
        for words in (["status"], ["stop"], ["snapshot", "/dev/null"]):
            result = run(commons / "heddle", "ctl", "--socket", daemon.socket, *words, status=125,
                         **NOBODY)
            assert cause in result.stderr
        assert daemon.status()["recording"]
        run("ls", daemon.folder, status=2, **NOBODY)


def test_a_file_that_its_user_cannot_read_is_not_read_for_a_process(commons):
    (commons / "obedient").chmod(0o711)
    with daemon_in(commons, "--allow-user", "nobody") as daemon:
        run(commons / "obedient", input="lock 3\n", env=daemon.environment(commons / SHIM.name),
            **NOBODY)
        summary = info(daemon.stop())
    assert summary["events"] >= 6 and summary["cut_stacks"] == summary["events"]


def test_a_process_learns_nothing_by_claiming_to_be_another(commons):
    with daemon_in(commons, "--allow-user", "nobody") as daemon, \
            obedient(commons / "obedient", os.environ) as (victim, order):
        order("lock 1")
        base = int(Path(f"/proc/{victim.pid}/maps").read_text().split("-")[0], 16)
        symbols = subprocess.check_output(["nm", commons / "obedient"], text=True).splitlines()
        [main] = [int(line.split()[0], 16) for line in symbols if line.endswith(" T main")]
        result = run(commons / "impostor", victim.pid, base + main,
                     env=daemon.environment(commons / SHIM.name), **NOBODY)
    assert result.stdout == "nothing\n"
