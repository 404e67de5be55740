"""What the tests of sampling share."""

import contextlib
import json
import os
from pathlib import Path

from harness import graphsh_json, heddle, info
from tests.trace.second_reader import HEADER, chunks, records
from tests.trace.test_format import number, packed, span

PROGRAMS = Path(__file__).parent / "programs"
HZ = 4999
SAMPLE = ("--sample", HZ)
ONLY_SAMPLE = ("--watch", "none", *SAMPLE)
SAMPLE_RECORD = 26


@contextlib.contextmanager
def on_one_processor():
    """For the processes that are started meanwhile. A ring holds 25 ms of samples, and a program
    could fill it while Heddle waited for another processor. On the same one, they take turns."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [sorted(allowed)[os.getpid() % len(allowed)]])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def samples(trace):
    lines = heddle("info", "--samples", "--json", trace).stdout.splitlines()
    return [json.loads(line) for line in lines]


def within(found, name):
    return [sample for sample in found if name in sample["stack"]]


def is_about(found, microseconds):
    """Whether so many samples stand for that much time. A busy host steals some of it."""
    return 0.6 < len(found) * 1e6 / HZ / microseconds < 1.3


def sampling(trace):
    return info(trace)["sampling"]


def top(trace, by=None):
    [rows] = graphsh_json(trace, "top G --limit 0" + (f" --by {by}" if by else ""))
    return {row["name"]: row for row in rows}


def without_samples(trace):
    bare = trace.with_name("bare.heddle")
    bare.write_bytes(HEADER + packed(*(
        b"".join(number(kind) + span(fields) for kind, fields in records(chunk)
                 if kind != SAMPLE_RECORD)
        for chunk in chunks(trace.read_bytes()))))
    return bare
