"""Scans programs, and asks what their functions reach."""

import json
from pathlib import Path

import harness

PROGRAMS = Path(__file__).parent / "programs"


def scan(program, folder, *arguments):
    output = folder / f"{Path(program).name}.scan"
    harness.heddle("scan", "-o", output, program, *arguments)
    return output


def scan_alone(program, folder, *libraries):
    """With only these libraries, which spares the time to scan the others."""
    (folder / "empty").mkdir(exist_ok=True)
    return scan(program, folder, *libraries, "--sysroot", folder / "empty")


def ask(files, *commands):
    output = harness.graphsh(*files, "--json", "-e", ";".join(commands)).stdout
    return [json.loads(line) for line in output.splitlines()]


def locks_in(report):
    """How each lock is reached, by its name less "_lock"."""
    return {site["object"].removesuffix("_lock"): site["how"]
            for site in report["sites"] if site["object"]}


def reached_locks(files, *patterns):
    reports = ask(files, *(f"reach {pattern} --locks" for pattern in patterns))
    return [(locks_in(report), report["unresolved"]) for report in reports]
