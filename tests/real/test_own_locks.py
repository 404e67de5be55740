"""The locks of PostgreSQL, gRPC and nginx are found without an option, under eight clients."""

import collections
import re

import harness
from attach.attached import attached
from real import own_locks
from real.own_locks import CLIENTS


def futex_users(said):
    """Other than Abseil's SpinLock, which is not watched, and sleeps if it is ever contended."""
    users = re.findall(r"(\S+) uses futexes", said.stdout + said.stderr)
    return set(users) - {"libabsl_spinlock_wait"}


def by_stem(locks, figure):
    sums = collections.Counter()
    for lock in locks:
        sums[lock["name"].partition(" #")[0]] += lock[figure]
    return sums


def test_postgresqls_lwlocks_are_contended_where_its_wait_events_say(tmp_path):
    trace, rounds = tmp_path / "trace", 40
    _, events = own_locks.postgresql(harness.recorder(trace), rounds)
    locks, deadlocks = harness.graphsh_json(trace, "locks; deadlocks")
    lwlocks = [lock for lock in locks if lock["name"].startswith("LWLock:")]
    assert all(lock["file"] for lock in lwlocks if len(lock["pids"]) > 1)
    # Each transaction gets an id, and that takes XidGen.
    assert by_stem(lwlocks, "acquired")["LWLock:XidGen"] >= CLIENTS * rounds
    contended = by_stem(lwlocks, "contended")
    # A backend reports its wait before it sleeps, and may be woken before it does.
    explained = sum(count for event, count in events.items() if contended[f"LWLock:{event}"])
    assert explained >= 0.9 * events.total() and contended.total() > 0
    assert [found for found in deadlocks if found["actual"]] == []
    # A backend sleeps on its semaphore, but the trace shows that as the wait for the lock.
    [beneath] = harness.graphsh_json(trace, "callees LWLockAcquire")
    assert [row for row in beneath if row["name"] == "::sem_wait"] == []


def test_a_grpc_calls_page_shows_the_locks_that_it_held(tmp_path):
    trace, page = tmp_path / "trace", tmp_path / "page.svg"
    own_locks.grpc_echo(harness.recorder(trace), 10)
    said = harness.graphsh(trace, "-e", f"locks; explain {page}")
    assert futex_users(said) == set()
    assert "shared with" in page.read_text() and "no lock" not in page.read_text().lower()
    locks, deadlocks = harness.graphsh_json(trace, "locks; deadlocks")
    assert sum(lock["shared"] for lock in locks) > 1 and deadlocks == []
    recorded = sum(call["name"].endswith("Mutex::Lock") and call["result"] == 0
                   for call in harness.calls(trace))
    [members] = harness.graphsh_json(trace, "list G")
    assert sum(row["name"].endswith("Mutex::Lock") for row in members) >= recorded
    assert [lock for lock in locks if lock["acquired"] > 10 and lock["hold_ns"] == 0] == []


def test_waits_that_began_before_an_attach_are_not_taken_for_unknown_locks(tmp_path):
    trace = tmp_path / "trace"
    own_locks.grpc_echo((), 5, lambda pid: attached(pid, trace))
    said = harness.graphsh(trace, "-e", "locks")
    assert "libgrpc" in said.stdout and futex_users(said) == set()


def test_nginxs_workers_share_the_mutex_of_a_zone(tmp_path):
    trace, rounds = tmp_path / "trace", 25
    own_locks.nginx(harness.recorder(trace), rounds)
    [locks] = harness.graphsh_json(trace, "locks")
    [zone] = [lock for lock in locks if lock["file"]]
    assert zone["requests"] == CLIENTS * rounds and len(zone["pids"]) > 2 and zone["hold_ns"] > 0
