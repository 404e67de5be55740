"""How `render` fails, and is interrupted."""

import os
import random
import select
import signal
from pathlib import Path

import pytest

import harness
from tests.graphsh.terminal import descendants, terminal
from viz.pictures import gdb_log


@pytest.mark.parametrize("arguments, cause", [
    ("p.bmp", ".svg"),
    ("missing/p.svg", "No such file or directory"),
    ("log.txt/p.svg", "Not a directory"),
    ("p.svg --view pie", "tree, classes, calls"),
])
def test_a_mistake_gets_one_line(tmp_path, arguments, cause):
    log = gdb_log(tmp_path / "log.txt", [(1, ["main", "send"])])
    result = harness.graphsh(log, "-e", f"render G {arguments}", status=2, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert cause in line
    assert os.listdir(tmp_path) == ["log.txt"]


@pytest.fixture
def tangle(tmp_path):
    """A log whose classes view takes a while to lay out."""
    chance = random.Random(1)
    return gdb_log(tmp_path / "log.txt", [
        (1, ["main", *(f"C{chance.randrange(280)}::f" for _ in range(6))]) for _ in range(150)])


def viz_of(process):
    def find():
        return [pid for pid, name in descendants(process).items() if name == "heddle-viz"]

    return harness.wait_for(find, "heddle-viz to start")[0]


@pytest.mark.parametrize("how", ["ctrl-c", "sigint", "crash"])
def test_a_layout_that_is_ended_spares_the_shell_and_the_old_file(tangle, tmp_path, how):
    (tmp_path / "p.png").write_text("old")
    with terminal(tmp_path, tangle) as shell:
        shell.press("put main KEPT; render G p.png --view classes\n", until="KEPT: ")
        viz = viz_of(shell.process)
        if how == "sigint":
            shell.process.send_signal(signal.SIGINT)
        elif how == "crash":
            os.kill(viz, signal.SIGKILL)
        message = shell.finish("\x03" if how == "ctrl-c" else "")[-1]
        assert ("ended early" if how == "crash" else "interrupted") in message
        assert shell.enter("tree KEPT") == ["::main't1-0"]
        harness.wait_for(lambda: not Path(f"/proc/{viz}").exists())
    assert [path.read_text() for path in tmp_path.glob("p.png*")] == ["old"]


def test_a_killed_script_leaves_no_layout_running(tangle, tmp_path):
    command = f"render G {tmp_path}/p.png --view classes"
    with harness.started(harness.GRAPHSH, tangle, "-e", command) as process:
        viz = os.pidfd_open(viz_of(process))
        harness.stop(process)
        assert select.select([viz], [], [], harness.TIMEOUT_S)[0]
        os.close(viz)
    assert os.listdir(tmp_path) == ["log.txt"]
