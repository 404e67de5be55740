"""Records a test program and gives back what it printed and what its trace holds."""

import re
from pathlib import Path

import harness

PROGRAMS = Path(__file__).parent / "programs"
MAIN = ["__libc_start_main", "main"]


def short(name):
    return name.removeprefix("::")


class Recorded:
    """Unless told otherwise, it verifies every stack and insists on a whole trace with no note."""

    def __init__(self, trace, *command, flags=(), verify=True, clean=True, **options):
        flags = [*flags, "--verify-stacks"] if verify else flags
        done = harness.record(trace, *command, flags=flags, **options)
        self.stdout, self.stderr = done.stdout, done.stderr
        self.facts = {name: int(value)
                      for name, value in re.findall(r"^fact (\w+) (-?\d+)$", self.stdout, re.M)}
        self.info = harness.info(trace)
        self.notes = [note["text"] for note in self.info["notes"]]
        self.calls = harness.calls(trace)
        for call in self.calls:
            call["name"] = short(call["name"])
            call["stack"] = [short(name) for name in call["stack"]]
        self.probes = self.named("pthread_mutex_lock", under="probe_lock")
        assert self.info["complete"]
        assert [line for line in self.stderr.splitlines() if not line.startswith("heddle: ")] == []
        if clean:
            assert (self.notes, self.info["lost"]) == ([], 0)
        if clean and verify:
            assert re.search(r"verified [1-9]\d* stacks .*: 0 differed", self.stderr), self.stderr

    def named(self, name, under=None):
        return [call for call in self.calls
                if call["name"] == name and (under is None or under in call["stack"])]

    def one(self, name, under=None):
        (call,) = self.named(name, under)
        return call

    def probes_under(self, *names):
        """The locks of probe_lock whose stacks have `names` in that order."""
        return [call for call in self.probes
                for frames in [iter(call["stack"])] if all(name in frames for name in names)]


def duration_ms(call):
    return (call["end_ns"] - call["start_ns"]) / 1e6


def table_rows():
    """(symbol, name) for each wrapped function of boundaries.h, by the preprocessor."""
    source = ('#include "preload/boundaries.h"\n'
              "#define ROW(id, symbol, name, ...) row(symbol, name)\nWRAPPED_CALLS")
    text = harness.run("gcc", "-E", "-P", *harness.SHIM_INCLUDES, "-", input=source).stdout
    return re.findall(r"row\(([\w@.]+),(\w+)\)", re.sub(r'[" ]', "", text))


def newer_libc(program):
    """A library with the wrapped functions that this machine's libc may be too old for."""
    return program(PROGRAMS / "newer-libc.c", f"-Wl,--version-script={PROGRAMS}/newer-libc.map")
