"""`bound` and `prove`, on functions whose bounds can be read from their source."""

import re

import pytest

import harness
from bounds import judging
from scan import scanning

MODEL = """unit nJ
instruction *        1
instruction multiply 100
instruction load     50.5
instruction branch   5.5
instruction call     45.5
"""


@pytest.fixture(scope="module")
def scanned(program, tmp_path_factory):
    return scanning.scan(program(judging.PROGRAMS / "shapes.c"), tmp_path_factory.mktemp("shapes"))


def test_loops_multiply_through_nests_and_calls_and_a_branch_takes_its_costlier_side(scanned):
    expected = {"locks once": "1", "locks either": "2", "locks row": "arg1",
                "locks table": "arg1*arg2+1", "locks fixed_table": "13",
                "locks span": "max(0,arg2-arg1)", "locks start": "0", "threads start": "arg1",
                "sends start": "2*arg1", "sends walk": "0", "sends guarded": "1",
                "instructions filter": "4*arg1+3"}
    found = harness.graphsh_json(scanned, "; ".join(f"bound {words}" for words in expected))
    assert [bound["formula"] for bound in found] == list(expected.values())
    assert all(bound["proved"] and not bound["unknowns"] and not bound["condition"]
               for bound in found)


@pytest.mark.parametrize("function, formula, kind", [
    ("walk", "2*loop1+3", "loop"), ("row_of_unknown_length", "value1", "value"),
    ("descend", "recursion1+1", "recursion"), ("call_back", "call1+1", "call")])
def test_what_is_not_resolved_is_a_named_unknown_with_its_place(scanned, function, formula, kind):
    bound, = harness.graphsh_json(scanned, f"bound locks {function}")
    unknown, = bound["unknowns"]
    assert (bound["formula"], bound["proved"], unknown["kind"]) == (formula, False, kind)
    assert unknown["name"] in formula and unknown["place"].startswith(f"::{function}+0x")


def test_all_that_is_unresolved_within_a_function_of_libc_is_one_unknown(scanned):
    bound, = harness.graphsh_json(scanned, "bound sends greet")
    assert bound["formula"] == "call1" and bound["unknowns"][0]["place"].endswith("puts")


def test_copying_takes_no_lock_but_its_instructions_still_count(scanned):
    locks, instructions = harness.graphsh_json(
        scanned, "bound locks copy_and_compare; bound instructions copy_and_compare")
    assert (locks["formula"], locks["proved"], instructions["proved"]) == ("0", True, False)


def test_a_counter_that_could_overflow_gives_a_condition(scanned):
    bound, = harness.graphsh_json(scanned, "bound locks inclusive")
    assert (bound["formula"], bound["condition"]) == ("arg1+1", f"arg1 <= {2**32 - 2}")
    result = harness.graphsh(scanned, "-e", "prove locks inclusive < 1e15", status=1)
    assert f"it holds for arg1 <= {2**32 - 2}" in result.stdout


def test_a_supplied_value_is_shown_as_an_assumption(scanned):
    command = "bound locks call_back --assume call1=4"
    bound, = harness.graphsh_json(scanned, command)
    assert (bound["formula"], bound["proved"], bound["unknowns"]) == ("5", False, [])
    assert [(one["name"], one["value"]) for one in bound["assumptions"]] == [("call1", 4)]
    assert "assumed: call1 <= 4" in harness.graphsh(scanned, "-e", command).stdout
    said = harness.graphsh(scanned, "-e", "prove locks call_back <= 5 --assume call1=4").stdout
    assert "not proved, but true if the assumptions hold" in said


def test_a_name_with_a_comma_can_be_assumed(scanned):
    bound, = harness.graphsh_json(scanned, "bound locks span --assume max(0,arg2-arg1)=7")
    assert bound["formula"] == "7"


def test_a_long_formula_with_unknowns_is_cut_only_for_reading(scanned):
    whole = harness.graphsh_json(scanned, "bound locks call_back_often")[0]["formula"]
    assert whole.count("+") == 19
    for option in "", "--each":
        said = harness.graphsh(scanned, "-e", f"bound locks call_back_often {option}").stdout
        shown, more = re.search(r"(\S+)\+\((\d+) more terms", said).groups()
        assert whole.startswith(shown + "+") and shown.count("+") + int(more) == 19


def test_a_model_prices_instructions_by_class(scanned, tmp_path):
    (tmp_path / "energy.model").write_text(MODEL)
    commands = f"model {tmp_path}/energy.model; bound cost filter; prove cost filter <= 1000 nJ"
    output = harness.graphsh(scanned, "-e", commands, status=1).stdout
    assert "at most 157*arg1+52 nJ (proved)" in output and "it holds for arg1 <= 6" in output


def test_a_price_for_a_call_covers_it_and_one_for_its_bytes_is_unknown(scanned, tmp_path):
    (tmp_path / "m.model").write_text("unit J\ncall pthread_mutex_* 2\ncall row 10\nbyte write 1\n")
    table, start = harness.graphsh_json(
        scanned, f"model {tmp_path}/m.model; bound cost table; bound cost start")
    assert (table["formula"], table["proved"]) == ("4*arg1*arg2+10*arg1+4", True)
    assert [unknown["place"] for unknown in start["unknowns"]] == ["::write"]


@pytest.mark.parametrize("words, passed, proved, holds_for", [
    ("fixed_table <= 13", True, True, None), ("fixed_table < 13", False, False, None),
    ("row <= 100", False, False, "arg1 <= 100"), ("table < 101", False, False, "arg1, arg2 <= 9"),
    ("row <= 2147483647", True, True, None),
    ("row < 2147483647", False, False, "arg1 <= 2147483646"),
    ("inclusive <= 1e12", False, False, "arg1 <= 4294967294"),
    ("call_back <= 9", False, False, "call1 <= 8"),
    ("call_back <= 9 --assume call1=8", True, False, None)])
def test_prove_passes_only_for_all_inputs_and_else_gives_the_range(scanned, words, passed, proved,
                                                                   holds_for):
    check, = harness.graphsh_json(scanned, f"prove locks {words}", status=int(not passed))
    assert (check["passed"], check["proved"], check["holds_for"]) == (passed, proved, holds_for)


def test_several_functions_have_one_bound_or_one_each(scanned):
    both, each = harness.graphsh_json(
        scanned, "bound locks *table@shapes; bound locks *table@shapes --each")
    assert both["formula"] == "arg1*arg2+13"
    assert {row["function"]: row["formula"] for row in each} == {
        "::table": "arg1*arg2+1", "::fixed_table": "13"}


@pytest.mark.parametrize("command, message", [
    ("bound wait row", "there is no metric 'wait' to bound"), ("bound cost row", "no prices yet"),
    ("prove locks row >= 1", "only < and <="), ("prove locks row <=", "a number must follow"),
    ("bound locks walk --assume loop2=1", "has no 'loop2'"),
    ("bound locks walk --assume loop1", "such as loop1=10"),
    ("bound locks inclusive --assume arg1=4294967295", "could overflow"),
    ("model MODEL", "no class of instruction 'fast'")])
def test_bad_input_gets_a_clear_error(scanned, tmp_path, command, message):
    (tmp_path / "MODEL").write_text("unit J\ninstruction fast 1\n")
    result = harness.graphsh(scanned, "-e", command, status=None, cwd=tmp_path)
    assert result.returncode != 0 and message in result.stderr
