"""HTTP/2 on Apache, and gRPC: eight calls at once on a connection."""

import itertools
import time
from collections import Counter, defaultdict
from functools import partial

import grpc
import h2.connection
import h2.events

import harness
import servers
from real import checks, web
from real.rig import Rig
from real.truth import Call
from real.wire import Wire

STREAMS = 8
# Headers may refer to a table that was filled before the attach. Only they mark a call as gRPC.
COMPRESSED = {"operation": None, "status": None}


class Http2Client(Wire):
    protocol = "http/2"
    requests = (("GET", "/here"), ("GET", "/gone"), ("HEAD", "/here"), ("GET", "/here"))

    def __init__(self, port):
        super().__init__(port)
        self.session = h2.connection.H2Connection()
        self.session.initiate_connection()

    def round(self):
        methods, statuses, calls = {}, {}, {}
        for method, path in itertools.islice(itertools.cycle(self.requests), STREAMS):
            stream = self.session.get_next_available_stream_id()
            methods[stream] = method
            self.session.send_headers(stream, [(":method", method), (":scheme", "http"),
                                               (":authority", "localhost"), (":path", path)],
                                      end_stream=True)
        self.send(self.session.data_to_send())
        while len(calls) < STREAMS:
            for event in self.session.receive_data(self.receive()):
                if isinstance(event, h2.events.ResponseReceived):
                    statuses[event.stream_id] = dict(event.headers)[b":status"].decode()
                elif isinstance(event, h2.events.DataReceived):
                    self.session.acknowledge_received_data(event.flow_controlled_length,
                                                           event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    stream = event.stream_id
                    calls[stream] = self.answered(methods[stream], statuses[stream], alone=False)
            self.socket.sendall(self.session.data_to_send())
        return [calls[stream] for stream in methods]


def _apache(recording):
    server = recording.serve("server", servers.apache)
    (recording.scratch / "www/here").write_text("x" * 1000)
    recording.load(lambda: Http2Client(server.port))


def _has_its_connections_jobs(report):
    """Apache processes each request once, and takes a lock as it does."""
    jobs, counts = defaultdict(set), Counter(request["client"] for request in report.requests)
    graphs = report.followed(report.requests)
    for request, rows in zip(report.requests, graphs):
        jobs[request["client"]].update(_jobs(rows))
    yield from checks.each_is_right(report.requests, graphs,
                                    lambda _, rows: 1 <= len(_jobs(rows)) <= STREAMS,
                                    "`follow` has a job, and no more than a round's")
    doubted = {request["client"] for request in report.requests if request["doubts"]}
    for client in counts.keys() - doubted:
        if len(jobs[client]) != counts[client]:
            yield f"{client} made {counts[client]} requests, which have {len(jobs[client])} jobs"


def _jobs(rows):
    return [row["id"] for row in rows if row["name"] == "::ap_process_async_request"]


class GrpcClient:
    """Each client of a channel calls a method of its own, by which its calls are known."""

    def __init__(self, channel, port, method, timed):
        self.port, self.method, self.timed = port, method, timed
        self.stub = channel.unary_unary(method)

    def close(self):
        pass

    def round(self):
        start_ns = time.monotonic_ns()
        assert self.stub(b"hello", timeout=harness.TIMEOUT_S) == b"hello"
        bounds = (0, time.monotonic_ns() - start_ns) if self.timed else ()
        return [Call(self.port, None, "grpc", self.method, "OK", *bounds)]


def _grpc(recording, flags=(), most_clients=STREAMS):
    program = web.built("grpc_server.cpp")
    server = recording.serve("server", servers.program, [program], flags=flags)
    channel = recording.connect(grpc.insecure_channel(f"ipv4:127.0.0.1:{server.port}",
                                                      [("grpc.enable_http_proxy", 0)]))
    methods = (f"/test.Echo/Say{number}" for number in range(STREAMS))
    recording.clients = min(recording.clients, most_clients)
    # After an attach a call's method may be unknown, and then so is its client's time.
    recording.load(lambda: GrpcClient(channel, server.port, next(methods), not recording.attach))


def _keeps_handler(request, rows):
    handlers = [row["name"] for row in rows if "Echo::say" in row["name"]]
    return len(handlers) == 1 and handlers[0][-1] == (request["operation"] or handlers[0])[-1]


def _has_its_own_handler(report):
    yield from checks.each_is_right(report.requests, report.followed(report.requests),
                                    _keeps_handler, "`follow` has its own handler and no other")


def _never_loses_its_handler(report):
    kept = sum(map(_keeps_handler, report.requests, report.followed(report.requests)))
    if kept < len(report.requests):
        yield f"`follow` has its own handler in only {kept} of {len(report.requests)} requests"


def _watching_handlers(name, clients, check):
    return Rig(name, partial(_grpc, flags=("--at", "Echo::say?"), most_clients=clients),
               checks=(check,), attaches=False)


RIGS = [
    Rig("http2", _apache, rounds=10, checks=(_has_its_connections_jobs,), after_attach=COMPRESSED),
    Rig("grpc", _grpc, checks=(_has_its_own_handler,), after_attach=COMPRESSED),
    _watching_handlers("grpc-handler", 1, _never_loses_its_handler),
    _watching_handlers("grpc-handlers", STREAMS, _has_its_own_handler),
]
