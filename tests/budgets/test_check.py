"""What `check` passes, fails and refuses to judge."""

import json
import os
import re
import textwrap
from pathlib import Path

import pytest

import harness
from budgets.shop import BYTES, CALLS, LOCKS, WAIT_NS, shop
from causes.made_up import Trace

PUPPET = harness.ROOT / "tests/locks/programs/puppet.c"


def checks(files, commands, status=None):
    files = [files] if isinstance(files, Path) else files
    output = harness.graphsh(*files, "--json", "-e", commands, status=status).stdout
    return [json.loads(line) for line in output.splitlines()]


def refusal(files, commands):
    result = harness.graphsh(*([files] if isinstance(files, Path) else files), "-e", commands,
                             status=2)
    assert "passed" not in result.stdout
    return result.stderr.splitlines()[-1]


def test_the_documented_job_fails_when_a_lock_is_added_to_the_request_path(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (harness.ROOT / "doc/budgets.md").read_text(),
                             re.DOTALL))
    assert blocks["gsh"] == (harness.ROOT / "samples/budgets/budgets.gsh").read_text()
    (tmp_path / "samples").symlink_to(harness.ROOT / "samples")

    def job(flags, status):
        script = textwrap.dedent(blocks["yaml"].partition("run: |\n")[2])
        path = f"{harness.BUILD / 'bin'}:{os.environ['PATH']}"
        return harness.run("bash", "-ec", script, cwd=tmp_path, status=status,
                           env={**os.environ, "CFLAGS": flags, "PATH": path}).stdout

    assert [line.split()[0] for line in job("", 0).splitlines()] == ["passed"] * 4
    changed = job("-DCOUNT_VISITS", 1)
    assert changed.startswith(blocks["text"]) and changed.count("\npassed") == 3


def test_each_comparison_holds_on_its_own_side_of_each_metric(served):
    values = dict(count=CALLS, locks=LOCKS, bytes=BYTES, wait=WAIT_NS, threads=1, contention=0)
    cases = [(metric, op, value + step) for metric, value in values.items()
             for op in ("<", "<=", "==", ">=", ">") for step in (-1, 0, 1) if value + step >= 0]
    results = checks(served, ";".join(f"check {m} G {op} {limit}" for m, op, limit in cases), 1)
    assert [(row["value"], row["passed"]) for row in results] == [
        (values[metric], eval(f"{values[metric]} {op} {limit}")) for metric, op, limit in cases]


def test_numbers_take_units(served):
    limits = {"wait G <5ms": 5_000_000, "wait G >=1.1 ms": 1_100_000, "WAIT G < 2µs": 2000,
              "wait G >2min": 120 * 10**9, "bytes G <= 4kB": 4000, "bytes G < 4 KiB": 4096,
              "bytes G < 1.5mb": 1_500_000, "count G < 2k": 2000, "count G ==1e3": 1000}
    results = checks(served, ";".join(f"check {text}" for text in limits), 1)
    assert [row["limit"] for row in results] == list(limits.values())


def test_a_failure_shows_its_contributors_and_the_script_goes_on(served):
    result = harness.graphsh(served, "-e", "check locks G < 5; remove x G; undo; check count G > 5",
                             status=1)
    assert [" ".join(line.split()) for line in result.stdout.splitlines()] == [
        "FAILED locks G < 5: measured 56", "45 80.36% lock < look_up", "10 17.86% lock < admit",
        "1 1.78% lock < start", f"passed count G > 5: measured {CALLS}"]
    assert result.stderr == "graphsh: 1 of 2 checks failed\n"
    harness.graphsh(served, "-e", "check locks G < 5; nonsense", status=2)
    harness.graphsh(served, "-e", 'diff G G --filter "check locks G < 5"', status=1)


def test_a_near_miss_is_shown_in_full(served):
    output = harness.graphsh(served, "-e", "check wait G < 5.01ms", status=1).stdout
    assert f"measured {WAIT_NS} ns" in output


