"""Checks `follow` against samples/identity, whose requests say which they are."""

import re
import selectors
import socket

import harness

DESIGNS = ("threads", "loop", "flush", "spawn", "pool", "polling", "dispatch", "pipeline",
           "semaphores", "pipes", "polling-pipeline", "round-trip", "call")
STAGES = 3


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


def record(folder, design, clients, requests):
    trace, address = folder / f"{design}-{clients}.heddle", folder / f"{design}-{clients}.port"
    address.unlink(missing_ok=True)
    with harness.server(harness.HEDDLE, "record", "-o", trace, "--",
                        harness.BUILD / "samples/identity-server", address, design,
                        ready=address.exists, stderr=-3) as process:
        _ask(int(address.read_text()), clients, requests)
        harness.stop(process)
    return trace


def wrongly_followed(trace, requests):
    """Those whose graph lacks one of its own three marks, or has one of another request."""
    [listed] = harness.graphsh_json(trace, "requests")
    sizes = [request["bytes_in"] for request in listed]
    assert sorted(sizes) == list(range(1, requests + 1))[:len(sizes)] and len(sizes) == requests
    script = "".join(f"follow {request['id']} R; objects R\n" for request in listed)
    wrong = {}
    for request, objects in zip(listed, harness.graphsh_json(trace, script), strict=True):
        marks = sorted(row["name"] for row in objects if re.match(r"marks\b", row["name"]))
        if marks != [f"marks[{stage}][{request['bytes_in']}]" for stage in range(STAGES)]:
            wrong[request["id"]] = (request["bytes_in"], marks)
    return wrong
