"""`follow`, against a server whose requests say which they are."""

import pytest

import identity


@pytest.mark.parametrize("design", identity.DESIGNS)
def test_with_one_client_every_request_is_followed_rightly(tmp_path, design):
    assert identity.judge(identity.record(tmp_path, design, 1, 30)).wrong == {}


@pytest.mark.parametrize("design", identity.DESIGNS)
def test_with_eight_clients_997_in_1000_are_and_the_others_are_in_doubt(tmp_path, design):
    verdict = identity.judge(identity.record(tmp_path, design, 8, 1000))
    assert verdict.wrong_without_doubt == {}
    assert len(verdict.wrong) <= 3 and len(verdict.doubted) <= 100