def test_greater_than_is_no_redirection_and_is_saved_as_it_was_meant(served, tmp_path):
    commands = ("check count G > 5; check --per request count G >3 > a.json; check count G >=6;"
                "check deadlocks > b.txt; save s.gsh")
    first = harness.graphsh(served, "-e", commands, cwd=tmp_path).stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.json", "b.txt", "s.gsh"]
    assert json.loads((tmp_path / "a.json").read_text())["value"] == 4
    again = harness.graphsh(served, "-f", "s.gsh", cwd=tmp_path).stdout
    assert first == again and first.count("passed") == 2


@pytest.mark.parametrize("commands, value, requests", [
    ("check locks G <= 3 --per request", 10, 10),
    ("check locks G >= 3 --per request", 1, 10),
    ("check locks G == 10 --per request", 1, 10),
    ("check locks G <= 3 --percentile 50", 5, 10),
    ("check locks G <= 3 --percentile p70", 7, 10),
    ("check locks G <= 3 --percentile 90.1%", 10, 10),
    ("check bytes G <= 3 --percentile 0", 101, 10),
    ("check threads G < 1 --per request", 1, 10),
    ("check wait G < 1 --per request", 1000, 10),  # without the idle wait before it
    ("put look_up L; forward L G; check locks L > 0 --percentile 10", 0, 10),
    ("select W --from 8.4ms; check locks W < 1 --percentile 50", 9, 2),
])
def test_a_budget_per_request(served, commands, value, requests):
    [row] = checks(served, commands, 1)
    assert (row["value"], row["requests"]) == (value, requests)
    assert sum(part["value"] for part in row["contributors"]) == value


def test_a_request_includes_those_that_it_made_of_other_servers(tmp_path):
    front, back = Trace(pid=10), Trace(pid=20)
    outer = front.accept(10, "10.0.0.1:80", "10.0.0.2:5000")
    asking = front.connect(20, "10.0.0.1:6000", "10.0.0.1:81")
    asked = back.accept(30, "10.0.0.1:81", "10.0.0.1:6000")
    front.recv("proxy", 100, outer, 1)
    front.send("proxy", 110, asking, 20)
    back.recv("store", 120, asked, 20)
    back.send("store", 130, asked, 300)
    front.recv("proxy", 140, asking, 300)
    front.send("proxy", 150, outer, 4000)
    files = [front.save(tmp_path / "front"), back.save(tmp_path / "back")]
    whole, inner = checks(files, "check bytes G < 1 --per request; select B --process 20;"
                                 "check bytes B < 1 --per request")
    assert [(row["value"], row["requests"]) for row in (whole, inner)] == [(4641, 1), (320, 1)]


@pytest.mark.parametrize("commands, cause", [
    ("check count G", "as in: check count G <= 100"),
    ("check count G <", "a number must follow <"),
    ("check count G = 5", "<, <=, >, >= or =="),
    ("check count G > out.txt", "'out.txt' is not a number"),
    ("check count G < 1,500", "has a comma"),
    ("check count G < 1 500", "not one number"),
    ("check count G < 5ms", "'ms' is not a valid unit here"),
    ("check count G < nan", "not a number"),
    ("check bytes G < 5Mb", "bits or bytes"),
    ("check speed G < 5", "no metric 'speed'"),
    ("check count G < 5 --percentile 101", "from 0 to 100"),
    ("check count G < 5 --percentile 0.99", "write 99"),
    ("check deadlocks G", "takes no budget"),
    ("check allocated G < 5", "--watch memory"),
    ("check cost G < 5", "no prices yet"),
    ("check cpu G < 5s --per request", "not known by request"),
    ("put admit A; check locks A == 0", "A holds no recorded call"),
])
def test_a_mistake_is_an_error(served, commands, cause):
    assert cause in refusal(served, commands)


def test_what_was_not_watched_is_an_error(program, trace):
    harness.record(trace, program(PUPPET), flags=["--watch", "socket"], input="l0 u0\n")
    for commands, cause in {
        "check locks G == 0": "--watch lock",
        "check deadlocks": "locks were not recorded",
        "check threads G < 9": "threads were not recorded",
        "put pthread_mutex_* L; copy L M; check count M == 0": "add lock to",
        "put fsync F; keep F G; check count G == 0": "add thread or file to",
    }.items():
        assert cause in refusal(trace, commands)


