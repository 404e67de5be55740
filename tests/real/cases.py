"""Loads that mislead a tracer which goes by timing alone, most with a planted delay."""

import json
import time

import servers
from real import checks, stores, web
from real.rig import Rig, simple_rig
from real.truth import Call
from real.wire import Wire

LATE_BODY_US = 1_200_000
WORKER_US = 300_000
BACKEND_US = 80_000
NGINX_WORKERS = 4


class ClosingClient(web.HttpClient):
    def round(self):
        return [self.get("Connection: close")]


class UploadingClient(web.HttpClient):
    def round(self):
        self.send(self.request("PUT", web.new_path(), "Expect: 100-continue",
                               "Content-Length: 100"))
        assert self.take_reply() == "100"
        self.socket.sendall(b"x" * 100)
        return [self.answered("PUT", self.take_reply())]


class PipeliningClient(web.HttpClient):
    requests = (("GET", "/here"), ("GET", "/gone"), ("PUT", "/here"), ("GET", "/here"))

    def round(self):
        self.send(b"".join(self.request(*words) for words in self.requests))
        return [self.answered(method, self.take_reply(), alone=False)
                for method, _ in self.requests]


class SaturatingClient(stores.RedisClient):
    """Redis has one thread, so each of these waits for those of all other clients."""

    commands = (("DEBUG", "SLEEP", "0.03"),)


class OverlappingClient(Wire):
    def round(self):
        delays_ms = (9, 1, 5)
        for delay_ms in delays_ms:
            self.send(b"\xfe\xed\xfa\xce\xfe\xed\xfa" + bytes([delay_ms]))
            time.sleep(0.002)
        self.take(8 * len(delays_ms))
        return [Call(*self.ports, None, None, None) for _ in delays_ms]


class LoggingInClient(stores.MariadbClient):
    statements = ()


def _nginx(recording, client, settings="log_not_found off;", **options):
    server = recording.serve("server", servers.nginx, settings=settings, **options)
    (recording.scratch / "www/here").write_text("x" * 1000)
    recording.load(lambda: client(server.port))


def _nginx_workers(recording):
    """Each worker takes connections from its own socket, so that all are likely to get some."""
    recording.clients *= 2 * NGINX_WORKERS
    _nginx(recording, web.HttpClient, workers=NGINX_WORKERS, listen="reuseport",
           settings="location / { return 200 'hello'; }")


def _comes_from_every_worker(report):
    pids = {request["pid"] for request in report.requests}
    if len(pids) != NGINX_WORKERS or len(report.truth.traces) != NGINX_WORKERS:
        yield f"{len(pids)} workers have requests, in {len(report.truth.traces)} traces"


def _probed_backend(recording):
    backend = recording.serve("backend", web.backend, "-d", BACKEND_US, traced=False)
    proxy = recording.serve("proxy", web.script, "probing_proxy.py", backend.port)
    recording.load(lambda: web.HttpClient(proxy.port))


def _waits_for_its_backend(report):
    def is_right(_, steps):
        waiting_ns = sum(step["duration_ns"] for step in steps if step["state"] == "waiting")
        return waiting_ns >= 0.5 * 1000 * BACKEND_US

    requests = report.requests
    yield from checks.each_is_right(requests, report.critical_paths(requests), is_right,
                                    "`critical` shows the wait for the backend")
    yield from checks.each_is_right(requests, report.followed(requests),
                                    lambda _, rows: checks.count_writes(rows) == 2,
                                    "`follow` has the call to the backend, and the reply")


def _draws_no_request(report):
    page = report.folder / "start-up.svg"
    page.unlink(missing_ok=True)
    result = report.graphsh("--json", "-e", f'explain "{page}"', status=None)
    if json.loads(result.stdout)["request"] is not None:
        yield "`explain` draws start-up traffic as a request"
    if "No request was found" not in page.read_text():
        yield "the page does not say that there is no request"


RIGS = [
    Rig("nginx-pipeline", lambda recording: _nginx(recording, PipeliningClient), rounds=25,
        most_doubted=1),
    Rig("nginx-workers", _nginx_workers, rounds=5, attaches=False, always_attaches=True,
        checks=(_comes_from_every_worker, checks.one_shape("GET"))),
    simple_rig("saturation", servers.redis, SaturatingClient, "--enable-debug-command", "yes",
               rounds=5),
    simple_rig("late-body", web.backend, web.HttpClient, "-b", LATE_BODY_US, rounds=1,
               attaches=False),
    simple_rig("busy-worker", web.backend, ClosingClient, "-1", "-d", WORKER_US, rounds=1,
               attaches=False),
    simple_rig("100-continue", web.backend, UploadingClient, "-d", 20_000, rounds=5),
    simple_rig("stdio", web.backend, web.HttpClient, "-s", "-d", 20_000, rounds=5),
    Rig("probed-backend", _probed_backend, rounds=1, attaches=False,
        checks=(_waits_for_its_backend,)),
    simple_rig("unknown-overlap", web.script, OverlappingClient, "unknown_server.py", rounds=10,
               attaches=False, fits_the_model=False, most_doubted=1,
               checks=(checks.says_that_the_model_does_not_fit,)),
    simple_rig("start-up", servers.mariadb, LoggingInClient, attaches=False,
               checks=(checks.says_that_the_model_does_not_fit, _draws_no_request)),
]
