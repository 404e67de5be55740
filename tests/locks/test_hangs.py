"""Deadlocks that happen, and waits that only look like them."""

import subprocess
from pathlib import Path

import pytest

import harness
from attach.attached import attached
from causes.made_up import Trace

HANGS = Path(__file__).parent / "programs/hangs.c"

# Each scene: its kind, its locks, the functions that wait, and how many more threads it blocks.
DEADLOCKS = {
    "ring": ("cycle", ["forks[0]", "forks[1]", "forks[2]"], ["dine"] * 3, 1),
    "self": ("self", ["a"], ["relock"], 0),
    "signalled": ("self", ["a"], ["relock"], 0),
    "upgrade": ("self", ["table"], ["read_then_write"], 0),
    "writer_between_reads": ("self", ["table"], ["read_twice"], 1),
    "joins": ("cycle", [], ["join_next"] * 3, 0),
    "join_under_lock": ("cycle", ["a"], ["join_taker", "take"], 0),
    "monitor": ("cycle", ["a", "b"], ["cross", "wait_with_both"], 0),
    "warned_of": ("cycle", ["a", "b"], ["cross"] * 2, 0),
    "abandoned": ("abandoned", ["a"], ["take"], 0),
    "cancelled": ("abandoned", ["a"], ["take"], 0),
    "forked": ("forked", ["a"], ["take"], 0),
    "forked_on_heap": ("forked", ["lock in forked_on_heap"], ["take"], 0),
}
HARMLESS = ["timed", "robust", "slow_holder", "shared_memory"]


def outline(deadlock):
    waiters = [edge["wanted_stack"][-2][2:] for edge in deadlock["edges"] if edge["wanted_stack"]]
    return deadlock["kind"], sorted(deadlock["locks"]), sorted(waiters), len(deadlock["blocked"])


def test_each_hang_is_reported_once_and_no_other_wait_is(program, trace):
    said = harness.record(trace, program(HANGS), *DEADLOCKS, *HARMLESS).stdout
    scenes = {int(pid): scene for scene, pid in map(str.split, said.splitlines())}
    assert sorted(scenes.values()) == sorted([*DEADLOCKS, *HARMLESS])
    [found] = harness.graphsh_json(trace, "deadlocks")
    assert {scenes[one["pid"]]: outline(one) for one in found} == DEADLOCKS
    assert len(found) == len(DEADLOCKS) and all(one["actual"] for one in found)
    [cancelled] = [one for one in found if scenes[one["pid"]] == "cancelled"]
    assert cancelled["edges"][1]["held_stack"][-2:] == ["::keep", "::pthread_mutex_lock"]

    text = harness.graphsh(trace, "-e", "deadlocks").stdout
    assert f"Found {len(DEADLOCKS)} deadlocks, and 0 lock orders" in text
    assert text.count("waits to join") == 4 and text.count("which has exited") == 2
    assert text.count("in no deadlock that the trace shows") == 2


@pytest.mark.parametrize("scene", ["ring", "self", "slow_holder"])
def test_an_attach_finds_a_deadlock_that_came_before_it(program, trace, scene):
    with harness.started(program(HANGS), "-w", scene, stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with attached(process.pid, trace):
            pass
    [found] = harness.graphsh_json(trace, "deadlocks")
    assert [outline(one) for one in found] == ([] if scene in HARMLESS else [DEADLOCKS[scene]])
    assert all(edge["held_stack"] is None for one in found for edge in one["edges"])


@pytest.mark.parametrize("loss, kinds", [(None, ["cycle"]), ((15, 18), []), ((40, 50), [])])
def test_lost_events_may_hide_an_unlock_or_a_return(trace, loss, kinds):
    t = Trace()
    for thread, (held, wanted) in enumerate([(0x100, 0x200), (0x200, 0x100)]):
        t.call("", "lock", 10 + thread, 10 + thread, held, thread=thread)
        t.call("", "lock", 30 + thread, None, wanted, thread=thread, waited=True)
    if loss:
        t.lose(*loss)
    assert [one["kind"] for one in harness.graphsh_json(t.save(trace), "deadlocks")[0]] == kinds


def test_holds_and_waits_end_when_calls_cease_to_be_recorded(trace):
    """An attach may take a second to let go, and sees no unlock or return meanwhile."""
    t = Trace()
    t.call("", "lock", 10, 10, 0x100)
    t.call("", "lock", 30, None, 0x100, thread=1, waited=True)
    [lock], deadlocks = harness.graphsh_json(t.save(trace, calls_end=50), "locks; deadlocks")
    assert (lock["hold_ns"], lock["wait_ns"], deadlocks) == (40_000, 20_000, [])


@pytest.mark.parametrize("held_before", [True, False])
def test_an_outer_lock_counts_though_it_was_taken_before_the_recording(trace, held_before):
    outer, a, b = 0x100, 0x200, 0x300
    t = Trace()
    calls = [("lock", a, 0), ("lock", b, 0), ("unlock", b, 0), ("unlock", a, 0),
             *[("unlock", outer, 0)] * held_before,
             ("lock", outer, 1), ("lock", b, 1), ("lock", a, 1),
             ("unlock", a, 1), ("unlock", b, 1), ("unlock", outer, 1)]
    for time, (name, on, thread) in enumerate(calls, 10):
        t.call("", name, time, time, on, thread=thread)
    [found] = harness.graphsh_json(t.save(trace), "deadlocks")
    # These locks lie in no module and were never initialised, so their addresses prove little.
    assert [(one["kind"], one["doubtful"], one["gated"]) for one in found] == [
        ("order", True, held_before)]
    text = harness.graphsh(trace, "-e", "deadlocks").stdout
    assert "Doubtful: no recorded call initialised or destroyed lock in" in text
    harness.graphsh(trace, "-e", "check deadlocks --as-recorded", status=0 if held_before else 1)
