"""No call does more than a proved bound says."""

import os
import re

import pytest

from bounds import judging

ROUNDS = int(os.environ.get("HEDDLE_ROUNDS", 1))
HAZARDS = judging.PROGRAMS / "hazards.cpp"
ARGUMENTS = (0, 0), (1, 1), (9, 4), (12, 3), (-7, 6), (3, -5)


def test_seeded_programs_keep_within_their_bounds_and_most_loops_are_resolved(tmp_path):
    total = sum((score for seed in range(ROUNDS)
                 for score in judging.judge_seed(tmp_path, seed, count=10).values()),
                judging.Score())
    assert total.excesses == []
    assert total.calls > 250 and total.resolved >= 0.8 * total.loops


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_assembly_keeps_within_its_bounds_however_it_wraps(tmp_path, seed):
    score = judging.judge_assembly(tmp_path, seed, count=500)
    assert score.excesses == [] and score.calls > 400


def test_hazards_have_no_proved_bound_or_keep_within_it(tmp_path):
    builds = {"gcc_O0": ("g++", "-O0"), "gcc_O2": ("g++", "-O2"), "clang_O2": ("clang++", "-O2"),
              "gcc_g": ("g++", "-O0", "-g"), "clang_g": ("clang++", "-O0", "-g")}
    objects = [judging.compile_object(HAZARDS, tmp_path / f"{name}.o", *build, f"-DBUILD={name}")
               for name, build in builds.items()]
    program = tmp_path / "hazards"
    scanned = judging.link_and_scan(program, *objects, "-l:libstdc++.a")
    for takes_locks, metric, measure in judging.MEASURES:
        pattern = r"SUBJECT void (hazard_\w+)" if takes_locks else r"SUBJECT void (steps_\w+)"
        names = [f"{build}::{name}" for build in builds
                 for name in re.findall(pattern, HAZARDS.read_text())]
        bounds = judging.find_bounds(scanned, metric, names)
        score = judging.judge(program, bounds, dict.fromkeys(names, ARGUMENTS), measure)
        assert score.excesses == [] and score.proved >= len(builds)
    buffered = judging.find_bounds(scanned, "locks", [f"{build}::hazard_beside_a_buffer"
                                                      for build in builds])
    assert [bound["proved"] for bound in buffered.values()] == [False, True, True, True, True]
