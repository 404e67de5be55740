"""requestAt on middleware that has no request and reply on a socket, against the programs' counts.
Each runs in a network namespace that has only a loopback interface."""

import os
from collections import Counter
from pathlib import Path

import harness

PROGRAMS = Path(__file__).parent / "programs"
ROUND_TRIPS = 100
DDS_SETTINGS = ("<General><Interfaces><NetworkInterface name='lo'/></Interfaces>"
                "<AllowMulticast>false</AllowMulticast></General>"
                "<Discovery><ParticipantIndex>auto</ParticipantIndex>"
                "<Peers><Peer address='127.0.0.1'/></Peers></Discovery>")


def record_alone(trace, patterns, *command, **variables):
    """Returns the sums of the counts that the programs print, by name."""
    flags = [word for pattern in patterns for word in ("--at", pattern)]
    result = harness.run("unshare", "--map-root-user", "--net", "sh", "-ec",
                         'ip link set lo up; exec "$@"', "sh",
                         harness.HEDDLE, "record", "-o", trace, *flags, "--", *command,
                         env=os.environ | variables)
    counts = Counter()
    for name, count in map(str.split, result.stdout.splitlines()):
        counts[name] += int(count)
    return counts


def requests_at(trace, pattern):
    return harness.graphsh_json(trace, f'requestAt "{pattern}"; requests')[0]


def test_each_sample_of_cyclone_dds_is_a_request_with_its_answer_inside(trace, tmp_path):
    harness.run("idlc", PROGRAMS / "echo.idl", cwd=tmp_path)
    harness.run("gcc", "-O2", "-g", f"-I{tmp_path}", PROGRAMS / "dds_echo.c", tmp_path / "echo.c",
                "-lddsc", "-o", tmp_path / "echo")
    counts = record_alone(trace, ["on_sample", "dds_write@libddsc"], "sh", "-c",
                          '"$0" pong "$1" & "$0" ping "$1" && wait $!', tmp_path / "echo",
                          ROUND_TRIPS, CYCLONEDDS_URI=DDS_SETTINGS)
    requests = requests_at(trace, "/(::)?(on_sample|dds_write)'.*/")
    assert counts["dds_write"] == 2 * ROUND_TRIPS
    assert Counter(request["operation"] for request in requests) == counts
    parents = [requests[row["parent"]]["operation"] for row in requests
               if row["parent"] is not None]
    assert parents == ["on_sample"] * ROUND_TRIPS
    assert not any(request["bound"] for request in requests)
    harness.graphsh(trace, "-e", f"explain {tmp_path}/page.svg --at dds_write")
    assert "sendmsg" in (tmp_path / "page.svg").read_text()


def test_each_message_of_open_mpi_over_shared_memory_is_a_request(trace, tmp_path):
    harness.run("mpicc", "-O2", PROGRAMS / "mpi_echo.c", "-o", tmp_path / "echo")
    counts = record_alone(
        trace, ["*MPI_Send@libmpi", "*MPI_Recv@libmpi"], "mpirun", "--allow-run-as-root",
        "--oversubscribe", "--bind-to", "none", "-np", 2, "--host", "127.0.0.1:2",
        "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo",
        "--mca", "mpi_yield_when_idle", 1, tmp_path / "echo", ROUND_TRIPS, TMPDIR=str(tmp_path))
    assert counts == dict(MPI_Send=2 * ROUND_TRIPS, MPI_Recv=2 * ROUND_TRIPS)
    assert "requestAt" in harness.graphsh(trace, "-e", "requests").stderr
    requests = [row for row in requests_at(trace, "/.*MPI_(Send|Recv)'.*/")
                if row["parent"] is None]
    assert Counter(request["operation"].removeprefix("P") for request in requests) == counts
    assert not any(request["bound"] or request["doubts"] for request in requests)
