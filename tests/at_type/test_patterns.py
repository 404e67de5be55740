"""Which functions --at chooses."""

import pytest

from harness import SHIM, run
from at_type.zoo import LIBRARIES, PROGRAMS, TOOL, ask, stripped, symbols, watched, watched_names


@pytest.fixture
def pieces(program):
    return program(PROGRAMS / "pieces.c")


@pytest.mark.parametrize("pattern, exists, names", [
    ("split", "split.part.0", {"split"}),
    ("::chilly", "chilly.cold", {"chilly"}),
    ("/alias|original/", "alias", {"alias", "original"}),
    ("chosen@pieces", "resolve", {"fast", "slow"}),
    ("table", "table", set()),
    ("split@libc", "split", set()),
])
def test_a_pattern_gives_the_places_where_calls_enter(pieces, pattern, exists, names):
    assert any(exists in found for found in symbols(pieces).values())
    assert watched_names("--at", pattern, pieces, truth=[pieces]) == names


def test_stripped_code_is_chosen_by_its_address_name(pieces):
    [at] = [at for at, names in symbols(pieces).items() if "chilly" in names]
    assert watched("--at", f"pieces::fn_{at[1]:x}", stripped(pieces)) == {at}
    assert watched("--at", f"pieces::fn_{at[1]:x}", pieces) == set()


def test_all_of_a_stripped_program_is_only_functions(pieces):
    assert watched("--at", "*", stripped(pieces)) <= set(symbols(pieces))


def test_the_shims_functions_are_never_chosen():
    found = watched("--at", "pthread_mutex_lock", "--at", "*@libheddle", SHIM,
                    LIBRARIES / "libc.so.6")
    assert [module for module, _ in found] == [1]


def test_a_thunk_that_only_passes_a_call_on_is_left_out(described):
    names = symbols(described)
    assert {"non-virtual thunk to Badge::draw"} in names.values()
    assert [names[at] for at in watched("--at", "*Badge::draw", described)] == [{"Badge::draw"}]


def test_patterns_that_match_nothing_are_reported(pieces):
    assert ask("unmatched", "--at", "main", "--at", "mian", pieces) == ["mian"]


@pytest.mark.parametrize("option", ["--at", "--at-type"])
def test_a_malformed_pattern_is_refused(pieces, option):
    assert "closing /" in run(TOOL, option, "/open", pieces, status=1).stderr
