"""Whom sampling reaches, what it leaves alone, and what it says when it cannot."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from daemon.driving import daemon_in
from harness import (HEDDLE, SHIM, graphsh, heddle, info, record, run, started, stop, suspended,
                     wait_for)
from sampling.sampled import (HZ, ONLY_SAMPLE, PROGRAMS, SAMPLE, is_about, samples, sampling, top,
                              within)

pytestmark = pytest.mark.usefixtures("one_processor")

MODES = pytest.mark.parametrize("flags", [SAMPLE, ONLY_SAMPLE], ids=["with calls", "alone"])
ORDINARY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


@contextlib.contextmanager
def told(*command, **options):
    """A process, and a function that has it work once."""
    with started(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        def work():
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "ready\n"

        assert process.stdout.readline() == "ready\n"
        yield process, work


def check_work(trace, microseconds):
    found = samples(trace)
    assert is_about(within(found, "::old_thread"), microseconds)
    assert is_about(within(found, "::new_thread"), microseconds)


@MODES
def test_every_thread_and_child_is_sampled_as_itself(program, trace, flags):
    record(trace, program(PROGRAMS / "family.c"), 200, 1000, flags=flags)
    found, summary = samples(trace), info(trace)
    workers = within(found, "::in_thread")
    assert len({sample["tid"] for sample in workers}) >= 190
    assert {sample["thread_name"] for sample in workers} == {"worker"}
    [child], [later], [orphan] = (
        {sample["pid"] for sample in within(found, name)}
        for name in ("::in_child", "::after_exec", "::in_orphan"))
    assert child == later != orphan
    origins = [image["origin"] for image in summary["images"] if image["pid"] == child]
    assert sorted(origins) == ["exec", "fork"]
    assert summary["threads"] <= 204 and top(trace)["::in_child"]["invocations"] == 1
    if flags == SAMPLE:
        assert top(trace)["::pthread_start_thread"]["invocations"] == 200


@pytest.mark.parametrize("watch", [(), ("--watch", "none")], ids=["with calls", "alone"])
def test_threads_too_short_for_a_sample_keep_their_share_of_the_time(program, trace, watch):
    result = record(trace, program(PROGRAMS / "brief.c"), 200, 700, flags=[*watch, "--sample", 997])
    rows = top(trace)
    share = rows["::prepare"]["total"] / sum(row["self"] for row in rows.values())
    assert 0.35 < share < 0.55 and "shown as ::[unsampled]" in result.stderr
    counts = sampling(trace)
    assert rows["::[unsampled]"]["self"] == counts["stand_ins"] * counts["period_ns"]


def test_a_static_programs_samples_join_its_calls(program, trace):
    record(trace, program(PROGRAMS / "steps.c", "-static"), 10, flags=SAMPLE)
    assert info(trace)["threads"] == 2 and info(trace)["events"] > 20
    assert top(trace)["::main"]["invocations"] == 1


@MODES
def test_the_program_sees_no_descriptor_signal_or_interruption(program, trace, flags):
    wary = program(PROGRAMS / "wary.c")
    output = record(trace, wary, flags=flags).stdout
    assert output == ". .. 0 1 2 3 \n0 interrupted, 1 own signal, 0 others\n"
    assert is_about(within(samples(trace), "::burn"), 80000)


@MODES
def test_attach_samples_old_and_new_threads(program, trace, flags):
    with told(program(PROGRAMS / "told.c"), 100, 20000) as (process, work):
        with started(HEDDLE, "attach", "-o", trace, *flags, process.pid,
                     stderr=subprocess.PIPE) as attach:
            assert "attached" in attach.stderr.readline()
            work()
            assert stop(attach, signal.SIGINT) == 0
        work()
    check_work(trace, 20000)
    assert len(info(trace)["images"]) == 1


def test_the_daemon_samples_those_that_join_in_each_of_its_traces(program, tmp_path):
    with daemon_in(tmp_path, *SAMPLE) as daemon, \
            told("sh", "-c", f"exec {program(PROGRAMS / 'told.c')} 0 20000",
                 env=daemon.environment()) as (_, work):
        work()
        daemon.ctl("snapshot", tmp_path / "snapshot.heddle")
        first = daemon.stop()
        work()
        daemon.ctl("start")
        work()
        second = daemon.stop()
    for trace in tmp_path / "snapshot.heddle", first, second:
        check_work(trace, 20000)


def test_every_sample_is_in_the_trace_or_counted_as_lost(program, trace):
    command = HEDDLE, "record", "-o", trace, *ONLY_SAMPLE, "--", program(PROGRAMS / "told.c")
    with told(*command, 0, 80000, stderr=subprocess.PIPE) as (recorder, work):
        with suspended(recorder):
            work()
        messages = recorder.communicate()[1]
    counts = sampling(trace)
    assert counts["lost"] > 0 and is_about(range(counts["samples"] + counts["lost"]), 160000)
    for text in messages, graphsh(trace, "-e", "count G").stderr:
        assert f"{counts['lost']} samples were lost" in text


def test_a_signal_reaches_a_sampled_program_that_went_into_the_background(trace, tmp_path):
    script = f"(while [ -e /proc/$$ ]; do :; done; echo > {tmp_path}/up; exec sleep 100) &"
    with started(HEDDLE, "record", "-o", trace, *ONLY_SAMPLE, "--", "sh", "-c", script) as recorder:
        wait_for((tmp_path / "up").exists)
        assert recorder.poll() is None
        assert stop(recorder) == 0


@pytest.fixture
def commons(program):
    """A folder that every user can write to, with Heddle and a program in it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for path, place in (HEDDLE, "bin"), (SHIM, "lib"), (program(PROGRAMS / "split.c"), "bin"):
            (folder / place).mkdir(exist_ok=True)
            shutil.copy(path, folder / place)
        yield folder


