"""The CPU time of a request to Flask under gunicorn: plain, with --native, and with Python frames.

The target is that frames add at most 5% of the plain request to what --native costs.
"""

import contextlib
import os
from pathlib import Path

import harness
import servers
from bench.measure import check_lossless, medians, print_table

REQUESTS = 1000
PROGRAMS = Path(__file__).parents[2] / "real/programs"


def cpu_ns(pid):
    """Of the threads of a process and of its descendants."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    children = [child for task in tasks for child in (task / "children").read_text().split()]
    return (sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)
            + sum(map(cpu_ns, children)))


@contextlib.contextmanager
def gunicorn(folder, redis, under):
    """Gives a function that loads it, and returns the microseconds of CPU time for a request."""
    port = harness.free_port()
    settings = {"DELAY_S": "0", "REDIS_PORT": str(redis.port), "PYTHONDONTWRITEBYTECODE": "1"}
    with harness.server(*under, "/usr/bin/gunicorn", "--bind", f"127.0.0.1:{port}", "--threads", 4,
                        "--log-level", "warning", "--pid", folder / f"{port}.pid",
                        "--pythonpath", PROGRAMS, "visits:app", cwd=folder,
                        ready=lambda: harness.is_listening(port),
                        env=os.environ | settings) as process:
        def request_us():
            pid = int((folder / f"{port}.pid").read_text())
            before_ns = cpu_ns(pid)
            harness.run("h2load", "--h1", "-n", REQUESTS, "-c", 4, f"http://127.0.0.1:{port}/visit")
            return (cpu_ns(pid) - before_ns) / REQUESTS / 1000

        request_us()
        yield request_us
        harness.stop(process)


def run(folder):
    traces = folder / "native.heddle", folder / "frames.heddle"
    ways = (), harness.recorder(traces[0], "--native"), harness.recorder(traces[1])
    with servers.redis(folder) as redis, contextlib.ExitStack() as stack:
        plain, native, frames = medians(
            *[stack.enter_context(gunicorn(folder, redis, under)) for under in ways], repeats=9)
    for trace in traces:
        check_lossless(trace, REQUESTS)
    added = 100 * (frames - native) / plain
    print_table(("", "plain", "--native", "Python frames", "% added"),
                ("µs of CPU a request", plain, native, frames, added))
    return added <= 5
