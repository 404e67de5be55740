"""That a lock is shared is said only on evidence, which an address alone is not."""

import re
from pathlib import Path

import pytest

import harness
from causes.made_up import Trace

OWN_MUTEXES = Path(__file__).parent / "programs/own_mutexes.cpp"
REQUESTS = 4
A, B, CONDITION = 0x1000, 0x2000, 0x3000


@pytest.fixture(scope="module")
def served(program, tmp_path_factory):
    trace = tmp_path_factory.mktemp("served") / "served.heddle"
    harness.record(trace, program(OWN_MUTEXES))
    return trace


def test_a_static_or_initialised_lock_is_shared_and_a_reused_address_is_not(served):
    locks = harness.graphsh_json(served, "follow 1 R; locks R")[-1]
    assert {lock["name"]: (lock["shared"], lock["may_be_several"], lock["all_threads"])
            for lock in locks} == {"global": (True, False, REQUESTS),
                                   "lock in make_initialised": (True, False, REQUESTS),
                                   "lock in use_own": (False, True, 1)}
    table = harness.graphsh(served, "-e", "locks").stdout
    assert "* global" in table and "? lock in use_own" in table and "? Its address may" in table
    detail = harness.graphsh(served, "-e", 'lock "lock in use_own"').stdout
    assert f"{REQUESTS} at this address, not known to share one lock" in detail


def test_a_picture_says_shared_only_of_those(served, tmp_path):
    harness.graphsh(served, "-e", "follow 1 R; render R page.svg --view sequence", cwd=tmp_path)
    uses = re.findall(r">(1× by [^<]*)</text>", (tmp_path / "page.svg").read_text())
    assert [use.endswith(f"shared with {REQUESTS - 1} other threads") for use in uses] == [
        True, True, False]


def hold(t, label, lock, start, end, thread):
    t.call(label, "lock", start, start, lock, thread=thread)
    t.call(label, "unlock", end, end, lock, thread=thread)


def in_turn(t):
    hold(t, "other", A, 10, 20, 1)
    hold(t, "own", A, 30, 40, 0)


def contended(t):
    hold(t, "other", A, 10, 20, 1)
    t.call("own", "lock", 15, 21, A, waited=True)
    t.call("own", "unlock", 40, 40, A)


def within_a_condition_wait(t, end=50):
    t.call("other", "lock", 10, 10, A, thread=1)
    t.call("other", "cond_wait", 20, end, CONDITION, argument=A, thread=1)
    hold(t, "own", A, 30, 40, 0)


def within_an_endless_wait(t):
    within_a_condition_wait(t, None)


def contended_earlier(t):
    hold(t, "other", A, 10, 20, 1)
    t.call("other", "lock", 15, 21, A, thread=2, waited=True)
    t.call("other", "unlock", 25, 25, A, thread=2)
    hold(t, "own", A, 30, 40, 0)


@pytest.mark.parametrize("scene, threads", [
    (in_turn, 1), (contended, 2), (within_a_condition_wait, 2), (within_an_endless_wait, 2),
    (contended_earlier, 1)])
def test_uses_that_overlap_are_of_one_lock(trace, scene, threads):
    t = Trace()
    scene(t)
    [lock] = harness.graphsh_json(t.save(trace), "put own D; forward D G; locks D")[-1]
    assert lock["all_threads"] == threads


def test_a_row_does_not_count_the_threads_of_its_namesakes(trace):
    t = Trace()
    for thread, lock in enumerate([A, B, CONDITION]):
        hold(t, (f"caller{thread}", "take"), lock, 10 + thread, 20 + thread, thread)
    text = harness.graphsh(t.save(trace), "-e", "put caller0 D; forward D G; locks D").stdout
    assert re.search(r" 1 +\? lock in take\n", text) and " of 3" not in text


def nest(t, outer, inner, start, thread):
    hold(t, "outer", outer, start, start + 3, thread)
    hold(t, "inner", inner, start + 1, start + 2, thread)