def test_an_ordinary_user_can_sample_with_little_memory_to_lock(commons):
    limit = [os.cpu_count() * 260 << 10] * 2
    result = run("bin/heddle", "record", *SAMPLE, "--", "bin/split", 1, cwd=commons,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, limit), **ORDINARY)
    trace = commons / "trace.heddle"
    assert "user time only" in result.stderr and "::seventy" in top(trace)
    assert f"at {HZ} Hz, of user time only" in heddle("info", trace).stdout


def test_the_daemon_samples_an_ordinary_user_whom_it_admits(commons):
    commons.chmod(0o755)
    with daemon_in(commons, "--allow-user", "nobody", *SAMPLE) as daemon:
        run(commons / "bin/split", 1, env=daemon.environment(commons / "lib" / SHIM.name),
            **ORDINARY)
        assert "::seventy" in top(daemon.stop())


@pytest.mark.parametrize("how, remedy", [
    ("refuse", "seccomp"), ("kill", "seccomp"), ("lock", "ulimit -l")])
def test_a_refusal_says_what_to_change_and_touches_nothing(program, trace, how, remedy):
    forbid = program(PROGRAMS / "forbid.c"), how, HEDDLE
    trace.write_text("earlier")
    result = run(*forbid, "record", "-o", trace, *SAMPLE, "--", "echo", "ran", status=125)
    assert remedy in result.stderr and result.stdout == ""
    with told(program(PROGRAMS / "told.c"), 0, 0) as (process, work):
        result = run(*forbid, "attach", "-o", trace, *SAMPLE, process.pid, status=125)
        assert remedy in result.stderr
        assert "heddle" not in Path(f"/proc/{process.pid}/maps").read_text().replace(
            str(process.args[0]), "")
        work()
    assert trace.read_text() == "earlier"


def test_a_filter_that_kills_for_bpf_does_not_stop_sampling(program, trace):
    result = run(program(PROGRAMS / "forbid.c"), "kill-bpf", HEDDLE, "record", "-o", trace, *SAMPLE,
                 "--", "echo", "ran")
    assert result.stdout == "ran\n"


def test_processors_that_are_merely_possible_are_not_sampled(trace, tmp_path):
    (possible := tmp_path / "possible").write_text("0-4095\n")
    pretend = ("unshare", "--map-root-user", "--mount", "sh", "-c",
               'mount --bind "$0" /sys/devices/system/cpu/possible && exec "$@"', possible)
    run(*pretend, HEDDLE, "record", "-o", trace, *ONLY_SAMPLE, "--",
        "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done")
    assert samples(trace)


@pytest.mark.parametrize("flags, words", [
    (["--sample", "0"], "from 1 to"), (["--sample", "fast"], "whole number"),
    (["--sample", "1000000"], "from 1 to"), (["--watch", "none"], "nothing to record")])
def test_options_that_make_no_sense_are_refused(trace, flags, words):
    assert words in record(trace, "true", flags=flags, status=125).stderr
