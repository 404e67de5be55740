"""Lock orders that could deadlock, taken by threads that run one after another."""

import itertools
import json
import random
import re
from pathlib import Path

import pytest

import harness

PUPPET = Path(__file__).parent / "programs/puppet.c"
LOCKS_PER_CASE = 5

# Each case: the threads' scripts, and the cycles that they make.
CASES = {
    "two locks in both orders": (["l0 l1 u1 u0", "l1 l0 u0 u1"], ["m0 m1"]),
    "one order": (["l0 l1 u1 u0", "l0 l1 u0 u1"], []),
    "three locks": (["l0 l1 u1 u0", "l1 l2 u2 u1", "l2 l0 u0 u2"], ["m0 m1 m2"]),
    "three locks and two threads": (["l0 l1 u1 u0 l1 l2 u2 u1", "l2 l0 u0 u2", "l1 u1"], []),
    "a lock between the two": (["l0 l2 l1 u1 u2 u0", "l1 l0 u0 u1", "l2 u2"], ["m0 m1"]),
    "one thread": (["l0 l1 u1 u0 l1 l0 u0 u1", "l0 u0 l1 u1"], []),
    "one thread, and another": (["l0 l1 u1 u0 l1 l0 u0 u1", "l0 l1 u1 u0"], ["m0 m1"]),
    "an outer lock": (["l2 l0 l1 u1 u0 u2", "l2 l1 l0 u0 u1 u2"], []),
    "an outer lock, once forgotten": (
        ["l2 l0 l1 u1 u0 u2", "l2 l1 l0 u0 u1 u2 l1 l0 u0 u1"], ["m0 m1"]),
    "an outer lock given up early": (["l2 l0 l1 u1 u0 u2", "l2 l1 u2 l0 u0 u1"], ["m0 m1"]),
    "an outer lock that is tried": (["t2 l0 l1 u1 u0 u2", "t2 l1 l0 u0 u1 u2"], []),
    "an outer lock over two of three": (
        ["l3 l0 l1 u1 u0 u3", "l1 l2 u2 u1", "l3 l2 l0 u0 u2 u3"], []),
    "an outer lock that both read": (["r0 l0 l1 u1 u0 x0", "r0 l1 l0 u0 u1 x0"], ["m0 m1"]),
    "an outer lock that one writes": (["r0 l0 l1 u1 u0 x0", "w0 l1 l0 u0 u1 x0"], []),
    "the inner lock tried": (["l0 l1 u1 u0", "l1 t0 u0 u1"], []),
    "the outer lock tried": (["l0 l1 u1 u0", "t1 l0 u0 u1"], ["m0 m1"]),
    "a deadline": (["l0 l1 u1 u0", "l1 d0 u0 u1"], []),
    "readers alone": (["r0 r1 x1 x0", "r1 r0 x0 x1"], []),
    "one lock only read": (["r0 l0 u0 x0", "l0 r0 x0 u0"], []),
    "a reader and a writer": (["r0 l0 u0 x0", "l0 w0 x0 u0"], ["rw0 m0"]),
    "recursion": (["l0 l1 l0 u0 u1 u0", "l0 l1 u1 u0"], []),
    "a recursive lock still held": (["l0 l0 u0 l1 u1 u0", "l1 l0 u0 u1"], ["m0 m1"]),
    "hand over hand": (["l0 l1 u0 l2 u1 u2", "l2 l0 u0 u2", "l1 u1"], []),
    "a condition wait with the outer lock": (["l0 l1 c0 u1 u0", "l0 l1 u1 u0"], ["m0 m1"]),
    "a condition wait with the inner lock": (["l0 l1 c1 u1 u0", "l0 l1 u1 u0"], []),
    "an address used again": (["l0 l1 u1 u0", "l1 u1 n1", "l1 l0 u0 u1", "l1 u1"], []),
    "a forked child": (["l0 l1 u1 u0", "fl1 l0 u0 u1", "fl0 l1 u1 u0"], []),
}


def turned(cycle):
    first = cycle.index(min(cycle))
    return tuple(cycle[first:] + cycle[:first])


def deadlocks(puppet, trace, lines):
    harness.record(trace, puppet, input="".join(f"{line}\n" for line in lines))
    result = harness.graphsh(trace, "--json", "-e", "deadlocks")
    return json.loads(result.stdout), result.stderr


def cycles_of_each(puppet, trace, cases):
    """Plays all in one run, each with locks and stacks of its own."""
    def moved(index, script):
        script = re.sub(r"\d+", lambda n: str(int(n[0]) + index * LOCKS_PER_CASE), script)
        return re.sub("^f?", rf"\g<0>@{index % 100} ", script, count=1)

    found, notes = deadlocks(puppet, trace, [moved(index, script)
                                             for index, case in enumerate(cases)
                                             for script in case])
    assert notes == "" and all(cycle["kind"] == "order" for cycle in found)
    assert not any(cycle["doubtful"] for cycle in found)
    cycles = [[] for _ in cases]
    for cycle in found:
        locks = [re.match(r"(\w+)\[(\d+)]", name).groups() for name in cycle["locks"]]
        cycles[int(locks[0][1]) // LOCKS_PER_CASE].append(
            turned([f"{array}{int(n) % LOCKS_PER_CASE}" for array, n in locks]))
    return [sorted(own) for own in cycles]


