"""A rig: servers and their load, with the limits that Heddle's account of them must meet."""

from typing import Callable, NamedTuple


class Rig(NamedTuple):
    name: str
    run: Callable  # takes a recording.Recording
    rounds: int = 50  # for each client
    least_parents: float = 0.99  # the share of backend requests that must get their own parent
    most_doubted: float = 0.1  # the share of right requests that may carry a doubt
    checks: tuple = ()  # each takes a report.Report, and yields a sentence for each fault
    attaches: bool = True  # whether an attach in mid-connection applies
    always_attaches: bool = False
