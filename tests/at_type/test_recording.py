"""heddle record --at-type counts each call that the program says it made, and no other."""

import shutil
from collections import Counter

import pytest

from at_type.zoo import PROGRAMS, SHAPES, is_virtual, scope, stripped, symbols
from attach.attached import attached, step, subject
from breakpoints.mechanisms import by_both
from harness import graphsh_json, info, record
from symbols.places import sites


def true_names(modules):
    """From what the functions of stripped copies are called to their names in `modules`."""
    names, copies, truth = symbols(*modules), [stripped(module) for module in modules], {}
    for index, copy in enumerate(copies):
        inside = [address + 1 for module, address in names if module == index]
        for address, site in sites([copy, *set(copies) - {copy}], inside).items():
            if site["function"]["start"] == address - 1 and site["function"]["source"] != "symbol":
                truth[site["function"]["name"]] = min(names[index, address - 1])
    return truth


def calls(trace, modules, *command, **how):
    """Those that the program made, and those recorded, by the names in the unstripped `modules`."""
    record(trace, *command, flags=["--at-type", "NoSuchClass"])
    other_events = info(trace)["events"]
    made = record(trace, *command, flags=["--at-type", "Shape"], **how).stdout.splitlines()
    truth = {} if not modules or command[0] == modules[0] else true_names(modules)
    invocations = graphsh_json(trace, "list G")[0]
    methods = {each["id"]: truth.get(each["name"], each["name"]).split(" thunk to ")[-1]
               for each in invocations}
    # A thunk or a deleting destructor that passed a call on is a frame, but must be no event.
    relays = {each["caller"] for each in invocations
              if methods.get(each["caller"]) == methods[each["id"]]}
    seen = Counter(name for id, name in methods.items()
                   if scope(name) in SHAPES | {"Plugin"} and id not in relays)
    assert info(trace)["events"] - other_events == seen.total()
    return made, seen


@by_both
def test_each_call_of_a_familys_method_counts_once(modules, trace, how):
    made, seen = calls(trace, modules, modules[0], **how)
    assert made.count("Badge::area") == 2
    assert seen == Counter(name for name in made if scope(name) in SHAPES)


def test_each_virtual_call_counts_once_when_stripped(modules, trace):
    made, seen = calls(trace, modules, [stripped(module) for module in modules][0])
    assert Counter(filter(is_virtual, seen.elements())) == Counter(
        name for name in made if scope(name) in SHAPES and is_virtual(name))


@pytest.mark.parametrize("strip", [False, True])
def test_a_destruction_counts_once(modules, trace, strip):
    files = [stripped(module) for module in modules] if strip else modules
    made, seen = calls(trace, modules, files[0], "delete")
    assert made.count("Badge::~Badge") == 3
    assert seen == Counter(made)


@pytest.mark.parametrize("loader", ["dlopen", "dlmopen"])
@by_both
def test_a_subtype_that_arrives_later_is_seen_and_its_namesake_is_not(program, plugins, trace,
                                                                      loader, how):
    shape, _, other = plugins
    made, seen = calls(trace, [], program(PROGRAMS / "host.c"), loader, other, shape, other, **how)
    assert made.count("other Plugin::area") == 2
    assert seen == {"Plugin::area": 1, "Plugin::plug": 1}


@by_both
def test_an_attach_finds_subtypes_that_are_loaded_and_that_come_later(program, plugins, trace, how):
    shape, _, other = plugins
    later = shutil.copy(shape, shape.with_name("later.so"))
    with subject(program(PROGRAMS / "prompted_host.c"), **how) as process:
        def plug(path):
            answer = step(process, f"{path}\n")
            while answer != "done":
                assert process.poll() is None, "the host has ended"
                answer = process.stdout.readline().strip()

        plug(shape)
        with attached(process.pid, trace, "--at-type", "Shape") as seen:
            for path in (shape, other, later):
                plug(path)
        plug(later)
    assert Counter(call["name"] for call in seen if call["role"] == "function") == {
        "Plugin::area": 2, "Plugin::plug": 2}
