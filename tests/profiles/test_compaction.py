"""compact, expand, collapse and boxes."""

import random
import re

import pytest

import harness
from tests.graphsh.inputs import gdb_log
from tests.profiles.model import FUNCTIONS, SMALL, Model, listing, random_stacks, write_folded


@pytest.fixture
def profile(tmp_path):
    return write_folded(tmp_path / "small.folded", SMALL)


def names(path, commands, graph="G"):
    return [box["name"] for box in harness.graphsh_json(path, f"{commands}; boxes {graph}")[-1]]


def random_move(chance, model):
    id, name, _, _ = chance.choice(model.listing())
    command = chance.choice(["expand", "expand", "collapse"])
    pattern = chance.choice([f"*'t*-{id}", f"*'t*-{id}", name, name[:3] + "*"])
    whole = command == "collapse" and chance.random() < 0.5
    model.move(command, pattern, whole)
    return f"{command} {pattern} G{' --whole' * whole}"


@pytest.mark.parametrize("seed", range(8))
def test_moves_agree_with_the_model_and_conserve_weight(seed, tmp_path):
    chance = random.Random(seed)
    stacks = random_stacks(chance, 16)
    path = write_folded(tmp_path / "random.folded", stacks)
    rows, = harness.graphsh_json(path, "list G")
    level = chance.randint(1, 3)
    own = {}
    model = Model(rows, own.get, dict.fromkeys(range(len(rows)), level))
    for id in model.rows:
        frames = [model.rows[each]["name"] for each in model.chain(id)]
        own[id] = sum(weight for stack, weight in stacks if stack == frames)
    commands, expected = [f"compact G {level}"], [model.listing()]
    for _ in range(12):
        commands.append(random_move(chance, model))
        expected.append(model.listing())
    answers = harness.graphsh_json(path, "".join(f"{each}; boxes G;" for each in commands))
    assert [listing(boxes) for boxes in answers] == expected, commands
    for boxes in answers:
        assert (sum(box["self"] for box in boxes) == sum(weight for _, weight in stacks)
                == sum(box["total"] for box in boxes if box["caller"] is None))


@pytest.mark.parametrize("seed", range(6))
def test_levels_stay_with_their_invocations_through_operators(seed, tmp_path):
    chance = random.Random(seed)
    path = gdb_log(tmp_path / "threads.txt", [
        (chance.randint(1, 3), [(name.lstrip(":"), chance.randint(0, 1)) for name in frames])
        for frames, _ in random_stacks(chance, 14)])
    some = chance.sample(list(FUNCTIONS), 5)
    operators = (f"fuse {some[0]} {some[1]} G; remove {some[2]} G; absPatern {some[3]} G;"
                 f"absPatern {some[4]} G; put {some[4]}'t1 G")
    before, after, functions = harness.graphsh_json(path, f"list G; {operators}; list G; top G")
    levels = dict.fromkeys(range(len(before)), 3)
    commands = ["compact G 3"]
    commands += [random_move(chance, Model(before, lambda id: 0, levels)) for _ in range(5)]
    model = Model(after, lambda id: 0, levels)
    commands += [operators, *(random_move(chance, model) for _ in range(3))]
    boxes, = harness.graphsh_json(path, ";".join([*commands, "boxes G"]))
    assert [(id, name, 0, caller) for id, name, _, caller in listing(boxes)] == model.listing()
    assert sum(box["self"] for box in boxes) == sum(row["self"] for row in functions)


@pytest.mark.parametrize("seed", range(6))
def test_collapsing_what_was_expanded_restores_the_view(seed, tmp_path):
    chance = random.Random(seed)
    path = write_folded(tmp_path / "random.folded", random_stacks(chance, 40))
    start, = harness.graphsh_json(path, "compact G 1; boxes G")
    script = "".join(f"expand *'t*-{box['id']} G; boxes G; collapse *'t*-{box['id']} G --whole;"
                     f"boxes G; expand {box['name']} G; collapse {box['name']}?* G; boxes G;"
                     for box in start if box["expandable"])
    views = harness.graphsh_json(path, f"compact G 1; {script}")
    assert views and all(opened != start for opened in views[0::3])
    assert all(shut == start for shut in views[1::3] + views[2::3])


PATHS = {
    "a::B::f": "a|a::B",
    "std::map<a::K, b::V>::find": "std|std::map<a::K, b::V>",
    "a::B::operator<<": "a|a::B",
    "a::B::operator->": "a|a::B",
    "a::operator/": "a",
    "a::B::operator std::string": "a|a::B",
    "a::sort<b::C>": "a",
    "a::B::f(int) const::{lambda(c::D)#1}::operator()": "a|a::B|a::B::f",
    "a::B::operator()(int)::{lambda()#2}::operator()": "a|a::B|a::B::operator()",
    "a::(anonymous namespace)::B::f": "a|a::(anonymous namespace)|a::(anonymous namespace)::B",
    "non-virtual thunk to a::B::f": "a|a::B",
    "<alloc::vec::Vec<T> as core::ops::Drop>::drop": "alloc|alloc::vec|alloc::vec::Vec<T>",
    "<&T as core::fmt::Debug>::fmt": "core|core::fmt|core::fmt::Debug",
    "std::rt::lang_start::{{closure}}": "std|std::rt|std::rt::lang_start",
    "core::ptr::drop_in_place::<a::B>": "core|core::ptr",
    "a::f::h0123456789abcdef": "a",
    "java.util.HashMap$Node.get": "java|java.util|java.util.HashMap$Node",
    "java.lang.Thread.<init>": "java|java.lang|java.lang.Thread",
    "java/io/File.read": "java|java.io|java.io.File",
    "example.org/x/db.(*Conn).Ping": "example.org|example.org/x|example.org/x/db|"
                                     "example.org/x/db.(*Conn)",
    "main.init.0": "main",
    "work (lib/server.py:12)": "",
    "plain": "",
}


