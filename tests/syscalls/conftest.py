import pytest

from syscalls.served import build


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """built(NAME, KIND) gives the path of programs/NAME.c, built in that way."""
    folder = tmp_path_factory.mktemp("syscalls")
    return lambda name, kind: build(name, kind, folder)
