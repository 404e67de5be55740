"""Runs the collector's framers on bytes that a test supplies."""

import json

from harness import BUILD, run

CONTINUED, CUT, IN_ORDER, JOINED_LATE, CANCELS, UNSURE = (1 << bit for bit in range(6))
NO_EXCHANGE = -1


def frame_and_count(calls, *options):
    """The messages, and how many bytes the framers asked to see.

    Each call is ("receive", bytes) or ("send", bytes). Empty bytes end that direction.
    """
    lines = "".join(f"{direction} {data.hex()}\n" for direction, data in calls)
    output = run(BUILD / "tests/tools/frame", *options, input=lines).stdout
    *messages, totals = map(json.loads, output.splitlines())
    return messages, totals["shown"]


def frame(calls, *options):
    return frame_and_count(calls, *options)[0]


def from_the_other_end(calls):
    return [("send" if direction == "receive" else "receive", data) for direction, data in calls]


def split_at_random(calls, random, longest):
    """The same bytes in the same order, in calls that move at most `longest` each."""
    pieces = []
    for direction, data in calls:
        at = 0
        while True:
            size = random.randint(1, longest)
            pieces.append((direction, data[at:at + size]))
            at += size
            if at >= len(data):
                break
    return pieces
