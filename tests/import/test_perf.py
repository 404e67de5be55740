import random
import re

import pytest

import harness
from tests.graphsh.reading import (FIXTURES, outline, refusal, report, thread_names, warnings,
                                   weights)

REAL = (FIXTURES / "perf.txt").read_text()
START = ["main", "__libc_start_main"]


def frame(name, address=0x10, module="/opt/demo"):
    return f"\t{address:16x} {name}+0x5 ({module})\n"


def sample(*frames, heading="demo  7  1.000001:          3 cycles:u: "):
    return heading + "\n" + "".join(f if "\n" in f else frame(f) for f in frames) + "\n"


@pytest.mark.parametrize("event", ["page-faults", "cpu-clock"])
def test_real_samples_weigh_their_periods(event):
    periods = re.findall(rf"(\d+) +{event}:", REAL)
    assert sum(weights(REAL, "--event", event).values()) == sum(map(int, periods))
    assert warnings(REAL, "--event", event) == ""


def test_the_first_event_is_used_and_the_others_are_named():
    assert weights(REAL) == weights(REAL, "--event", "page-faults")
    assert "using page-faults, its first event; 3 samples of cpu-clock" in warnings(REAL)
    assert "no samples of cycles, only of page-faults, cpu-clock" in refusal(
        REAL, "--event", "cycles")


def test_diff_reads_its_files_with_the_event_asked_for():
    path = FIXTURES / "perf.txt"
    output = harness.graphsh("--event", "cpu-clock", "-e", f"diff {path} {path}")
    assert "page-faults" not in output.stdout + output.stderr


@pytest.mark.parametrize("name", ["perf.txt", "perf-srcline.txt"])
def test_real_inlined_frames_are_marked_and_have_their_callers_module(name):
    text = (FIXTURES / name).read_text()
    spin = ["    app::Log::write", "      app::Log::spin [inlined]"]
    assert outline(text, "--event", "cpu-clock") == [
        "::__libc_start_main", "  ::main", *spin, "::pthread_start_thread", "  ::work", *spin]
    rows = report(text, "list G", "--event", "cpu-clock")
    assert {row["module"] for row in rows if row["inlined"]} == {"w"}
    assert thread_names(text, "--event", "cpu-clock") == ["w", "my worker 1"]


def test_an_inlined_call_goes_on_while_its_address_moves():
    text = "".join(sample(frame("spin", at, "inlined"), frame("main", at)) for at in (1, 2))
    assert outline(text) == ["::main", "  ::spin [inlined]"]


def test_a_frame_is_not_inlined_in_a_caller_at_another_address():
    assert outline(sample(frame("f", 1, "inlined"), frame("main", 2))) == ["::main", "  ::f"]


def test_weights_add_up_by_function():
    chance, expected, text = random.Random(1), {}, ""
    for _ in range(3000):
        names = [chance.choice("fgh") for _ in range(chance.randint(1, 6))]
        period, tid = chance.randint(1, 10**9), chance.randint(1, 4)
        expected["::" + names[0]] = expected.get("::" + names[0], 0) + period
        text += sample(*names, *START, heading=f"demo {tid} 1.5: {period} cycles:")
    assert weights(text) == expected


@pytest.mark.parametrize("heading, name, weight", [
    ("demo  7 [003]  1.000001:         25 cycles:uP: ", "demo", 25),
    ("dd 6/7 1.5: cycles:", "dd", 1),
    ("db worker 2  7  1.5:         25 cpu_core/cycles/: ", "db worker 2", 25),
    ("worker 2  7000 cpu-clock: ", "worker 2", 1),
    ("demo  7000         25 cpu-clock: ", "demo", 25),
    ("tmux: server 7 [000] U 1.5: sched:sched_switch: prev_comm=a (b) ==> c", "tmux: server", 1),
    (":-1 -1/-1 [001] 1.5: 25 cycles:", ":-1", 25),
    ("größe 7 1.5: ", "größe", 1),
])
def test_headings_have_whichever_fields_were_asked_for(heading, name, weight):
    text = sample("f", *START, heading=heading)
    assert (thread_names(text), weights(text)) == ([name], {"::f": weight})


