"""What `slow` and the export of spans cost beside finding the requests, on a million of them."""

import harness
from bench.measure import medians, print_table, usage

REQUESTS = 1_000_000
FIND = "requests --shapes"
COMMANDS = {"slow": 1, "export G /dev/null --format otlp": 30}  # the most time, in FIND's
MOST_BYTES = 32


def record(trace, requests):
    port = harness.free_port()
    with harness.server(*harness.recorder(trace), "redis-server", "--bind", "127.0.0.1", "--port",
                        port, "--save", "", "--logfile", "/dev/null",
                        ready=lambda: harness.is_listening(port)) as recorder:
        harness.run("redis-benchmark", "-p", port, "-t", "get", "-n", requests, "-c", 4, "-P", 16)
        harness.stop(recorder)


def run(folder):
    record(trace := folder / "redis.heddle", REQUESTS)
    [[report, *_]] = harness.graphsh_json(trace, "slow")
    assert report["requests"] >= REQUESTS
    found = usage(trace, FIND)[1]
    rows, met = [], True
    for command, most in COMMANDS.items():
        find, whole = medians(lambda: usage(trace, FIND)[0],
                              lambda: usage(trace, f"{FIND}; {command}")[0], repeats=3)
        extra = max(usage(trace, f"{FIND}; {command}")[1] - found, 0) / REQUESTS
        rows.append((command, f"{whole / find - 1:.2f}", 1e6 * (whole - find) / REQUESTS, extra))
        met &= whole / find - 1 <= most and extra <= MOST_BYTES
    print_table(("", "of finding them", "µs a request", "bytes a request"), *rows)
    return met
