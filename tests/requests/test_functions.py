"""requestAt, on made-up traces. Times are microseconds."""

import json

import pytest

import harness
from causes.made_up import Trace

QUEUE, WORK, DONE, DATA = 64, 128, 192, 256


def ask(folder, commands, *traces):
    files = [trace.save(folder / f"{number}.heddle") for number, trace in enumerate(traces)]
    result = harness.graphsh(*files, "--json", "-e", commands)
    return [json.loads(line) for line in result.stdout.splitlines()]


def hold(t, stack, time, lock, thread=0):
    t.call(t.same_stack(*stack), "lock", time, time, lock, thread=thread)
    t.call(t.same_stack(*stack), "unlock", time + 2, time + 2, lock, thread=thread)


@pytest.fixture
def handled():
    """Three calls of 100 microseconds, each with one lock, and another lock between them."""
    t = Trace()
    for at in (1000, 2000, 3000):
        t.probed(("main", "handle"), at, at + 100)
        hold(t, ("main", "handle"), at + 10, DATA)
        hold(t, ("main", "tidy"), at + 200, QUEUE)
    return t


def test_each_call_is_a_request_from_its_entry_to_its_return(handled, tmp_path):
    requests, members, steps = ask(
        tmp_path, "requestAt handle; requests; follow 1 R; list R; critical 1", handled)
    assert [(row["operation"], row["start_ns"], row["duration_ns"], row["bound"], row["doubts"])
            for row in requests] == [("handle", at * 10**6, 100_000, None, []) for at in (1, 2, 3)]
    assert [row["name"] for row in members] == ["main", "handle", "lock", "unlock"]
    assert [(step["state"], step["duration_ns"], step["watched"]) for step in steps] == [
        ("running", 100_000, "handle")]


def test_locks_and_budgets_count_by_those_requests(handled, tmp_path):
    [locks] = ask(tmp_path, "requestAt handle; locks", handled)
    assert sorted(row["requests"] for row in locks) == [0, 3]
    check = "requestAt handle; check locks G --per request <= "
    harness.graphsh(tmp_path / "0.heddle", "-e", check + "1")
    harness.graphsh(tmp_path / "0.heddle", "-e", check + "0.9", status=1)


def test_a_compared_file_has_the_same_kind_of_requests(handled, tmp_path):
    other = Trace()
    for at in range(1000, 7000, 1000):
        other.probed(("main", "handle"), at, at + 100)
    result = harness.graphsh(handled.save(tmp_path / "a.heddle"), "-e", "requestAt handle; "
                             f"diff G {other.save(tmp_path / 'b.heddle')} --per request")
    assert "(3 requests), 1 after (6)" in result.stderr


def test_undo_and_no_pattern_go_back_to_messages(handled, tmp_path):
    listings = ask(tmp_path, "requestAt handle; requests; undo; requests; requestAt handle; "
                             "requestAt; requests", handled)
    assert list(map(len, listings)) == [3, 0, 0]


def test_the_advice_names_request_at_and_a_wrong_name_is_an_error(handled, tmp_path):
    file = handled.save(tmp_path / "t.heddle")
    assert "--at FUNCTION and then requestAt" in harness.graphsh(file, "-e", "requests").stderr
    assert "'nothing'" in harness.graphsh(file, "-e", "requestAt nothing", status=2).stderr


def test_a_function_that_was_only_seen_on_stacks_has_a_lower_bound(handled, tmp_path):
    [requests] = ask(tmp_path, "requestAt tidy; requests", handled)
    assert [(row["duration_ns"], row["bound"]) for row in requests] == [(2000, "lower")] * 3
    assert all("only seen on stacks" in row["doubts"][0] for row in requests)
    ask(tmp_path, f"explain {tmp_path}/p.svg --at tidy", handled)
    assert "served in at least 2" in (tmp_path / "p.svg").read_text()


def test_a_nested_match_is_a_child_that_its_parent_follows(tmp_path):
    t = Trace()
    t.probed(("main", "handle"), 10, 100)
    t.probed(("main", "handle", "handle"), 20, 50)
    hold(t, ("main", "handle", "handle"), 30, DATA)
    requests, members, steps = ask(
        tmp_path, "requestAt handle; requests; follow 0 R; list R; critical 0", t)
    assert [(row["parent"], row["duration_ns"]) for row in requests] == [
        (None, 90_000), (0, 30_000)]
    assert "lock" in [row["name"] for row in members]
    assert sum(step["duration_ns"] for step in steps) == 90_000


def test_coroutines_that_overlap_in_the_function_are_in_doubt_and_do_not_nest(tmp_path):
    t = Trace()
    t.probed(("coroutine", "handle"), 10, 100)
    t.probed(("coroutine", "handle"), 20, 100)
    t.probed(("coroutine", "handle"), 200, 300)
    requests, *_ = ask(tmp_path, f"requestAt handle; requests; export G {tmp_path}/e.json", t)
    assert [(len(row["doubts"]), row["parent"]) for row in requests] == [
        (1, None), (1, None), (0, None)]
    events = json.loads((tmp_path / "e.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "B"] == [
        "seen: coroutine", "seen: handle", "handle", "handle"]


def test_work_that_is_handed_to_a_worker_is_followed(tmp_path):
    t = Trace()
    take, add = t.same_stack("worker", "take"), t.same_stack("main", "handle", "add")
    for at in range(1000, 6000, 1000):
        t.call(take, "lock", at - 500, at - 500, QUEUE, thread=1)
        t.call(take, "cond_wait", at - 499, at + 20, WORK, argument=QUEUE, thread=1)
        t.probed(("main", "handle"), at, at + 200)
        t.call(add, "lock", at + 10, at + 10, QUEUE)
        t.call(add, "signal", at + 11, at + 11, WORK)
        t.call(add, "unlock", at + 12, at + 12, QUEUE)
        t.call(t.same_stack("main", "handle"), "sem_wait", at + 15, at + 160, DONE, waited=True)
        t.call(take, "unlock", at + 21, at + 21, QUEUE, thread=1)
        hold(t, ("worker", "job"), at + 50, DATA, thread=1)
        t.call(t.same_stack("worker", "finish"), "post", at + 150, at + 150, DONE, thread=1)
    requests, members, steps = ask(
        tmp_path, "requestAt handle; requests; follow 2 R; list R; critical 2", t)
    assert [(row["threads"], row["doubts"]) for row in requests] == [(2, [])] * 5
    assert [row["name"] for row in members].count("job") == 1
    assert max(steps, key=lambda step: step["duration_ns"])["thread"] != steps[0]["thread"]


def test_a_traced_backends_request_is_a_child(tmp_path):
    front, back = Trace(), Trace(pid=20)
    near = front.connect(10, "127.0.0.1:1", "127.0.0.1:2")
    far = back.accept(20, "127.0.0.1:2", "127.0.0.1:1")
    for at, caller in ((1000, "handle"), (2000, "probe"), (3000, "handle")):
        front.probed(("main", caller), at, at + 100)
        front.send(front.same_stack("main", caller), at + 10, near, 5)
        back.recv(back.same_stack("serve"), at + 20, far, 5)
        back.send(back.same_stack("serve"), at + 30, far, 7)
        front.recv(front.same_stack("main", caller), at + 40, near, 7)
    requests, members = ask(tmp_path, "requestAt handle; requests; follow 2 R; list R", front, back)
    assert [(row["pid"], row["parent"]) for row in requests] == [
        (10, None), (20, 0), (10, None), (20, 2)]
    assert "serve" in [row["name"] for row in members]
