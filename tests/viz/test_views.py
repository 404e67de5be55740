"""What `render` draws for a known call tree."""

import random
import re

import pytest

import harness
from viz.pictures import Svg, gdb_log, render


@pytest.fixture
def log(tmp_path):
    return lambda stacks: gdb_log(tmp_path / "log.txt", stacks)


def leaves(names):
    return [(1, ["main", name]) for name in names]


def count_of(shape):
    return int(shape.texts[-1][1:]) if shape.texts[-1].startswith("×") else 1


def brackets(svg):
    """(first box, last box, count), inner ones first."""
    found = []
    for mark in svg.marks:
        if mark.tooltip == "repeated":
            _, top, _, bottom = mark.bounds
            inside = [i for i, box in enumerate(svg.boxes)
                      if top < (box.bounds[1] + box.bounds[3]) / 2 < bottom]
            found.append((inside[0], inside[-1], count_of(mark)))
    return found


def stub_total(svg):
    return sum(int(label[1:].split()[0]) for label in svg.labels if label.startswith("+"))


def arrows_of(svg, name):
    return {(name(start), name(end)): arrow.texts for start, end, arrow in svg.arrows}


def test_the_tree_is_in_sequence_order_with_threads_in_colour_and_label(log):
    svg = render(log([(1, ["main", "z"]), (2, ["run", "x"]), (1, ["main", "a"])]))
    assert [box.texts for box in svg.boxes] == [
        ["::main", "t1-0"], ["::z", "t1-1"], ["::a", "t1-4"], ["::run", "t2-2"], ["::x", "t2-3"]]
    tops = [box.bounds[1] for box in svg.boxes]
    assert tops == sorted(tops)
    fills = [box.attributes["fill"] for box in svg.boxes]
    assert fills[0] == fills[1] == fills[2] != fills[3] == fills[4]


@pytest.mark.parametrize("view", ["tree", "classes", "calls"])
def test_calls_inferred_links_and_hidden_steps_all_look_different(log, view):
    stacks = [(1, ["main", "middle", "leaf"]), (1, ["main", "spawn"]), (2, ["run"]),
              (1, ["main", "post"]), (3, ["start", "work"])]
    svg = render(log(stacks), view,
                 "fuse spawn run G; fuse post start G; absPatern middle G; absPatern start G")
    looks = {end.label: arrow.look for _, end, arrow in svg.arrows}
    assert len({looks[name] for name in ("::spawn", "::leaf", "::run")}) == 3
    assert looks["::run"] == looks["::work"]
    assert looks["::spawn"] == looks["::post"]
    assert {"call", "link that is inferred, not observed",
            "call through hidden invocations"} <= set(svg.caption)


def test_identical_siblings_fold_and_others_do_not(log):
    calls = ["a", "a", "a", "b"]
    svg = render(log([(1, [("main", i + 1), "f", name]) for i, name in enumerate(calls)]))
    assert [(box.label, count_of(box)) for box in svg.boxes] == [
        ("::main", 1), ("::f", 3), ("::a", 1), ("::f", 1), ("::b", 1)]


def test_subtrees_of_different_threads_do_not_fold(log):
    assert len(render(log([(1, ["run", "a"]), (2, ["run", "a"])])).boxes) == 4


def test_repeating_runs_fold_and_nest(log):
    svg = render(log(leaves((["lock", "unlock"] * 40 + ["send"]) * 7 + ["lock"])))
    assert svg.labels == ["::main", "::lock", "::unlock", "::send", "::lock"]
    assert brackets(svg) == [(1, 2, 40), (1, 3, 7)]


@pytest.mark.parametrize("seed", range(8))
def test_unfolding_gives_back_the_calls(log, seed):
    chance = random.Random(seed)

    def run(depth):
        if depth == 0:
            return [chance.choice("abc")]
        return [name for _ in range(2) for name in run(depth - 1) * chance.randint(1, 3)]

    names = run(4)
    svg = render(log(leaves(names)))
    spelt = [[box.label[2:]] * count_of(box) for box in svg.boxes]
    for first, last, count in brackets(svg):
        body = sum(spelt[first:last + 1], [])
        spelt[first:last + 1] = [body * count] + [[]] * (last - first)
    assert sum(spelt[1:], []) == names
    assert len(svg.boxes) < len(names)


@pytest.mark.parametrize("view", ["tree", "classes", "calls"])
def test_300_boxes_are_drawn_whole(log, view):
    svg = render(log(leaves(f"f{i}" for i in range(299))), view)
    assert len(svg.boxes) == 300 and stub_total(svg) == 0


