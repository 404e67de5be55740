"""Formulas, from real runs and from runs whose one figure is chosen at will."""

import math
import random
from fractions import Fraction

import pytest

import harness
from causes.made_up import Trace, record
from topology.maps import Map, fit
from viz.pictures import Svg


def test_the_sample_grows_as_n(fan_in, tmp_path):
    found = fit([(n, fan_in(n)) for n in (8, 2, 4)],
                f"--at n=1000 --by count --picture {tmp_path}/map.svg")
    assert found.instances == {"fan-in": "1", "collector": "1", "dispatcher": "1", "worker": "n"}
    assert found.traffic == {("worker", "collector"): ("n", "16*n")}
    assert found.created["dispatcher", "worker"] == "n"
    assert found.nodes["dispatcher"]["weight"] == "2*n+1"  # its start, and n creations and joins
    assert found.edges["worker", "collector"]["extrapolated"]["bytes"] == 16000
    picture = Svg(tmp_path / "map.svg")
    assert "×n → 1000" in picture.boxes[3].texts
    assert any("bytes: 16*n → 16000" in arrow.texts for *_, arrow in picture.arrows)
    assert any("extrapolated to n=1000" in line for line in picture.caption)


def test_the_table_labels_what_is_extrapolated(fan_in):
    runs = " ".join(f"workers={n}:{fan_in(n)}" for n in (2, 4, 8))
    heading, *rows = harness.graphsh("-e", f"fit {runs} --at workers=50").stdout.splitlines()
    assert heading.endswith("extrapolated to workers=50")
    assert ["bytes", "16*workers", "exact", "32..128", "800"] in [row.split() for row in rows]


@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["symbols", "stripped"])
def test_a_node_that_a_run_lacks_counts_as_zero_there(scene, flags):
    found = fit([(n, scene("shared", n, *flags)) for n in (2, 3, 4)])
    assert sorted(found.instances.values()) == ["1", "2*n+1", "n", "n-2"]


def test_every_pair_of_peers_gives_a_triangular_number(scene):
    found = fit([(n, scene("mesh", n)) for n in (1, 2, 3, 4)])
    assert found.traffic == {("peer", "peer"): ("n*(n-1)/2", "16*n^2-16*n")}


def test_a_run_may_be_several_files_and_be_filtered(fan_in):
    runs = [(n + 2, f"{fan_in(n)},{fan_in(2)}") for n in (4, 8, 1)]
    found = fit(runs, '--filter "put write W; keep W G"')
    assert found.instances == {"worker": "n", "collector": "2"}


@pytest.fixture
def fitted(tmp_path):
    """Gives the edge whose bytes at each n are as given, and the node that waits as many µs."""
    def run(points, options=""):
        runs = []
        for index, (n, value) in enumerate(points):
            trace = Trace()
            end = trace.connect(1, "10.0.0.1:50000", "10.0.0.2:80")
            trace.call("", "send", 10, 10 + value, end, value)
            runs.append((n, trace.save(tmp_path / f"{index}.heddle")))
        found = fit(runs, options)
        return found.edges["made-up", "10.0.0.2:80"], found.nodes["made-up"]

    return run


def value_of(formula, n):
    return eval(formula.replace("^", "**"), {"n": Fraction(n), "log2": math.log2})


@pytest.mark.parametrize("formula, sizes", [
    ("7", (1, 2)), ("n", (0, 1, 2)), ("2*n+1", (1, 2, 4)), ("-n+100", (1, 2, 3)),
    ("16*n^2", (2, 4, 8)), ("n/2", (2, 4, 6)), ("(3*n+1)/2", (1, 3, 5)),
    ("3*n*(n+1)/2", (1, 2, 3, 5)), ("n*log2(n)", (2, 4, 8)), ("3*n*log2(n)+n+5", (1, 2, 4, 8)),
    ("n^3", (1, 2, 3)), ("n*(n^2-3*n+2)/6", (3, 4, 5, 6, 7)), ("n^3+2*n^2+3*n+4", (1, 2, 3, 4, 5)),
    ("n^2+1", (30011, 40009, 46337)),
])
def test_exact_counts_are_written_exactly(fitted, formula, sizes):
    edge, _ = fitted([(n, int(value_of(formula, n))) for n in sizes], "--at n=64")
    assert edge["bytes"] == formula
    assert edge["extrapolated"]["bytes"] == value_of(formula, 64)


