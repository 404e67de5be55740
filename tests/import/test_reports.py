"""lldb, coredumpctl, sanitizers, bpftrace and Go."""

import pytest

from tests.graphsh.reading import (FIXTURES, outline, refusal, report, thread_names, warnings,
                                   weights)


def fixture(name):
    return (FIXTURES / f"{name}.txt").read_text()


def test_lldb_counts_backtraces_and_not_the_frame_shown_at_a_stop():
    text = fixture("lldb")
    assert [(row["thread"], row["calls"], row["samples"]) for row in report(text, "threads G")] == [
        (1, 0, 2), (2, 1, 0), (3, 0, 1)]
    assert outline(text)[:4] == ["::pthread_start_thread", "  shop::fill", "::__libc_start_main",
                                 "  ::main"]
    assert (report(text, "stats")["cut_traces"], warnings(text)) == (1, "")  # of `bt 2`


@pytest.mark.parametrize("frame, name", [
    ("shop`pay(int) [inlined] Basket::total(x=2) const at a.cc:6:87", "Basket::total [inlined]"),
    ("shop`Basket::total(x=2) const at a.cc:6:87 [opt] [inlined]", "Basket::total [inlined]"),
    ('shop`A::operator()(s="x) at y:3") at a.cc:6', "A::operator()"),
    ("shop`operator(__closure=0x7f00) at a.cc:6:1", "::operator()"),
    ("shop`A::f(char const*) + 12", "A::f"),
    ("libzmq.so.5`___lldb_unnamed_symbol27 + 314", "libzmq::??"),
    ("", "::??"),
])
def test_lldb_frames(frame, name):
    text = (f"* thread #1\n  * frame #0: 0x0000000000000010 {frame}\n"
            "    frame #1: 0x0000000000000020 shop`main + 3\n")
    assert outline(text) == ["::main", f"  {name}"]


def test_coredumpctl():
    text = fixture("coredumpctl")
    assert outline(text) == ["::main", "  ::take_order", "    ::pthread_mutex_lock",
                             "::pthread_start_thread", "  shop::??", "    ::recv"]
    assert [row["pid"] for row in report(text, "threads G")] == [700, 700]


@pytest.mark.parametrize("depth, cut", [(63, 0), (64, 1)])
def test_a_stack_at_systemds_limit_is_cut(depth, cut):
    text = "Stack trace of thread 7:\n" + "".join(
        f"#{n:<2} 0x0000000000000010 f (shop + 0x10)\n" for n in range(depth))
    assert report(text, "stats")["cut_traces"] == cut


def test_address_sanitizer_gives_each_stack_to_the_thread_that_made_it():
    assert outline(fixture("sanitizer")) == [
        "::__libc_start_main", "  ::main", "    shop::pay", "      shop::Basket::total [inlined]",
        "    ::operator delete", "    ::pthread_create",
        "::pthread_start_thread", "  shop::fill", "    ::operator new"]
    assert thread_names(fixture("sanitizer")) == ["T0", "T1"]


def test_thread_sanitizer_has_one_main_though_its_stacks_alternate():
    rows = report(fixture("tsan"), "list G")
    threads = {row["thread"]: row["name"] for row in report(fixture("tsan"), "threads G")}
    assert [row["name"] for row in rows if threads[row["thread"]] == "T0"] == [
        "::main", "shop::count", "::pthread_create", "::pthread_create"]


@pytest.mark.parametrize("name, innermost", [
    ("lsan", {"::operator new": 1}),
    ("ubsan", {"shop::Basket::total": 1}),
    ("asan-unsymbolised", {"shop-address::??": 1, "libasan::??": 3}),
])
def test_other_sanitizer_reports(name, innermost):
    assert (weights(fixture(name)), warnings(fixture(name))) == (innermost, "")


def test_the_frame_that_holds_a_variable_is_no_stack():
    text = ("WRITE of size 1 at 0x7f00 thread T0\n"
            "    #0 0x5510 in f(int) /my files/a.cc:3:9\n"
            "    #1 0x5520 in main (/srv/a+0x20) (BuildId: 5f3a)\n"
            "Address 0x7f00 is located in stack of thread T0 at offset 36 in frame\n"
            "    #0 0x5501 in f(int) /my files/a.cc:1\n")
    assert outline(text) == ["::main", "  ::f"]


KSTACK = "\n    vfs_read+1\n    entry_SYSCALL_64_after_hwframe+110\n"
USTACK = "\n    read+18\n    main+4\n"


@pytest.mark.parametrize("key", [f"{KSTACK}, {USTACK}, shop", f"shop, {USTACK}, {KSTACK}"])
def test_bpftrace_puts_the_kernel_inside_the_program(key):
    text = f"@[, , idle]: 2\n@[{key}]: 7\n"
    assert outline(text) == ["::[cut]", "::main", "  ::read",
                             "    ::entry_SYSCALL_64_after_hwframe", "      ::vfs_read"]
    assert (weights(text), thread_names(text)) == ({"::vfs_read": 7, "::[cut]": 2},
                                                   ["idle", "shop"])


def test_bpftrace_maps_are_not_added_together():
    text = fixture("bpftrace")
    assert "using @, its first map of stacks" in warnings(text)
    assert weights(text) == weights(text, "--event", "@p") == {"shop::idle": 1}
    assert report(text, "list G", "--event", "p")[-1]["module"] == "shop"
    assert "not one kstack and one ustack" in refusal(text, "--event", "two")


@pytest.mark.parametrize("name", ["go", "go-sigquit", "go-profile"])
def test_both_buyers_wait_for_the_till(name):
    text = fixture(name)
    total = {row["name"]: row["total"] for row in report(text, "top G --by samples --limit 0")}
    assert (total["main.buy"], total["main.(*Till[...]).Pay"], total["main.main"]) == (2, 2, 1)
    assert (report(text, "stats")["cut_traces"], warnings(text)) == (0, "")


def test_a_go_panic_has_call_lines_and_a_dump_has_inlined_frames():
    assert [(row["name"], row["call_line"]) for row in report(fixture("go-panic"), "list G")] == [
        ("main.main", None), ("main.deep", 47), ("main.deep", 22)]
    assert "sync.(*Mutex).Lock [inlined]" in [line.strip() for line in outline(fixture("go"))]


GO_FRAME = "main.f(0x1)\n\ta.go:3 +0x2c\n"


@pytest.mark.parametrize("frames, cut", [
    (GO_FRAME + "...22 frames elided...\n" + GO_FRAME, 1),
    (GO_FRAME + "...additional frames elided...\n", 1),
    (GO_FRAME + "main.g()\n", 1),
    (GO_FRAME * 99 + "created by main.main\n\ta.go:9 +0x1\n", 1),
    (GO_FRAME * 99 + "created by main.main in goroutine 1\n\ta.go:9 +0x1\n", 0),
], ids=range(5))
def test_a_goroutine_that_may_lack_callers_is_cut(frames, cut):
    assert report("goroutine 7 [running]:\n" + frames, "stats")["cut_traces"] == cut
