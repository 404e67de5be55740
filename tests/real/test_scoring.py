"""The judge itself: it accepts a true account of a simple load, and notices each kind of error."""

import shutil

import pytest

from real import recording
from real.claims import RECORDINGS, TOLERANCE_NS, judge_recordings
from real.rigs import RIGS
from real.scoring import Score
from real.truth import Truth

RIG, ROUNDS = RIGS["nginx-proxy"], 10


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-client")
    recording.record(RIG, folder, clients=1, rounds=ROUNDS)
    return folder


@pytest.fixture
def score_after(recorded, tmp_path):
    """Scores the recording against a truth whose calls have been altered."""
    def score(alter):
        folder = shutil.copytree(recorded, tmp_path / "altered")
        truth = Truth.load(folder)
        alter(truth.calls)
        truth.save(folder)
        return Score(RIG, folder, TOLERANCE_NS)
    return score


def test_one_client_through_nginx_agrees_with_the_logs(recorded):
    score = Score(RIG, recorded, TOLERANCE_NS)
    assert len(score.report.pairs) == 2 * ROUNDS
    assert score.parents["right"] + score.parents["right, in doubt"] == ROUNDS
    assert [score.count(kind) for kind in ("count", "latency", "parent", "follow")] == [0] * 4


def test_two_backend_requests_that_change_places_are_both_wrong(score_after):
    def swap(calls):
        calls[-1].name, calls[-2].name = calls[-2].name, calls[-1].name

    score = score_after(swap)
    assert (score.count("parent"), score.count("follow")) == (2, 2)


def test_a_request_that_nobody_sent_is_a_fault(score_after):
    assert f"{2 * ROUNDS} requests were found for {2 * ROUNDS - 1} sent" in next(
        score_after(list.pop).falsehoods())


def test_a_latency_that_is_too_short_is_wrong(score_after):
    def delay(calls):
        calls[0].least_ns = calls[0].most_ns = calls[0].most_ns + 10 * TOLERANCE_NS

    assert score_after(delay).count("latency") == 1


@pytest.mark.parametrize("verdicts, faults", [
    ([([], ["doubts"]), ([], [])], []),
    ([(["wrong"], []), ([], [])], ["wrong"]),
    ([([], ["doubts"]), (["wrong"], ["doubts"]), ([], [])], ["wrong"]),
    ([([], ["doubts"])] * RECORDINGS + [([], [])], ["doubts"])])
def test_another_recording_makes_up_for_doubts_but_never_for_a_falsehood(verdicts, faults):
    assert judge_recordings(iter(verdicts).__next__) == faults
