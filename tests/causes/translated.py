"""Makes up traces of connections whose addresses are translated, and scores their joining."""

import json
import random
from typing import NamedTuple

import harness

SERVICE, HOUR = "10.96.0.1:80", 3_600_000_000
INFERRED = "its way through address translation is inferred from sizes and times"


class Connection(NamedTuple):
    """The addresses of its client and its server, as each of them has them."""
    sent: tuple
    seen: tuple


class Scene:
    """Clients and servers, with seeded delays. Times are true microseconds."""

    def __init__(self, seed=1):
        self.random = random.Random(seed)
        self.requests = 0
        self.ports = iter(self.random.sample(range(32768, 61000), 2000))

    def delay(self, mean):
        return 5 + round(self.random.expovariate(1 / mean))

    def connect(self, client, server, time, requests=1, source="random", dialled=SERVICE,
                opened=True, pause=300, networks=(0, 0), thread=0, held_up=0):
        """`source` says what becomes of the client's address: it is "kept", or only its "port" is,
        or it is "random". A proxy may hold it up on its way. Returns the connection, and when it
        is over."""
        port = next(self.ports)
        sent = f"10.0.0.{client.pid}:{port}", dialled
        seen = ({"kept": sent[0], "port": f"10.9.9.9:{port}",
                 "random": f"10.9.9.9:{next(self.ports) - 30000}"}[source],
                f"10.0.0.{server.pid}:8080")
        out = client.descriptor("tcp", *sent, network=networks[0])
        into = server.descriptor("tcp", *seen[::-1], network=networks[1])
        accepted = time + self.delay(20)
        if opened:
            client.call("", "connect", time, time + 1, out, thread=thread)
            server.call("", "accept", accepted + held_up - 1, accepted + held_up, 0, output=into,
                        thread=thread)
        time = accepted
        for number in range(self.requests, self.requests + requests):
            client.send(f"ask {number}", time := time + 5, out, 80, thread=thread)
            time += held_up
            server.recv(f"hear {number}", time := time + self.delay(40), into, 80, thread=thread)
            server.send(f"reply {number}", time := time + self.delay(150), into, 200, thread=thread)
            client.recv(f"learn {number}", time := time + self.delay(40), out, 200, thread=thread)
            time += self.delay(pause)
        self.requests += requests
        return Connection(sent, seen), time

    def load(self, choose_ends, connections, clients=8, first_thread=0, **options):
        """Clients that each make one connection after another, all with messages of one size."""
        made = []
        for thread in range(first_thread, first_thread + clients):
            time = 1000 + self.delay(500)
            for _ in range(connections // clients):
                connection, time = self.connect(*choose_ends(), time, thread=thread, **options)
                made.append(connection)
        return made


class Joined:
    """`right` and `wrong` are the numbers of the requests whose call is linked to some write."""

    def __init__(self, folder, *traces, flags=()):
        for number, trace in enumerate(traces):
            trace.save(folder / f"{number}.heddle")
        result = harness.graphsh(folder, *flags, "--json", "-e",
                                 "list G; why *; requests; topology")
        members, reasons, self.requests, self.topology = map(json.loads, result.stdout.splitlines())
        label = {row["id"]: members[row["caller"]]["name"].lstrip(":").split()
                 for row in members if row["caller"] is not None}
        self.reasons = [row for row in reasons if label[row["effect"]][:1] == ["hear"]]
        links = [(label[row["effect"]][1], label[row["cause"]][1]) for row in self.reasons]
        self.right = {int(heard) for heard, asked in links if heard == asked}
        self.wrong = {int(heard) for heard, asked in links if heard != asked}
        self.inferred = {row["inferred"] for row in self.reasons}
        self.warnings = result.stderr
