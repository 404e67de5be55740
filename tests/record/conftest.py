import pytest

from harness import ROOT, SHIM_INCLUDES


@pytest.fixture
def puppet(program):
    return program(ROOT / "tests/record/workloads/puppet.c", *SHIM_INCLUDES)
