import pytest

import harness


@pytest.fixture(scope="session")
def relay(program, tmp_path_factory):
    """Five requests of 3 bytes, each through a reader and a worker, and replies of 5."""
    trace = tmp_path_factory.mktemp("relay") / "relay.heddle"
    harness.record(trace, program(harness.ROOT / "tests/viz/programs/relay.c"), 0)
    return trace
