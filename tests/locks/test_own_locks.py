"""--lock-at and lock files make a program's own functions a lock."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

import harness
from attach.attached import attaching

PROGRAMS = Path(__file__).parent / "programs"
KINDS = pytest.mark.parametrize("kind", ["spin", "futex", "mutex", "semaphore"])
HOLD_NS, ROUNDS = 50_000_000, 100
INNER_CALLS = {"::futex", "::sem_wait", "::sem_post", "::pthread_mutex_lock",
               "::pthread_mutex_unlock"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return harness.compile_program(PROGRAMS / "own_locks.c", tmp_path_factory.mktemp("c") / "own")


@pytest.fixture(scope="module")
def abseil(tmp_path_factory):
    return harness.compile_program(PROGRAMS / "abseil.cpp", tmp_path_factory.mktemp("c") / "absl")


def lock_at(kind):
    return "--lock-at", f"{kind}_take,{kind}_give"


def ask(folder, command, commands, flags=()):
    harness.record(folder / "trace", *command, flags=flags)
    return harness.graphsh_json(folder / "trace", commands)


def longest_awake_ns(folder, sleeps):
    """The longest that any thread went without being in a call whose name matches `sleeps`."""
    calls, lengths = harness.calls(folder / "trace"), []
    for thread in {call["thread"] for call in calls}:
        own = [call for call in calls if call["thread"] == thread]
        times = sorted([own[0]["start_ns"], max(call["end_ns"] or call["start_ns"] for call in own),
                        *(call[edge] for call in own if re.search(sleeps, call["name"])
                          for edge in ("start_ns", "end_ns"))])
        lengths += [end - start for start, end in zip(times[::2], times[1::2])]
    return max(lengths)


def names_in(members):
    return {row["name"] for row in members}


def links(members, reasons):
    """Pairs of the calls' functions, cause first."""
    name = {row["id"]: row["name"].rpartition("::")[2] for row in members}
    return [(name[row["cause"]], name[row["effect"]]) for row in reasons]


@KINDS
@pytest.mark.parametrize("scenario", ["contend", "fork"])
def test_only_the_call_that_found_the_lock_taken_waited(program, tmp_path, kind, scenario):
    [lock], members, reasons = ask(tmp_path, [program, kind, scenario],
                                   f"locks; list G; why {kind}_take", lock_at(kind))
    assert (lock["acquired"], lock["contended"], len(lock["threads"])) == (ROUNDS + 2, 1, 2)
    assert lock["wait_ns"] >= 0.9 * HOLD_NS and lock["max_hold_ns"] >= 0.9 * HOLD_NS
    assert len(lock["pids"]) == (2 if scenario == "fork" else 1)
    assert scenario == "fork" or lock["name"].startswith("first_lock")
    assert not names_in(members) & INNER_CALLS
    assert links(members, reasons).count((f"{kind}_give", f"{kind}_take")) == 1


@KINDS
def test_opposite_orders_are_a_possible_deadlock(program, tmp_path, kind):
    [[found]] = ask(tmp_path, [program, kind, "orders"], "deadlocks", lock_at(kind))
    assert (found["kind"], len(found["locks"])) == ("order", 2)


@KINDS
def test_threads_that_wait_for_each_other_are_a_deadlock(program, tmp_path, kind):
    [found] = ask(tmp_path, [program, kind, "hang"], "deadlocks", lock_at(kind))
    assert [(row["kind"], len(row["edges"])) for row in found if row["actual"]] == [("cycle", 2)]


@pytest.mark.parametrize("scenario", ["inlined-release", "inlined-acquire", "inlined-both"])
def test_calls_that_were_inlined_make_no_hold_wait_or_deadlock(program, tmp_path, scenario):
    locks, deadlocks = ask(tmp_path, [program, "spin", scenario], "locks; deadlocks",
                           lock_at("spin"))
    assert len(locks) == 2 and deadlocks == []
    awake_ns = longest_awake_ns(tmp_path, "usleep")
    assert all(lock["contended"] == 0 and lock["max_hold_ns"] <= awake_ns for lock in locks)


def test_an_acquire_is_no_part_of_the_release_that_its_caller_jumped_to(program, tmp_path):
    [[lock]] = ask(tmp_path, [program, "futex", "jumps"], "locks", lock_at("futex"))
    assert lock["acquired"] == ROUNDS


def test_a_wake_up_is_part_of_the_release_that_slept_before_it(program, tmp_path):
    [members] = ask(tmp_path, [program, "futex", "back-off"], "list G",
                    ("--lock-at", "futex_take,give_after_sleep"))
    assert names_in(members) & {"::usleep", "::futex"} == {"::usleep"}


