"""`follow`, against a server whose requests say which they are."""

import pytest

import identity
import kept
from real.claims import judge_recordings


@pytest.mark.parametrize("design", identity.DESIGNS)
def test_with_one_client_every_request_is_followed_rightly(tmp_path, design):
    assert identity.judge(identity.record(tmp_path, design, 1, 30)).wrong == {}


@pytest.mark.parametrize("design", identity.DESIGNS)
def test_with_eight_clients_none_is_wrong_without_a_doubt(tmp_path, design):
    def judge():
        verdict = identity.judge(identity.record(tmp_path, design, 8, 500))
        wrong, doubted = len(verdict.wrong), len(verdict.doubted)
        # How often threads overtake one another on a pipe is the scheduler's choice: see below.
        is_met = design == "pipes" or (wrong <= 1 and doubted <= 50)
        return (verdict.wrong_without_doubt.items(),
                [] if is_met else [f"{wrong} are wrong, and {doubted} in doubt"])

    assert judge_recordings(judge) == []


def test_997_in_1000_are_followed_rightly_through_pipes_that_threads_race_on():
    [trace] = kept.traces("pipes")
    verdict = identity.judge(identity.reopen(trace, kept.PIPED_REQUESTS))
    assert verdict.wrong_without_doubt == {}
    assert len(verdict.wrong) <= 3 and 0 < len(verdict.doubted) <= 100
