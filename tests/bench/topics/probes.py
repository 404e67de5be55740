"""Nanoseconds added to a watched call, beside uftrace's patched entry and exit without a stack."""

import re
import subprocess

import harness
from bench.measure import build, check_lossless, medians, print_table

CALLS = 2_000_000
DEPTH = 32
# Heddle's cost as a share of uftrace's.
REQUIRED, GOAL = 1.0, 0.5
REQUESTS = 50_000


def ns_per_call(result):
    return float(result.stdout.split()[0])


def one_function(folder):
    command = build("watched-calls.c", folder), CALLS, DEPTH
    trace = folder / "calls.heddle"

    def by_uftrace():
        result = harness.run("uftrace", "record", "--no-event", "--no-libcall", "-P", "target",
                             *command, cwd=folder)
        report = harness.run("uftrace", "report", "--no-pager", "--output-fields=call", cwd=folder)
        assert re.search(rf"\b{CALLS}\s+target", report.stdout), report.stdout
        return ns_per_call(result)

    def by_heddle():
        result = harness.record(trace, *command, flags=["--at", "target"])
        assert check_lossless(trace, CALLS)["cut_stacks"] == 0
        return ns_per_call(result)

    bare, uftrace, heddle = medians(lambda: ns_per_call(harness.run(*command)), by_uftrace,
                                    by_heddle)
    share = (heddle - bare) / (uftrace - bare)
    print_table((f"depth {DEPTH}", "uftrace adds", "Heddle adds", "share", "required", "goal",
                 "trace bytes a call"),
                ("one function", uftrace - bare, heddle - bare, f"{share:.2f}", REQUIRED, GOAL,
                 trace.stat().st_size / CALLS))
    return share <= REQUIRED


def requests_per_second(folder, *recorder):
    port = harness.free_port()
    command = *recorder, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""
    with harness.server(*command, ready=lambda: harness.is_listening(port), cwd=folder,
                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        load = harness.run("redis-benchmark", "-p", port, "-n", REQUESTS, "-t", "set", "--csv")
        harness.run("redis-cli", "-p", port, "shutdown", "nosave")
        server.wait(harness.TIMEOUT_S)
    return float(load.stdout.splitlines()[-1].split(",")[1].strip('"'))


def whole_module(folder):
    trace = folder / "redis.heddle"

    def watched():
        rate = requests_per_second(folder, *harness.recorder(trace, "--at", "*@redis*"))
        check_lossless(trace, 10 * REQUESTS)
        return rate

    bare, slowed = medians(lambda: requests_per_second(folder), watched, repeats=3)
    calls = harness.info(trace)["events"]
    print_table(("whole module", "calls a request", "times slower", "million calls a second",
                 "trace bytes a call"),
                ("Redis", calls // REQUESTS, bare / slowed, calls / REQUESTS * slowed / 1e6,
                 trace.stat().st_size / calls))


def run(folder):
    met = one_function(folder)
    whole_module(folder)
    return met
