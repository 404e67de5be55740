"""What watching a net/http server costs it, and whether every request is counted."""

import os
import re
from pathlib import Path

import harness
from bench.measure import check_lossless, medians, print_table
from golang.building import build
from syscalls.served import requests, watching

CONNECTIONS = 16


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(folder):
    program, port = build("go", "shop", "stripped", folder), harness.free_port()
    trace = folder / "shop.heddle"

    def load(*pids):
        """How many requests were answered, and each process's CPU microseconds for one."""
        before = list(map(cpu_seconds, pids))
        output = harness.run("wrk", "-t1", f"-c{CONNECTIONS}", "-d2",
                             f"http://127.0.0.1:{port}/greet/").stdout
        count = int(re.search(r"(\d+) requests in", output)[1])
        return count, *((cpu_seconds(pid) - own) * 1e6 / count for pid, own in zip(pids, before))

    with harness.server(program, port, 0, ready=lambda: harness.is_listening(port)) as server:
        def watched():
            with watching(server.pid, trace) as heddle:
                count, *costs = load(server.pid, heddle.pid)
            check_lossless(trace, count)
            # wrk does not count the requests that are under way when it stops.
            assert 0 <= len(requests(trace)) - count <= CONNECTIONS
            return costs

        plain, traced = medians(lambda: (load(server.pid)[1], 0.0), watched, repeats=3)
    print_table(("CPU µs a request", "in the server", "in heddle"), ("untraced", *plain),
                ("watched", *traced))
    return True
