"""Frame rules, held against readelf's reading of the same unwind data."""

import functools
import random
import re

import pytest

from harness import run
from symbols.places import (LIBC, LIBRARIES, LOADER, PROGRAMS, TOOL, addresses, debug_file,
                            describe, rules)

REGISTERS = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15".split()
FRAMES = PROGRAMS / "frames.c"


def readelf_rows(path):
    """(start of the entry, address, {column: text}) for each row."""
    text = run("readelf", "-wN", "--debug-dump=frames-interp", path).stdout
    for block in re.sub(r"(r\d+) \(\w+\)", r"\1", text).split("\n\n"):
        entry = re.search(r"FDE .* pc=(\w+)\.\.(\w+)\n +LOC(.*)\n", block)
        if not entry:
            continue
        rows = {int(line[:16], 16): line.split()[1:] for line in block[entry.end():].splitlines()}
        for address, cells in rows.items():
            if address < int(entry[2], 16):
                yield int(entry[1], 16), address, dict(zip(entry[3].split(), cells))


def expected_saving(cell):
    if cell in ("u", "s"):
        return ["not", 0]
    return ["frame", int(cell[1:])] if cell[0] == "c" else ["lost", 0]


@functools.cache
def expected_rule(cfa, ra, rsp, rbp, rbx):
    if ra == "u":
        return {"kind": "outermost"}
    if ra != "c-8" or rsp != "u":
        return {"kind": "cut"}
    base, offset = re.fullmatch(r"(\w+)([+-]\d+)", cfa).groups()
    return {"kind": "offset", "base": REGISTERS.index(base), "offset": int(offset),
            "rbp": expected_saving(rbp), "rbx": expected_saving(rbx)}


def assert_agrees_with_readelf(path):
    rows = [row for row in readelf_rows(path) if "exp" not in row[2].values()]
    assert rows
    places = rules(path, [row[1] for row in rows])
    for (start, address, row), place in zip(rows, places, strict=True):
        expected = expected_rule(row["CFA"], row["ra"], row.get("rsp", "u"), row.get("rbp", "u"),
                                 row.get("rbx", "u"))
        assert place == place | expected | {"entry_start": start}, f"{address:x}: {row}"


@pytest.mark.parametrize("library", [LIBC, LOADER, LIBRARIES / "libstdc++.so.6"], ids=str)
def test_every_row_of_a_system_library_agrees_with_readelf(library):
    assert_agrees_with_readelf(library)


@pytest.mark.parametrize("flags", [
    "-static", "-no-pie", "-fno-omit-frame-pointer", "-Wl,--no-eh-frame-hdr",
    "-fno-asynchronous-unwind-tables", "-fno-asynchronous-unwind-tables -gz"])
def test_rows_agree_with_readelf_however_a_program_was_built(program, flags):
    built = program(FRAMES, *flags.split())
    assert_agrees_with_readelf(built)
    main = addresses(built)["main"]
    assert rules(built, [main])[0]["kind"] == "offset"


def place_of(built, label):
    return rules(built, [addresses(built)[label]])[0]


def test_realigned_frame_is_found_through_rbp(program):
    place = place_of(program(FRAMES), "in_realigned")
    assert (place["kind"], REGISTERS[place["base"]], place["addend"]) == ("indirect", "rbp", 0)
    assert place["offset"] < 0
    assert place["rbp"] == ["rbp", 0]


def test_stack_pointer_kept_on_the_stack_is_read_and_added_to(program):
    place = place_of(program(FRAMES), "in_indirect")
    assert [place[key] for key in ("kind", "base", "offset", "addend")] == ["indirect", 7, 40, 8]


@pytest.mark.parametrize("label", ["in_scaled", "in_return_in_register", "in_undescribed"])
def test_what_no_rule_expresses_is_cut(program, label):
    assert place_of(program(FRAMES), label)["kind"] == "cut"


def test_plt_entry_has_one_more_word_after_its_push(program):
    built = program(FRAMES, "-fcf-protection=none", "-Wl,-z,lazy")
    code = run("objdump", "-d", "-j", ".plt", built).stdout
    jump, push, after = re.findall(r"^ +(\w+):", code.split("@plt>:")[-1], re.MULTILINE)[:3]
    found = rules(built, [int(address, 16) for address in (jump, push, after)])
    assert [(place["kind"], place["offset"]) for place in found] == [
        ("offset", 8), ("offset", 8), ("offset", 16)]


def test_return_address_belongs_to_the_call_before_it(program):
    built = program(FRAMES)
    labels = addresses(built)
    place, = rules(built, [labels["in_scaled"]], interrupted=False)
    assert (place["address"], place["entry_start"]) == (
        labels["in_scaled"] - 1, labels["in_indirect"])


@pytest.mark.parametrize("symbol, kind", [("__restore_rt", "signal"),
                                          ("__start_context", "outermost")])
def test_return_address_that_no_call_pushed_is_the_place_itself(symbol, kind):
    address = addresses(debug_file(LIBC))[symbol]
    place, = rules(LIBC, [address], interrupted=False)
    assert (place["kind"], place["address"]) == (kind, address)


def test_loader_entry_code_ends_the_stack():
    address = addresses(debug_file(LOADER))["_dl_start_user"]
    assert rules(LOADER, [address], interrupted=False)[0]["kind"] == "outermost"


def test_frame_that_runs_static_destructors_is_known_by_its_code(program):
    built = program(FRAMES)
    code = run("objdump", "--disassemble=__do_global_dtors_aux", built).stdout
    returns_to = int(re.search(r"call.*__cxa_finalize.*\n +(\w+):", code)[1], 16)
    place, = rules(built, [returns_to], interrupted=False)
    assert [place[key] for key in ("kind", "base", "offset", "rbp", "entry_start")] == [
        "offset", 6, 16, ["frame", -16], addresses(built)["__do_global_dtors_aux"]]


def test_module_is_known_by_soname_and_named_by_path(tmp_path):
    renamed = tmp_path / "libzmq.so.5.2.4"
    renamed.write_bytes(LIBC.read_bytes())
    module = describe(renamed)
    assert (module["name"], module["kind"]) == ("libzmq", "libc")
    assert module["build_id"][2:] in debug_file(LIBC)
    assert describe(LOADER)["kind"] == "loader"
    assert describe(LIBRARIES / "libm.so.6")["kind"] == "other"


def test_file_that_is_not_elf_is_refused():
    assert "is not an x86-64 ELF" in run(TOOL, FRAMES, status=1).stderr


def test_damaged_file_is_read_or_refused_without_a_crash(program, tmp_path, monkeypatch):
    # For some damaged files, elf_end does not free the sections that libelf has read.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    built = program(FRAMES, "-g0")
    lines = "".join(f"{address + 1:x}\n" for address in addresses(built).values())
    chance = random.Random(1)
    damaged = tmp_path / "damaged"
    for _ in range(40):
        data = bytearray(built.read_bytes())
        for _ in range(100):
            data[chance.randrange(len(data))] = chance.randrange(256)
        damaged.write_bytes(data[:chance.choice([len(data), chance.randrange(len(data))])])
        result = run(TOOL, damaged, input=lines, status=None)
        assert result.returncode == 0 or "is not an x86-64 ELF" in result.stderr
