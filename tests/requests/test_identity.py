"""`follow`, against a server whose requests say which they are."""

import pytest

import identity
import kept


@pytest.mark.parametrize("design", identity.DESIGNS)
def test_with_one_client_every_request_is_followed_rightly(tmp_path, design):
    assert identity.judge(identity.record(tmp_path, design, 1, 30)).wrong == {}


@pytest.mark.parametrize("design", identity.DESIGNS)
def test_with_eight_clients_none_is_wrong_without_a_doubt(tmp_path, design):
    verdict = identity.judge(identity.record(tmp_path, design, 8, 500))
    assert verdict.wrong_without_doubt == {}
    # How often threads overtake one another on a pipe is the scheduler's choice: see below.
    if design != "pipes":
        assert len(verdict.wrong) <= 1 and len(verdict.doubted) <= 50


def test_997_in_1000_are_followed_rightly_through_pipes_that_threads_race_on():
    [trace] = kept.traces("pipes")
    verdict = identity.judge(identity.reopen(trace, kept.PIPED_REQUESTS))
    assert verdict.wrong_without_doubt == {}
    assert len(verdict.wrong) <= 3 and 0 < len(verdict.doubted) <= 100