@pytest.mark.parametrize("seed", range(8))
def test_any_polynomial_is_recovered_with_a_run_to_spare(fitted, seed):
    chance = random.Random(seed)
    coefficients = [chance.randint(0, 40) for _ in range(seed % 4)] + [chance.randint(1, 40)]

    def true(n):
        return sum(coefficient * n**power for power, coefficient in enumerate(coefficients))

    edge, _ = fitted([(n, true(n)) for n in chance.sample(range(1, 90), len(coefficients) + 1)])
    assert [value_of(edge["bytes"], n) for n in range(200, 205)] == list(map(true, range(200, 205)))


@pytest.mark.parametrize("points, said", [
    ([(4, 9)], "9 (too few runs)"),
    ([(4, 9), (4, 9), (4, 9)], "9 (too few runs)"),
    ([(4, 4), (8, 8)], "4..8 (too few runs)"),
    ([(4, 9), (4, 9), (8, 17), (8, 17)], "9..17 (too few runs)"),
    ([(1, 50), (2, 7), (3, 90)], "7..90 (no fit)"),
    ([(n, 2**n) for n in (1, 5, 10, 15, 20)], "2..1048576 (no fit)"),
])
def test_without_a_tested_formula_there_is_only_the_interval(fitted, points, said):
    edge, _ = fitted(points, "--at n=1000")
    assert edge["bytes"] == said
    assert edge["fits"]["bytes"]["formula"] is edge["extrapolated"]["bytes"] is None


def test_three_noisy_times_are_no_evidence_of_a_curve(fitted):
    _, node = fitted([(1, 33600), (2, 35300), (4, 49000)])
    assert "^" not in node["wait_ns"] and "log" not in node["wait_ns"]


def test_repeated_runs_that_differ_are_not_exact(fitted):
    edge, _ = fitted([(1, 1000), (2, 2000), (4, 4000), (4, 4100)])
    assert edge["fits"]["bytes"]["kind"] == "approximate"
    assert edge["bytes"].startswith("~") and edge["bytes"].endswith("% (observed 1000..4100)")


@pytest.mark.parametrize("shape", ["1", "n", "n*log2(n)", "n^2", "n^3"])
def test_noisy_times_get_their_shape_their_worst_error_and_their_interval(fitted, shape):
    chance = random.Random(shape)
    points = [(n, round(5000 * value_of(shape, n) * chance.uniform(0.97, 1.03)))
              for n in (2, 5, 12, 30, 70) * 2]
    found = fitted(points)[1]["fits"]["wait_ns"]
    waits = [(n, 1000 * (value + 1)) for n, value in points]  # the connect takes 1 µs
    assert found["kind"] == "approximate" and found["error"] < 0.06
    assert found["error"] == pytest.approx(
        max(abs(wait / value_of(found["formula"], n) - 1) for n, wait in waits))
    assert found["observed"] == [min(wait for _, wait in waits), max(wait for _, wait in waits)]
    assert value_of(found["formula"], 1000) == pytest.approx(5e6 * value_of(shape, 1000), rel=0.05)


@pytest.mark.parametrize("words, complaint", [
    ("{0}", "written as n=4:FILE"), ("n=4", "written as n=4:FILE"), ("n=1.5:{0}", "whole number"),
    ("n=-1:{0}", "whole number"), ("n=99999999999999999999:{0}", "whole number"),
    ("n=1:{0} m=2:{0}", "the parameter is n"), ("n=1:{0} --at m=2", "the parameter is n"),
    ("n=1:{0} --at 5", "--at takes n=1000"), ("n=1:missing.heddle", "missing.heddle"),
    ("n=1:{0} --depth deep", "--depth takes"), ("n=1:{0} --by allocated", "--watch memory"),
])
def test_bad_arguments_are_explained(fan_in, words, complaint):
    assert complaint in harness.graphsh("-e", f"fit {words.format(fan_in(2))}", status=2).stderr


def test_fit_leaves_the_session_alone(fan_in):
    assert Map(f"fit n=2:{fan_in(2)} > /dev/null; topology", fan_in(4)).instances["worker"] == 4


@pytest.mark.parametrize("flags, is_marked", [(0, True), (4, False)], ids=["read early", "whole"])
def test_cpu_time_that_is_not_whole_is_marked(trace, flags, is_marked):
    made = Trace()
    made.call("", "lock", 1, 1, 8)
    made.tables.append(record(5, 0, flags, "", 1000, 0))
    table = harness.graphsh("-e", f"fit n=1:{made.save(trace)}").stdout
    assert "cpu" in table and ("cpu, at least" in table) == is_marked
    shown = harness.graphsh(trace, "-e", "topology")
    assert ("µs+" in shown.stdout) == ("+ means at least" in shown.stderr) == is_marked
