"""What is recovered from a stripped program is true of the build that it was stripped from."""

import re

import pytest

from debug_info.builds import calls, split
from harness import compile_program, graphsh_json, heddle, record, run
from symbols.places import LIBC, PROGRAMS, addresses, sites, symbols

SOURCE = PROGRAMS / "hidden.cpp"
WORKER = "app::Worker<app::Job>"
# Below main, for each unlock: its stack by the source, with recovered frames in brackets, and the
# class's name for the function if the stripped copy has one.
UNLOCKS = [
    (f"{WORKER}::start", f"{WORKER}::start"),
    (f"{WORKER}::serve", f"{WORKER}::vfn_3"),
    (f"{WORKER}::notify", f"{WORKER}::notify"),
    (f"{WORKER}::share", f"{WORKER}::share"),
    (f"{WORKER}::~Worker", f"{WORKER}::~Worker"),
    ("app::Task::inherited", "app::Task::vfn_0"),
    ("app::Job::overridden", "app::Job::vfn_1"),
    ("app::Task::overridden", "app::Task::vfn_1"),
    ("Left::twin", None),
    ("[::release]", None),
    ("[::outer] ::inner", None),
    ("::inner", None),
    ("::choice", None),
    ("::split", None),
    ("::split ::complain", None),
    ("::split", None),
]
BUILDS = {"plt": [], "got": ["-fno-plt"], "fixed": ["-fno-pie", "-no-pie", "-fcf-protection"]}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bases")
    return compile_program(SOURCE, folder / "libbases.so", "-g0", "-shared", "-fPIC", "-DLIBRARY")


@pytest.fixture(scope="module", params=BUILDS)
def built(request, program, library):
    return program(SOURCE, "-g0", str(library), *BUILDS[request.param])


def unlocks(trace):
    return [" ".join(f"[{name}]" if depth in call["recovered"] else name
                     for depth, name in enumerate(call["stack"][2:-1], 2))
            for call in calls(trace, "::pthread_mutex_unlock")]


def demangled(path):
    """From address to names, as in a trace."""
    names = {}
    for name, address, _ in symbols(path, "--demangle"):
        # The parentheses before a number are a cast in a template's argument, and stay.
        name = re.sub(r"\((?!anonymous)[^()]*\)(?!-?\d)( const)?|\[abi:\w+\]| \[clone |\]$", "",
                      name)
        names.setdefault(address, []).append(name if "::" in name else f"::{name}")
    return names


def test_frames_lost_to_tail_calls_are_restored_where_the_call_names_them(built, trace):
    record(trace, built)
    assert unlocks(trace) == [stack for stack, _ in UNLOCKS]


def test_a_stripped_copy_has_the_same_frames_and_the_names_of_its_classes(built, trace, tmp_path):
    names = demangled(built)
    assert ["::split.cold"] in names.values()
    record(trace, split(built, tmp_path))
    for shown, (stack, by_class) in zip(unlocks(trace), UNLOCKS, strict=True):
        truth = re.sub(r"hidden::fn_(\w+)", lambda found: min(names[int(found[1], 16)]), shown)
        assert truth == (by_class or stack)
    described, = graphsh_json(trace, "describe app::*")
    assert {function["named_by"] for function in described} == {"vtable"}
    for function in described:
        true_name, = [stack for stack, by_class in UNLOCKS if by_class == function["name"]]
        assert true_name in names[int(function["offset"], 16)]


def test_symbolize_keeps_what_was_recovered(built, trace, tmp_path):
    record(trace, split(built, tmp_path))
    before = unlocks(trace)
    heddle("symbolize", trace)
    assert unlocks(trace) == before


def test_a_recovered_name_can_be_watched_and_is_one_function(built, trace, tmp_path):
    wanted = [f"{WORKER}::start", "app::Job::vfn_1"]
    record(trace, split(built, tmp_path), flags=["--at", wanted[0], "--at", wanted[1]])
    assert [call["name"] for call in calls(trace) if call["role"] == "function"] == wanted
    assert [each["invocations"] for name in wanted
            for each in graphsh_json(trace, f'describe "{name}"')[0]] == [1, 1]


