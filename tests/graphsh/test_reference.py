"""The command table's examples, and the page that is made from it."""

import csv
import io
import json
import shutil
import sys

import pytest

import harness

HELP = harness.graphsh("--json", "-e", "help").stdout
COMMANDS = json.loads(HELP)


@pytest.fixture(scope="module")
def server_trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    harness.record(folder / "server.heddle", harness.ROOT / "samples/omniorb/pair.sh",
                   harness.BUILD / "samples", folder / "hello.ior")
    harness.heddle("scan", "-o", folder / "server.scan", harness.BUILD / "samples/hello-server")
    return folder / "server.heddle"


def test_the_reference_is_current():
    page = harness.run(sys.executable, harness.ROOT / "mk/reference.py", input=HELP).stdout
    is_current = (harness.ROOT / "doc/reference/commands.md").read_text() == page
    assert is_current, "doc/reference/commands.md is out of date; run: make reference"


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command["name"])
def test_the_example_is_shown_and_works(tmp_path, server_trace, command):
    name, example = command["name"], command["example"]
    assert example, f"give {name} an .example in its row of the command table"
    assert name in [part.split()[0] for part in example.split(";")]
    shown = harness.graphsh("-e", f"help {name}").stdout
    assert f"Example: {example}" in " ".join(shown.split())
    shutil.copy(server_trace, tmp_path)
    scans = [server_trace.with_suffix(".scan")] if command["topic"] == "Static analysis" else []
    result = harness.graphsh("server.heddle", *scans, "--csv", input=example, cwd=tmp_path)
    assert len({len(row) for row in csv.reader(io.StringIO(result.stdout))}) <= 1, (
        "its report is not one table of CSV")


def test_help_knows_the_filters():
    assert harness.graphsh("-e", "help only").stdout.splitlines() == [
        "Keep only the stacks that have a matching frame.", "Usage:   source only PATTERN [GRAPH]"]
