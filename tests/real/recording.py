"""Starts a rig's servers, records them under load, and keeps the traces with their truth."""

import contextlib
import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
from attach.attached import attaching
from real.truth import Truth

CLIENTS = 8


def family(pid):
    """A process and its descendants, each with whether it has children."""
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children += map(int, listing.read_text().split())
    members = {pid: bool(children)}
    for child in children:
        members |= family(child)
    return members


def workers(pid):
    """The processes of a server that have a TCP socket and no children."""
    sockets = {f"socket:[{row[9]}]" for row in harness.tcp_sockets(pid)}
    return [member for member, is_parent in family(pid).items() if not is_parent
            and any(Path(os.path.realpath(link)).name in sockets
                    for link in Path(f"/proc/{member}/fd").iterdir())]


def is_asleep(pid):
    try:
        return all(stat.read_text().rpartition(") ")[2][0] in "SZ" for member in family(pid)
                   for stat in Path(f"/proc/{member}/task").glob("*/stat"))
    except (FileNotFoundError, ProcessLookupError):
        return False


class Recording:
    """What a rig's function is given. With `attach`, the servers start bare, and Heddle attaches
    once every client has had a round of requests on its connection."""

    def __init__(self, folder, stack, attach, clients, rounds, flags=()):
        self.attach, self.clients, self.rounds = attach, clients, rounds
        self.calls, self.traces = [], []
        self._folder, self._stack, self._servers, self._flags = folder, stack, [], flags
        # Not within `folder`, which a server that gives up root may be unable to reach.
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="heddle-real-")))
        self.scratch.chmod(0o755)

    def _new_trace(self, name):
        self.traces.append(f"{name}.heddle")
        (self._folder / self.traces[-1]).unlink(missing_ok=True)
        return self._folder / self.traces[-1]

    def serve(self, name, starter, *arguments, flags=(), traced=True, stop=signal.SIGTERM,
              **options):
        """Starts a server with a starter like those of servers.py. `flags` are Heddle's."""
        flags = *self._flags, *flags
        recorded = traced and not self.attach
        under = harness.recorder(self._new_trace(name), *flags) if recorded else ()
        server = self._stack.enter_context(
            starter(self.scratch, *arguments, under=under, **options))
        self._stack.callback(harness.stop, server.process, stop)
        if traced:
            self._servers.append((name, server.process.pid, flags))
        return server

    def connect(self, client):
        return self._stack.enter_context(contextlib.closing(client))

    def load(self, new_client):
        """Runs the clients at once. A client's round() makes requests and returns their Calls.
        Its `opening`, if it has one, lists those that it made on connecting."""
        clients = [self.connect(new_client()) for _ in range(self.clients)]

        def run(rounds):
            with ThreadPoolExecutor(len(clients)) as threads:
                logs = threads.map(lambda client: [call for _ in range(rounds)
                                                   for call in client.round()], clients)
                return [call for log in logs for call in log]

        if self.attach:
            run(1)
        else:
            self.calls += [call for client in clients for call in getattr(client, "opening", ())]
        with self.watching():
            self.calls += run(self.rounds)

    @contextlib.contextmanager
    def watching(self):
        """The requests that are made within this are in the traces, whole."""
        with contextlib.ExitStack() as stack:
            self._wait_until_idle()
            recorders = [
                stack.enter_context(attaching(worker, self._new_trace(f"{name}-{worker}"), *flags))
                for name, pid, flags in self._servers if self.attach for worker in workers(pid)]
            yield
            self._wait_until_idle()
            for recorder in recorders:
                assert harness.stop(recorder, signal.SIGINT) == 0, recorder.stderr.read()

    def _wait_until_idle(self):
        """A client may have its reply before the server's write has returned."""
        for name, pid, _ in self._servers:
            harness.wait_for(lambda: is_asleep(pid), f"{name} to be idle")


def record(rig, folder, attach=False, clients=CLIENTS, rounds=None, flags=()):
    """Leaves the rig's traces and truth.json in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        recording = Recording(folder.resolve(), stack, attach or rig.always_attaches, clients,
                              rounds or rig.rounds, flags)
        rig.run(recording)
    for trace in recording.traces:
        summary = harness.info(folder / trace)
        assert summary["complete"] and summary["lost"] == 0, summary
    Truth(rig.name, recording.traces, recording.calls, recording.attach).save(folder)
