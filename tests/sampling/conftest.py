import pytest

from sampling.sampled import on_one_processor


@pytest.fixture(scope="module")
def one_processor():
    with on_one_processor():
        yield
