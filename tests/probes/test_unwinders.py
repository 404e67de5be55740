"""A signal may land anywhere in a probe, and its handler may unwind, throw or jump away."""

import signal
from pathlib import Path

import pytest

import harness
from attach.attached import attaching, step, subject

SOURCE = Path(__file__).parent / "programs/interrupted.cpp"
WATCH = "--at", "w_*@interrupted"
WALK, BACKTRACE, THROW, JUMP, CANCEL, PARK, STAY = "wbtjcps"

# glibc cancels with libgcc_s, which cannot run the handlers of another unwinder.
UNWINDERS = {
    "libgcc_s": ((), (WALK, BACKTRACE, THROW, JUMP, CANCEL)),
    "static-libgcc": (("-static-libgcc", "-static-libstdc++"), (WALK, BACKTRACE, THROW)),
    "llvm": (("-static-libstdc++", "-l:libunwind.so.1"), (PARK + WALK, PARK + THROW)),
    "libunwind": (("-static-libstdc++", "-l:libunwind.so.8"), (WALK, THROW)),
}


@pytest.fixture(params=UNWINDERS)
def built(request, program):
    flags, ways = UNWINDERS[request.param]
    return program(SOURCE, *flags), ways


def check_ways(process, ways, has_probes):
    for way in ways:
        answers = [step(process, letter) for letter in way]
        assert answers[-1] == ("ok in stubs" if has_probes and way != CANCEL else "ok"), way


def test_in_a_recording(built, trace):
    path, ways = built
    with subject(*harness.recorder(trace, *WATCH), path) as process:
        check_ways(process, ways, has_probes=True)
    assert harness.info(trace)["complete"]


def test_after_an_attach_and_after_the_detach(built, trace):
    path, ways = built
    with subject(path) as process:
        with attaching(process.pid, trace, *WATCH) as heddle:
            check_ways(process, ways, has_probes=True)
            assert harness.stop(heddle, signal.SIGINT) == 0
        check_ways(process, [way for way in ways if PARK not in way], has_probes=False)


def test_a_handler_that_interrupted_a_stub_throws_after_the_detach(built, trace):
    with subject(built[0]) as process:
        with attaching(process.pid, trace, *WATCH) as heddle:
            assert step(process, PARK) == "parked"
            assert harness.stop(heddle, signal.SIGINT) == 0
        assert step(process, THROW) == "ok in stubs"


def test_a_thread_that_is_left_in_an_old_stub_survives_other_probes(program, trace):
    with subject(program(SOURCE)) as process:
        with attaching(process.pid, trace, *WATCH) as heddle:
            assert step(process, STAY) == "parked"
            assert harness.stop(heddle, signal.SIGINT) == 0
        with attaching(process.pid, trace, "--at", "*@interrupted") as heddle:
            assert step(process, WALK) == "ok in stubs"
            assert harness.stop(heddle, signal.SIGINT) == 0
        notes = [note["text"] for note in harness.info(trace)["notes"]]
        assert any("a thread stayed in code" in note for note in notes), notes
        with attaching(process.pid, trace, "--at", "*@interrupted"):
            check_ways(process, [THROW], has_probes=True)
