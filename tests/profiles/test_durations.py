"""Watched calls with ends, on made-up traces. Times are microseconds."""

import json
import re

import pytest

import harness
from causes.made_up import Trace


def ask(trace, folder, commands):
    result = harness.graphsh(trace.save(folder / "t.heddle"), "--json", "-e", commands)
    return [json.loads(line) for line in result.stdout.splitlines()]


def paths(trace, folder):
    """Each invocation's chain of callers, in order."""
    chains = {}
    for row in ask(trace, folder, "list G")[0]:
        chains[row["id"]] = (*chains.get(row["caller"], ()), row["name"])
    return ["/".join(chain) for chain in chains.values()]


def times(trace, folder):
    return {row["name"]: row for row in ask(trace, folder, "top --by time")[0]}


def lock(trace, stack, time):
    trace.call(trace.same_stack(*stack), "lock", time, time, 64)


def test_two_calls_in_a_row_are_two_invocations(tmp_path):
    t = Trace()
    t.probed(("main", "f"), 10, 20)
    t.probed(("main", "f"), 30, 40)
    assert paths(t, tmp_path) == ["main", "main/f", "main/f"]


def test_a_later_stack_is_not_put_beneath_a_call_that_has_returned(tmp_path):
    t = Trace()
    t.probed(("main", "f"), 10, 20)
    lock(t, ("main", "f"), 15)
    lock(t, ("main", "f"), 25)
    assert paths(t, tmp_path) == ["main", "main/f", "main/f/lock", "main/f", "main/f/lock"]


def test_tail_calls_lie_beneath_the_function_that_jumped(tmp_path):
    t = Trace()
    t.probed(("main", "a"), 10, 50)
    t.probed(("main", "b"), 20, 50, tail=True)
    t.probed(("main", "c"), 30, 50, tail=True)
    lock(t, ("main", "c"), 40)
    t.probed(("main", "d"), 60, 70)
    assert paths(t, tmp_path) == ["main", "main/a", "main/a/b", "main/a/b/c", "main/a/b/c/lock",
                                  "main/d"]
    assert [times(t, tmp_path)[name]["self"] for name in "abc"] == [10_000, 10_000, 20_000]


def test_a_boundary_that_a_function_jumps_to_lies_beneath_it_and_bounds_it(tmp_path):
    t = Trace()
    t.probed(("main", "wait"), 10, 900, bound=True)
    t.call(t.same_stack("main"), "poll", 20, 50, 0)
    t.call(t.same_stack("main"), "poll", 60, 70, 0)
    assert paths(t, tmp_path) == ["main", "main/wait", "main/wait/poll", "main/poll"]
    assert times(t, tmp_path)["wait"]["total"] == 40_000


def test_recursion_counts_once_and_a_wait_has_its_own_time(tmp_path):
    t = Trace()
    t.probed(("main", "f"), 100, 200)
    t.probed(("main", "f", "f"), 110, 180)
    t.call(t.same_stack("main", "f", "f"), "poll", 120, 150, 0)
    rows = times(t, tmp_path)
    assert (rows["f"]["total"], rows["f"]["self"], rows["poll"]["self"]) == (
        100_000, 70_000, 30_000)
    assert rows["f"]["total_bound"] is None and rows["main"]["total_bound"] == "lower"
    waits = {row["name"]: row["self"] for row in ask(t, tmp_path, "top --by wait")[0]}
    assert (waits["f"], waits["poll"]) == (0, 30_000)


def test_a_wait_that_outlasts_the_program_is_not_its_callers_own_time(tmp_path):
    t = Trace()
    t.probed(("main", "idle"), 10, 900, bound=True)
    t.call(t.same_stack("main", "idle"), "poll", 20, None, 0)
    rows = times(t, tmp_path)
    assert (rows["idle"]["self"], rows["poll"]["self"]) == (10_000, 880_000)
    assert rows["poll"]["total_bound"] == "upper"


@pytest.fixture
def bounded():
    """The recorder bounds `thrower` by the next probe, but a lock shows it over sooner."""
    t = Trace()
    t.probed(("main", "outer"), 10, 900)
    t.probed(("main", "outer", "thrower"), 100, 899, bound=True)
    t.call(("main", "outer"), "lock", 400, 400, 64)
    t.probed(("main", "endless"), 1000, None)
    lock(t, ("main", "endless"), 1200)
    return t


def test_bounds_are_marked_in_top_and_describe(bounded, tmp_path):
    rows = times(bounded, tmp_path)
    assert [(rows[name]["total"], rows[name]["total_bound"], rows[name]["self_bound"])
            for name in ("outer", "thrower", "endless")] == [
        (890_000, None, "lower"), (300_000, "upper", "upper"), (200_000, "lower", "lower")]
    assert "≤300" in harness.graphsh(tmp_path / "t.heddle", "-e", "top --by time").stdout
    outer, thrower = ask(bounded, tmp_path, "describe outer; describe thrower")
    assert outer[0]["durations"]["p50_ns"] == 890_000
    assert thrower[0]["durations"] == dict(exact=0, bounded=1, unfinished=0)


def test_bounds_are_marked_on_pages_and_in_exports(bounded, tmp_path):
    ask(bounded, tmp_path, f"render G {tmp_path}/p.svg --view sequence; export G {tmp_path}/e.json;"
                           f"render G {tmp_path}/p.html")
    page = (tmp_path / "p.svg").read_text()
    assert "at most 300" in page and "at least 200" in page and ">890" in page
    assert "time, partly from bounds" in (tmp_path / "p.html").read_text()
    events = json.loads((tmp_path / "e.json").read_text())["traceEvents"]
    kinds = {event["name"]: event["cat"] for event in events if event["ph"] == "B"}
    assert (kinds["outer"], kinds["at most: thrower"]) == ("measured", "bounded")


def whole_module(requests):
    """Each request calls 200 brief functions, which differ from one to the next, and a slow one."""
    t = Trace()
    end = t.accept(10, "127.0.0.1:1", "127.0.0.1:2")
    for number in range(requests):
        at = 2000 * number + 100
        t.call(t.same_stack("main"), "poll", at - 50, at, 3, 1)
        t.probed(("main", "serve"), at + 1, at + 1100)
        t.recv(t.same_stack("main", "serve"), at + 5, end, 10)
        for step in range(200):
            t.probed(("main", "serve", f"brief{(step + 70 * number) % 400}"), at + 10 + 2 * step,
                     at + 11 + 2 * step)
        t.probed(("main", "serve", "slow"), at + 500, at + 1000)
        t.send(t.same_stack("main", "serve"), at + 1050, end, 10)
    return t


def test_a_whole_module_splits_no_shape_and_raises_no_doubt(tmp_path):
    [shape], steps = ask(whole_module(6), tmp_path, "requests --shapes; critical 2")
    assert (shape["count"], shape["doubtful"]) == (6, 0)
    assert max(steps, key=lambda step: step["duration_ns"])["watched"] == "slow"


def test_a_page_of_a_whole_module_keeps_what_took_the_time(tmp_path):
    whole, *_, kept = ask(whole_module(3), tmp_path,
                          f"follow 1 R; list R; explain {tmp_path}/p.svg 1; list Page")
    assert sum(row["name"].startswith("brief") for row in whole) == 200
    assert len(kept) < 40
    assert re.search(r">slow<.*?>500", (tmp_path / "p.svg").read_text(), re.S)
