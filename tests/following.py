"""Records the samples' requests, and reads what `follow` and `critical` give."""

import json
from concurrent.futures import ThreadPoolExecutor

import harness
import servers
from harness import recorder

CALLS = 10


def report(traces, commands):
    first, *others = traces
    output = harness.graphsh(first, *others, "--json", "-e", commands).stdout
    return [json.loads(line) for line in output.splitlines()]


def record_pair(folder, name, *arguments, client=()):
    """Server and client go to separate traces. Gives those, and that client's requests."""
    traces = [folder / "server.heddle", folder / "client.heddle"]
    with servers.sample(name, folder, *arguments, under=recorder(traces[0])) as sample:
        sample = sample._replace(client=sample.client + client)
        sample.ask(CALLS, quit=True, under=recorder(traces[1]))
    return traces, report(traces, "requests")[0]


def record_under_load(folder, name, *arguments):
    """The server's trace of six clients at once, with 30 requests each."""
    trace = folder / "server.heddle"
    with (servers.sample(name, folder, *arguments, under=recorder(trace)) as sample,
          ThreadPoolExecutor(6) as clients):
        list(clients.map(sample.ask, [30] * 6))
        sample.ask(0, quit=True)
    return trace


class Followed:
    """One request's graph, with its critical path."""

    def __init__(self, traces, request):
        self.rows, self.path = report(traces, f"follow {request['id']} R; list R;"
                                              f"critical {request['id']}")
        by_id = {row["id"]: row for row in self.rows}
        self.names = [row["name"] for row in self.rows]
        self.links = [(by_id[row["caller"]], row) for row in self.rows if row["linked"]]
        self.threads = {row["thread"] for row in self.rows if row["pid"] == request["pid"]}

    def link_names(self):
        """(cause, effect), in order of cause."""
        return [(cause["name"], effect["name"])
                for cause, effect in sorted(self.links, key=lambda link: link[0]["id"])]

    def time_ns(self, state):
        return sum(segment["duration_ns"] for segment in self.path if segment["state"] == state)