@pytest.mark.parametrize("waiters", [0, 1, 2])
def test_a_cycle_is_certain_only_if_each_address_is_known_to_be_one_lock(trace, waiters):
    t = Trace()
    nest(t, A, B, 10, 0)
    nest(t, B, A, 20, 1)
    for thread, lock in list(enumerate([A, B], 2))[:waiters]:
        t.call("", "lock", 5, 5, lock, thread=thread)
        t.call("", "cond_wait", 6, None, CONDITION + lock, argument=lock, thread=thread)
    is_certain = waiters == 2
    [[cycle]] = harness.graphsh_json(t.save(trace), "deadlocks")
    assert cycle["doubtful"] != is_certain
    text = harness.graphsh(trace, "-e", "deadlocks").stdout
    assert f"and {int(is_certain)} lock order" in text
    result = harness.graphsh(trace, "-e", "check deadlocks", status=1 if is_certain else 2)
    assert ("address may have been reused" in result.stderr) != is_certain
    harness.graphsh(trace, "-e", "check deadlocks --as-recorded", status=1)


def save_gated_cycle(trace, gate_known_until, ungated_too=False):
    """Two threads take A and B in opposite orders under a gate, from time 10 and from time 50."""
    t, gate = Trace(), 0x8000
    for start in 10, 50:
        for thread, (outer, inner) in enumerate([(A, B), (B, A)]):
            begin = start + 10 * thread
            hold(t, "gate", gate, begin, begin + 5, thread)
            nest(t, outer, inner, begin + 1, thread)
    if ungated_too:
        nest(t, B, A, 80, 1)
    for thread, (lock, end) in enumerate([(A, None), (B, None), (gate, gate_known_until)], 2):
        t.call("", "lock", 5, 5, lock, thread=thread)
        t.call("", "cond_wait", 6, end, CONDITION + lock, argument=lock, thread=thread)
        if end:
            t.call("", "unlock", end, end, lock, thread=thread)
    t.save(trace)


@pytest.mark.parametrize("known_until", [7, 40])
def test_an_outer_lock_that_may_be_several_does_not_excuse_a_cycle(trace, known_until):
    save_gated_cycle(trace, known_until)
    [[cycle]] = harness.graphsh_json(trace, "deadlocks")
    assert cycle["doubtful"] and cycle["gated"]
    assert "did not keep the threads apart" in harness.graphsh(trace, "-e", "deadlocks").stdout
    assert "outer lock" in harness.graphsh(trace, "-e", "check deadlocks", status=2).stderr
    assert "outer lock" in harness.graphsh(trace, "-e", "check deadlocks --as-recorded").stdout


def test_an_outer_lock_that_is_known_to_be_one_excuses_a_cycle(trace):
    save_gated_cycle(trace, None)
    harness.graphsh(trace, "-e", "check deadlocks")


def test_a_cycle_that_also_occurs_outside_the_outer_lock_is_certain(trace):
    save_gated_cycle(trace, 7, ungated_too=True)
    [[cycle]] = harness.graphsh_json(trace, "deadlocks")
    assert not cycle["doubtful"]
    harness.graphsh(trace, "-e", "check deadlocks", status=1)


@pytest.mark.parametrize("both_nest", [True, False])
def test_old_traces_do_not_pass_a_check_for_what_they_could_not_see(tmp_path, both_nest):
    first, second = Trace(pid=10), Trace(pid=20)
    nest(first, A, B, 10, 0)
    if both_nest:
        nest(second, B, A, 20, 0)
    else:
        hold(second, "", A, 20, 30, 0)
    traces = first.save(tmp_path / "1.heddle"), second.save(tmp_path / "2.heddle")
    result = harness.graphsh(*traces, "-e", "check deadlocks", status=2 * both_nest)
    assert ("too old to tell shared memory" in result.stderr) == both_nest
    assert ("too old" in harness.graphsh(*traces, "-e", "deadlocks").stderr) == both_nest
