"""Attaches to processes that the tests have started."""

import contextlib
import re
import signal
import subprocess
from pathlib import Path

import harness
from breakpoints.mechanisms import other_notes

SUBJECT = Path(__file__).parent / "programs/subject.c"
PLUGIN = Path(__file__).parent / "programs/plugin.c"


@contextlib.contextmanager
def subject(*command, **options):
    """A case of subject.c, once it is ready. It must end well when its input does."""
    with harness.started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        process.stdin.close()
        assert process.wait(harness.TIMEOUT_S) == 0


def step(process, letter):
    process.stdin.write(letter)
    process.stdin.flush()
    return process.stdout.readline().strip()


def states(pid):
    """The state letter and the tracer of each thread."""
    found = set()
    for status in Path(f"/proc/{pid}/task").glob("*/status"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found.add(re.search(r"State:\t(.).*TracerPid:\t(\d+)", status.read_text(),
                                re.S).groups())
    return found


def wait_until_asleep(pid):
    harness.wait_for(lambda: states(pid) == {("S", "0")}, "every thread to sleep")


def is_free(pid):
    return all(state not in "tT" and tracer == "0" for state, tracer in states(pid))


@contextlib.contextmanager
def attaching(pid, trace, *flags):
    """Heddle's process, once it has attached."""
    with harness.started(harness.HEDDLE, "attach", "-o", trace, *flags, pid,
                         stderr=subprocess.PIPE) as heddle:
        said = ""
        while "heddle: attached" not in said:
            line = heddle.stderr.readline()
            assert line, said
            said += line
        yield heddle


@contextlib.contextmanager
def attached(pid, trace, *flags):
    """Gives a list that has the calls once Ctrl-C has ended the recording, which must be clean."""
    calls = []
    with attaching(pid, trace, *flags) as heddle:
        yield calls
        assert harness.stop(heddle, signal.SIGINT) == 0
        said = heddle.stderr.read()
    assert "still pass" not in said
    summary = harness.info(trace)
    notes = other_notes(note["text"] for note in summary["notes"])
    assert (summary["complete"], summary["lost"], notes) == (True, 0, []), said
    calls.extend(harness.calls(trace))


def under(calls, function, name=None):
    return [call for call in calls
            if f"::{function}" in call["stack"] and name in (None, call["name"])]
