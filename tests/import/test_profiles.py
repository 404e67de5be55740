"""Folded stacks and pprof, which have no time order."""

import gzip
import random

import pytest

from tests.graphsh.reading import FIXTURES, outline, refusal, report, warnings, weights


def test_equal_paths_are_one_node_in_any_order():
    chance = random.Random(1)
    stacks = [([chance.choice("abc") for _ in range(chance.randint(1, 5))], chance.randint(1, 99))
              for _ in range(500)]
    text = "".join(f"{';'.join(path)} {weight}\n" for path, weight in stacks)
    paths = {tuple(path[:end + 1]) for path, _ in stacks for end in range(len(path))}
    assert report(text, "count G") == len(paths)
    assert weights(text) == {
        "::" + name: sum(weight for path, weight in stacks if path[-1] == name) for name in "abc"}


def test_folded_names_become_heddles():
    assert outline((FIXTURES / "folded.txt").read_text()) == [
        "::demo",
        "  ::__libc_start_main", "    ::main", "      Log::write", "        ::write",
        "          ::ksys_write",
        "  ::pthread_start_thread", "    ::work", "      ::spin [inlined]",
        "  java.lang.Thread.run", "    ::größe",
        "  ::??", "    Log::flush"]


def test_folded_frames_may_hold_spaces_and_numbers():
    text = "Thread 1;run (a.py:3) 2\nThread 1 5\n 7\n[cut];f\t1.0\n"
    assert weights(text) == {"::run (a.py:3)": 2, "::Thread 1": 5, "::[cut]": 7, "::f": 1}
    assert (report(text, "stats")["cut_traces"], warnings(text)) == (2, "")


@pytest.mark.parametrize("text, doubt", [
    ("web1: main;a 1\nweb2: main;b 2\n", '"web1:"'),
    ("> main;a 1\n> main;b 2\n", '">"'),
    ("[1,0]<stderr>:main;a 1\n", '"[1,0]<stderr>:"'),
    ("apples 12\npears 3\nthat is all\n", "may not be a profile"),
])
def test_what_may_not_be_plain_folded_stacks_is_doubted_unless_the_format_is_named(text, doubt):
    assert doubt in warnings(text)
    assert warnings(text, "--format", "folded") == ""


@pytest.mark.parametrize("root", ["A<int>::f", "std::vector<int> f()", "thread (7): MainThread",
                                  "run (a.py:3)", "<a::B as c::D>::e", "kworker/0:1"])
def test_signs_in_a_root_are_no_prefix(root):
    assert warnings(f"{root};a 1\n{root};b 2\n") == ""


def test_a_stray_semicolon_is_no_frame():
    assert outline(";a; ;b; 5\n") == ["::a", "  ::b"]


@pytest.mark.parametrize("line", ["Profile of run 2", "a;b", "a;b -3"])
def test_a_line_that_may_be_a_stack_is_not_dropped_in_silence(line):
    text = f"a;b 1\n{line}\n"
    assert weights(text) == {"::b": 1}
    assert "standard input:2: " in warnings(text)


@pytest.mark.parametrize("text, cause", [
    ("a;b 1\na;c 1.5\n", "line 2 has the weight 1.5"),
    ("a;b 1,000\n", "line 1 has the weight 1,000"),
    ("a;b 1 2\na;c 3 4\n", "two weights"),
    (f"a;b {2**62}\n" * 2, "weigh more than"),
])
def test_weights_that_would_be_misread_are_refused(text, cause):
    assert cause in refusal(text)


def test_a_symbol_that_stands_for_an_immense_name_stays_mangled():
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    symbol = "_Z1fI1AIiiE" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in digits[1:]) + "Evv"
    assert outline(f"main;{symbol} 1\n") == ["::main", "  ::" + symbol]


def varint(number):
    number %= 2**64
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(*fields):
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int) else
                    varint(number << 3 | 2) + varint(len(value)) + value
                    for number, value in fields)


STRINGS = [b"", b"cpu", b"nanoseconds", b"main", b"outer", b"_Z5innerv", b"/lib/liba.so.1"]
FAR = 2**63


