"""A collector that is stopped or starved holds the program up once, and not at every step."""

import re
from pathlib import Path
from subprocess import PIPE

import pytest

import harness
from daemon.driving import daemon_in
from harness import HEDDLE, info
from record.recorded import MAIN, PROGRAMS, short

CROWD = Path(__file__).parent / "workloads/crowd.c"
# To wait two seconds for each of these would take far longer than the harness allows.
LAUNCHES = 100


def test_programs_are_launched_untraced_while_the_collector_is_stopped(program, trace):
    with harness.started(HEDDLE, "record", "-o", trace, "--", program(CROWD),
                         stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        def tell(order):
            print(order, file=process.stdin, flush=True)
            assert process.stdout.readline() == "ok\n"

        tell("run 1 0")
        with harness.suspended(process):
            tell(f"run {LAUNCHES} 0")
            tell("start 100 1")
        harness.wait_for(lambda: info(trace)["threads"] >= 102, "the collector to catch up")
        tell("run 1 0")
        _, said = process.communicate(timeout=harness.TIMEOUT_S)
    assert re.search("cat was not traced, because Heddle was stopped", said)
    assert info(trace)["processes"] == 3


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-fcf-protection", "-fno-omit-frame-pointer")])
def test_a_server_needs_no_collector_to_walk_new_stacks(program, trace, flags):
    with harness.started(*harness.recorder(trace), program(PROGRAMS / "new-stacks.cpp", *flags),
                         stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline() == "listening\n"
        with harness.suspended(process):
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
        process.communicate(timeout=harness.TIMEOUT_S)
    assert info(trace)["notes"] == []
    in_thread, in_main = ([short(name) for name in call["stack"]] for call in harness.calls(trace)
                          if call["name"] == "::pthread_mutex_lock")
    assert in_main[:4] == [*MAIN, "ends_in_a_call", "never_returns"]
    assert in_thread[0] == "pthread_start_thread"
    wanted = ["with_cleanup", "with_frame_pointer", "called_by_libc", "innermost"]
    for stack in in_thread, in_main:
        assert [name for name in stack if name in wanted] == wanted


def test_a_stopped_daemon_is_marked_as_such_until_it_runs_again(tmp_path):
    def marks():
        return set(re.findall(r"@heddle-stalled-\w+", Path("/proc/net/unix").read_text()))

    with daemon_in(tmp_path) as daemon:
        others = marks()
        with harness.suspended(daemon.process):
            harness.run("sh", "-c", f'for i in $(seq {LAUNCHES}); do env "$@" true; done', "sh",
                        *(f"{name}={daemon.environment()[name]}"
                          for name in ("LD_PRELOAD", "HEDDLE_SOCKET")))
            own = marks() - others
            assert own
        harness.wait_for(lambda: not own <= marks(), "the mark to go")
