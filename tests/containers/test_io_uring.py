"""What passes through io_uring is not seen, and Heddle says so."""

import signal
import subprocess

import harness
from attach.attached import attaching, step, subject
from containers.confined import each_way

WARNING = "tenant has set up io_uring"


def is_noted(trace):
    return sum(WARNING in note["text"] for note in harness.info(trace)["notes"]) == 1


@each_way
def test_a_ring_that_libc_set_up_is_noted_however_brief(tenant, trace, way):
    assert WARNING in harness.record(trace, tenant, "using_io_uring_briefly", flags=way).stderr
    assert is_noted(trace)


def test_a_ring_that_liburing_sets_up_is_noted(tenant, trace):
    with subject(*harness.recorder(trace), tenant, "using_liburing",
                 stderr=subprocess.PIPE) as heddle:
        assert step(heddle, "r") == "done"
        assert WARNING in heddle.stderr.readline()
    assert is_noted(trace)


def test_a_ring_from_before_an_attach_is_noted(tenant, trace):
    with subject(tenant, "using_liburing") as process:
        assert step(process, "r") == "done"
        with attaching(process.pid, trace) as heddle:
            assert harness.stop(heddle, signal.SIGINT) == 0
    assert is_noted(trace)
