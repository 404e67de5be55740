"""Plans for small functions of every shape, as each compiler builds them."""

import pytest

from harness import run
from probe_plans.applying import PROGRAMS, counts, figures, refusals, run_probed, symbols

ROUNDS = 8
SHAPES = """direct_tail indirect_tail plt_tail switches computed_goto has_cold_part
    many_arguments loops_to_entry conditional_tail lone_return keeps_red_zone is_odd
    pushes_and_calls early_call catches""".split()
BUILDS = [
    "g++ -O0 -fcf-protection=none -pie -fPIE",
    "g++ -O0 -fcf-protection=full -no-pie -fno-PIE",
    "g++ -O2 -fcf-protection=none -no-pie -fno-PIE",
    "g++ -O2 -fcf-protection=full -pie -fPIE -fno-plt",
    "clang++ -O0 -fcf-protection=none -no-pie -fno-PIE",
    "clang++ -O0 -fcf-protection=full -pie -fPIE",
    "clang++ -O2 -fcf-protection=none -pie -fPIE",
    "clang++ -O2 -fcf-protection=full -no-pie -fno-PIE",
]


@pytest.fixture(scope="module", params=BUILDS)
def shapes(request, helpers, tmp_path_factory):
    """The program without its symbols, and their addresses."""
    path = tmp_path_factory.mktemp("shapes") / "shapes"
    run(*request.param.split(), PROGRAMS / "shapes.cpp", helpers / "stepping.so", "-o", path)
    addresses = symbols(path)
    run("strip", path)
    return path, addresses


def test_each_call_has_one_entry_and_one_exit_and_the_same_result(shapes, helpers, tmp_path):
    path, addresses = shapes
    assert run_probed(helpers, tmp_path, path) == run(path).stdout
    refused, seen = refusals((tmp_path / "plan").read_text()), counts(tmp_path)
    assert {name: refused[addresses[name]] for name in SHAPES if addresses[name] in refused} == {}
    for name in SHAPES:
        own = seen[addresses[name]]
        assert (name, own.entries, own.returns + own.tail_jumps) == (name, ROUNDS, ROUNDS)
    assert seen[addresses["conditional_tail"]].tail_jumps == ROUNDS // 2
    assert seen[addresses["throws"]].returns == ROUNDS - 1
    assert not any(own.strays for own in seen.values())


def test_every_instruction_of_a_stub_unwinds_as_the_original_does(shapes, helpers, tmp_path):
    result = figures(run_probed(helpers, tmp_path, shapes[0], "step", later=True))
    assert (result["same"], result["wrong"]) == (1, 0)
    assert result["stub_steps"] > 10 * ROUNDS * len(SHAPES)


def test_an_exception_from_a_signal_handler_passes_through_a_stub(shapes, helpers, tmp_path):
    result = figures(run_probed(helpers, tmp_path, shapes[0], "throw", later=True))
    assert result["caught"] == result["stub_steps"] > 20


def test_a_moved_instruction_has_a_place_of_its_own(shapes, helpers, tmp_path):
    run_probed(helpers, tmp_path, shapes[0])
    rows = [line.split() for line in (tmp_path / "plan").read_text().splitlines()]
    moved = [row[1:] for row in rows if row[0] == "moved"]
    assert len(moved) > 2 * len(SHAPES)
    assert len({place for _, place in moved}) == len(moved)
