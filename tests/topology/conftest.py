import functools

import pytest

import harness
from topology.maps import FAN_IN, SCENES


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    @functools.cache
    def record(*command, flags=()):
        trace = tmp_path_factory.mktemp("run") / "run.heddle"
        harness.record(trace, *command, flags=flags)
        return trace

    return record


@pytest.fixture(scope="session")
def scene(program, recorded):
    """scene(NAME, N, COMPILER_FLAG...) gives a trace of programs/scenes.c."""
    return lambda name, n, *flags: recorded(program(SCENES, *flags), name, n)


@pytest.fixture(scope="session")
def fan_in(recorded):
    return lambda n, **options: recorded(FAN_IN, n, **options)
