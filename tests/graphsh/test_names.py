"""Aliases, `describe`, short names and marks."""

import re
from pathlib import Path

import pytest

import harness
from tests.graphsh.inputs import gdb_log, outline, tree
from viz import pictures

SOURCE = Path(__file__).parent / "programs/nameless.c"


def record_build(program, folder, *flags):
    trace = folder / f"{len(list(folder.iterdir()))}.heddle"
    harness.record(trace, program(SOURCE, *flags))
    return trace


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("names")


@pytest.fixture(scope="module")
def named(program, folder):
    return record_build(program, folder)


@pytest.fixture(scope="module")
def stripped(program, folder):
    return record_build(program, folder, "-s")


@pytest.fixture(scope="module")
def locker(stripped):
    """The name that take_lock has without its symbol."""
    (lock,), = harness.graphsh_json(stripped, "describe pthread_mutex_lock")
    return lock["callers"][0]["name"]


def test_describe_gives_the_place_the_callers_and_the_boundaries_beneath(program, named):
    (found,), (main,) = harness.graphsh_json(named, "describe take_lock; describe main")
    symbols = harness.run("nm", program(SOURCE)).stdout
    assert int(found["offset"], 16) == int(re.search(r"(\w+) t take_lock", symbols)[1], 16)
    assert found["build_id"] in harness.run("readelf", "-n", program(SOURCE)).stdout
    assert (found["module"], found["named_by"], found["invocations"]) == ("nameless", "symbol", 2)
    assert [(each["name"], each["count"]) for each in found["callers"]] == [("::main", 2)]
    assert {each["name"]: each["count"] for each in main["boundaries"]} == {
        "::pthread_mutex_lock": 2, "::pthread_mutex_unlock": 2}


def test_an_alias_is_marked_matched_by_patterns_and_can_be_undone(stripped, locker):
    assert re.fullmatch(r"nameless::fn_[0-9a-f]+", locker)
    lines = tree(stripped, commands=f"alias {locker} Gate::enter; put Gate::* D; tree D")
    assert [re.sub(r"'t1-\d+", "", line) for line in lines] == ["Gate::enter [alias]"] * 2
    assert tree(stripped, commands=f"alias {locker} x; unalias x; tree G") == tree(stripped)


def test_saved_aliases_apply_to_their_own_build_alone(program, folder, stripped, locker, tmp_path):
    script, name = tmp_path / "mine.gsh", 'a "b"; $1 100% # é'
    quoted = name.replace('"', '\\"')
    harness.graphsh(stripped, "-e", f'alias {locker} "{quoted}"; aliases --save {script}')
    (alias,), = harness.graphsh_json(stripped, f"source {script}; aliases")
    assert (alias["name"], alias["original"], alias["applied"]) == (name, locker, True)

    other = record_build(program, folder, "-s", "-Wl,--build-id=0x0123456789abcdef")
    saved = script.read_text()
    result = harness.graphsh(other, "-e", f"source {script}; tree G; aliases --save {script}")
    assert locker in result.stdout and name not in result.stdout
    assert "the input has build 0123456789abcdef" in result.stderr
    assert script.read_text() == saved


@pytest.mark.parametrize("command, message", [
    ("alias pthread_mutex_* x", "matches 2 functions"),
    ("alias nothing x", "no function matches nothing"),
    ('alias main ""', "the name is empty"),
    ("describe nothing", "nothing in G matches"),
    ("aliases --save {trace}", "is not a file of saved aliases"),
])
def test_a_slip_is_refused_with_its_cause(named, command, message):
    before = named.read_bytes()
    assert message in harness.graphsh(named, "-e", command.format(trace=named), status=2).stderr
    assert named.read_bytes() == before


def test_source_lines_are_described_and_in_the_tooltip_with_the_original_name(tmp_path):
    log = pictures.gdb_log(tmp_path / "log", [(1, [("main", 17), ("take_lock", 9), "send"])])
    (found,), = harness.graphsh_json(log, "describe take_lock")
    assert (found["file"], found["line"], found["callers"][0]["call_line"]) == ("p.c", 9, 17)
    svg = pictures.render(log, before="alias take_lock enter")
    box = svg.boxes[1]
    assert box.texts == ["enter", "t1-1 [alias]"] and any("[alias]" in line for line in svg.caption)
    assert "alias of ::take_lock" in box.tooltip and "called at p.c:17" in box.tooltip


def test_the_manual_s_short_names_are_printed_and_match_as_patterns(tmp_path):
    manual = (harness.ROOT / "doc/reference/names.md").read_text()
    section = manual.split("## Short names")[1].split("\n## ")[0]
    pairs = re.findall(r"^\| `(.*)` \| `(.*)` \|$", section, re.MULTILINE)
    assert len(pairs) == 4
    log = gdb_log(tmp_path / "log", [(1, [(full, 0)]) for full, _ in pairs])
    assert outline(log) == [short for _, short in pairs]
    for _, short in pairs:
        assert harness.graphsh_json(log, f'put "{short}" D; count D') == [1]
