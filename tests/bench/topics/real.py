"""Whether requests are true on real servers under load, by their clients' and backends' logs."""

from real import recording
from real.rigs import RIGS
from real.scoring import Score
from real.tables import print_scores


def run(folder):
    scores = {}
    for rig in RIGS.values():
        for attach in (False, True)[:1 + rig.attaches]:
            label = rig.name + ", attached" * attach
            recording.record(rig, folder / label, attach)
            scores[label] = Score(rig, folder / label)
    return print_scores(scores)
