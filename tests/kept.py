"""Kept traces, for checks of what a live run shows only if the scheduler allows. To record them:

    PYTHONPATH=tests /usr/bin/python3 -m kept [NAME...]

Each is recorded until it shows what its tests need. The build is mounted in /opt for that, in
namespaces with a made-up host name and boot id, so that a trace says nothing about this machine.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import harness
import identity
import servers
from following import record_pair, record_under_load, report
from manual.steps import run_tutorial
from releases.remake import FIXTURES, assert_no_local_paths, hide_host

ATTEMPTS = 50
PIPED_REQUESTS = 1000
MOUNTED_BUILD = "/opt"


def traces(name):
    """The server's trace, and then the client's if there is one."""
    found = sorted(FIXTURES.glob(f"{name}.*.heddle"), reverse=True)
    assert found, f"no trace of {name} is kept"
    return found


def omniorb_pool(folder):
    """Some requests are handed to a worker, and some are read by one that kept the socket."""
    pair, requests = record_pair(folder, "hello", *servers.OMNIORB_POOL)
    return {request["threads"] for request in requests[:5]} == {1, 2} and pair


def ice_pool(folder):
    """A second thread of the pool is promoted in time to serve a request."""
    pair, _ = record_pair(folder, "ice", "--Ice.ThreadPool.Server.Size=3")
    repliers = {call["tid"] for call in harness.calls(pair[0]) if call["name"] == "::send"}
    return len(repliers) > 1 and pair


def zeromq_pair(folder):
    """The application's thread is asleep when a typical request comes."""
    pair, requests = record_pair(folder, "zeromq")
    return not any(request["partial"] for request in requests[3:]) and pair


def zeromq_load(folder):
    """The application's thread is woken for some requests, and takes others without any call."""
    trace = record_under_load(folder, "zeromq")
    [requests] = report([trace], "requests")
    return not any(request["partial"] for request in requests) and [trace]


def pipes(folder):
    """Workers race on both pipes, so that the order of some hand-offs is unknown."""
    recording = identity.record(folder, "pipes", 8, PIPED_REQUESTS)
    [requests] = report([recording.trace], "requests")
    has_race = any("another request" in doubt for row in requests for doubt in row["doubts"])
    return has_race and [recording.trace.rename(folder / "server.heddle")]


def tutorial(folder):
    """Redis's timer does not interrupt the typical request."""
    for _ in run_tutorial(folder):
        pass
    is_plain = "serverCron" not in (folder / "figure.svg").read_text()
    return is_plain and [(folder / "second.heddle").rename(folder / "server.heddle")]


RECORDERS = {record.__name__: record
             for record in (omniorb_pool, ice_pool, zeromq_pair, zeromq_load, pipes, tutorial)}


def keep(name):
    for _ in range(ATTEMPTS):
        if recorded := RECORDERS[name](Path(tempfile.mkdtemp(dir="/srv"))):
            assert_no_local_paths(recorded)
            for trace in recorded:
                shutil.copyfile(trace, FIXTURES / f"{name}.{trace.name}")
            return
    sys.exit(f"{name}: in none of {ATTEMPTS} runs was this so: {RECORDERS[name].__doc__}")


def main(arguments):
    if arguments[:1] != ["inside"]:
        os.environ["HEDDLE_BUILD"] = MOUNTED_BUILD
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", "--uts", sys.executable,
                              "-m", "kept", "inside", harness.BUILD, *arguments])
    _, build, *names = arguments
    harness.run("mount", "--bind", build, MOUNTED_BUILD)
    harness.run("mount", "-t", "tmpfs", "none", "/srv")
    os.chdir("/srv")
    hide_host()
    for name in names or RECORDERS:
        keep(name)


if __name__ == "__main__":
    main(sys.argv[1:])
