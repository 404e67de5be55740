"""The HTTP/1 client and the logging backend that several rigs use."""

import functools
import itertools
import re
import tempfile
from pathlib import Path

import harness
import servers
from real.truth import Call
from real.wire import Wire

PROGRAMS = Path(__file__).parent / "programs"
HTTP1 = "http/1"

_builds = tempfile.TemporaryDirectory(prefix="heddle-real-")
_numbers = itertools.count()


def new_path():
    """All are of one length, so that no request can be told by its size."""
    return f"/{next(_numbers):08}"


class HttpClient(Wire):
    protocol = HTTP1

    @staticmethod
    def request(method, path, *headers):
        return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *headers,
                            "", ""]).encode()

    def take_reply(self):
        """Returns its status."""
        head = self.take_until(b"\r\n\r\n")
        length = re.search(r"(?i)content-length: (\d+)", head)
        self.take(int(length[1]) if length else 0)
        return head.split()[1]

    def get(self, *headers):
        path = new_path()
        self.send(self.request("GET", path, *headers))
        return self.answered("GET", self.take_reply(), name=path)

    def round(self):
        return [self.get()]


@functools.cache
def built(name):
    return harness.compile_program(PROGRAMS / name, Path(_builds.name) / Path(name).stem)


def script(folder, name, *arguments, under=()):
    """Starts a server of programs/ that is written in Python or JavaScript."""
    interpreter = "/usr/bin/python3" if name.endswith(".py") else "/usr/bin/node"
    return servers.program(folder, [interpreter, PROGRAMS / name], *arguments, under=under)


def backend(folder, *arguments, under=()):
    """Starts programs/backend.c."""
    return servers.program(folder, [built("backend.c")], folder / "backend.log", *arguments,
                           under=under)


def forwarded_calls(recording, port):
    """What the backend logged of the requests that the clients made while they were recorded."""
    names = {call.name for call in recording.calls}
    log = map(str.split, (recording.scratch / "backend.log").read_text().splitlines())
    calls = [Call(port, int(client_port), HTTP1, "GET", "200", name=name, forwarded=True)
             for client_port, name in log if name in names]
    assert sorted(call.name for call in calls) == sorted(names)
    return calls
