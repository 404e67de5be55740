"""Microseconds for each back-to-back request to the omniORB server, and the size of its trace.

Left to the scheduler, the time depends more on where the two ends land than on Heddle. So each is
pinned, the same way with and without Heddle, and the collector has the second processor.
"""

import os
import re

import harness
from bench.measure import check_lossless, medians, print_table

REQUESTS = 20_000
REPEATS = 31
MOST_SLOWER_PERCENT = 5.0
MOST_BYTES = 6.0
SAMPLES = harness.BUILD / "samples"


def on(processor):
    return "taskset", "--cpu-list", processor


def us_per_request(reference, before_server, before_client):
    reference.unlink(missing_ok=True)
    with harness.server(*before_server, SAMPLES / "hello-server", reference,
                        ready=reference.exists) as server:
        client = *before_client, SAMPLES / "hello-client", reference
        output = harness.run(*client, REQUESTS, "quit").stdout
        assert server.wait(harness.TIMEOUT_S) == 0
    return float(re.fullmatch(r"Hello, world \((.*) us/request\)\n", output)[1])


def run(folder):
    first, *_, second = sorted(os.sched_getaffinity(0)) * 2
    reference, trace = folder / "hello.ior", folder / "hello.heddle"
    heddle = *on(second), *harness.recorder(trace)
    summaries = []

    def recorded(client):
        time = us_per_request(reference, heddle + on(first), client)
        summaries.append(check_lossless(trace, 2 * REQUESTS))
        return time

    rows = []
    for label, client in ("the server's processor", on(first)), ("the collector's", on(second)):
        bare, traced = medians(lambda: us_per_request(reference, on(first), client),
                               lambda: recorded(client), repeats=REPEATS)
        rows.append((label, bare, traced, 100 * (traced / bare - 1), MOST_SLOWER_PERCENT))
    print_table(("client on", "bare", "recorded", "% slower", "at most"), *rows)
    size = max(summary["bytes_per_event"] for summary in summaries)
    print(f"\n{summaries[-1]['events'] / REQUESTS:.0f} events a request;",
          f"{size:.2f} bytes an event in the largest trace, at most {MOST_BYTES}")
    return all(slower <= most for *_, slower, most in rows) and size <= MOST_BYTES
