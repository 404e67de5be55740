import pytest

from probe_plans.applying import build_helpers


@pytest.fixture(scope="session")
def helpers(tmp_path_factory):
    return build_helpers(tmp_path_factory.mktemp("helpers"))
