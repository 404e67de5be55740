"""Replicas of an omniORB servant whose state depends on the order of four clients' requests."""

import contextlib
import subprocess
from pathlib import Path

import pytest

import harness
from replay.replaying import PROGRAMS, ROUNDS, replayer

STUBS = harness.BUILD / "obj/samples/omniorb"
REQUESTS = 25
# By default one of omniORB's threads takes a request's lock every 50 ms, by the clock.
WITHOUT_TIMER = "-ORBconnectionWatchPeriod", 1_000_000_000
# omniORB's options, and heddle's.
CASES = {
    "all locks": (WITHOUT_TIMER, []),
    "the request's locks": (WITHOUT_TIMER, ["--locks", "R"]),
    "with the timer": (("-ORBmaxServerThreadPerConnection", 1), ["--locks", "R", "--keep-going"]),
}


@pytest.fixture
def replica(program):
    return program(PROGRAMS / "replica.cpp", "-O0", f"-I{STUBS}", STUBS / "helloSK.o", "-lomniORB4",
                   "-lomnithread")


def is_polling(pid):
    """What a poll finds is input, and so must be alike in every run."""
    return any("poll" in file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/wchan"))


def serve(replica, folder, under, options):
    """Each client's replies, and heddle's messages. Clients connect in turn, then call at once."""
    reference, log = folder / "reference", folder / "log"
    reference.unlink(missing_ok=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(harness.server(
            *under, replica, "serve", reference, *options, ready=reference.exists, cwd=folder,
            stdout=subprocess.PIPE, stderr=stack.enter_context(log.open("w"))))
        pid, clients, replies = int(server.stdout.readline()), [], []
        for name in "abcd":
            harness.wait_for(lambda: is_polling(pid), "the acceptor to be idle")
            clients.append(stack.enter_context(
                harness.started(replica, "call", reference, name, REQUESTS, **pipes)))
            replies.append([clients[-1].stdout.readline()])
        for client in clients:
            print(file=client.stdin, flush=True)
        for client, own in zip(clients, replies):
            own += [client.stdout.readline() for _ in range(REQUESTS - 1)]
        messages = log.read_text()
        harness.stop(server)
    assert all(reply.strip().isdigit() for own in replies for reply in own)
    return replies, messages


@pytest.mark.parametrize("case", CASES)
def test_replicas_give_the_replies_of_the_recorded_servant(replica, trace, tmp_path, case):
    options, flags = CASES[case]
    recorded, _ = serve(replica, tmp_path, harness.recorder(trace), options)
    harness.graphsh(trace, "-e", "follow 50 R; locks R --all > R", cwd=tmp_path)
    for _ in range(max(ROUNDS, 2)):
        replies, messages = serve(replica, tmp_path, replayer(trace, *flags), options)
        assert replies == recorded, messages
        assert "--keep-going" in flags or "departs" not in messages, messages
    assert any(serve(replica, tmp_path, [], options)[0] != recorded for _ in range(5))
