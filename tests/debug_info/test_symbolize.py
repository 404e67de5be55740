"""heddle symbolize adds names to a trace, and takes nothing from it."""

import os
import resource
import struct
from types import SimpleNamespace

import pytest
import zstandard

from attach.attached import subject
from debug_info.builds import (FULL, LAYERED, WITHOUT_INLINED, build_id, calls, is_bare, lock_stack,
                               put, split)
from harness import HEDDLE, graphsh, graphsh_json, heddle, info, record
from servers import sample
from symbols.places import addresses


@pytest.fixture
def bare(program, trace, tmp_path):
    """A trace of a stripped program, whose debug file is in `folder`."""
    stripped = split(program(LAYERED), tmp_path, tmp_path / "far/layered.debug")
    record(trace, stripped)
    assert is_bare(trace)
    return SimpleNamespace(program=stripped, flags=["--debug-dir", tmp_path / "far"],
                           bytes=trace.read_bytes())


def chunk(content):
    frame = zstandard.ZstdCompressor(write_checksum=True).compress(content)
    return struct.pack("<I", len(frame)) + frame


def without_stacks(trace):
    return [{**call, "stack": None, "inlined": None} for call in calls(trace)]


def test_it_gives_the_tree_of_an_unstripped_recording(bare, program, trace, tmp_path):
    before = without_stacks(trace)
    assert heddle("symbolize", trace, *bare.flags).stderr.startswith("heddle: updated")
    record(tmp_path / "full.heddle", program(LAYERED))
    assert lock_stack(trace) == FULL
    assert graphsh(trace, "-e", "tree G").stdout == graphsh(
        tmp_path / "full.heddle", "-e", "tree G").stdout
    assert without_stacks(trace) == before and info(trace)["complete"]


def test_a_lock_gains_the_name_of_its_variable(bare, trace):
    assert "ledger_lock" not in graphsh(trace, "-e", "objects").stdout
    heddle("symbolize", trace, *bare.flags)
    assert "ledger_lock" in [each["name"] for each in graphsh_json(trace, "objects")[0]]


def test_a_stripped_server_gains_nothing_from_its_own_files(trace, tmp_path):
    with sample("zeromq", tmp_path, under=(HEDDLE, "record", "-o", trace, "--")) as server:
        server.ask(3, quit=True)
    assert heddle("symbolize", trace).stderr.startswith("heddle: found nothing to add")


def test_the_file_is_replaced_whole_with_unknown_records_kept(bare, trace, tmp_path):
    before = bare.bytes + chunk(b"\x7f\x05later")
    trace.write_bytes(before)
    trace.chmod(0o644)
    (tmp_path / "link").symlink_to(trace)
    listing = sorted(tmp_path.iterdir())
    with open(trace, "rb") as held:
        heddle("symbolize", *bare.flags, tmp_path / "link")
        assert held.read() == before
    assert trace.read_bytes().startswith(before) and lock_stack(trace) == FULL
    assert trace.stat().st_mode & 0o777 == 0o600
    assert sorted(tmp_path.iterdir()) == listing and (tmp_path / "link").is_symlink()


def test_running_it_again_or_without_the_debug_file_changes_nothing(bare, trace):
    heddle("symbolize", trace, *bare.flags)
    once = trace.read_bytes()
    for flags in (bare.flags, []):
        assert "nothing to add" in heddle("symbolize", trace, *flags).stderr
        assert trace.read_bytes() == once


def test_inlined_calls_can_be_taken_out_and_put_back(bare, trace):
    for flags, stack in (([], FULL), (["--no-inline"], WITHOUT_INLINED), ([], FULL)):
        heddle("symbolize", trace, *bare.flags, *flags)
        assert lock_stack(trace) == stack


def test_another_build_is_refused(bare, program, trace):
    wanted = build_id(bare.program)
    put(program(LAYERED, "-O1"), bare.program)
    said = heddle("symbolize", trace, status=1).stderr
    assert f"refused {bare.program}: its build id is {build_id(bare.program)}, not {wanted}" in said
    assert trace.read_bytes() == bare.bytes
    heddle("symbolize", trace, *bare.flags)
    assert lock_stack(trace) == FULL


def test_another_builds_debug_file_is_refused(bare, program, trace, tmp_path):
    other = put(program(LAYERED, "-O1"), tmp_path / "far/layered.debug")
    assert f"refused {other}" in heddle("symbolize", trace, *bare.flags, status=1).stderr
    assert trace.read_bytes() == bare.bytes


def test_a_sysroot_stands_for_the_machine_that_recorded(bare, program, trace, tmp_path):
    bare.program.unlink()
    assert f"found no file for {bare.program}" in heddle("symbolize", trace).stderr
    put(program(LAYERED), tmp_path / "root" / bare.program.relative_to("/"))
    heddle("symbolize", trace, "--sysroot", tmp_path / "root")
    assert lock_stack(trace) == FULL


def test_a_watched_function_is_renamed_with_its_frames(bare, program, trace):
    address = addresses(program(LAYERED))["handle"]
    record(trace, bare.program, flags=["--at", f"layered::fn_{address:x}"])
    heddle("symbolize", trace, *bare.flags)
    assert [call["stack"][1:] for call in calls(trace, "::handle")] == [["::main", "::handle"]]
    assert graphsh(trace, "-e", "tree G").stdout.count("::handle") == 1


@pytest.mark.parametrize("ending", [b"\x40\0\0\0cut", chunk(b"\x12\x05\x04full")],
                         ids=["cut short", "stopped"])
def test_a_damaged_trace_gains_names_and_stays_damaged(ending, bare, trace):
    trace.write_bytes(bare.bytes + ending)
    heddle("symbolize", trace, *bare.flags)
    assert lock_stack(trace) == FULL
    assert trace.read_bytes().endswith(ending) and not info(trace)["complete"]


def test_a_failed_write_leaves_the_trace_as_it_was(bare, trace, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(bare.bytes) + 10,) * 2)

    said = heddle("symbolize", trace, *bare.flags, status=125, preexec_fn=limit).stderr
    assert "cannot replace" in said and trace.read_bytes() == bare.bytes
    assert not list(tmp_path.glob(".heddle-*"))


def test_a_trace_that_is_being_recorded_is_refused(program, trace):
    with subject(HEDDLE, "record", "-o", trace, "--", program(LAYERED), "wait"):
        assert "still being recorded" in heddle("symbolize", trace, status=125).stderr


def test_what_is_no_trace_is_refused(tmp_path):
    (tmp_path / "text").write_text("no trace\n")
    (tmp_path / "empty").touch()
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("text", "not a Heddle trace"), ("empty", "it is empty"),
                        ("pipe", "not an ordinary file"), ("none", "No such file")):
        assert cause in heddle("symbolize", tmp_path / name, status=125).stderr
    assert "needs one trace file" in heddle("symbolize", status=125).stderr
