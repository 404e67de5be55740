"""Which functions --at-type chooses, against the programs' own output and their symbols."""

import random
import re

import pytest

from harness import run
from at_type.zoo import (LIBRARIES, PROGRAMS, SECRET, SHAPES, TOOL, ask, build_zoo, is_virtual,
                         place, scope, stripped, symbols, watched, watched_names)


def methods_run(program, classes=SHAPES):
    return {name for name in run(program).stdout.splitlines() if scope(name) in classes}


def without_lifetime(names):
    """Leaves out constructors and destructors."""
    return {name for name in names if not re.search(r"::~|(\b\w+)(<\w+>)?::\1$", name)}


def chosen(class_name, *modules):
    return without_lifetime(watched_names("--at-type", class_name, *modules, truth=modules))


def test_with_symbols_every_method_of_the_family_is_chosen_and_no_other(modules):
    assert chosen("Shape", *modules) == methods_run(modules[0])


def test_stripped_every_virtual_method_is_chosen_and_nothing_foreign(modules):
    copies = [stripped(module) for module in modules]
    names = watched_names("--at-type", "Shape", *copies, truth=modules)
    assert names >= set(filter(is_virtual, methods_run(modules[0])))
    assert {scope(name) for name in names} <= SHAPES


def test_stripped_the_same_thunks_are_left_out(modules):
    names = symbols(*modules)
    thunks = {at for at in names if any(" thunk to " in name for name in names[at])}
    with_symbols = watched("--at-type", "Shape", *modules) & thunks
    assert with_symbols < thunks
    assert watched("--at-type", "Shape", *map(stripped, modules)) & thunks <= with_symbols


def test_each_owner_in_a_stripped_program_is_the_class_in_the_symbol(modules):
    names = symbols(*modules)
    slots = {}
    for line in ask("owner", "--owners", *map(stripped, modules)):
        module, address, slot, owner = line.split(" ", 3)
        methods = {name.split(" thunk to ")[-1] for name in names[place(module, address)]}
        if any(is_virtual(name) or name == "Root::inherited" for name in methods):
            assert owner in map(scope, methods)
            slots.update(dict.fromkeys(names[place(module, address)], int(slot)))
    assert slots["Circle::area"] == 3 and slots["Shape::draw"] == 4


def test_what_a_class_only_inherits_is_left_out(described):
    assert chosen("Circle", described) == {"Circle::area", "Circle::roll", "Circle::operator<"}
    names = watched_names("--at-type", "Circle", stripped(described), truth=[described])
    assert names == {"Circle::area", "Circle::~Circle"}


@pytest.mark.parametrize("asked, classes", [
    ("Right", {"Right", "Diamond"}),
    ("::Mixin", {"Mixin", "Badge"}),
    ("kit::Box", {"kit::Box<char>", "kit::Box<long>"}),
    ("kit::Box< long >", {"kit::Box<long>"}),
    ("kit::*", {"kit::Box<char>", "kit::Box<long>"}),
    ("Circle@zoo", {"Circle"}),
    ("Secret", {SECRET}),
    ("Tool", {"Tool", "Hammer"}),
])
def test_a_class_is_asked_for_as_people_write_it(described, asked, classes):
    assert chosen(asked, described) == methods_run(described, classes)


@pytest.mark.parametrize("asked", ["kit", "Shap", "Circle@libc", "kit::Box<long*>", "Box"])
def test_what_is_no_class_here_is_reported(described, asked):
    assert not watched("--at-type", asked, described)
    assert ask("unmatched", "--at-type", asked, "--at-type", "Circle", described) == [asked]


@pytest.mark.parametrize("words", ["g++ -O2 -g -fno-rtti", "clang++ -O2 -g -fno-rtti",
                                   "g++ -O1 -gdwarf-4 -fdebug-types-section -fno-rtti"])
def test_dwarf_gives_the_hierarchy_without_rtti(tmp_path, words):
    modules = build_zoo(tmp_path, words, with_library=True)
    assert chosen("Shape", *modules) == methods_run(modules[0])
    whispers = watched("--at", "*::whisper", *modules)
    assert (len(whispers), len(whispers & watched("--at-type", "Shape", *modules))) == (2, 1)


def test_of_two_classes_in_anonymous_namespaces_only_the_subtype_is_chosen(modules):
    names = symbols(*modules)
    family = watched("--at-type", "Shape", *modules)
    for method in "area", "whisper":
        namesakes = {at for at in names if f"{SECRET}::{method}" in names[at]}
        assert (len(namesakes), len(namesakes & family)) == (2, 1)


@pytest.mark.parametrize("between", [[], ["--dlmopen"]])
def test_a_plugin_is_not_confused_with_its_namesake(program, plugins, between):
    shape, base, other = plugins
    host = program(PROGRAMS / "host.c")
    arguments = ["--at-type", "Shape", host, *between, other, *between, shape, base]
    assert {module for module, _ in watched(*arguments)} == {2, 3}
    assert watched_names(*arguments, truth=[host, other, shape, base]) >= {
        "Plugin::area", "Plugin::plug", "Shape::draw"}


def test_code_merged_with_a_strangers_is_left_out(program):
    built = program(PROGRAMS / "lookalikes.cpp")
    assert {"Job::same", "Chore::same"} in symbols(built).values()
    for file in built, stripped(built):
        assert watched_names("--at-type", "Job", file, truth=[built]) == {"Job::own"}
        assert watched_names("--at-type", "Job", "--at-type", "Chore", file, truth=[built]) == {
            "Job::own", "Job::same", "Chore::same"}
        assert [line for line in ask("owner", "--owners", file) if "Chore" in line] == []


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_functions_stored_right_after_a_virtual_table_are_no_methods(tmp_path, flag):
    built = tmp_path / "neighbour"
    run("g++", flag, PROGRAMS / "neighbour.s", "-o", built)
    assert watched_names("--at-type", "Job", stripped(built), truth=[built]) == {"method"}


def test_the_streams_of_the_real_runtime_are_found():
    runtime = LIBRARIES / "libstdc++.so.6"
    listing = run("nm", "--dynamic", "--defined-only", runtime).stdout
    exported = {name: place(0, address) for address, name
                in re.findall(r"^(\w{16}) \w ([^@\n]+)", listing, re.MULTILINE)}
    found = watched("--at-type", "std::basic_streambuf", runtime)
    assert exported["_ZNSt13basic_filebufIcSt11char_traitsIcEE8overflowEi"] in found
    assert exported["_ZNSt12strstreambuf9underflowEv"] in found
    assert exported["_ZNSo5flushEv"] not in found


def test_damaged_files_are_read_without_a_crash(described, plugins, tmp_path, monkeypatch):
    # libelf leaks on some damaged files.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    rng = random.Random(4)
    originals = [path.read_bytes() for path in (described, stripped(described), plugins[0])]
    for _ in range(90):
        content = bytearray(rng.choice(originals))
        for _ in range(rng.choice((3, 30, 300))):
            content[rng.randrange(64, len(content))] = rng.choice((0, 1, 0x7f, 0xff))
        (tmp_path / "damaged").write_bytes(content[:rng.choice((None, None, len(content) // 2))])
        result = run(TOOL, "--at", "*", "--at-type", "*", "--owners", tmp_path / "damaged",
                     plugins[1], status=None)
        assert result.returncode == 0 or "is not an x86-64 ELF" in result.stderr