def test_each_language_has_its_paths(tmp_path):
    path = write_folded(tmp_path / "names.folded", [([f"root{i}", name], 1)
                                                    for i, name in enumerate(PATHS)])
    levels = harness.graphsh_json(path, "".join(f"compact G {n}; boxes G;" for n in range(1, 7)))
    columns = [[box["name"] for box in boxes if box["caller"] is not None] for boxes in levels]
    assert ["|".join(list(dict.fromkeys(row))[:-1]) for row in zip(*columns)] == [*PATHS.values()]


def test_a_recorded_c_function_lies_in_its_module_and_source_file(program, tmp_path, trace):
    source = tmp_path / "locker.c"
    source.write_text("#include <pthread.h>\npthread_mutex_t m;\n"
                      "int main(void) { pthread_mutex_lock(&m); return 0; }\n")
    harness.record(trace, program(source))
    assert [names(trace, f"put main M; compact M {level}", "M") for level in (1, 2, 3)] == [
        ["locker"], ["locker.c"], ["::main"]]


def test_a_package_is_open_in_one_place_and_shut_in_another(profile):
    lines = harness.graphsh(profile, "-e", "compact G 1; expand net't1-1 G; tree G").stdout
    assert re.findall(r"(.*'\S+) +(\d+) +(\S+)%", lines) == [
        ("app't1-0", "100", "100.0"),
        ("  net.Sock't1-1", "70", "70.0"),
        ("    net.Buf't1-2", "60", "60.0"),
        ("  db't1-4", "30", "30.0"),
        ("    net't1-5", "30", "30.0")]


def test_a_regular_expression_matches_a_whole_label(profile):
    assert names(profile, "compact G 1; expand /n.t't1-[5-9]/ G")[1:] == ["net", "db", "net.Sock"]


def test_copy_takes_the_compaction_along_and_off_ends_it(profile):
    assert names(profile, "compact G 1; copy G C; compact G 2", "C") == ["app", "net", "db", "net"]
    assert names(profile, "compact G 1; put app* G P", "P") == ["app.main"]
    plain = harness.graphsh(profile, "-e", "tree G").stdout
    for commands in ("compact G off", "copy GlobalGraph G", "undo"):
        assert harness.graphsh(profile, "-e", f"compact G 1; {commands}; tree G").stdout == plain


def test_undo_and_save_know_each_move(profile, tmp_path):
    moves = "compact G 1; expand net G; collapse net.Buf G --whole"
    assert names(profile, f"{moves}; undo") == ["app", "net.Sock", "net.Buf", "db", "net.Sock"]
    harness.graphsh(profile, "-e", f"{moves}; save {tmp_path}/saved.gsh")
    assert names(profile, f"source {tmp_path}/saved.gsh") == ["app", "net", "db", "net.Sock"]


@pytest.mark.parametrize("level", ["0", "-1", "1.5", "class"])
def test_a_bad_level_is_refused(profile, level):
    assert "from 1" in harness.graphsh(profile, "-e", f"compact G {level}", status=2).stderr


def test_a_move_that_changes_nothing_says_why(profile):
    said = harness.graphsh(profile, "-e", "expand net G; compact G 1; expand x G; collapse net G")
    assert re.search("not compacted.*\n.*no box.*\n.*outermost", said.stderr)


def test_an_empty_graph_has_no_boxes(profile, tmp_path):
    commands = f"remove * G; compact G 1; expand * G; tree G; render G {tmp_path}/empty.svg"
    assert names(profile, commands) == []


def test_the_picture_has_the_heaviest_boxes_with_bars_to_scale(tmp_path):
    stacks = [(["app.main", f"p{i}.f"], 1) for i in range(400)]
    stacks += [(["app.main", "big.f"], 400), (["app.main", "half.f"], 200)]
    path = write_folded(tmp_path / "wide.folded", stacks)
    said = harness.graphsh(path, "-e", f"compact G 1; render G {tmp_path}/wide.dot").stderr
    dot = (tmp_path / "wide.dot").read_text()
    whole, big, half = map(int, re.findall(r'WIDTH="(\d+)" HEIGHT="5"', dot))
    assert (big / whole, half / whole) == (0.4, 0.2)
    assert "heaviest 299 of 403" in said and "+104 more" in dot


def test_depth_and_width_are_no_obstacle(tmp_path):
    stacks = [([f"p{i % 2}.C.f" for i in range(5000)], 1)]
    stacks += [(["top.f", f"wide.C{i}.f"], 1) for i in range(20000)]
    path = write_folded(tmp_path / "large.folded", stacks)
    opened, shut = harness.graphsh_json(
        path, "compact G 2; boxes G; collapse wide.C7 G --whole; boxes G")
    assert (len(opened), len(shut)) == (25001, 5002)
