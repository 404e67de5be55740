"""What a plan must leave alone, and what it must refuse."""

import re

import pytest

from harness import run
from probe_plans.applying import PLAN_PROBES, PROGRAMS, refusals, symbols


@pytest.fixture(scope="module", params=["-pie", "-no-pie"])
def hazards(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("hazards") / "hazards"
    run("gcc", request.param, PROGRAMS / "hazards.c", "-o", path)
    return path


def plan(path, folder, *functions, address="40000000", **options):
    return run(PLAN_PROBES, "--place", folder / "stubs.so", 0, address, 0, path, *functions,
               **options)


def patches(output):
    rows = re.findall(r"^patch (\w+) (\w+)$", output, re.MULTILINE)
    return [range(int(start, 16), int(start, 16) + len(text) // 2) for start, text in rows]


@pytest.mark.parametrize("name", ["system_call", "branch_mark", "sequence", "lock_prefix"])
def test_an_instruction_that_cannot_move_is_not_patched(name, hazards, tmp_path):
    at, made = symbols(hazards), patches(plan(hazards, tmp_path, name).stdout)
    assert made
    assert not any(byte in patch for patch in made
                   for byte in range(at[f"{name}_from"], at[f"{name}_to"]))


@pytest.mark.parametrize("name, reason", [
    ("short_jump", "no room"), ("far_jump", "no room"), ("pointer", "no room"),
    ("address", "no room"), ("unknown_table", "indirect jump"), ("reads_itself", "its own code"),
    ("no_instructions", "do not decode"), ("returns_elsewhere", "without leaving its frame"),
    ("no_unwind_data", "no unwind data"), ("ends_page", "a page's end")])
def test_a_function_that_cannot_be_proved_safe_is_refused(name, reason, hazards, tmp_path):
    output = plan(hazards, tmp_path, name).stdout
    assert reason in refusals(output)[symbols(hazards)[name]]
    assert not patches(output)


def test_stubs_that_are_out_of_reach_are_an_error(hazards, tmp_path):
    assert "2 GB" in plan(hazards, tmp_path, "branch_mark", address="100000000", status=2).stderr


def test_the_object_has_no_writable_code_and_no_executable_stack(hazards, tmp_path):
    plan(hazards, tmp_path, "branch_mark")
    result = run("readelf", "-lW", "--debug-dump=frames", tmp_path / "stubs.so")
    flags = re.findall(r"^  (LOAD|GNU_STACK) .* (R..) ", result.stdout, re.MULTILINE)
    assert (flags, result.stderr) == ([("LOAD", "R E"), ("GNU_STACK", "RW ")], "")


def test_no_branch_that_objdump_finds_leads_into_a_patch(tmp_path):
    path = "/usr/sbin/nginx"
    made = patches(plan(path, tmp_path).stdout)
    covered = {byte for patch in made for byte in patch}
    inner = {byte for patch in made for byte in patch[1:]}
    listing = run("objdump", "-d", "--no-show-raw-insn", path).stdout
    branches = re.findall(r"^ +(\w+):\t(?:j\w+|call) +([0-9a-f]+) ", listing, re.MULTILINE)
    assert len(branches) > 20000 and len(covered) > 20000
    assert [branch for branch in branches if int(branch[1], 16) in inner] == []


def test_neither_a_patch_nor_its_jump_crosses_a_page(tmp_path):
    page, sizes = 4096, {"e8": 5, "e9": 5, "eb": 2}
    output = plan("/usr/bin/redis-server", tmp_path).stdout
    opcodes = re.findall(r"^patch \w+ (..)", output, re.MULTILINE)
    assert all(patch[0] // page == patch[-1] // page for patch in patches(output))
    at_ends = [(len(patch), sizes.get(opcode, 1))
               for patch, opcode in zip(patches(output), opcodes) if patch.stop % page == 0]
    assert at_ends and all(size >= needed for size, needed in at_ends)
