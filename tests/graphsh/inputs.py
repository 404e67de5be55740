"""Writes inputs for graphsh, and reads its answers."""

import collections

import harness

DATA = harness.ROOT / "tests/data"
EXAMPLE = DATA / "two-threads.gdb.txt"
ORB_LOG = DATA / "gdb-breakpoints-one-request.txt"


def gdb_log(path, stacks):
    """Each stack is (thread, [(function, site in its caller), ...]), outermost first."""
    lines = []
    for thread, frames in stacks:
        lines.append(f'\nThread {thread} "demo" hit Breakpoint 1, {frames[-1][0]} ()')
        address = 0x400000
        for number, (function, site) in enumerate(reversed(frames)):
            lines.append(f"#{number:<2} 0x{address:016x} in {function} () from /lib/libdemo.so.1")
            address = 0x401000 + site
    path.write_text("\n".join(lines) + "\n")
    return path


def spell_trace(path, events, origin_ns=0, pid=100):
    """See tests/tools/spell_trace.c."""
    harness.run(harness.BUILD / "tests/tools/spell_trace", path, origin_ns, pid, input=events)
    return path


def tree(*files, commands="tree G"):
    return harness.graphsh(*files, "-e", commands).stdout.splitlines()


def outline(*files, commands="tree G"):
    """The tree without threads and sequence numbers."""
    return [line.rpartition("'t")[0] for line in tree(*files, commands=commands)]


def members(path, commands, graph="D"):
    return [row["id"] for row in harness.graphsh_json(path, f"{commands}; list {graph}")[-1]]


def folded(path, commands="", options=""):
    """The weight of each stack of G, by its names between semicolons."""
    script = f"{commands}; export G /dev/stdout --format folded {options}"
    weights = collections.Counter()
    for line in harness.graphsh(path, "-e", script).stdout.split("\n")[:-1]:
        stack, weight = line.rsplit(" ", 1)
        weights[stack] += int(weight)
    return weights
