"""The figures of `locks` and `lock`."""

from pathlib import Path

import pytest

import harness
import servers
from harness import recorder
from causes.made_up import Trace

KNOWN = Path(__file__).parent / "programs/known.c"
GDB_LOG = harness.ROOT / "tests/data/two-threads.gdb.txt"
NAP_NS = 30_000_000


def by_name(trace, commands):
    return {lock["name"]: lock for lock in harness.graphsh_json(trace, commands)[-1]}


def fields(lock, names):
    return tuple(lock[name] for name in names.split())


@pytest.fixture(scope="module")
def known(program, tmp_path_factory):
    trace = tmp_path_factory.mktemp("known") / "known.heddle"
    harness.record(trace, program(KNOWN))
    return trace


def test_counts_and_times_are_those_of_the_program(known):
    locks = by_name(known, "locks")
    assert {name: fields(lock, "acquired contended failed retaken all_threads")
            for name, lock in locks.items()} == {
        "counted": (301, 0, 0, 0, 2), "fought": (2, 1, 0, 0, 2), "tried": (1, 1, 2, 0, 2),
        "table": (2, 0, 0, 0, 2), "waited_with": (2, 0, 0, 1, 1)}
    assert 2 * NAP_NS <= locks["fought"]["wait_ns"] and 3 * NAP_NS <= locks["fought"]["hold_ns"]
    assert 0 < locks["tried"]["wait_ns"] < locks["tried"]["hold_ns"]
    assert [(function["name"], function["acquired"]) for function in locks["counted"]["functions"]
            ] == [("::count_often", 300), ("::count_once", 1)]
    assert fields(locks["counted"], "wait_ns threads libraries shared") == (
        0, [2, 1], ["known"], False)
    assert list(locks)[2:] == ["counted", "table", "waited_with"]


def test_only_the_members_count(known):
    [(name, lock)] = by_name(known, "put count_once D; forward D G; locks D").items()
    assert (name, *fields(lock, "acquired threads all_threads")) == ("counted", 1, [1], 2)
    said = harness.graphsh(known, "-e", "put main D; locks D").stdout
    assert said.startswith("No member was seen to take a lock.") and "--lock-at" in said


def test_one_lock_is_shown_by_id_name_or_glob(known):
    lock = by_name(known, "locks")["counted"]
    words = (lock["id"], "counted", "cou*")
    assert [by_name(known, f"lock {word}") for word in words] == [{"counted": lock}] * 3
    rows = map(str.split, harness.graphsh(known, "-e", "lock counted").stdout.splitlines())
    assert [(row[0], row[-2]) for row in rows if row[-1:] in (["known"], ["(known)"])] == [
        ("300", "::count_often"), ("1", "::count_once"), ("200", "t2"), ("101", "t1")]
    assert harness.graphsh(known, "-e", "lock t*").stdout.startswith("2 locks that match t*")
    assert "No member" in harness.graphsh(known, "-e", "lock 99999999999").stdout


def test_times_are_exact_and_a_condition_wait_releases_its_mutex(trace):
    condition, mutex = 0x1000, 0x2000
    t = Trace()
    for name, time in ("lock", 10), ("lock", 12), ("unlock", 14), ("unlock", 150):
        t.call("first", name, time, time, mutex)
    t.call("first", "cond_wait", 30, 100, condition, argument=mutex)
    t.call("second", "lock", 20, 31, mutex, thread=1, waited=True)
    t.call("second", "unlock", 40, 40, mutex, thread=1)
    [[lock]] = harness.graphsh_json(t.save(trace), "locks")
    assert fields(lock, "acquired retaken contended wait_ns hold_ns max_hold_ns") == (
        4, 1, 1, 11_000, 20_000 + 9_000 + 50_000, 50_000)


@pytest.mark.parametrize("command", ["locks", "lock 0", "deadlocks"])
def test_input_without_lock_addresses_is_refused(command):
    result = harness.graphsh(GDB_LOG, "--json", "-e", command, status=2)
    assert result.stdout == "" and "no lock addresses" in result.stderr


