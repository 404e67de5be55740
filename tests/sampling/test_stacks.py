"""A sample's stack is exact or marked as cut, at whatever instruction it falls."""

import pytest

from harness import info, record
from sampling.sampled import (ONLY_SAMPLE, PROGRAMS, SAMPLE, is_about, samples, sampling, top,
                              within)
from tests.trace.second_reader import Reader
from tests.trace.test_format import number, packed, span

pytestmark = pytest.mark.usefixtures("one_processor")

MAIN = ["::__libc_start_main", "::main"]


@pytest.fixture(scope="module")
def anywhere(program, tmp_path_factory, one_processor):
    trace = tmp_path_factory.mktemp("anywhere") / "test.heddle"
    plugins = [program(PROGRAMS / "plugin.c", f"-DWORK={name}_work", f"-DFRAME_BYTES={size}")
               for name, size in (("first", 16), ("second", 64))]
    result = record(trace, program(PROGRAMS / "anywhere.c"), *plugins, flags=SAMPLE)
    assert result.stdout == "one address\n"
    return trace


@pytest.fixture(scope="module")
def found(anywhere):
    return samples(anywhere)


def stacks(found, name):
    """The different stacks that lead to the function."""
    return {tuple(sample["stack"][:sample["stack"].index(name) + 1])
            for sample in within(found, name)}


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_shares_of_time_are_right_within_three_points(program, trace, flags):
    result = record(trace, program(PROGRAMS / "split.c", *flags), 10, flags=ONLY_SAMPLE)
    assert "user time only" in result.stderr and result.stderr.count("\n") == 1
    rows = top(trace)
    for name, share in ("::seventy", 70), ("::twenty", 20), ("::ten", 10):
        assert 100 * rows[name]["total"] / rows["::main"]["total"] == pytest.approx(share, abs=3)
    assert stacks(samples(trace), "::ten") == {(*MAIN, "::ten")}
    assert rows == top(trace, "cpu")


def test_a_prologue_and_an_epilogue_unwind_to_a_caller_that_needs_rbp(found):
    assert stacks(found, "::pops") == {(*MAIN, "::through_rbp", "::pops")}


def test_a_register_that_is_kept_beyond_the_copy_cuts_the_stack(found):
    cut = ("::[cut]", "::through_rbp", "::hides")
    assert cut in stacks(found, "::hides") <= {cut, (*MAIN, *cut[1:])}


def test_code_without_unwind_data_cuts_the_stack(found):
    assert stacks(found, "::bare") == {("::[cut]", "::bare")}


def test_time_in_the_plt_is_the_callers(found):
    inside = within(found, "::through_plt")
    assert is_about(inside, 30000) and stacks(found, "::abs") <= {(*MAIN, "::through_plt", "::abs")}
    assert not [sample for sample in inside if "anywhere::fn_" in sample["stack"][-1]]


def test_the_vdso_unwinds(anywhere, found):
    assert is_about(within(found, "::in_vdso"), 20000)
    assert stacks(found, "::in_vdso") == {(*MAIN, "::in_vdso")}
    assert max(len(sample["stack"]) for sample in within(found, "::in_vdso")) >= len(MAIN) + 3


def test_a_signal_handler_stands_on_what_it_interrupted(found):
    [stack] = stacks(found, "::handler")
    assert stack[:4] == (*MAIN, "::signalled", "::raise") and stack[-2] == "::[signal]"


def test_a_stack_is_cut_only_beyond_the_copy(anywhere, found):
    copied = sampling(anywhere)["stack_bytes"]
    depths = {(sample["cut"], sample["stack"].count("::descend"))
              for sample in within(within(found, "::descend"), "::burn")}
    assert {depth for cut, depth in depths if not cut} == ({41} if copied > 45000 else set())
    [depth] = {depth for cut, depth in depths if cut}
    assert depth == pytest.approx(copied / 1008, abs=2)
    assert sampling(anywhere)["cut_stacks"] == sum(sample["cut"] for sample in found)


@pytest.mark.parametrize("name", ["first", "second"])
def test_unloaded_modules_that_shared_an_address_are_told_apart(found, name):
    work = f"::{name}_work"
    assert stacks(found, work) == {(*MAIN, f"::{name}_host", "::run_plugin", work)}
    assert is_about(within(found, work), 15000)


def test_a_reader_written_from_the_manual_agrees_on_every_sample(anywhere, found):
    assert list(Reader(anywhere.read_bytes()).samples()) == [
        (sample["pid"], sample["tid"], sample["time_ns"], sample["stack"]) for sample in found]


@pytest.mark.parametrize("kind, fields", [
    (26, [10**6, 0, 2]), (26, [0, 0, 2]), (26, [1, 0, 10**6]), (26, [1, 2**64 - 1, 2]),
    (25, [10**6, 0, 1, 0, 0, 0, 0, 0]), (25, [0, 2, 1, 0, 0, 0, 0, 0]),
    (25, [2, 0, 1, 0, 0, 0, 0, 0]), (24, [1])],
    ids=["no such life", "not a thread", "no such stack", "time wraps", "replaces none",
         "thread of a thread", "thread becomes image", "short"])
def test_a_malformed_record_of_sampling_stops_the_reader_there(anywhere, trace, kind, fields):
    trace.write_bytes(anywhere.read_bytes() + packed(number(kind) + span(
        b"".join(map(number, fields)))))
    assert "malformed" in info(trace)["damage"] and sampling(trace) == sampling(anywhere)
