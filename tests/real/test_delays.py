"""One `heddle explain --slowest` names a delay that is planted in nginx, gunicorn and Redis."""

import re
import sys

import pytest

import harness
from real import delays
from viz.pages import Page

# Far beyond what a loaded machine adds to other requests.
DELAY_S = 1


@pytest.fixture(scope="module")
def tiers(tmp_path_factory):
    with delays.tiers(tmp_path_factory.mktemp("tiers"), DELAY_S) as running:
        yield running


@pytest.mark.parametrize("delay, said, drawn", [
    ("sleep", r"asleep in gunicorn \(.*clock_nanosleep under visits", "clock_nanosleep"),
    # Since Python 3.13, a free threading.Lock is taken without a call, so only the wait is seen.
    ("lock", r"waiting for a lock in gunicorn \(.*held by t\d" if sys.version_info < (3, 13) else
     r"queued in gunicorn \(.*under visits\.hold_lock, on t\d.* in sem_wait", "sem_wait"),
    # Those that wait for Redis meanwhile take as long.
    ("backend", r"(asleep|queued) in redis-server \(.*nanosleep under debugCommand", "redis"),
    # The loop is named by its Python function, or by the C function that samples found under it.
    ("cpu", r"(running|waiting for a processor).* in gunicorn \(.*(in crc32|under visits\.spin)",
     "crc32"),
    ("sync", r"waiting for the disk in gunicorn \(.*fsync", "fsync"),
    ("pool", r"queued in gunicorn \(.*behind other work, in clock_nanosleep", "clock_nanosleep")],
    ids=delays.DELAYS)
def test_the_slowest_request_shows_its_cause(tiers, tmp_path, delay, said, drawn):
    result = delays.explain(tiers, delay, tmp_path / "page.svg", "--duration", harness.TIMEOUT_S,
                            "--requests", 5 * delays.PERIOD // 2)
    assert re.search(r"^nginx +GET ", result.stdout, re.MULTILINE)
    assert re.search(rf"% was spent {said}", result.stdout)
    page = Page(tmp_path / "page.svg")
    assert any(drawn in label for label in page.labels)
