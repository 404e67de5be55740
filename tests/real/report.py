"""What graphsh says of a recorded rig, paired with the truth by address and order alone."""

import json
from collections import defaultdict

import harness
from real.truth import Truth


def _port(address):
    port = (address or "").rpartition(":")[2]
    return int(port) if port.isdigit() else None


class Report:
    """`pairs` has a (Call, request) for each call on a connection whose count is right. On any
    other, order identifies nothing, and its requests are `unpaired`. Clients whose ports are
    not known count as one connection, on which each operation has its own order."""

    def __init__(self, folder):
        self.folder, self.truth = folder, Truth.load(folder)
        [self.requests] = self.ask("requests")
        anonymous = {call.server_port for call in self.truth.calls if call.client_port is None}
        connections = defaultdict(lambda: ([], []))
        for call in self.truth.calls:
            connections[call.server_port, call.client_port][0].append(call)
        for request in self.requests:
            server = _port(request["server"])
            client = None if server in anonymous else _port(request["client"])
            connections[server, client][1].append(request)
        self.pairs, self.unpaired = [], []
        for (server, _), (calls, requests) in connections.items():
            if server in anonymous:
                calls.sort(key=lambda call: call.operation or "")
                requests.sort(key=lambda request: request.get("operation") or "")
            if len(calls) == len(requests):
                self.pairs += zip(calls, requests)
            else:
                self.unpaired += requests

    def graphsh(self, *arguments, **options):
        traces = (self.folder / trace for trace in self.truth.traces)
        return harness.graphsh(*traces, *arguments, timeout=5 * harness.TIMEOUT_S, **options)

    def ask(self, commands):
        return [json.loads(line)
                for line in self.graphsh("--json", "-e", commands).stdout.splitlines()]

    def for_each(self, commands, requests):
        """What `commands` report for each request, whose id stands in place of {}."""
        if not requests:
            return []
        return self.ask(";".join(commands.format(request["id"]) for request in requests))

    def followed(self, requests):
        return self.for_each("follow {} R; list R", requests)

    def critical_paths(self, requests):
        return self.for_each("critical {}", requests)