def test_an_attach_finds_the_lock_too(program, tmp_path):
    with harness.started(program, "futex", "serve", stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with attaching(process.pid, tmp_path / "trace", *lock_at("futex")) as recorder:
            print(file=process.stdin, flush=True)
            process.stdout.readline()
            assert harness.stop(recorder, signal.SIGINT) == 0
    [[lock]] = harness.graphsh_json(tmp_path / "trace", "locks")
    assert (lock["name"], lock["acquired"]) == ("first_lock.word", ROUNDS)


def test_a_lock_file_describes_a_try(program, tmp_path):
    (tmp_path / "own.locks").write_text("# Mine\ntry spin_try returns-zero\nrelease spin_give\n")
    [[lock]] = ask(tmp_path, [program, "spin", "try"], "locks",
                   ("--lock-file", tmp_path / "own.locks"))
    assert (lock["acquired"], lock["failed"], lock["contended"]) == (1, 1, 0)


@pytest.mark.parametrize("flags, message", [
    (("--lock-at", "take"), "needs two functions"),
    (("--lock-at", "a,b,c"), "needs two functions"),
    (("--lock-at", "same,same"), "needs two functions"),
    (("--lock-at", "/(/,give"), "needs two functions"),
    (("--lock-at", "a,b", "--watch", "socket"), "need the group lock"),
    (("--lock-file", "absent.locks"), "cannot read absent.locks"),
    (("--lock-file", "."), "is not a lock file"),
])
def test_a_bad_option_is_refused(tmp_path, flags, message):
    assert message in harness.record(tmp_path / "t", "true", flags=flags, status=125).stderr


@pytest.mark.parametrize("line, message", [
    ("grab take", "cannot begin with 'grab'"),
    ("acquire", "needs the pattern"),
    ("release give shared", "'shared' does not apply"),
    ("names Lock", "needs a prefix and a table"),
    ("acquire 'take", "quote"),
])
def test_a_bad_line_is_refused_with_its_number(tmp_path, line, message):
    (tmp_path / "own.locks").write_text(f"\n{line}\n")
    said = harness.record(tmp_path / "t", "true", flags=("--lock-file", tmp_path / "own.locks"),
                          status=125).stderr
    assert "own.locks:2: " in said and message in said


def test_a_pattern_that_matches_nothing_is_reported(program, tmp_path):
    said = harness.record(tmp_path / "t", program, "spin", "try",
                          flags=("--lock-at", "Map<int, int>::lock,spin_give")).stderr
    assert "'Map<int, int>::lock' matched no function" in said


def table_mutex(locks):
    [lock] = [lock for lock in locks if lock["name"].startswith("table_mutex")]
    return lock


def test_abseils_readers_share_a_mutex_and_its_writer_waits(abseil, tmp_path):
    locks, members = ask(tmp_path, [abseil, "readers"], "locks; list G")
    lock = table_mutex(locks)
    assert (lock["acquired"], lock["failed"], lock["contended"]) == (4, 1, 1)
    assert [row["name"] for row in lock["functions"] if row["contended"]] != ["::read_table"]
    assert "::futex" not in names_in(members)


@pytest.mark.parametrize("way, acquired, link", [("condition", 3, ("Signal", "WaitCommon")),
                                                 ("await", 3, ("Unlock", "AwaitCommon")),
                                                 ("when", 2, ("Unlock", "LockWhen"))])
def test_abseils_waits_do_not_hold_the_mutex(abseil, tmp_path, way, acquired, link):
    locks, members, reasons = ask(tmp_path, [abseil, way], "locks; list G; why absl::*")
    lock = table_mutex(locks)
    assert (lock["acquired"], lock["retaken"], lock["contended"]) == (acquired, 1, 0)
    assert 0 < lock["max_hold_ns"] <= longest_awake_ns(tmp_path, f"sleep|join|{link[1]}")
    former_names = {"LockWhenCommon": "LockWhen", "unlock": "Unlock"}
    assert link in [tuple(former_names.get(name, name) for name in pair)
                    for pair in links(members, reasons)]


def test_abseils_wait_to_read_takes_the_mutex_for_reading(abseil, tmp_path):
    locks, = ask(tmp_path, [abseil, "read-when"], "locks")
    lock = table_mutex(locks)
    assert (lock["acquired"], lock["retaken"]) == (3, 1)
    assert lock["max_hold_ns"] >= HOLD_NS


@pytest.mark.parametrize("flags", [("--no-default-locks",), ("--watch", "thread")])
def test_the_defaults_can_be_left_out(abseil, tmp_path, flags):
    harness.record(tmp_path / "trace", abseil, "readers", flags=flags)
    assert "Mutex" not in " ".join(call["name"] for call in harness.calls(tmp_path / "trace"))