def test_only_orders_that_could_block_each_other_are_reported(program, trace):
    found = cycles_of_each(program(PUPPET), trace, [scripts for scripts, _ in CASES.values()])
    assert dict(zip(CASES, found)) == {name: [turned(cycle.split()) for cycle in cycles]
                                       for name, (_, cycles) in CASES.items()}


def random_thread(rng):
    """A script, and each (locks held with their modes, lock asked for, mode) that it could block
    in."""
    words, held, asks = [], {}, []
    for _ in range(rng.randint(2, 7)):
        lock = rng.choice(["m0", "m1", "m2", "m3", "rw0", "rw1"])
        if lock in held:
            words.append(("u" if lock[0] == "m" else "x") + lock[-1])
            del held[lock]
        elif len(held) < 3:
            mode = rng.choice("lllltd" if lock[0] == "m" else "rrw")
            words.append(mode + lock[-1])
            if mode not in "td":
                asks.append((dict(held), lock, mode))
            held[lock] = mode
    words += [("u" if lock[0] == "m" else "x") + lock[-1] for lock in held]
    return " ".join(words), asks


def naive_cycles(threads):
    def clash(one, other):
        return (one, other) != ("r", "r")

    cycles = set()
    for size in range(2, len(threads) + 1):
        for group in itertools.combinations(threads, size):
            for asks in itertools.product(*group):
                if any(clash(a[lock], b[lock]) for (a, *_), (b, *_) in
                       itertools.combinations(asks, 2) for lock in a.keys() & b.keys()):
                    continue
                for ring in itertools.permutations(asks):
                    locks = [lock for _, lock, _ in ring]
                    if len(set(locks)) == size and all(
                            lock in held and clash(mode, held[lock])
                            for (_, lock, mode), (held, *_) in zip(ring, ring[1:] + ring)):
                        cycles.add(turned(locks))
    return sorted(cycles)


@pytest.mark.parametrize("seed", [1, 2])
def test_random_threads_give_the_cycles_of_a_naive_model(program, trace, seed):
    rng = random.Random(seed)
    cases = [[random_thread(rng) for _ in range(rng.randint(2, 5))] for _ in range(200)]
    expected = [naive_cycles([[ask for ask in asks if ask[0]] for _, asks in case])
                for case in cases]
    assert {len(cycle) for cycles in expected for cycle in cycles} >= {2, 3}
    assert cycles_of_each(program(PUPPET), trace,
                          [[script for script, _ in case] for case in cases]) == expected


def nested(*locks):
    return " ".join([f"l{n}" for n in locks] + [f"u{n}" for n in locks])


def test_a_long_ring_is_found_with_both_stacks_of_each_edge(program, trace):
    ring = random.Random(1).sample(range(500), 500)
    [cycle], notes = deadlocks(program(PUPPET), trace, map(nested, ring, ring[1:] + ring))
    assert (turned(cycle["locks"]), notes) == (turned([f"m[{n}]" for n in ring]), "")
    assert len({edge["thread"] for edge in cycle["edges"]}) == len(ring)
    for edge, following in zip(cycle["edges"], cycle["edges"][1:] + cycle["edges"]):
        assert edge["wanted"] == following["held"] and edge["held_call"] < edge["wanted_call"]
        for stack in edge["held_stack"], edge["wanted_stack"]:
            assert stack[-1] == "::pthread_mutex_lock" and "::perform" in stack


def all_pairs(count, *outer):
    return " ".join(nested(*outer, *pair) for pair in itertools.permutations(range(count), 2))


def test_a_dense_graph_under_one_outer_lock_is_harmless_and_searched_whole(program, trace):
    assert deadlocks(program(PUPPET), trace, [all_pairs(40, 99)] * 8) == ([], "")


def test_a_dense_graph_gives_its_shortest_cycles_and_says_where_it_stopped(program, trace):
    found, notes = deadlocks(program(PUPPET), trace, [all_pairs(20)] * 12)
    assert [len(cycle["locks"]) for cycle in found] == [2] * 100
    assert "more cycles are not listed" in notes
    assert re.search(r"cycles of \d or more locks may be missing", notes)


def test_a_thread_that_holds_too_many_locks_to_examine_is_mentioned(program, trace):
    found, notes = deadlocks(program(PUPPET), trace, [nested(*range(70))] * 2 + [nested(69, 0)])
    assert found == [] and "held over 64 locks: 10" in notes


def test_text_shows_cycles_from_the_same_stacks_once(program, trace):
    deadlocks(program(PUPPET), trace, [nested(0, 1), nested(1, 0), nested(2, 3), nested(3, 2)])
    text = harness.graphsh(trace, "-e", "deadlocks").stdout
    assert text.count("Lock order that could deadlock") == 1 and text.count("puppet.c:") >= 4
    assert "From the same stacks: m[2] → m[3]" in text
    assert text.endswith("Found 0 deadlocks, and 2 lock orders that could deadlock.\n")
