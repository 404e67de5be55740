"""Where debug information is found, and that another build's is never used."""

import os

import pytest

from attach.attached import attaching, step, subject
from daemon.driving import daemon_in
from debug_info.builds import (FULL, LAYERED, WITHOUT_INLINED, by_build_id, calls, is_bare,
                               lock_stack, put, split)
from harness import heddle, record, run, stop


@pytest.mark.parametrize("place, link, option", [
    ("bin/kept.dbg", True, None),
    ("bin/.debug/kept.dbg", True, None),
    ("bin/layered.debug", False, None),
    ("far/kept.dbg", True, "--debug-dir"),
    ("far/{home}/kept.dbg", True, "--debug-dir"),
    ("far/layered", False, "--debug-dir"),
    ("far/{by_id}", False, "--debug-dir"),
    ("far/usr/lib/debug/{by_id}", False, "--sysroot"),
    ("far/usr/lib/debug/{home}/kept.dbg", True, "--sysroot"),
])
def test_a_debug_file_is_found(place, link, option, program, trace, tmp_path):
    built = program(LAYERED)
    place = place.format(home=tmp_path / "bin",
                         by_id=by_build_id(tmp_path, built).relative_to(tmp_path))
    stripped = split(built, tmp_path, tmp_path / place, link)
    record(trace, stripped, flags=[option, tmp_path / "far"] if option else [])
    assert lock_stack(trace) == FULL


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_a_stale_debug_file_is_not_used(flags, program, trace, tmp_path):
    debug_file = tmp_path / "bin/kept.dbg"
    stripped = split(program(LAYERED, *flags), tmp_path, debug_file, link=True)
    record(trace, stripped)
    assert lock_stack(trace) == FULL
    run("objcopy", "--only-keep-debug", program(LAYERED, *flags, "-O1"), debug_file)
    record(trace, stripped)
    assert is_bare(trace)


def test_a_pipe_or_a_cut_file_in_its_place_is_passed_over(program, trace, tmp_path):
    cut = tmp_path / "bin/.debug/kept.dbg"
    stripped = split(program(LAYERED), tmp_path, cut, link=True)
    os.truncate(cut, cut.stat().st_size // 2)
    os.mkfifo(tmp_path / "bin/kept.dbg")
    record(trace, stripped)
    assert is_bare(trace)


def test_minidebuginfo_names_static_functions(program, trace, tmp_path):
    mini = tmp_path / "mini"
    stripped = split(program(LAYERED), tmp_path, mini)
    run("objcopy", "-S", "-K", "handle", "-K", "main", mini)
    run("xz", mini)
    run("objcopy", "--add-section", f".gnu_debugdata={mini}.xz", stripped)
    record(trace, stripped)
    assert lock_stack(trace) == WITHOUT_INLINED


def test_dwarf_names_functions_without_a_symbol_table(program, trace, tmp_path):
    run("strip", "--keep-section=.debug_*", program(LAYERED), "-o", tmp_path / "layered")
    assert "handle" not in run("nm", tmp_path / "layered").stdout
    record(trace, tmp_path / "layered")
    assert lock_stack(trace) == FULL


@pytest.mark.parametrize("link", ["../far/.dwz/common", "/usr/lib/debug/.dwz/common"])
def test_what_dwz_shares_is_found_and_checked(link, program, trace, tmp_path):
    def shared_by_two(built, folder):
        copies = [put(built, folder / "bin" / name) for name in ("layered", "twin")]
        (folder / "far/.dwz").mkdir(parents=True)
        run("dwz", "-m", folder / "far/.dwz/common", "-M", link, *copies)
        return copies[0], folder / "far/.dwz/common"

    binary, common = shared_by_two(program(LAYERED), tmp_path)
    flags = ["--debug-dir", tmp_path / "far"] if link.startswith("/") else []
    record(trace, binary, flags=flags)
    assert lock_stack(trace) == FULL
    put(shared_by_two(program(LAYERED, "-O1"), tmp_path / "other")[1], common)
    record(trace, binary, flags=flags)
    assert lock_stack(trace) == WITHOUT_INLINED
    assert f"it needs {link}" in heddle("symbolize", trace, *flags, status=1).stderr


def test_at_finds_a_static_function_in_a_debug_folder(program, trace, tmp_path):
    stripped = split(program(LAYERED), tmp_path, tmp_path / "far/layered.debug")
    record(trace, stripped, flags=["--debug-dir", tmp_path / "far", "--at", "handle"])
    assert [call["stack"][1:] for call in calls(trace, "::handle")] == [["::main", "::handle"]]


def test_attach_takes_a_debug_folder(program, trace, tmp_path):
    stripped = split(program(LAYERED), tmp_path, tmp_path / "far/layered.debug")
    with subject(stripped, "wait") as process:
        with attaching(process.pid, trace, "--debug-dir", tmp_path / "far") as attached:
            assert step(process, "\n") == "done"
            assert stop(attached) == 0
    assert lock_stack(trace) == FULL


def test_the_daemon_takes_a_debug_folder(program, tmp_path):
    stripped = split(program(LAYERED), tmp_path, tmp_path / "far/layered.debug")
    with daemon_in(tmp_path, "--debug-dir", tmp_path / "far") as daemon:
        run(stripped, env=daemon.environment())
        assert lock_stack(daemon.stop()) == FULL


@pytest.mark.parametrize("option", ["--debug-dir", "--sysroot"])
def test_a_missing_folder_is_refused(option, trace, tmp_path):
    said = record(trace, "true", flags=[option, tmp_path / "none"], status=125).stderr
    assert f"{option} needs a folder" in said
