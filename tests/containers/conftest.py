from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def tenant(program):
    return program(PROGRAMS / "tenant.c")


@pytest.fixture
def plugin(program):
    return program(PROGRAMS / "plugin.c")


@pytest.fixture
def odd_malloc(program):
    return program(PROGRAMS / "odd_malloc.c")
