"""A daemon that lasts keeps little of the processes that have gone, and all of those that live."""

import os
import re
import shutil
from pathlib import Path

import pytest

from daemon.driving import SOURCE, daemon_in, locks, obedient
from harness import graphsh_json, info, run, wait_for

WANDERER = SOURCE.with_name("wanderer.c")
MAX_UNHELD_MODULES = 64


def await_departure(daemon, staying=0):
    wait_for(lambda: daemon.status()["processes"] == staying, "the processes to be gone")


def resident_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024


def open_files(process, folder):
    targets = set()
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        try:
            targets.add(os.path.realpath(link))
        except FileNotFoundError:  # It was closed meanwhile.
            pass
    return {target for target in targets if target.startswith(f"{folder}/")}


def test_a_new_trace_has_nothing_of_the_processes_before_it(tmp_path, program):
    def trace_of_one_lock():
        daemon.ctl("start")
        run(program(SOURCE), input="lock 1\n", env=daemon.environment())
        await_departure(daemon)
        return daemon.stop()

    with daemon_in(tmp_path, "--stopped") as daemon:
        first = trace_of_one_lock()
        daemon.ctl("start")
        run(program(WANDERER), 1, 2000, env=daemon.environment())
        await_departure(daemon)
        daemon.stop()
        last = trace_of_one_lock()
    assert len(locks(last)) == 1 and last.stat().st_size < first.stat().st_size + 500


def test_a_process_that_lives_on_brings_only_the_stacks_and_names_that_a_trace_uses(tmp_path,
                                                                                    program):
    with daemon_in(tmp_path) as daemon, \
            obedient(program(SOURCE), daemon.environment()) as (_, order):
        traces = []
        for line in "lock 1", "send 1", "lock 2":
            daemon.ctl("start")
            order(line)
            traces.append(daemon.stop())
    first, between, last = traces
    assert [call["stack"] for call in locks(last)] == [locks(first)[0]["stack"]] * 2
    assert graphsh_json(between, "put take_locks T; count T") == [0]
    for trace in first, last:
        assert "take_locks" in str(graphsh_json(trace, "locks --all"))


@pytest.mark.parametrize("flags", [[], ["--stopped"], ["--at", "descend"]])
def test_the_files_of_programs_that_have_gone_are_closed(tmp_path, program, flags):
    (tmp_path / "bin").mkdir()
    copies = [shutil.copy(program(SOURCE), tmp_path / f"bin/copy{number}")
              for number in range(MAX_UNHELD_MODULES + 20)]
    with daemon_in(tmp_path, *flags) as daemon, \
            obedient(program(SOURCE), daemon.environment()) as (_, order):
        for copy in copies:
            run(copy, input="lock 1\n", env=daemon.environment())
        wait_for(lambda: len(open_files(daemon.process, tmp_path / "bin")) <= MAX_UNHELD_MODULES,
                 "the files to be closed")
        daemon.ctl("start")
        run(copies[0], input="lock 2\n", env=daemon.environment())
        order("lock 3")
        trace = daemon.stop()
    assert len(locks(trace)) == 5 + (0 if "--stopped" in flags else len(copies))


def test_the_file_of_one_program_is_closed_a_minute_after_it_has_gone(tmp_path, program):
    def is_closed_a_minute_later():
        with open(tmp_path / "minutes", "a") as minutes:
            minutes.write(".")
        return not open_files(daemon.process, tmp_path / "bin")

    (tmp_path / "bin").mkdir()
    copy = shutil.copy(program(SOURCE), tmp_path / "bin")
    clock = {**os.environ, "LD_PRELOAD": str(program(SOURCE.with_name("skipping_clock.c")))}
    with daemon_in(tmp_path, env=clock, cwd=tmp_path) as daemon:
        run(copy, input="lock 1\n", env=daemon.environment())
        await_departure(daemon)
        assert open_files(daemon.process, tmp_path / "bin") == {copy}
        wait_for(is_closed_a_minute_later, "the file to be closed", timeout=30)
        run(copy, input="lock 2\n", env=daemon.environment())
        assert len(locks(daemon.stop())) == 3


def test_memory_does_not_grow_with_the_stacks_of_processes_that_have_gone(tmp_path, program):
    """Each run has some 220,000 frames of its own, which take over 10 MB to keep."""
    runs, paths = 6, 8000
    with daemon_in(tmp_path) as daemon:
        idle = resident_mb(daemon.process)
        for seed in range(runs):
            run(program(WANDERER), seed, paths, env=daemon.environment())
            await_departure(daemon)
        wait_for(lambda: resident_mb(daemon.process) < idle + 40, "the memory to be freed")
        run(program(WANDERER), 0, 1, env=daemon.environment())
        trace = daemon.stop()
    assert info(trace)["complete"]
    assert info(trace)["boundaries"]["::pthread_mutex_lock"] == runs * paths + 1
