"""A rig: servers and their load, with the limits that Heddle's account of them must meet."""

import signal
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
    after_attach: dict = {}  # by field, the vaguer word that is all that an attach may learn
    fits_the_model: bool = True  # if not, counts may be wrong, as long as requests are in doubt


def simple_rig(name, starter, client, *arguments, stop=signal.SIGTERM, **fields):
    """One server, which `starter` starts with `arguments`, and clients that take its port."""
    def run(recording):
        server = recording.serve("server", starter, *arguments, stop=stop)
        recording.load(lambda: client(server.port))
    return Rig(name, run, **fields)
