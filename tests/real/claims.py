"""Runs a rig at the size of a test."""

from real import recording
from real.rigs import RIGS
from real.scoring import Score

# A server on a loaded machine may wait this long for a processor. Planted delays are longer.
TOLERANCE_NS = 100_000_000


def faults(name, folder, attach=False, clients=recording.CLIENTS, rounds=5, flags=(), **limits):
    rig = RIGS[name]._replace(**limits)
    recording.record(rig, folder, attach, clients, min(rounds, rig.rounds), flags)
    return list(Score(rig, folder, TOLERANCE_NS).faults())