@pytest.mark.parametrize("view", ["tree", "classes", "calls"])
def test_past_300_boxes_the_outer_levels_are_drawn_and_the_rest_counted(log, tmp_path, view):
    path = log([(1, ["main", f"f{i}", f"g{i}_{j}", f"h{i}_{j}"])
                for i in range(10) for j in range(40)])
    result = harness.graphsh(path, "-e", f"render G {tmp_path}/p.svg --view {view}")
    svg = Svg(tmp_path / "p.svg")
    drawn = [label for label in svg.labels if not label.startswith("+")]
    assert 290 < len(svg.boxes) <= 300
    assert {f"::g{i}_0" for i in range(10)} <= set(drawn)
    assert len(drawn) + stub_total(svg) == 1 + 10 + 2 * 400
    assert "more than 300 boxes" in result.stderr
    assert any("more than 300 boxes" in line for line in svg.caption)


def test_a_run_that_is_cut_short_is_counted_in_its_stub(log):
    body = [f"f{i}" for i in range(200)]
    svg = render(log([(1, [("main", n + 1), name, "leaf"]) for n, name in enumerate(body * 3)]))
    assert not [mark for mark in svg.marks if mark.tooltip == "repeated"]
    drawn = [label for label in svg.labels if not label.startswith("+")]
    assert len(drawn) + stub_total(svg) == 1 + 600 * 2


def test_a_very_deep_tree_is_drawn(log):
    svg = render(log([(1, ["main", *["f"] * 200000])]))
    assert len(svg.boxes) - 1 + stub_total(svg) == 200001


def test_classes_have_a_box_for_each_thread_and_numbered_methods(log):
    svg = render(log([(1, ["App::run", "Log::open"]), (2, ["Log::flush"]),
                      *[(1, ["App::run", "Log::write"])] * 4,
                      (1, ["App::run", "App::stop", "close"])]), "classes")
    assert sorted(box.texts for box in svg.boxes) == [
        ["::close", "t1"], ["App", "t1", "1: run"], ["Log", "t1"], ["Log", "t2", "3: flush"]]
    assert arrows_of(svg, lambda box: box.label) == {
        ("App", "Log"): ["2: open", "4, 5, 6, …: write (4 calls)"],
        ("App", "App"): ["8: stop"], ("App", "::close"): ["9: close"]}


def test_calls_have_a_box_for_each_function_and_counts(log):
    svg = render(log([*[(1, ["main", "send"])] * 3, *[(2, ["run", "send"])] * 2]), "calls")
    assert sorted(box.texts for box in svg.boxes) == [
        ["::main", "t1"], ["::run", "t2"], ["::send", "t1 t2"]]
    assert arrows_of(svg, lambda box: box.label) == {
        ("::main", "::send"): ["3"], ("::run", "::send"): ["2"]}


@pytest.mark.parametrize("name, scope, method", [
    ("std::map<std::string, a::b<int> >::find", "std::map<…>", "find"),
    ("Box<int>::get", "Box<int>", "get"),
    ("Out::operator<<", "Out", "operator<<"),
    ("Ptr<some::long_type_name>::operator->", "Ptr<…>", "operator->"),
    ("a::make<some::long_type_name>", "a", "make<…>"),
])
def test_templates_are_shortened_and_the_tooltip_has_the_whole_name(log, name, scope, method):
    path = log([(1, [name, "send"])])
    box = render(path).boxes[0]
    assert box.label == f"{scope}::{method}"
    assert box.tooltip == f"{name}'t1-0\nsource: p.c"
    box = render(path, "calls").boxes[0]
    assert box.texts[:2] == [scope, method] and box.tooltip.startswith(name)


def test_a_long_java_name_loses_its_package_before_its_class(log):
    method = "AbstractQueuedSynchronizer$ConditionObject.await"
    names = ["java.lang.Thread.run", f"java.util.concurrent.locks.{method}"]
    assert [box.label for box in render(log([(1, names)])).boxes] == [names[0], f"j.u.c.l.{method}"]


@pytest.mark.parametrize("view", ["tree", "classes", "calls"])
def test_an_empty_graph_says_so(log, view):
    svg = render(log(leaves("a")), view, "remove * G")
    assert not svg.boxes and "The graph is empty." in svg.caption


def test_arrows_past_the_limit_are_counted(log):
    svg = render(log([(1, [f"a{i}", f"b{j}"]) for i in range(16) for j in range(16)]), "calls")
    [missing] = re.findall(r"(\d+) more arrows are not drawn", " ".join(svg.caption))
    assert len(svg.arrows) + int(missing) == 16 * 16
