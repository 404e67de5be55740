"""The table of the CosmOpen study: a server's whole run, in which it answers one request.

As there, locks, memory and threads are watched, and locks only once the server is initialised.
"""

import harness
import servers
from bench.measure import check_lossless, print_table

SERVERS = {"omniORB": "hello", "Ice": "ice", "ZeroMQ": "zeromq"}
FLAGS = "--watch", "lock,thread,socket,memory", "--start-at", "accept*"
COUNTS = "threads", "traces", "frames", "invocations"
REPEATS = 5  # the threads' timing moves the counts a little


def one_run(sample, folder):
    """Its `stats`, with the number of invocations that `follow` gives to the request."""
    trace = folder / f"{sample}.heddle"
    with servers.sample(sample, folder,
                        under=(harness.HEDDLE, "record", "-o", trace, *FLAGS, "--")) as server:
        server.ask(1)
        harness.stop(server.process)  # asking it to quit would be a second request
    check_lossless(trace, 1)
    stats, requests = harness.graphsh_json(trace, "stats; requests")
    # A protocol's handshake may come before it.
    own, = harness.graphsh_json(trace, f"follow {requests[-1]['id']} R; count R")
    return {**stats, "own": own}


def run(folder):
    rows = []
    for label, sample in SERVERS.items():
        runs = sorted((one_run(sample, folder) for _ in range(REPEATS)), key=lambda s: s["traces"])
        stats = runs[REPEATS // 2]
        rows.append((label, *(stats[name] for name in COUNTS),
                     f"{stats['invocations_per_trace']:.2f}", stats["own"]))
    print_table(("", *COUNTS, "invocations per trace", "the request's invocations"), *rows)
    return all(own > 0 for *_, own in rows)