def test_the_way_to_a_function_is_not_shown_beneath_it(built):
    listing = run("objdump", "--disassemble", built).stdout
    stubs = [int(at, 16) + 1 for at in re.findall(r"^(\w+) <.*@plt>:", listing, re.MULTILINE)]
    main = int(re.search(r"^(\w+) <main>:", listing, re.MULTILINE)[1], 16) + 1
    named = sites([built], [main, *stubs])
    assert {at for at, site in named.items() if site["function"]["linker"]} == set(stubs) != set()


class Whole:
    """A program with all of libstdc++ in it: each call in it, and what its stripped copy says."""

    def __init__(self, folder, library):
        self.path = compile_program(
            SOURCE, folder / "whole", "-g0", library, "-static-libstdc++", "-Wl,--whole-archive",
            "-l:libstdc++.a", "-Wl,--no-whole-archive")
        listing = run("objdump", "--disassemble", "--section=.text", "--wide", self.path).stdout
        self.calls = {int(at, 16) + len(code.split()): operand for at, code, operand
                      in re.findall(r"^ +(\w+):\t([^\t]+)\tcall +(.*)", listing, re.MULTILINE)}
        self.truth = sites([self.path, library, LIBC], list(self.calls))
        self.found = sites([split(self.path, folder), library, LIBC], list(self.calls))


@pytest.fixture(scope="module")
def whole(tmp_path_factory, library):
    return Whole(tmp_path_factory.mktemp("whole"), library)


def test_in_a_large_program_no_cold_part_goes_to_the_wrong_function(whole):
    cold = {start: size for name, start, size in symbols(whole.path) if name.endswith(".cold")}
    strays = {site["function"]["start"] for at, site in whole.found.items()
              if site["function"]["start"] not in (whole.truth[at]["function"]["start"], at - 1)}
    assert strays <= cold.keys()
    assert len(strays) < len(cold) / 20 and len(cold) > 300


def test_in_a_large_program_each_callee_is_the_one_that_objdump_shows(whole, library):
    named = {at: site["callee"] for at, site in whole.found.items() if site["callee"]}
    imported = addresses(LIBC, "--dynamic") | addresses(library)
    for at, callee in named.items():
        address, label = re.fullmatch(r"(?:\*.*# )?(\w+) <(.*)>", whole.calls[at]).groups()
        symbol, _, version = label.partition("@")
        assert callee["start"] == (imported[symbol] if version else int(address, 16)), label
    assert len(named) > 0.7 * len(whole.calls)


def test_in_a_large_program_each_class_has_its_function_in_that_slot(whole):
    listing = run("readelf", "--relocs", "--wide", whole.path).stdout
    words = {int(at, 16): int(value, 16) for at, value
             in re.findall(r"^(\w+) +\w+ R_X86_64_RELATIVE +(\w+)$", listing, re.MULTILINE)}
    listing = run("nm", "--demangle", "--print-size", whole.path).stdout
    tables = {}
    for start, size, name in re.findall(r"^(\w+) (\w+) \w (?:construction )?vtable for (.*)$",
                                        listing, re.MULTILINE):
        places = range(int(start, 16), int(start, 16) + int(size, 16), 8)
        name = re.sub(r"-in-.*|\[abi:\w+\]", "", name)
        tables.setdefault(name, []).append([words.get(at) for at in places])
    named = {(function["name"], function["start"]) for site in whole.found.values()
             for function in (site["function"], site["callee"])
             if function and function["source"] == "vtable"}
    assert len(named) > 100
    names = demangled(whole.path)
    for name, start in named:
        if "::vfn_" not in name:
            assert {name, f"non-virtual thunk to {name}", f"virtual thunk to {name}"} & {
                *names[start]}
            continue
        owner, slot = name.split("::vfn_")
        # The first pointer of a table is to the type. Further tables add two words or more each.
        slots = [table[min(i for i, word in enumerate(table) if word) + 1:]
                 for table in tables[owner]]
        assert any(start in table[int(slot):] and (table[int(slot)] == start or None in table)
                   for table in slots), name
