"""A call has ids for what its frames hold in callee-saved registers, and for its coroutine."""

import re

import pytest

import harness
from causes.made_up import numbers
from record.recorded import PROGRAMS
from tests.trace.second_reader import Reader, chunks

OBJECTS, ROUNDS, ECHOES, CREDIT_CALLS = 3, 4, 600, 256


@pytest.fixture
def run(program, trace):
    built = program(PROGRAMS / "contexts.c")

    def record(case, *flags):
        output = harness.record(trace, built, case, flags=flags).stdout
        reader = Reader(trace.read_bytes())
        reader.addresses = [int(text) for text in re.findall(r"fact \w+ (\d+)", output)]
        return reader
    return record


def named(reader, name):
    return [call for call in reader.calls
            if reader.name(reader.tables["boundary"][call.boundary][0]) == f"::{name}"]


def own_pointers(calls):
    """For each object: what all of its calls hold, and no other call does. They take turns."""
    assert len(calls) == OBJECTS * ROUNDS
    return [set.intersection(*(call.pointers for call in calls[index::OBJECTS])).difference(
        *(call.pointers for at, call in enumerate(calls) if at % OBJECTS != index))
        for index in range(OBJECTS)]


@pytest.mark.parametrize("case", ["live", "saved"])
def test_an_object_has_one_id_whether_its_register_is_live_or_saved_by_a_callee(run, case):
    sends = named(run(case), "send")
    assert [len(own) for own in own_pointers(sends)] == [1] * OBJECTS
    assert {call.coroutine for call in sends} == {0}


def test_a_watched_function_has_the_same_ids_as_the_shims_calls(run):
    reader = run("saved", "--at", "send_sized")
    assert own_pointers(named(reader, "send_sized")) == own_pointers(named(reader, "send"))
    assert all(own_pointers(named(reader, "send_sized")))


def test_constants_the_stack_and_plain_numbers_get_no_id(run):
    assert own_pointers(named(run("useless"), "send")) == [set()] * OBJECTS


def test_no_address_reaches_the_trace(run, trace):
    addresses = run("saved").addresses
    contents = b"".join(chunks(trace.read_bytes()))
    assert len(addresses) == OBJECTS
    for address in addresses:
        for form in address.to_bytes(6, "little"), numbers(address), numbers(2 * address):
            assert form not in contents


def test_each_coroutine_has_an_id_that_is_also_one_of_its_pointers(run):
    reader = run("coroutines")
    sends = named(reader, "send")
    ids = [call.coroutine for call in sends[:OBJECTS]]
    assert len(set(ids) - {0}) == OBJECTS
    assert [call.coroutine for call in sends] == ids * ROUNDS
    assert all(coroutine in own for coroutine, own in zip(ids, own_pointers(sends)))
    assert {call.coroutine for call in named(reader, "recv")} == {0}


def test_an_address_in_use_keeps_its_id_while_the_collector_forgets_others(run):
    sends = named(run("many"), "send")
    kept, passing = ([call.pointers for call in sends if call.result == size] for size in (1, 2))
    assert len(set.intersection(*kept).difference(*passing)) == 1


def test_a_server_pays_for_pointers_only_while_it_passes_work_on(run):
    has_pointers = [bool(call.pointers) for call in named(run("serve"), "write")]
    alone = CREDIT_CALLS // 2
    assert has_pointers == [True] * alone + [False] * (ECHOES // 2 - alone) + [True] * (ECHOES // 2)