def profile(*samples, extra=()):
    """Location 1 is in main, FAR in inner as inlined in outer, 3 in main again; 4 has no name."""
    return message(
        *[(2, sample) for sample in samples],
        (1, message((1, 1), (2, 2))),
        (3, message((1, 9), (5, 6))),
        (4, message((1, 1), (4, message((1, 1), (2, 10))))),
        (4, message((1, FAR), (2, 9), (4, message((1, 3))), (4, message((1, 2), (2, 20))))),
        (4, message((1, 3), (4, message((1, 1), (2, 11))))),
        (4, message((1, 4), (2, 9), (3, 0x1000))),
        (5, message((1, 1), (2, 3))), (5, message((1, 2), (2, 4))), (5, message((1, 3), (3, 5))),
        *extra, *[(6, text) for text in STRINGS])


def packed(weight, *locations):
    return message((1, b"".join(map(varint, locations))), (2, varint(weight)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_profile_gives_its_paths_and_weights(pack):
    data = pack(profile(packed(5, FAR, 1), packed(1, 4, 1), message((1, FAR), (1, 3), (2, 2))))
    assert outline(data) == ["::main", "  ::outer", "    ::inner [inlined]", "  liba::??"]
    assert weights(data) == {"::inner": 7, "liba::??": 1}
    lines = {row["name"]: row["call_line"] for row in report(data, "list G")}
    assert (lines["::outer"], lines["::inner"], lines["liba::??"]) == (None, 20, 10)


def test_a_profile_made_from_perf_has_javas_and_rusts_names():
    spelled = [b"La/B;::f->La/C;::g", b"a::T$LT$u8$GT$::f::h0123456789abcdef"]
    data = profile(packed(1, 5, 6, 1), extra=[
        field for id in (5, 6) for field in [
            (4, message((1, id), (4, message((1, id))))),
            (5, message((1, id), (2, len(STRINGS) + id - 5)))]])
    assert outline(data + message(*[(6, name) for name in spelled])) == [
        "::main", "  a::T<u8>::f", "    a.B.f", "      a.C.g [inlined]"]


def test_real_go_profiles_give_what_go_tool_pprof_does():
    cpu, heap = ((FIXTURES / name).read_bytes() for name in ("go-cpu.pb", "go-heap.pb.gz"))
    assert weights(cpu) == {"main.step": 250 * 10**6, "runtime.asyncPreempt": 50 * 10**6}
    assert weights(cpu, "--event", "samples") == {"main.step": 25, "runtime.asyncPreempt": 5}
    assert "      main.step [inlined]" in outline(cpu)
    assert weights(heap)["main.keep"] == 2 * 2**20 + 48
    assert "using inuse_space, the default among alloc_objects, " in warnings(heap)
    assert "no samples of heap, only of samples, cpu" in refusal(cpu, "--event", "heap")


def test_a_profile_may_name_its_default_type():
    data = profile(message((1, 1), (2, 5), (2, 6)), extra=[(1, message((1, 3))), (14, 1)])
    assert weights(data) == {"::main": 5}


@pytest.mark.parametrize("data, cause", [
    (profile(packed(1, 8)), "has no location 8"),
    (profile(packed(-1, 1)), "negative values"),
    (profile(message((1, 1))), "has 0 values, not 1"),
    (profile(packed(1, 1))[:-3], "cut short"),
    (profile(extra=[(5, message((1, 7), (2, 99)))]), "has no string 99"),
    (profile(extra=[(5, message((1, 1)))]), "id 1 twice"),
    (profile(extra=[(4, message((1, 7), *[(4, message((1, 1)))] * 1001))]), "limit of 1000"),
    (profile(extra=[(1, b"")] * 1000), "limit of 1000 sample types"),
    (profile(), "has no stack"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_profile_is_refused(data, cause):
    assert cause in refusal(data)


def test_a_profile_that_unpacks_to_too_much_is_refused():
    unknown_field = gzip.compress(message((15, bytes(2**20))))
    assert "limit of 512 MiB" in refusal(gzip.compress(profile(packed(1, 1))) + unknown_field * 512)


def test_a_profile_with_too_many_rows_is_refused():
    strings = gzip.compress(message((6, b"")) * 10**5)
    assert "limit of 20000000 rows" in refusal(gzip.compress(profile(packed(1, 1))) + strings * 200)