@pytest.mark.parametrize("commands", [
    "put look_upp L; forward L G; check locks L < 5",
    "put look_upp L; forward L G; check locks L < 5 --per request",
    "put look_up L; put look_upp L; forward L G; check locks L < 500",
    "put look_upp H; forward H G; put lock H L; check count L == 0",
    "put look_upp L; forward L G; keep L G; check wait G < 1s",
    "put look_upp L; put admit L; undo; check members L == 0",
    "source only look_upp; check locks G < 5",
])
def test_a_misspelt_pattern_is_no_pass(served, commands):
    assert "'look_upp', which matches no" in refusal(served, commands)
    refusal(served, f"{commands} --as-recorded")
    checks(served, f"{commands} --allow-unmatched", 0)


def test_follow_replaces_a_graph_along_with_its_misspelt_pattern(served):
    checks(served, "put look_upp L; follow 0 L; check members L > 0", 0)


def test_a_thread_that_does_not_exist_is_no_pass(served):
    assert "matches no" in refusal(served, "put *'t99-* T; check locks T < 5")


def test_a_known_name_that_is_not_in_a_graph_measures_nothing(served):
    checks(served, "put look_up H; forward H G; put admit H A; check members A == 0", 0)


def test_the_names_that_a_shipped_filter_does_not_find_are_no_mistake(program, trace):
    harness.record(trace, program(PUPPET), input="l0 u0\n")
    checks(trace, "source structure; check members G < 1k", 0)


def test_an_input_without_the_figure_is_an_error(program, trace, tmp_path):
    harness.record(trace, program(PUPPET), input="l0 u0\n")
    assert "there is no request" in refusal(trace, "check locks G < 9 --percentile 99")
    [row] = checks(trace, "put accept A; check count A == 0", 0)
    assert row["value"] == 0
    (folded := tmp_path / "stacks.folded").write_text("main;work 3\n")
    for metric in ("count", "bytes", "wait", "threads", "cpu"):
        refusal(folded, f"check {metric} G < 9")
    refusal(folded, "check deadlocks")
    refusal([], "check count G < 9")
    refusal([], "check deadlocks")


def lossy(path):
    trace = shop()
    trace.lose(20, 30)
    return trace.save(path)


def unfinished(path):
    return shop().save(path, is_finished=False)


@pytest.mark.parametrize("make, cause", [(lossy, "1 event was lost"), (unfinished, "incomplete")])
def test_missing_calls_allow_only_the_verdicts_that_more_could_not_change(trace, make, cause):
    make(trace)
    results = checks(trace, "check locks G < 56; check locks G == 55; check locks G >= 56;"
                            "check locks G <= 56 --as-recorded; check deadlocks --as-recorded", 1)
    assert [row["passed"] for row in results] == [False, False, True, True, True]
    assert not any(row["complete"] for row in results)
    for check in ("locks G <= 56", "locks G == 56", "locks G > 56", "locks G < 1 --per request",
                  "deadlocks"):
        message = refusal(trace, f"check {check}")
        assert "cannot tell" in message and cause in message


def test_every_trace_must_have_watched_the_group(program, trace, served):
    harness.record(trace, program(PUPPET), flags=["--watch", "thread"], input="l0 u0\n")
    assert "did not watch lock" in refusal([served, trace], "check locks G < 1000")


def test_a_lock_order_that_could_deadlock_fails(program, trace):
    harness.record(trace, program(PUPPET), input="l0 l1 u1 u0\nl1 l0 u0 u1\n")
    [row] = checks(trace, "check deadlocks", 1)
    assert row["value"] == 1 and re.match(r"order: t\d held .* and took ",
                                          row["contributors"][0]["name"])
    harness.record(trace, program(PUPPET), input="l0 l1 u1 u0\nl0 l1 u1 u0\n")
    deadlocks, threads = checks(trace, "check deadlocks; check threads G == 3", 0)
    assert (deadlocks["value"], threads["value"]) == (0, 3)
