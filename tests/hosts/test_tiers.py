"""One gather and one explain follow a request through nginx, gunicorn and Redis on three hosts.

The hosts' clocks are an hour apart, and all requests of a tier have one size.
"""

import pytest

import harness
from causes.translated import INFERRED
from hosts import tiers

CLIENTS, ROUNDS = 4, 25
REQUESTS = CLIENTS * ROUNDS


def gather(folder, translation):
    tiers.gather(folder, translation, CLIENTS, ROUNDS)
    web, app = (harness.info(folder / f"traces/{name}.heddle") for name in ("web", "app"))
    assert app["realtime_ns"] - web["realtime_ns"] > tiers.OFFSETS_S["app"] * 10**9 / 2


def followed(folder, least, *flags):
    """The requests that have a parent, of which none may be wrong for want of a true pair."""
    *scores, requests = tiers.score(folder, *flags)
    for score in scores:
        assert (score.logged, score.wrong_without_doubt) == (REQUESTS, 0)
        assert score.right >= least
    return [request for request in requests.values() if request["parent"] is not None]


def page(folder, *flags):
    harness.graphsh(folder / "traces", *flags, "-e", f"explain {folder / 'request.svg'}")
    text = (folder / "request.svg").read_text()
    assert all(f" on {name}<" in text for name in tiers.OFFSETS_S)
    return text


@pytest.mark.parametrize("translation", ["none", "snat"])
def test_a_request_is_followed_through_three_hosts(tmp_path, translation):
    gather(tmp_path, translation)
    is_translated = translation != "none"
    children = followed(tmp_path, REQUESTS * 0.9)
    assert {INFERRED in request["doubts"] for request in children} == {is_translated}
    assert {request["client"].startswith("10.77.9.") for request in children} == {is_translated}
    assert ("through address translation" in page(tmp_path)) == is_translated
    [topology] = harness.graphsh_json(tmp_path / "traces", "topology")
    untraced = [node["name"] for node in topology["nodes"] if node["untraced"]]
    assert [name for name in untraced if name.startswith("10.")] == ["10.77.0.1"]


def test_random_ports_give_no_false_pair_and_the_kernels_table_gives_the_true_ones(tmp_path):
    gather(tmp_path, "random")
    # How many can be told apart without the table depends on how they happened to overlap.
    followed(tmp_path, 0)
    flags = "--address-map", tmp_path / "conntrack.txt"
    # The table has lost any connection whose ports were used again.
    children = followed(tmp_path, REQUESTS / 2, *flags)
    assert sum(INFERRED not in request["doubts"] for request in children) >= REQUESTS
    page(tmp_path, *flags)
