import pytest

from harness import ROOT


@pytest.fixture
def puppet(program):
    return program(ROOT / "tests/record/workloads/puppet.c", f"-I{ROOT}")
