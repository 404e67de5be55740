"""CPU time with the default locks, and with --no-default-locks, as ratios to the bare server's."""

import functools
import time
from pathlib import Path

import harness
from bench.measure import medians, print_table
from real import own_locks

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
LOADS = {
    "pgbench": lambda under: own_locks.postgresql(under, 200, samples=False)[0],
    "pgbench -S": lambda under: own_locks.postgresql(under, 2000, ["-S"], samples=False)[0],
    "gRPC": lambda under: own_locks.grpc_echo(under, 400),
}
STARTS = {"true": ["true"], "nginx -v": ["/usr/sbin/nginx", "-v"], "postgres -V": [POSTGRES, "-V"]}


def start_ms(under, command):
    start = time.monotonic()
    harness.run(*under, *command)
    return 1000 * (time.monotonic() - start)


def run(folder):
    recorders = [harness.recorder(folder / "trace", *flags)
                 for flags in (["--no-default-locks"], [])]
    rows = []
    for name, load in LOADS.items():
        bare, *ours = medians(*(functools.partial(load, under) for under in [(), *recorders]),
                              repeats=3)
        rows.append((name, *(f"{own / bare:.2f}" for own in ours)))
    for name, command in STARTS.items():
        rows.append((f"{name}, in ms", *medians(*(functools.partial(start_ms, under, command)
                                                  for under in recorders), repeats=9)))
    print_table(("", "without", "with the defaults"), *rows)
    return True
