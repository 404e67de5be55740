from pathlib import Path

import pytest

import harness


@pytest.fixture(scope="session")
def sleeper(tmp_path_factory):
    program = tmp_path_factory.mktemp("import") / "sleeper"
    harness.run("gcc", "-O1", "-fno-toplevel-reorder", "-pthread", "-rdynamic", "-s",
                Path(__file__).parent / "programs/sleeper.c", "-o", program)
    return program
