"""How `render` fails, and is interrupted."""

import contextlib
import fcntl
import os
import pty
import random
import select
import signal
import termios
from pathlib import Path

import pytest

import harness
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
        for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            if Path(f"/proc/{child}/comm").read_text() == "heddle-viz\n":
                return int(child)
        return None

    return harness.wait_for(find, "heddle-viz to start")


@contextlib.contextmanager
def prompt(log):
    """Yields graphsh, and a function that types at it and waits for some output."""
    terminal, other_end = pty.openpty()
    seen = bytearray()

    def type_keys(keys, until=b""):
        def has_answered():
            if select.select([terminal], [], [], 0)[0]:
                seen.extend(os.read(terminal, 4096))
            return until in seen

        seen.clear()
        os.write(terminal, keys)
        harness.wait_for(has_answered, until)

    with harness.started(harness.GRAPHSH, log, stdin=other_end, stdout=other_end, stderr=other_end,
                         cwd=log.parent, env={**os.environ, "HOME": str(log.parent / "none")},
                         preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as process:
        try:
            type_keys(b"", b"graphsh>")
            yield process, type_keys
        finally:
            os.close(terminal)
            os.close(other_end)


@pytest.mark.parametrize("how", ["ctrl-c", "sigint", "crash"])
def test_a_layout_that_is_ended_spares_the_shell_and_the_old_file(tangle, tmp_path, how):
    (tmp_path / "p.png").write_text("old")
    with prompt(tangle) as (process, type_keys):
        type_keys(b"put main KEPT; render G p.png --view classes\n")
        viz = viz_of(process)
        if how == "ctrl-c":
            type_keys(b"\x03", b"interrupted")
        elif how == "sigint":
            process.send_signal(signal.SIGINT)
            type_keys(b"", b"interrupted")
        else:
            os.kill(viz, signal.SIGKILL)
            type_keys(b"", b"ended early")
        type_keys(b"tree KEPT\n", b"::main't1-0")
        assert not Path(f"/proc/{viz}").exists()
    assert [path.read_text() for path in tmp_path.glob("p.png*")] == ["old"]


def test_a_killed_script_leaves_no_layout_running(tangle, tmp_path):
    command = f"render G {tmp_path}/p.png --view classes"
    with harness.started(harness.GRAPHSH, tangle, "-e", command) as process:
        viz = os.pidfd_open(viz_of(process))
        harness.stop(process)
        assert select.select([viz], [], [], harness.TIMEOUT_S)[0]
        os.close(viz)
    assert os.listdir(tmp_path) == ["log.txt"]
