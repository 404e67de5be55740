"""What is read from .gopclntab agrees with the DWARF that the same program had before stripping."""

import collections
import random
import re
import struct

import pytest

from golang import made_up
from golang.building import TOOLCHAINS, build
from harness import record, run
from sampling.sampled import ONLY_SAMPLE, on_one_processor, samples
from symbols.places import places, rules, symbols

KINDS = "static", "cgo", "pie", "lld"


@pytest.fixture(scope="module", params=[(go, kind) for go in TOOLCHAINS for kind in KINDS],
                ids="-".join)
def pair(request, tmp_path_factory):
    """A program, and its stripped copy."""
    toolchain, kind = request.param
    whole = build(toolchain, "small", kind, tmp_path_factory.mktemp(kind))
    run("strip", "-o", whole.with_name("stripped"), whole)
    return whole, whole.with_name("stripped")


def go_functions(program):
    return [(name, start, size) for name, start, size in symbols(program)
            if size and re.match(r"(main|os|runtime|syscall)\.[^\[]*$", name)]


def calls_in(program, pattern):
    """The address of each call instruction in the functions that match."""
    listing = run("objdump", "-d", "--no-show-raw-insn", "-j", ".text", program).stdout
    return [int(address, 16) for function in listing.split("\n\n")
            if re.match(rf"\w+ <{pattern}>:", function)
            for address in re.findall(r"^ +(\w+):\tcall", function, re.MULTILINE)]


def without_type_arguments(name):
    return re.sub(r"\[.*\]", "[...]", name).removesuffix(".abi0")


def source_frames(answer):
    frames = re.findall(r"^(.*)\n(?:\./)*(.*):(\d+)$", answer, re.MULTILINE)
    return [[without_type_arguments(name), file, int(line)] for name, file, line in frames[::-1]]


def test_every_function_has_the_name_of_its_symbol(pair):
    whole, stripped = pair
    functions = go_functions(whole)
    assert len(functions) > 800
    for program in pair:
        found = places(program, [start + size - 1 for _, start, size in functions])
        assert [(place["name"].replace("·", "."), place["function_start"]) for place in found] == [
            (without_type_arguments(name), start) for name, start, _ in functions]


def test_lines_and_inlined_calls_are_those_of_dwarf(pair):
    whole, stripped = pair
    calls = calls_in(whole, r"(main|os)\.[^\[\n]*")
    calls += random.Random(1).sample(calls_in(whole, r"runtime\.(gc|m|sch)\w+"), 200)
    listing = run("llvm-addr2line", "-afi", "-e", whole, *map(hex, calls)).stdout
    expected = list(map(source_frames, re.split(r"^0x\w+\n", listing, flags=re.MULTILINE)[1:]))
    assert sum(len(frames) > 2 for frames in expected) > 3
    assert [place["frames"] for place in places(stripped, calls)] == expected


def test_frame_sizes_are_those_of_dwarf(pair):
    whole, stripped = pair
    listing = run("readelf", "--debug-dump=frames-interp", whole).stdout
    extents = [range(start, start + size) for name, start, size in go_functions(whole)
               if re.match(r"main\.|os\.|runtime\.gc", name)]
    rows = [(int(address, 16), int(size)) for address, size
            in re.findall(r"^(\w{16}) rsp\+(\d+) ", listing, re.MULTILINE)]
    rows = [row for row in rows if any(row[0] in extent for extent in extents)]
    assert len(rows) > 300
    found = rules(stripped, [address for address, _ in rows])
    assert [(rule["kind"], rule["offset"]) for rule in found] == [
        ("offset", size) for _, size in rows]


def test_a_stack_ends_at_a_goroutines_start_and_is_cut_where_stacks_change(pair):
    whole, stripped = pair
    starts = {without_type_arguments(name): start for name, start, _ in go_functions(whole)}
    [switch, *_] = calls_in(whole, r"runtime\.systemstack(\.abi0)?")
    found = rules(stripped, [starts["runtime.goexit"] + 1, switch + 2], interrupted=False)
    assert [rule["kind"] for rule in found] == ["outermost", "cut"]


def test_names_need_no_section_headers(tmp_path):
    program = build("go", "small", "static", tmp_path)
    start = next(start for name, start, _ in symbols(program) if name == "main.cold")
    image = bytearray(program.read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)
    struct.pack_into("<HH", image, 0x3c, 0, 0)
    program.write_bytes(image)
    assert places(program, [start])[0]["name"] == "main.cold"


@pytest.mark.parametrize("version", made_up.MAGICS)
def test_each_version_of_the_tables_is_read(version, tmp_path):
    program = tmp_path / "program"
    program.write_bytes(made_up.program(version))
    where = [made_up.OUTER + offset for offset in (0, 8, 16)]
    assert [rule["offset"] for rule in rules(program, where)] == [8, 32, 32]
    assert [place["frames"] for place in places(program, where)] == [
        [["main.outer", "a.go", 10]], [["main.outer", "a.go", 10], ["main.inner", "b.go", 30]],
        [["main.outer", "a.go", 11]]]


def test_inlined_code_whose_calls_cannot_be_read_gets_no_line(tmp_path):
    image = bytearray(made_up.program("1.20"))
    struct.pack_into("<i", image, made_up.CALLS - made_up.BASE + 4, 3)
    (tmp_path / "program").write_bytes(image)
    assert places(tmp_path / "program", [made_up.OUTER + 8])[0]["frames"] == [["main.outer", "", 0]]


def test_samples_of_a_stripped_program_have_whole_stacks(trace, tmp_path):
    program = build("go", "small", "stripped", tmp_path)
    with on_one_processor():
        record(trace, program, flags=ONLY_SAMPLE)
    stacks = collections.Counter(
        tuple(sample["stack"]) for sample in samples(trace) if sample["stack"][-1] == "main.mix")
    assert [stack[2:] for stack in stacks] == [
        ("main.cold", *["main.(*account).descend"] * 6, "main.step", "main.mix")]
    assert {stack[0] for stack in stacks} == {"runtime.goexit"}
