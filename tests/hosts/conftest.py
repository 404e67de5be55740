import pytest

from hosts.rig import network


@pytest.fixture
def net(tmp_path):
    with network(tmp_path) as made:
        yield made
