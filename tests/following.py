"""Reads what `follow` and `critical` give."""

import json

import harness


def report(traces, commands):
    first, *others = traces
    output = harness.graphsh(first, *others, "--json", "-e", commands).stdout
    return [json.loads(line) for line in output.splitlines()]


class Followed:
    """One request's graph, with its critical path, which must add up to its latency."""

    def __init__(self, traces, request):
        self.rows, self.path = report(traces, f"follow {request['id']} R; list R;"
                                              f"critical {request['id']}")
        assert sum(segment["duration_ns"] for segment in self.path) == request["duration_ns"]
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
