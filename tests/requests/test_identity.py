"""`follow`, against a server whose requests say which they are."""

import pytest

import identity


@pytest.mark.parametrize("design", identity.DESIGNS)
def test_with_one_client_every_request_is_followed_rightly(tmp_path, design):
    assert identity.wrongly_followed(identity.record(tmp_path, design, 1, 30)) == {}


@pytest.mark.parametrize("design", identity.DESIGNS)
def test_with_eight_clients_95_percent_are(tmp_path, design):
    wrong = identity.wrongly_followed(identity.record(tmp_path, design, 8, 300))
    assert len(wrong) <= 15, wrong