def test_input_that_has_them_in_part_says_so(program, known, trace):
    assert "threads are left out" in harness.graphsh(known, GDB_LOG, "-e", "locks").stderr
    harness.record(trace, program(KNOWN), flags=("--watch", "thread"))
    assert "--watch" in harness.graphsh(trace, "-e", "deadlocks", status=2).stderr


def check_server(trace):
    """Returns the table."""
    text = harness.graphsh(trace, "-e", "locks; deadlocks").stdout
    assert "Found 0 deadlocks, and 0 lock orders" in text
    assert max(map(len, text.splitlines())) <= 100 and len(text.splitlines()) < 50
    return text


def test_a_request_to_omniorb_shares_the_transport_lock(tmp_path, trace):
    with servers.sample("hello", tmp_path, *servers.OMNIORB_POOL, under=recorder(trace)) as sample:
        sample.ask(10, quit=True)
    assert "* omni::omniTransportLock" in check_server(trace)
    [requests] = harness.graphsh_json(trace, "requests")
    everything, followed = by_name(trace, "locks"), by_name(trace, "follow 5 R; locks R")
    lock = followed["omni::omniTransportLock"]
    assert fields(lock, "shared requests libraries") == (True, len(requests), ["libomniORB4"])
    assert 0 < lock["acquired"] < everything[lock["name"]]["acquired"] / 5
    assert "omniIOR::lock" in everything.keys() - followed.keys()


def test_ice_has_no_deadlocks(tmp_path, trace):
    with servers.sample("ice", tmp_path, "--Ice.ThreadPool.Server.Size=3",
                        under=recorder(trace)) as sample:
        sample.ask(10, quit=True)
    assert "(libIce" in check_server(trace)


def test_memcached_shares_the_lock_of_an_item_only_between_requests_for_it(tmp_path, trace):
    with servers.memcached(tmp_path, under=recorder(trace)) as server:
        with servers.MemcachedClient(server.port) as client:
            for key in "twice", "twice", "once":
                assert client.get(key) is None
        harness.stop(server.process)
    assert "×" in check_server(trace)
    twice, once = (by_name(trace, f"follow {request} R; locks R") for request in (1, 2))
    assert [fields(twice[name], "requests shared") for name in twice.keys() - once.keys()] == [
        (2, True)]
    assert [fields(once[name], "requests shared") for name in once.keys() - twice.keys()] == [
        (1, False)]


def test_a_wait_is_without_the_stalls_of_all_the_holders_ahead_of_it(trace):
    mutex, waiters, t = 0x1000, 50, Trace()
    t.call("first", "lock", 1, 1, mutex)
    t.call("first", "unlock", 100, 100, mutex)
    for turn in range(waiters):
        taken = 101 + 10 * turn
        t.call("waiter", "lock", 50, taken, mutex, thread=turn + 1, waited=True)
        t.stall(taken + 2, taken + 5, thread=turn + 1)
        t.call("waiter", "unlock", taken + 9, taken + 9, mutex, thread=turn + 1)
    [[lock]] = harness.graphsh_json(t.save(trace), "locks")
    assert fields(lock, "wait_ns hold_ns") == (
        1000 * sum(51 + 7 * turn for turn in range(waiters)), 1000 * (99 + 6 * waiters))


def test_more_locks_than_two_bytes_can_number_stay_apart(trace):
    t, count = Trace(), 66_000
    stack = t.new_stack(("main",))
    for time, index in enumerate([*range(count), 0, 300, count - 1], 1):
        t.call(stack, "lock", time, time, 0x1000 + 64 * index)
    rows = harness.graphsh(t.save(trace), "-e", "lock 0; lock 1; lock 300; lock 65999").stdout
    assert [line.split()[1] for line in rows.splitlines() if line.startswith("acquired   ")] == [
        "2,", "1,", "2,", "2,"]
