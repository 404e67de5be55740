"""The recorder's stacks of a real ORB, against gdb's at the same calls of the same run."""

import collections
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
# gdb cannot tell whose a stripped cold part is. This one is the handler that ends a connection.
COLD_PARTS = {("omni::giopRendezvouser::execute", "libomniORB4::fn_")}


def shown_name(name, module):
    if name is None:
        return f"{module.split('.so')[0]}::fn_"
    name = re.sub(r"(?<!^)\(.*| \[clone .*|^__GI_", "", name)
    return name if "::" in name else f"::{name}"


def stack_by_gdb(call):
    """With one node for what libc runs outside main or a thread's start routine."""
    frames = [frame for frame in reversed(call["callers"]) if frame[1] != "libheddle.so"]
    root = "::pthread_start_thread" if frames[1][0] == "start_thread" else "::__libc_start_main"
    own = itertools.dropwhile(lambda frame: frame[0] == "_start" or frame[1] in RUNTIME, frames)
    return [root, *(shown_name(*frame) for frame in own), f"::{call['name']}"]


def alias_pairs(library):
    """The compiler merges functions with identical code, so either name is right."""
    at_address = collections.defaultdict(set)
    listing = run("nm", "--dynamic", "--demangle", library).stdout
    for address, name in re.findall(r"^(\w+) [TW] (.*)", listing, re.MULTILINE):
        at_address[address].add(shown_name(name, library))
    return {pair for names in at_address.values() for pair in itertools.permutations(names, 2)}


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
    replies = [stack for stacks in theirs.values() for stack in stacks if stack[-1] == "::send"]
    assert len(replies) > REQUESTS
    assert ours.keys() == theirs.keys()
    aliases = alias_pairs(ORB) | COLD_PARTS
    seen_calling = {pair for stacks in theirs.values() for stack in stacks
                    for pair in itertools.pairwise(stack[:-1])}
    for tid in theirs:
        for our_stack, their_stack in zip(ours[tid], theirs[tid], strict=True):
            our_stack = without_tail_callers(our_stack, their_stack, seen_calling)
            differences = {(our, their) for our, their
                           in itertools.zip_longest(our_stack, their_stack) if our != their}
            assert differences <= aliases, f"\n{our_stack}\n{their_stack}"
