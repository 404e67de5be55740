"""How much slower real servers are under load while Heddle records them, and where the time goes.

The first figure is by the clock, and so includes the client's time. The others are CPU time.
"""

import os
import statistics
import time

import harness
from bench import loads
from bench.measure import check_lossless, print_table
from bench.shares import measure_shares

BURSTS, BURSTS_PER_PROFILE, PROFILES = 60, 4, 3
MOST_SLOWER_PERCENT = 4.0
LOADS = (("Redis", loads.redis, 30_000), ("nginx", loads.nginx_of(600), 20_000),
         ("memcached", loads.memcached, 30_000), ("Apache", loads.apache, 5_000),
         ("MariaDB", loads.mariadb, 5_000), ("gRPC", loads.grpc, 2_000))


def us_per_request(send, requests):
    start = time.monotonic()
    send(requests)
    return 1e6 * (time.monotonic() - start) / requests


def compare(folder, load, requests):
    """A bare and a recorded server are up together, and take turns at short bursts. The machine's
    speed drifts, so a burst is compared with its neighbour. Returns the bare time and the ratio.
    """
    trace, own = folder / "timed.heddle", folder / "recorded"
    own.mkdir(exist_ok=True)
    with load(folder, ()) as (_, bare), load(own, harness.recorder(trace)) as (heddle, recorded):
        pairs = [(us_per_request(bare, requests), us_per_request(recorded, requests))
                 for _ in range(BURSTS)]
        harness.stop(heddle)
    check_lossless(trace, 2 * BURSTS * requests)
    return (statistics.median(without for without, _ in pairs),
            statistics.median(under / without for without, under in pairs))


def run(folder):
    os.chmod(folder, 0o755)  # Started by root, nginx and Apache serve as nobody.
    rows = []
    for label, load, requests in LOADS:
        bare, ratio = compare(folder, load, requests // BURSTS_PER_PROFILE)
        shares = [measure_shares(folder, (harness.HEDDLE, ()), load, requests)
                  for _ in range(PROFILES)]
        rows.append((label, bare, 100 * (ratio - 1), MOST_SLOWER_PERCENT,
                     *(100 * statistics.median(column) for column in zip(*shares))))
    print_table(("", "bare µs a request", "% slower", "at most", "shim, % of the server's CPU",
                 "collector"), *rows)
    return all(slower <= most for _, _, slower, most, *_ in rows)
