"""A collector that is stopped or starved holds the program up once, and not at every step."""

import contextlib
import os
import re
import signal
from pathlib import Path
from subprocess import PIPE

import harness
from daemon.driving import daemon_in
from harness import HEDDLE, info

CROWD = Path(__file__).parent / "workloads/crowd.c"
# To wait two seconds for each of these would take far longer than the harness allows.
LAUNCHES = 100


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_programs_are_launched_untraced_while_the_collector_is_stopped(program, trace):
    with harness.started(HEDDLE, "record", "-o", trace, "--", program(CROWD),
                         stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        def tell(order):
            print(order, file=process.stdin, flush=True)
            assert process.stdout.readline() == "ok\n"

        tell("run 1 0")
        with stopped(process):
            tell(f"run {LAUNCHES} 0")
            tell("start 100 1")
        harness.wait_for(lambda: info(trace)["threads"] >= 102, "the collector to catch up")
        tell("run 1 0")
        _, said = process.communicate(timeout=harness.TIMEOUT_S)
    assert re.search("cat was not traced, because Heddle was stopped", said)
    assert info(trace)["processes"] == 3


def test_a_stopped_daemon_is_marked_as_such_until_it_runs_again(tmp_path):
    def marks():
        return set(re.findall(r"@heddle-stalled-\w+", Path("/proc/net/unix").read_text()))

    with daemon_in(tmp_path) as daemon:
        others = marks()
        with stopped(daemon.process):
            harness.run("sh", "-c", f'for i in $(seq {LAUNCHES}); do env "$@" true; done', "sh",
                        *(f"{name}={daemon.environment()[name]}"
                          for name in ("LD_PRELOAD", "HEDDLE_SOCKET")))
            own = marks() - others
            assert own
        harness.wait_for(lambda: not own <= marks(), "the mark to go")
