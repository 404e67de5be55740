"""What the tests of `heddle replay` and `heddle confirm` share."""

import os
import re
from pathlib import Path

import harness

PROGRAMS = Path(__file__).parent / "programs"
ROUNDS = int(os.environ.get("HEDDLE_ROUNDS", 3))
# No test depends on a thread being prompt, unless it asks for less patience than this.
PATIENT = "--patience", harness.TIMEOUT_S


def replayer(trace, *flags):
    return harness.HEDDLE, "replay", trace, *PATIENT, *flags, "--"


def replay(trace, *command, flags=(), **options):
    return harness.run(*replayer(trace, *flags), *command, **options)


def is_whole(messages):
    return re.search(r"replayed all \d+ steps", messages) and "departs" not in messages
