"""Cost models, cost centres, and cost as a weight."""

import json
import random
import re
from decimal import Decimal
from pathlib import Path

import pytest

import harness
from budgets.shop import BYTES, CALLS, LOCKS, REQUESTS, WAIT_NS, shop
from graphsh.inputs import folded, gdb_log

BURNER = Path(__file__).parent / "programs/burner.c"
MODEL = "unit J\ncall 1\ncall lock 0.25\nbyte send 2 per kB\nwait 1000\n"
TOTAL = (CALLS - LOCKS) + LOCKS / 4 + 2 + WAIT_NS / 10**6


@pytest.fixture
def model(tmp_path):
    """model(TEXT) gives the command that reads it."""
    def write(text, name="prices.model"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return f"model {tmp_path / name}"

    return write


def costs(rows):
    return {row["name"]: row["cost"] for row in rows}


def test_each_centre_has_what_its_calls_cost(served, model):
    nodes, functions, libraries, requests = harness.graphsh_json(
        served, f"{model(MODEL)}; cost; cost G --by function; cost --by library; cost --by request")
    assert [row["cost"] for row in nodes] == [row["cost"] for row in libraries] == [TOTAL]
    assert costs(functions) == {"look_up": 45 * 1.25, "admit": 12.5, "start": 1.25, "": 1.001,
                                "read_request": 15, "reply": 12.01}
    assert costs(requests) == pytest.approx({
        "(no request)": 1.25 + 1.001 + 5,
        **{f"request {n - 1}": 2.201 + 1.25 * n for n in range(1, REQUESTS + 1)}})
    assert [nodes[0][part] for part in ("calls", "bytes", "wait", "cpu")] == [91, 2, 5.011, 0]


def test_a_hidden_function_is_no_centre(tmp_path, model):
    log = gdb_log(tmp_path / "log", [(1, [("main", 0), ("helper", 1), ("send", 2)])])
    command = model("unit J\ncall send 3")
    before, after = harness.graphsh_json(
        log, f"{command}; cost --by function; absPattern helper G; cost --by function")
    assert (costs(before), costs(after)) == ({"::helper": 3}, {"::main": 3})


def test_printed_percentages_add_up_to_100_with_any_limit(tmp_path, model):
    chance = random.Random(9)
    counts = [1, 1, 1] + [chance.randrange(1, 9) for _ in range(40)]
    log = gdb_log(tmp_path / "log", [(1, [(f"f{index}", 0), ("send", 1)])
                                     for index, count in enumerate(counts) for _ in range(count)])
    command = model("unit J\ncall 0.1")
    script = "".join(f"; cost --by function --limit {limit}" for limit in (0, 1, 2, 7, 20, 42))
    tables = re.split(r" *cost +percent.*\n", harness.graphsh(log, "-e", command + script).stdout)
    assert len(tables) == 7
    for table in tables[1:]:
        rows = [[Decimal(word) for word in line.split()[:2]] for line in table.splitlines()]
        assert sum(percent for _, percent in rows) == 100
        assert all(abs(percent - 1000 * cost / sum(counts)) < 0.01 for cost, percent in rows)


@pytest.mark.parametrize("price", ["1e-100", "3e-21", "0.1", "123456789.012", "7e25", "1e97"])
def test_prices_of_any_size_lose_nothing(served, model, price):
    total = Decimal(price) * CALLS
    command = model(f"unit J\ncall {price}")
    [row], top, check, map_ = harness.graphsh_json(
        served, f"{command}; cost; top --by cost; check cost G == {total} J; topology --by cost")
    assert row["cost"] == check["value"] == map_["nodes"][0]["weight"] == float(total)
    assert top[0]["self"] == float(Decimal(price) * LOCKS)


def test_prices_far_apart_are_kept_or_refused_but_never_rounded_away(served, model):
    command = model("unit J\ncall accept 1e20\ncall lock 1e-20")
    [check] = harness.graphsh_json(served, f"{command}; put lock L; check cost L == 56e-20")
    assert check["passed"]
    result = harness.graphsh(served, "-e", f"{command}; top --by cost", status=2)
    assert "too far apart" in result.stderr


@pytest.mark.parametrize("text", [
    "\ufeff" + MODEL.replace("\n", "\r\n"),
    MODEL.replace("\n", "\r").encode("utf-16"),
    "# Prices\n\n  WAIT\t1 per ms // idle too\nBytes send\u00a0 .002 J/B\nCall lock 2.5E-1\n"
    "calls * 1000 per 1000 calls\nUnit J",
    "unit: J\ncall = 1\ncall lock: 0.25 J\nbyte send = 2/kb\nwait=3.6e6 per hour\n",
    "unit J\ncall lo* 0.25\ncall l* 7\ncall accept, recv, send, unlock 1\nbyte s* 0.002\nwait 1000",
])
def test_a_model_is_read_as_people_type_it(served, model, text):
    [[row]] = harness.graphsh_json(served, f"{model(text)}; cost")
    assert (row["cost"], row["unit"]) == (TOTAL, "J")


@pytest.mark.parametrize("line, cause", [
    ("call send 0,5", "has a comma"),
    ("call send 1.000,50", "has a comma"),
    ("call send 1 000", "not one number"),
    ("call send $0.5", "currency sign"),
    ("call send € 0.5", "currency sign"),
    ("call send 0.5€", "currency sign"),
    ("call send 5 nJ", "prices are in J"),
    ("call send -1", "below 0"),
    ("call send 1e999", "outside the range"),
    ("call send", "no price"),
    ("call sned 1", "did you mean 'send'"),
    ("call lock 2", "line 2 has this price already"),
    ("call s??d se* 1\ncall *nd 2", "as well as"),
    ("byte lock 1", "no byte counts"),
    ("byte 1 per s", "not a valid unit here"),
    ("wait 1 per 10", "needs a unit of time"),
    ("wait 1 per 0 s", "must be above 0"),
    ("cpu main 1", "one price"),
    ("unit W", "the unit is J already"),
    ("My prices", "with # for a title"),
])
def test_a_mistake_in_a_model_is_named_with_its_line(served, model, line, cause):
    command = model(f"unit J\ncall lock 1\n{line}\n")
    message = harness.graphsh(served, "-e", command, status=2).stderr
    assert f"prices.model:{3 + line.count(chr(10))}: " in message and cause in message


@pytest.mark.parametrize("text, cause", [
    ("", "no price above 0"), ("unit J\ncall 0\n", "no price above 0"), ("call 1\n", "no unit")])
def test_an_empty_model_is_an_error(served, model, text, cause):
    assert cause in harness.graphsh(served, "-e", model(text), status=2).stderr


def test_undo_and_save_keep_track_of_the_model(served, model, tmp_path):
    first, second = model("unit J\ncall 1", "a"), model("unit W\ncall 2", "b")
    commands = f"{first}; {second}; undo; cost; save {tmp_path / 's.gsh'}"
    [[row]] = harness.graphsh_json(served, commands)
    assert (row["cost"], row["unit"]) == (CALLS, "J")
    assert json.loads(harness.graphsh(served, "--json", "-f", tmp_path / "s.gsh").stdout) == [row]
    harness.graphsh(served, "-e", f"{first}; undo; cost", status=2)
    harness.graphsh(served, "-e", f"{first}; cost > {tmp_path / 'a'}", status=2)


def test_exports_have_whole_steps_and_say_their_size(served, model, tmp_path):
    command = model("unit J\nbyte 0.003")
    assert sum(folded(served, command, "--by cost").values()) == 3 * BYTES
    note = harness.graphsh(served, "-e", f"{command}; export G {tmp_path}/a.pprof --by cost").stderr
    assert "×1e-3 J" in note


@pytest.mark.parametrize("view", ["tree", "calls", "classes", "topology"])
def test_views_show_costs(served, model, tmp_path, view):
    picture = tmp_path / "picture.dot"
    command = model("unit J\ncall send 0.125")
    harness.graphsh(served, "-e", f"{command}; render G {picture} --view {view} --by cost")
    assert ("cost (J) 1.25" if view == "topology" else "1.25 J") in picture.read_text()


def test_the_calls_view_counts_a_recursive_call_once(tmp_path):
    frames = [("main", 0), ("walk", 1), ("walk", 2), ("walk", 2), ("send", 3)]
    log = gdb_log(tmp_path / "log", [(1, frames)] * 7 + [(1, frames[:2] + frames[-1:])] * 4)
    harness.graphsh(log, "-e", f"render G {tmp_path / 'a.dot'} --view calls --by count")
    labels = re.findall(r"\d+ \(\d+\)", (tmp_path / "a.dot").read_text())
    assert set(labels) == {"1 (11)", "2 (7)", "11 (11)"}


@pytest.mark.parametrize("price, formula", [("2e-9", "2e-09*n"), ("1e17", "1e+17*n")])
def test_fit_and_diff_give_costs_in_the_models_unit(tmp_path, model, price, formula):
    runs = {n: shop(n).save(tmp_path / f"{n}.heddle") for n in (2, 4, 8, 16)}
    command = model(f"unit J\ncall send {price}")
    output = harness.graphsh("--json", "-e", f"{command}; fit --by cost --at n=1000 " + " ".join(
        f"n={n}:{path}" for n, path in runs.items()) + f"; diff {runs[2]} {runs[16]} --by cost")
    fit, [change] = map(json.loads, output.stdout.splitlines())
    assert fit["nodes"][0]["weight"] == formula
    assert fit["nodes"][0]["extrapolated"]["weight"] == float(Decimal(price) * 1000)
    assert change["change"] == float(Decimal(price) * 14)


def test_without_samples_cpu_time_stays_with_whole_threads(program, trace, model):
    harness.record(trace, program(BURNER))
    command = model("unit ms\ncpu 1000")
    threads, nodes, functions, part = harness.graphsh_json(
        trace, f"{command}; threads; cost; cost --by function; put pthread_mutex_lock L; cost L")
    assert 30 <= nodes[0]["cost"] == threads[1]["cpu_ns"] / 10**6 and "burn" in nodes[0]["name"]
    assert list(costs(functions)) == ["(CPU time, not sampled)"] and part == []
    top = harness.graphsh(trace, "-e", f"{command}; top --by cost")
    assert "cost without unsampled CPU time" in top.stderr

    for status, check in [(0, "cpu G >= 30ms"), (0, "cost G < 1e6"), (1, "cpu G < 30ms"),
                          (2, "cpu L < 1ms"), (2, "cost L < 1"), (0, "cpu L < 1h")]:
        harness.graphsh(trace, "-e", f"{command}; put pthread_mutex_lock L; check {check}",
                        status=status)
    unwatched = harness.graphsh(trace, "-e", model("unit J\ncall malloc 1"), status=2)
    assert "prices.model:2: " in unwatched.stderr and "--watch memory" in unwatched.stderr


def test_a_child_that_makes_no_call_is_not_overlooked(trace):
    harness.record(trace, "/bin/sh", "-c", "/bin/true; /bin/true; exit")
    harness.graphsh(trace, "-e", "check threads G == 3")
    harness.record(trace, "/bin/true")
    harness.graphsh(trace, "-e", "check locks G == 0; check deadlocks")
    for check in ("threads G < 1", "cpu G < 1ns"):
        assert "cannot tell" in harness.graphsh(trace, "-e", f"check {check}", status=2).stderr


def test_per_request_a_cpu_price_leaves_only_a_lower_bound(served, model):
    command = model("unit J\ncall lock 1\ncpu 1")
    for status, check in [(1, "< 10"), (2, "<= 10"), (0, "<= 10 --as-recorded"), (0, ">= 1")]:
        harness.graphsh(served, "-e", f"{command}; check cost G {check} --per request",
                        status=status)


def test_with_samples_cpu_time_goes_to_functions(program, trace, model):
    harness.record(trace, program(BURNER), flags=["--sample", "997"])
    command = model("unit ms\ncpu 1000")
    top, functions = harness.graphsh_json(trace, f"{command}; top --by cpu; cost --by function")
    assert functions[0]["name"] == top[0]["name"] == "::burn"
    assert functions[0]["cost"] == top[0]["self"] / 10**6


def test_the_shipped_example_calls_its_prices_placeholders(program, trace):
    harness.record(trace, program(BURNER))
    prices, rows = harness.graphsh_json(trace, "model example; model; cost")
    assert {row["kind"] for row in prices} == {"call", "byte", "wait", "cpu"}
    assert {row["unit"] for row in prices + rows} == {"placeholder units"}
