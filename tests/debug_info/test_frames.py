"""Files, lines and inlined calls, held against the source and against elfutils."""

import re

import pytest

from debug_info.builds import (FULL, LAYERED, SCOPED, WITHOUT_INLINED, call_sites, calls, line_of,
                               lock_stack)
from harness import graphsh, heddle, record, run
from symbols.places import LIBC, places


def lines_of(frames):
    """(file name, line) of each frame, but of none that calls itself: elfutils shows a function
    that was split and joined again as two."""
    return [(file.rsplit("/")[-1] or "??", int(line))
            for (name, file, line), inner in zip(frames, [*frames[1:], [None]]) if name != inner[0]]


def lines_by_elfutils(path, addresses):
    listing = run("eu-addr2line", "-a", "-f", "-i", "-e", path, *map(hex, addresses),
                  status=None).stdout
    return [lines_of(re.findall(r"^(.*?)(?: inlined at .*)?\n(.*?):(\d+).*", block, re.M)[::-1])
            for block in re.split(r"^0x\w+\n", listing, flags=re.M)[1:]]


def lines_by_heddle(path, addresses):
    return [lines_of(place["frames"]) for place in places(path, addresses)]


def test_inlined_calls_are_marked_frames_with_their_lines(program, trace):
    record(trace, program(LAYERED))
    assert [(call["stack"][1:], call["inlined"])
            for call in calls(trace, "::pthread_mutex_lock")] == [(FULL, [3, 4])] * 2
    tree = graphsh(trace, "-e", "tree G").stdout
    assert [tree.count(name) for name in ("::handle", "::middle", "::inner")] == [1, 1, 2]


def test_a_fortified_wrapper_is_no_second_frame(program, trace):
    assert "__recv_chk" in run("nm", program(LAYERED)).stdout
    record(trace, program(LAYERED))
    (call,) = calls(trace, "::recv")
    assert (call["stack"][1:], call["inlined"]) == (["::main", "::handle", "::recv"], [])


def test_no_inline_leaves_inlined_calls_out(program, trace):
    record(trace, program(LAYERED), flags=["--no-inline"])
    assert lock_stack(trace) == WITHOUT_INLINED


def test_sections_packed_with_zstd_are_read_or_named_as_the_reason(program, trace, tmp_path):
    packed = tmp_path / "packed"
    run("objcopy", "--compress-debug-sections=zstd", program(LAYERED), packed)
    record(trace, packed)
    if run("pkg-config", "--atleast-version=0.189", "libelf", status=None).returncode == 0:
        assert lock_stack(trace) == FULL
    else:
        assert lock_stack(trace) == WITHOUT_INLINED
        assert "packed with zstd" in heddle("symbolize", trace, status=None).stderr


@pytest.mark.parametrize("compiler", ["gcc", "gcc -gdwarf-4 -gz", "gcc -gsplit-dwarf", "gcc -flto",
                                      "gcc -g1", "clang"])
def test_each_frame_has_the_line_that_it_is_executing(compiler, tmp_path):
    name, *flags = compiler.split()
    run(name, "-O2", "-g", *flags, "-w", LAYERED, "-o", "layered", cwd=tmp_path)
    found = [place["frames"] for place in
             places(tmp_path / "layered", call_sites(tmp_path / "layered"))]
    for call in ("first inner", "second inner"):
        assert any(frames[-3:] == [["::handle", str(LAYERED), line_of("the middle")],
                                   ["::middle", str(LAYERED), line_of(call)],
                                   ["::inner", str(LAYERED), line_of("the lock")]]
                   for frames in found), found


def test_inlined_functions_have_their_scopes(program, trace):
    record(trace, program(SCOPED))
    names = [re.sub("<.*>", "<>", name) for name in lock_stack(trace)]
    assert names[1:8] == [
        "shop::open", "shop::twice<>", "shop::open::{lambda}::operator()", "shop::Clerk::serve",
        "shop::(anonymous namespace)::Till::ring", "std::lock_guard<>::lock_guard",
        "std::mutex::lock"]


def test_lines_agree_with_elfutils(program):
    path = program(SCOPED)
    addresses = call_sites(path)
    assert lines_by_heddle(path, addresses) == lines_by_elfutils(path, addresses)


def test_lines_in_libc_agree_with_elfutils():
    addresses = call_sites(LIBC)[::50]
    assert lines_by_heddle(LIBC, addresses) == lines_by_elfutils(LIBC, addresses)


def test_a_function_that_was_split_and_joined_again_does_not_call_itself(tmp_path):
    source = tmp_path / "split.c"
    source.write_text("void say(int);\nvoid rarely(int n)\n{\n"
                      "if (__builtin_expect(!n, 1)) return;\n"
                      + "say(n);\n" * 20 + "}\nint other(void) { rarely(0); return 1; }\n")
    run("gcc", "-O2", "-g", "-shared", source, "-o", tmp_path / "split")
    sites = call_sites(tmp_path / "split")[-10:]
    assert "rarely inlined" in run("eu-addr2line", "-fie", tmp_path / "split", hex(sites[0])).stdout
    assert [place["frames"] for place in places(tmp_path / "split", sites)] == [
        [["::rarely", str(source), line]] for line in range(14, 24)]


def test_discarded_code_lends_no_name_or_line(tmp_path):
    source = tmp_path / "big.c"
    source.write_text("volatile int v; void big(void) {\n" + "v++;\n" * 600 + "}\n"
                      "int main(void) { v--; return v; }\n")
    run("gcc", "-g", "-ffunction-sections", "-Wl,--gc-sections", source, "-o", tmp_path / "big")
    found = {(name, line) for place in places(tmp_path / "big", range(0x1000, 0x1200))
             for name, _, line in place["frames"]}
    assert {(name, line) for name, line in found if line} <= {("::main", 603)}
    assert "::big" not in dict(found) and "::main" in dict(found)
