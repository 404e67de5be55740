"""Runs programs whose probes are applied by programs/apply_plan.c, without the shim."""

import os
from collections import namedtuple
from pathlib import Path

from harness import BUILD, run

PROGRAMS = Path(__file__).parent / "programs"
PLAN_PROBES = BUILD / "tests/tools/plan_probes"

Counts = namedtuple("Counts", "entries returns tail_jumps strays")


def build_helpers(folder):
    run("gcc", "-O2", "-shared", "-fPIC", PROGRAMS / "apply_plan.c", "-o", folder / "apply_plan.so")
    run("g++", "-O1", "-ffixed-rbx", "-shared", "-fPIC", PROGRAMS / "stepping.cpp",
        "-o", folder / "stepping.so")
    return folder


def run_probed(helpers, folder, *command, module="", later=False, **options):
    settings = {"LD_PRELOAD": helpers / "apply_plan.so", "PLAN_TOOL": PLAN_PROBES,
                "PLAN_FOLDER": folder, "PLAN_MODULE": module}
    if later:
        settings["PLAN_LATER"] = 1
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    return run(*command, env=environment, **options).stdout


def counts(folder):
    rows = (line.split() for line in (folder / "counts").read_text().splitlines())
    return {int(start, 16): Counts(*map(int, numbers)) for start, *numbers in rows}


def figures(line):
    words = line.split()
    return dict(zip(words[::2], map(int, words[1::2])))


def refusals(output):
    rows = (line.split(" ", 2) for line in output.splitlines() if line.startswith("refused "))
    return {int(start, 16): reason for _, start, reason in rows}


def symbols(path):
    rows = (line.split() for line in run("nm", "--defined-only", path).stdout.splitlines())
    return {name: int(address, 16) for address, _, name in rows}
