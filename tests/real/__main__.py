"""Records one rig into a folder, or scores folders with the current build.

Run it as: PYTHONPATH=tests python3 -m real
"""

import argparse
import sys
from pathlib import Path

from real import recording
from real.rigs import RIGS
from real.scoring import Score
from real.tables import print_scores
from real.truth import Truth


def main():
    parser = argparse.ArgumentParser(prog="real", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    record = commands.add_parser("record", help="leave a rig's traces and truth.json in a folder")
    record.add_argument("rig", choices=RIGS)
    record.add_argument("folder", type=Path)
    record.add_argument("--attach", action="store_true", help="attach in mid-connection")
    record.add_argument("--syscalls", action="store_true", help="watch from outside")
    record.add_argument("--clients", type=int, default=recording.CLIENTS)
    record.add_argument("--rounds", type=int, help="for each client")
    score = commands.add_parser("score", help="exit with 1 if a limit is missed")
    score.add_argument("folders", type=Path, nargs="+")
    score.add_argument("--each", action="store_true", help="list each request that is wrong")
    options = parser.parse_args()

    if options.command == "record":
        if options.attach and not RIGS[options.rig].attaches:
            parser.error(f"{options.rig} has no connection that lasts, to attach in")
        recording.record(RIGS[options.rig], options.folder, options.attach, options.clients,
                         options.rounds, ["--syscalls"] if options.syscalls else [])
        return 0
    scores = {folder.name: Score(RIGS[Truth.load(folder).rig], folder)
              for folder in options.folders}
    for label, score in scores.items() if options.each else ():
        for number, kinds in sorted(score.errors.items()):
            print(f"{label}: request {number}: {'; '.join(kinds.values())}")
    return 0 if print_scores(scores) else 1


sys.exit(main())
