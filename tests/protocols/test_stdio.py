"""Requests and replies that pass through stdio are recorded like any others."""

import collections
from pathlib import Path

import pytest

from harness import info, messages, record

SOURCE = Path(__file__).parent / "programs/stdio-server.c"


@pytest.mark.parametrize("way", ["fdopen", "dup2", "exec"])
def test_fgets_and_fprintf_on_a_socket_are_its_reads_and_writes(way, program, trace):
    record(trace, program(SOURCE), way, 20)
    tally = collections.Counter((message["direction"], message["operation"] or message["status"])
                                for message in messages(trace))
    assert tally == {(direction, word): 20
                     for direction in ("sent", "received") for word in ("GET", "200")}
    assert info(trace)["boundaries"]["::write"] == 40, "writes to files are not recorded"
    assert not info(trace)["notes"]
