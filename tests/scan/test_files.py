"""Finding a program's libraries, and what becomes of files that are missing or damaged."""

import random
import struct

import pytest
import zstandard

import harness
from scan import second_reader
from scan.scanning import PROGRAMS, ask, reached_locks, scan, scan_alone

FAN_IN = harness.BUILD / "samples/fan-in"


def modules_in(path):
    return [name for _, name, _, _ in second_reader.read(path).modules if name]


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """A program that calls tail() in lib/libreaching.so, and has a constructor that would show."""
    folder = tmp_path_factory.mktemp("linked")
    (folder / "lib").mkdir()
    harness.run("gcc", "-O2", "-shared", "-fPIC", "-Dmain=other", PROGRAMS / "reaching.c", "-o",
                folder / "lib/libreaching.so")
    harness.run("gcc", "-O2", "-xc", "-", "-Llib", "-lreaching", "-Wl,-rpath,$ORIGIN/lib", "-o",
                "program", cwd=folder,
                input="""#include <stdio.h>
                         void tail(void);
                         __attribute__((constructor)) void begin(void) { fopen("ran", "w"); }
                         int main(void) { tail(); }""")
    return folder / "program"


def test_libraries_are_found_as_the_loader_finds_them_and_nothing_runs(linked, tmp_path):
    harness.heddle("scan", linked, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["program.scan"]
    assert modules_in(tmp_path / "program.scan")[:3] == ["program", "libreaching", "libc"]
    assert reached_locks([tmp_path / "program.scan"], "main") == [({"last": "direct"}, 0)]


def test_a_missing_library_is_named_and_its_calls_are_unresolved(linked, tmp_path):
    (tmp_path / "program").write_bytes(linked.read_bytes())
    said = harness.heddle("scan", "program", cwd=tmp_path).stderr
    assert "libreaching.so was not found" in said
    assert reached_locks([tmp_path / "program.scan"], "main") == [({}, 1)]
    as_plugin = scan(tmp_path / "program", tmp_path, linked.parent / "lib/libreaching.so")
    assert reached_locks([as_plugin], "main@program") == [({"last": "direct"}, 0)]


def test_a_program_s_own_lock_functions_are_boundaries(linked, tmp_path):
    report, = ask([scan_alone(linked, tmp_path, "--lock-at=common,rare")], "reach request --locks")
    assert ("::common", "::request") in [(site["boundary"], site["function"])
                                         for site in report["sites"]]


def test_a_stripped_static_program_is_said_to_have_no_known_boundaries(tmp_path):
    program = harness.compile_program(PROGRAMS / "reaching.c", tmp_path / "p", "-static", "-s")
    said = harness.graphsh(scan(program, tmp_path), "-e", "bound locks *", status=2).stderr
    assert "none of its calls of libc can be found" in said and "cannot count locks" in said


def test_only_a_scan_is_replaced(tmp_path):
    (tmp_path / "notes").write_text("mine")
    said = harness.heddle("scan", "-o", tmp_path / "notes", FAN_IN, status=125).stderr
    assert "is not a scan" in said and (tmp_path / "notes").read_text() == "mine"
    assert scan_alone(FAN_IN, tmp_path).read_bytes() == scan_alone(FAN_IN, tmp_path).read_bytes()


def with_dynamic_section_at(data, address):
    first, count = struct.unpack_from("<Q", data, 32)[0], struct.unpack_from("<H", data, 56)[0]
    at, = (at for at in range(first, first + 56 * count, 56) if data[at:at + 4] == b"\2\0\0\0")
    return data[:at + 16] + struct.pack("<Q", address) + data[at + 24:]


@pytest.mark.parametrize("damage, complaint", [
    (lambda data: b"", "is not an x86-64 ELF program"),
    (lambda data: b"#!/bin/sh\n", "is not an x86-64 ELF program"),
    (lambda data: data[:18] + b"\xb7" + data[19:], "is not an x86-64 ELF program"),
    (lambda data: data[:5000], "is damaged: it ends before its segments do"),
    (lambda data: data[:-100], "is damaged: it ends before its section headers do"),
    (lambda data: with_dynamic_section_at(data, 1 << 40), "is damaged: its dynamic section")])
def test_a_damaged_program_gets_a_clear_error_and_no_scan(tmp_path, damage, complaint):
    (tmp_path / "program").write_bytes(damage(FAN_IN.read_bytes()))
    assert complaint in harness.heddle("scan", "program", cwd=tmp_path, status=125).stderr
    assert not (tmp_path / "program.scan").exists()


def mutated(data, seed):
    chance, data = random.Random(seed), bytearray(data)
    for _ in range(chance.choice([1, 4, 40])):
        data[chance.randrange(len(data))] = chance.choice([0, 1, 0xff, chance.randrange(256)])
    return data


def test_a_mutated_program_is_scanned_or_refused(tmp_path):
    harness.run("strip", "-o", tmp_path / "stripped", FAN_IN)
    (tmp_path / "empty").mkdir()
    statuses = set()
    for seed in range(40):
        (tmp_path / "program").write_bytes(mutated((tmp_path / "stripped").read_bytes(), seed))
        statuses.add(harness.heddle("scan", "--sysroot", "empty", "program", cwd=tmp_path,
                                    status=None).returncode)
    assert {0} <= statuses <= {0, 125}


def test_a_damaged_scan_is_read_or_refused(tmp_path):
    path = scan_alone(FAN_IN, tmp_path)
    whole, content = path.read_bytes(), second_reader.unpack(path)
    for data, complaint in [(whole[:-5], "cut short or damaged"), (whole[:8], "cut short"),
                            (whole[:8] + b"\7" + whole[9:], "of version 7")]:
        path.write_bytes(data)
        assert complaint in harness.graphsh(path, "-e", "scanned", status=2).stderr
    statuses = set()
    for seed in range(30):
        path.write_bytes(second_reader.HEADER + zstandard.compress(mutated(content, seed)))
        statuses.add(harness.graphsh(path, "-e", "reach *; topology", status=None).returncode)
    assert statuses == {0, 2}
