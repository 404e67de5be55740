"""Probes change nothing that a program computes, however it was built, and count every call."""

import re
from collections import Counter
from pathlib import Path

import pytest

import harness
from record.recorded import Recorded

PROGRAMS = Path(__file__).parent / "programs"
NEVER_RETURN = {"w_throws", "w_rethrows", "w_jumps", "w_is_cancelled"}
MAY_NOT_RETURN = {"w_plugin"}
SLEEP_NS = 2_000_000


@pytest.mark.parametrize("protection", ["none", "full"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_results_are_the_same_and_counts_and_ends_are_true(tmp_path, trace, compiler, level,
                                                           protection):
    awkward, plugin = tmp_path / "awkward", tmp_path / "plugin.so"
    build = compiler, level, f"-fcf-protection={protection}", "-pthread", PROGRAMS / "awkward.cpp"
    harness.run(*build, "-o", awkward)
    harness.run(*build, "-DPLUGIN", "-shared", "-fPIC", "-o", plugin)
    run = Recorded(trace, awkward, plugin, flags=["--at", "*@awkward", "--at", "w_plugin"],
                   clean=False)
    assert sorted(run.stdout.split("\n")) == sorted(harness.run(awkward, plugin).stdout.split("\n"))
    assert run.info["lost"] == 0 and ": 0 differed" in run.stderr, run.stderr

    watched = [call for call in run.calls if re.fullmatch(r"w_\w+", call["name"])]
    assert Counter(call["name"] for call in watched) == run.facts, run.stderr
    for call in watched:
        assert "probed" in call["flags"]
        if call["name"] not in MAY_NOT_RETURN:
            assert ("returned" in call["flags"]) == (call["name"] not in NEVER_RETURN), call
    assert all(call["end_ns"] - call["start_ns"] >= SLEEP_NS for call in run.named("w_sleeps"))


def test_rusts_panics_pass_through_a_whole_module(tmp_path, trace):
    harness.run("rustc", "-O", PROGRAMS / "panics.rs", "-o", tmp_path / "panics")
    run = Recorded(trace, tmp_path / "panics", flags=["--at", "*@panics"], clean=False)
    assert run.facts == {"panics": 5, "dropped": 1 + 2 + 3 + 4 + 5}
    assert ": 0 differed" in run.stderr, run.stderr
    descents = [call for call in run.calls if call["name"].endswith("descend")]
    assert len(descents) == run.facts["dropped"]
    assert not any("returned" in call["flags"] for call in descents)
