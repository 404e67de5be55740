"""Runs a daemon, and programs that join it."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

from harness import HEDDLE, SHIM, calls, heddle, server, started

SOURCE = Path(__file__).parent / "programs/obedient.c"


class Daemon:
    def __init__(self, process, folder):
        self.process, self.socket, self.folder = process, folder / "s", folder / "traces"

    def ctl(self, *words, **options):
        return heddle("ctl", "--socket", self.socket, *words, **options)

    def status(self):
        return json.loads(self.ctl("--json", "status").stdout)

    def stop(self):
        return Path(self.ctl("stop").stdout.strip())

    def environment(self, shim=SHIM):
        return {**os.environ, "LD_PRELOAD": str(shim), "HEDDLE_SOCKET": str(self.socket)}


@contextlib.contextmanager
def daemon_in(folder, *flags, **options):
    def answers():
        return heddle("ctl", "--socket", folder / "s", "status", status=None).returncode == 0

    with server(HEDDLE, "daemon", "--socket", folder / "s", "--dir", folder / "traces", *flags,
                ready=answers, stderr=subprocess.PIPE, **options) as process:
        yield Daemon(process, folder)


@contextlib.contextmanager
def obedient(path, environment, *arguments, **options):
    """A process, and a function that has it carry out one order."""
    with started(path, *arguments, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 **options) as process:
        def order(line):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

        yield process, order


def locks(trace):
    found = [call for call in calls(trace) if call["name"] == "::pthread_mutex_lock"]
    assert all(call["stack"][-3:-1] == ["::main", "::take_locks"] for call in found)
    return found
