"""The example systemd unit. `make check-install` has systemd itself verify it."""

import os
import re
import shlex
import subprocess

from daemon.driving import SOURCE, locks
from harness import BUILD, ROOT, SHIM, heddle, run, started, stop

UNIT = (ROOT / "packaging/heddle.service").read_text()


def test_it_agrees_with_the_manual():
    manual = (ROOT / "doc/recording.md").read_text()
    shown = re.findall(r"^    (heddle daemon .*|Environment=.*)", manual, re.MULTILINE)
    assert len(shown) == 3 and all(line in UNIT for line in shown)


def test_a_service_that_starts_after_it_is_recorded(tmp_path, program):
    unit = UNIT.replace("/run/", f"{tmp_path}/").replace("/var/lib/", f"{tmp_path}/")
    start, ready = map(shlex.split, re.findall(r"^ExecStart(?:Post)?=(.*)", unit, re.MULTILINE))
    path = {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
    socket = re.search(r"HEDDLE_SOCKET=(.*)", unit)[1]
    with started(*start, env=path, stderr=subprocess.PIPE) as daemon:
        run(*ready, env=path)
        assert not any((tmp_path / "heddle").iterdir())
        trace = heddle("ctl", "--socket", socket, "start").stdout.strip()
        run(program(SOURCE), input="lock 3\n", env={"LD_PRELOAD": SHIM, "HEDDLE_SOCKET": socket})
        assert stop(daemon) == 0
    assert len(locks(trace)) == 3
