"""Keeps the tests of `make check` from starting what its package list lacks.

The guard holds in `make test` too, where those programs are installed and would go unnoticed.
"""

import contextlib
import os
import re
import sys
from pathlib import Path

TESTS = re.findall(r"^tests/\S+", Path(__file__).with_name("fast.txt").read_text(), re.MULTILINE)
HEAVY_PROGRAM = re.compile(r"java|javac|jcmd|jstack|rustc|go|pprof|chromium.*|clang.*|gdb"
                           r"|redis-\w+|memcached|nginx|mosquitto\w*|(hello|ice|zeromq)-server")

guarded = []


def includes(test_id):
    return any(test_id == name or test_id.startswith((f"{name}::", f"{name}[")) for name in TESTS)


@contextlib.contextmanager
def guarding(test_id):
    guarded.append(includes(test_id))
    try:
        yield
    finally:
        guarded.pop()


def refuse_heavy_programs(event, arguments):
    """Any word of a command counts, since the program may be run by heddle or env."""
    if event == "subprocess.Popen" and any(guarded):
        for word in arguments[1]:
            assert not HEAVY_PROGRAM.fullmatch(os.path.basename(os.fsdecode(word))), (
                f"this test is in tests/fast.txt, so it may not need {word}")


sys.addaudithook(refuse_heavy_programs)
