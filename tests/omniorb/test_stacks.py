"""The recorder's stacks of a real ORB, against gdb's at the same calls of the same run."""

import collections
import functools
import itertools
import json
import os
import re
from pathlib import Path

import pytest

from harness import BUILD, HEDDLE, TIMEOUT_S, heddle, info, run, server

WATCHED = ["pthread_mutex_lock", "pthread_mutex_unlock", "pthread_cond_signal", "pthread_cond_wait",
           "pthread_cond_timedwait", "pthread_create", "accept", "poll", "recv", "send"]
RUNTIME = ("libc.so.6", "ld-linux-x86-64.so.2")
ORB = str(Path("/usr/lib/x86_64-linux-gnu/libomniORB4.so").resolve())
SERVER = BUILD / "samples/hello-server"
REQUESTS = 3


def shown_name(name, module):
    if name is None:
        return f"{module.split('.so')[0]}::fn_"
    name = re.sub(r"(?<!^)\(.*| \[clone .*|^__GI_", "", name)
    return name if "::" in name else f"::{name}"


def stack_by_gdb(call):
    """Pairs of a name and a return address, which counts from the ORB's start. It has one node for
    what libc runs outside main or a thread's start routine."""
    frames = [frame for frame in reversed(call["callers"]) if frame[1] != "libheddle.so"]
    root = "::pthread_start_thread" if frames[1][0] == "start_thread" else "::__libc_start_main"
    own = itertools.dropwhile(lambda frame: frame[0] == "_start" or frame[1] in RUNTIME, frames)
    return [(root, None), *((shown_name(name, module), address) for name, module, address in own),
            (f"::{call['name']}", None)]


def alias_pairs(library):
    """The compiler merges functions with identical code, so either name is right."""
    at_address = collections.defaultdict(set)
    listing = run("nm", "--dynamic", "--demangle", library).stdout
    for address, name in re.findall(r"^(\w+) [TW] (.*)", listing, re.MULTILINE):
        at_address[address].add(shown_name(name, library))
    return {pair for names in at_address.values() for pair in itertools.permutations(names, 2)}


@functools.cache
def is_in_cold_part(address, function):
    """gdb cannot tell whose a stripped cold part is. It has its own FDE, which its function jumps
    into. Which exception handlers run, and so which cold parts, depends on the schedule."""
    frames = run("readelf", "--debug-dump=frames,no-follow-links", ORB).stdout
    fdes = [range(int(start, 16), int(end, 16))
            for start, end in re.findall(r"pc=(\w+)\.\.(\w+)", frames)]
    [part] = [fde for fde in fdes if address - 1 in fde]
    listing = run("nm", "--dynamic", "--demangle", "--print-size", ORB).stdout
    symbols = re.findall(r"^(\w+) (\w+) [TW] (.*)", listing, re.MULTILINE)
    code = "".join(run("objdump", "--disassemble", f"--start-address=0x{start}",
                       f"--stop-address={int(start, 16) + int(size, 16)}", ORB).stdout
                   for start, size, name in symbols if shown_name(name, ORB) == function)
    return any(int(target, 16) in part for target in re.findall(r"\tj\w+ +([0-9a-f]+) <", code))


def stack_by_heddle(call):
    return [re.sub(r"(?<=::fn_)[0-9a-f]+$", "", name) for depth, name in enumerate(call["stack"])
            if depth not in call["inlined"] + call["recovered"]]


def without_tail_callers(ours, theirs, seen_calling):
    """A function that has jumped away stays a plain frame if it was on the stack just before."""
    kept = []
    for name in ours:
        is_extra = kept and theirs[len(kept):len(kept) + 1] != [name]
        if not (is_extra and len(ours) > len(theirs) and (kept[-1], name) in seen_calling):
            kept.append(name)
    return kept


def by_thread(calls, stack_of):
    threads = collections.defaultdict(list)
    for call in calls:
        if call["name"].removeprefix("::") in WATCHED:
            threads[call["tid"]].append(stack_of(call))
    return threads


@pytest.mark.parametrize("thread_per_connection", [1, 0], ids=["thread-per-connection", "pool"])
def test_every_stack_is_whole_and_agrees_with_gdb(tmp_path, trace, thread_per_connection):
    reference, log = tmp_path / "hello.ior", tmp_path / "gdb.json"
    with server(HEDDLE, "record", "-o", trace, "--",
                "gdb", "-nx", "-batch", "-x", Path(__file__).with_name("gdb_stacks.py"), "--args",
                SERVER, reference, "-ORBthreadPerConnectionPolicy", thread_per_connection,
                env={**os.environ, "FUNCTIONS": " ".join(WATCHED), "OUTPUT": str(log)},
                ready=reference.exists) as recorder:
        run(BUILD / "samples/hello-client", reference, REQUESTS, "quit")
        assert recorder.wait(TIMEOUT_S) == 0

    summary = info(trace)
    assert summary["complete"] and summary["lost"] == 0
    pid, = [image["pid"] for image in summary["images"] if image["program"] == str(SERVER)]
    listing = heddle("info", "--calls", "--pid", pid, "--json", trace).stdout
    calls = [json.loads(line) for line in listing.splitlines()]
    assert [call["stack"] for call in calls if call["cut"]] == []

    ours = by_thread(calls, stack_by_heddle)
    theirs = by_thread(json.loads(log.read_text()), stack_by_gdb)
    all_names = [[name for name, _ in stack] for stacks in theirs.values() for stack in stacks]
    assert sum(names[-1] == "::send" for names in all_names) > REQUESTS
    assert ours.keys() == theirs.keys()
    aliases = alias_pairs(ORB)
    seen_calling = {pair for names in all_names for pair in itertools.pairwise(names[:-1])}
    for tid in theirs:
        for our_stack, their_stack in zip(ours[tid], theirs[tid], strict=True):
            our_stack = without_tail_callers(our_stack, [name for name, _ in their_stack],
                                             seen_calling)
            assert len(our_stack) == len(their_stack) and all(
                our == their or (our, their) in aliases
                or their == "libomniORB4::fn_" and is_in_cold_part(address, our)
                for our, (their, address) in zip(our_stack, their_stack)
            ), f"\n{our_stack}\n{their_stack}"
