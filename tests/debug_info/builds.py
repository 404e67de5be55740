"""Splits programs from their debug information, and reads what traces of them show."""

import json
import re
import shutil
from pathlib import Path

from harness import heddle, run

PROGRAMS = Path(__file__).parent / "programs"
LAYERED, SCOPED = PROGRAMS / "layered.c", PROGRAMS / "scoped.cpp"
FULL = ["::main", "::handle", "::middle", "::inner", "::pthread_mutex_lock"]
WITHOUT_INLINED = ["::main", "::handle", "::pthread_mutex_lock"]


def line_of(mark):
    lines = LAYERED.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if f"/* {mark} */" in line]
    return number


def call_sites(path):
    listing = run("objdump", "-d", "--no-show-raw-insn", "-j", ".text", path).stdout
    return [int(address, 16) for address in re.findall(r"^ +(\w+):\tcall", listing, re.M)]


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def by_build_id(folder, path):
    return folder / ".build-id" / build_id(path)[:2] / f"{build_id(path)[2:]}.debug"


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def split(built, folder, debug_file=None, link=False):
    """A stripped copy, as folder/bin/NAME."""
    stripped = put(built, folder / "bin" / built.name)
    run("strip", stripped)
    if debug_file:
        debug_file.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", built, debug_file)
    if link:
        run("objcopy", f"--add-gnu-debuglink={debug_file}", stripped)
    return stripped


def calls(trace, name=None):
    lines = heddle("info", "--calls", "--json", trace).stdout.splitlines()
    return [call for call in map(json.loads, lines) if name in (None, call["name"])]


def lock_stack(trace):
    """Of the first lock, from main inward."""
    return calls(trace, "::pthread_mutex_lock")[0]["stack"][1:]


def is_bare(trace):
    return [name.split("_")[0] for name in lock_stack(trace)] == ["layered::fn"] * 2 + ["::pthread"]
