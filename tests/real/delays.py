"""nginx, gunicorn and Redis under four clients, with a delay planted in one request of 50.

To look at the pages: PYTHONPATH=tests python3 -m real.delays FOLDER [DELAY...]
"""

import argparse
import concurrent.futures
import contextlib
import http.client
import itertools
import os
import threading
from pathlib import Path

import harness
import servers

DELAYS = "sleep", "lock", "backend", "cpu", "sync", "pool"
DELAY_S = 0.2
PERIOD = 50
CLIENTS = 4
THINKING_S = 0.005


@contextlib.contextmanager
def tiers(folder, delay_s=DELAY_S):
    """Gives the three servers, from front to back."""
    port = harness.free_port()
    with servers.redis(folder, "--enable-debug-command", "local") as redis:
        settings = {"DELAY_S": delay_s, "REDIS_PORT": redis.port, "PYTHONDONTWRITEBYTECODE": 1}
        with (harness.server("/usr/bin/gunicorn", "--bind", f"127.0.0.1:{port}",
                             "--threads", 2 * CLIENTS, "--log-level", "warning",
                             "--pythonpath", Path(__file__).parent / "programs", "visits:app",
                             cwd=folder, ready=lambda: harness.is_listening(port),
                             env=os.environ | {name: str(value)
                                               for name, value in settings.items()}) as gunicorn,
              servers.nginx(folder, upstream=port) as nginx):
            yield nginx, servers.Server(gunicorn, port), redis


@contextlib.contextmanager
def visitors(port, delay="none"):
    """No two delays overlap, so any two periods hold the whole of one."""
    done, serial = threading.Event(), itertools.count(1)
    counting, delaying = threading.Lock(), threading.Lock()

    def is_to_be_delayed():
        with counting:
            return (delay != "none" and next(serial) % PERIOD == 0
                    and delaying.acquire(timeout=harness.TIMEOUT_S))

    def get(connection, path):
        connection.request("GET", path)
        assert connection.getresponse().read().isdigit()

    def visit():
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=harness.TIMEOUT_S)
        with contextlib.closing(connection):
            while not done.wait(THINKING_S):
                if is_to_be_delayed():
                    get(connection, f"/occupy/{delay}")
                    get(connection, f"/visit?delay={delay}")
                    delaying.release()
                else:
                    get(connection, "/visit")

    with concurrent.futures.ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(visit) for _ in range(CLIENTS)]
        try:
            yield
        finally:
            done.set()
        for client in clients:
            client.result()


def explain(running, delay, page, *flags):
    """Plants the delay, and returns the CompletedProcess of one `heddle explain --slowest`."""
    with visitors(running[0].port, delay):
        return harness.heddle("explain", "--slowest", "-o", page, *flags,
                              *(f"--port={server.port}" for server in running))


def main():
    parser = argparse.ArgumentParser(prog="real.delays", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("delays", nargs="*", default=DELAYS, help=", ".join(DELAYS))
    parser.add_argument("--format", default="png", help="the pages' extension")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with tiers(folder) as running:
        for delay in options.delays:
            result = explain(running, delay, folder / f"{delay}.{options.format}")
            print(f"== {delay}\n{result.stderr}{result.stdout}", flush=True)


if __name__ == "__main__":
    main()
