"""Checks `follow` against samples/identity, whose requests say which they are."""

import json
import selectors
import socket
import subprocess
from pathlib import Path
from typing import NamedTuple

import harness

DESIGNS = ("threads", "loop", "flush", "spawn", "pool", "polling", "dispatch", "pipeline",
           "semaphores", "pipes", "polling-pipeline", "round-trip", "call", "lifo", "coroutines")
STAGES, IDENTITIES, MUTEX_BYTES = 3, 4096, 40


def _ask(port, clients, requests):
    """Each client sends its next request as soon as it has the reply to its last."""
    sizes = iter(range(1, requests + 1))
    with selectors.DefaultSelector() as selector:
        def send_next(connection):
            if size := next(sizes, 0):
                connection.sendall(bytes(size))
            else:
                selector.unregister(connection)
                connection.close()

        connections = [socket.create_connection(("127.0.0.1", port)) for _ in range(clients)]
        for connection in connections:
            selector.register(connection, selectors.EVENT_READ)
            send_next(connection)
        while selector.get_map():
            ready = selector.select(harness.TIMEOUT_S)
            assert ready, "no reply"
            for key, _ in ready:
                assert key.fileobj.recv(1) == b"k"
                send_next(key.fileobj)


class Recording(NamedTuple):
    trace: Path
    marks: int  # their address
    requests: int


def record(folder, design, clients, requests):
    trace, address = folder / f"{design}-{clients}.heddle", folder / f"{design}-{clients}.port"
    address.unlink(missing_ok=True)
    with harness.server(*harness.recorder(trace),
                        harness.BUILD / "samples/identity-server", address, design,
                        ready=address.exists, stderr=subprocess.DEVNULL) as process:
        port, marks = (int(word, 0) for word in address.read_text().split())
        _ask(port, clients, requests)
        harness.stop(process)
    return Recording(trace, marks, requests)


class Verdict(NamedTuple):
    wrong: dict  # the (stage, identity) marks found, by identity, where they are not its own three
    doubted: set  # identities

    @property
    def wrong_without_doubt(self):
        return {identity: marks for identity, marks in self.wrong.items()
                if identity not in self.doubted}


def reopen(trace, requests):
    """The recording of a kept trace. The lowest mark that it locked is that of identity 1."""
    [objects] = harness.graphsh_json(trace, "objects G")
    lowest = min(row["address"] for row in objects if row["name"].startswith("marks"))
    return Recording(trace, lowest - MUTEX_BYTES, requests)


def judge(recording):
    [listed] = harness.graphsh_json(recording.trace, "requests")
    assert sorted(row["bytes_in"] for row in listed) == list(range(1, recording.requests + 1))
    script = "".join(f"follow {row['id']} R; objects R\n" for row in listed)
    output = harness.graphsh(recording.trace, "--json", input=script).stdout
    graphs = map(json.loads, output.splitlines())
    wrong = {}
    for request, objects in zip(listed, graphs, strict=True):
        indexes = [((row["address"] or 0) - recording.marks) // MUTEX_BYTES for row in objects]
        marks = sorted(divmod(index, IDENTITIES) for index in indexes
                       if 0 <= index < STAGES * IDENTITIES)
        if marks != [(stage, request["bytes_in"]) for stage in range(STAGES)]:
            wrong[request["bytes_in"]] = marks
    return Verdict(wrong, {row["bytes_in"] for row in listed if row.get("doubts")})
