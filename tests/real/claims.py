"""Runs a rig at the size of a test."""

from real import recording
from real.rigs import RIGS
from real.scoring import Score

# A server on a loaded machine may wait this long for a processor. Planted delays are longer.
TOLERANCE_NS = 100_000_000
# Under some schedules no trace can show a hand-off or an arrival, and a doubt or margin is the true
# answer. A test's short recording may lie wholly in such a stretch. `make bench` has only one try.
RECORDINGS = 4


def judge_recordings(judge):
    """`judge()` makes a recording, and returns its falsehoods and its shortfalls. No recording may
    have a falsehood, and one must have no shortfall. Returns what stands against that."""
    for _ in range(RECORDINGS):
        falsehoods, shortfalls = map(list, judge())
        if falsehoods or not shortfalls:
            return falsehoods
    return shortfalls


def faults(name, folder, attach=False, clients=recording.CLIENTS, rounds=5, flags=(), **limits):
    rig = RIGS[name]._replace(**limits)

    def judge():
        recording.record(rig, folder, attach, clients, min(rounds, rig.rounds), flags)
        score = Score(rig, folder, TOLERANCE_NS)
        return score.falsehoods(), score.shortfalls()

    return judge_recordings(judge)