@pytest.mark.parametrize("line, name, module", [
    ("\t 10 A::f(int (*)(), char) const+0x1f (/lib/liba.so.1)", "A::f", "liba"),
    ("\t 10 _ZN1A1fEi.cold+0x1 (/opt/a (deleted))", "A::f", "a"),
    ("\t 10 [unknown] (/lib/libzmq.so.5)", "libzmq::??", "libzmq"),
    ("ffffffff8103d0ca vfs_read ([kernel.kallsyms])", "::vfs_read", "kernel"),
    ("\t 10 __libc_recv (/lib/libc-2.15.so)", "::recv", "libc"),
    ("\t 10 net/http.(*conn).coldStart+0x1 (/opt/a)", "net/http.(*conn).coldStart", "a"),
    ("\t 10 La/b/C;::run (/tmp/perf-7.map)", "a.b.C.run", "jit"),
    ("\t 10 RegExp:a(b|c) (/tmp/perf-7.map)", "::RegExp:a(b|c)", "jit"),
    ("\t              10 f", "::f", None),
])
def test_frames_get_heddles_names(line, name, module):
    row = report(sample(line + "\n", "main"), "list G")[-1]
    assert (row["name"], row["module"]) == (name, module)


def test_a_sample_without_a_call_chain_or_without_frames_is_cut_and_still_counts():
    text = ("  cc1 7 1.5: 4 cycles:  7f10 f+0x1 (/opt/a)\n"
            "  cc1 7 1.6: PERF_RECORD_COMM exec: cc1:7/7\n"
            "  cc1 7 1.7: 2 cycles: \n")
    assert outline(text) == ["::[cut]", "  ::f"]
    assert weights(text) == {"::f": 4, "::[cut]": 2}
    assert warnings(text) == ""


def test_a_stack_that_stops_short_does_not_split_main():
    whole = sample("f", *START)
    assert outline(whole + sample("g") + whole) == [
        "::__libc_start_main", "  ::main", "    ::f", "::[cut]", "  ::g"]


def test_a_stack_at_perfs_limit_is_cut():
    assert [outline(sample(*["f"] * depth))[0] for depth in (126, 127)] == ["::f", "::[cut]"]


def test_each_cpu_has_its_own_idle_thread():
    text = "".join(sample("idle", heading=f"swapper 0 [00{cpu}] 1.5: cycles:") for cpu in (0, 1, 0))
    assert thread_names(text) == ["swapper", "swapper"]


@pytest.mark.parametrize("bad", ["\t              10 ma", "\t     zz main+0x5 (/opt/demo)"])
def test_a_bad_frame_is_reported_and_its_sample_still_counts(bad):
    text = sample("f", bad + "\n", "outer")
    assert "standard input:3: cannot read this frame" in warnings(text)
    assert (outline(text), weights(text)) == (["::[cut]", "  ::f"], {"::f": 3})


def test_frames_below_an_unreadable_heading_do_not_join_the_sample_above():
    text = sample("f", "main") + sample("g", heading="0001:   3 cycles:u:")
    assert outline(text) == ["::main", "  ::f"]
    assert "standard input:5: cannot read this sample's heading" in warnings(text)


def test_the_last_sample_counts_without_its_blank_line():
    text = (sample("f", *START) * 2 + sample("f")).rstrip()
    assert (weights(text), warnings(text)) == ({"::f": 9}, "")


@pytest.mark.parametrize("cut", ["\t3d69", "\t    7f3d69", "\tffffffff8", "        3d69"])
def test_a_file_that_ends_within_an_address_is_reported(cut):
    text = sample("f").rstrip() + "\n" + cut
    assert "standard input:3: cannot read this frame" in warnings(text)
    assert outline(text) == ["::[cut]", "  ::f"]


def test_rusts_escapes_and_hashes_are_undone_in_perf_and_in_folded_stacks():
    text = "_$LT$shop..Basket$u20$as$u20$core..clone..Clone$GT$::clone::h0123456789abcdef"
    wanted = ["::main", "  <shop::Basket as core::clone::Clone>::clone"]
    assert outline(sample(text, "main")) == outline(f"main;{text} 1\n") == wanted
