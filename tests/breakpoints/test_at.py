"""--at: every call is seen once, in its place, and the program cannot tell."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

import harness
from breakpoints.mechanisms import BREAKPOINTS, by_both, other_notes
from record import recorded
from record.recorded import MAIN, Recorded

PROGRAMS = Path(__file__).parent / "programs"
LAUNCHER = Path(__file__).parents[1] / "probes/programs/installing.c"
NOBODY = 65534


def watch(trace, pattern, *command, flags=(), clean=True, **options):
    run = Recorded(trace, *command, flags=["--at", pattern, *flags], verify=False, clean=False,
                   **options)
    if clean:
        assert (other_notes(run.notes), run.info["lost"]) == ([], 0)
    return run


@pytest.fixture
def scenes(program):
    return program(PROGRAMS / "scenes.c")


def status_field(pid, name):
    return re.search(rf"^{name}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def playing(trace, *command, flags=(), how=BREAKPOINTS):
    return harness.started(harness.HEDDLE, "record", "-o", trace, "--at", "watched*", *flags, "--",
                           *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           stderr=subprocess.PIPE, **how)


def prompt(process):
    process.stdin.write("\n")
    process.stdin.flush()


def finish(process):
    process.stdin.close()
    assert process.stdout.readline() == "ok\n"


@pytest.mark.parametrize("storm", [[], ["storm"]], ids=["calm", "storm"])
@by_both
def test_no_hit_is_missed_or_doubled_whatever_the_first_instruction(program, trace, storm, how):
    run = watch(trace, "first_*", program(PROGRAMS / "first-instructions.c"), 4, 50, *storm,
                **how)
    assert run.stdout == "ok\n" and "21 functions matched" in run.stderr
    hits = Counter((call["name"], call["thread"]) for call in run.calls
                   if call["role"] == "function")
    assert len(hits) == 21 * 4
    assert hits == {key: 100 if key[0] == "first_recursion" else 50 for key in hits}


@by_both
def test_hits_fall_in_order_among_the_shims_calls(scenes, trace, how):
    run = watch(trace, "watched*", scenes, "order", **how)
    thread = run.named("watched")[0]["thread"]
    assert [call["name"] for call in run.calls if call["thread"] == thread] == [
        "pthread_start_thread",
        *["watched_locking", "pthread_mutex_lock", "watched", "pthread_mutex_unlock"] * 3]
    assert run.named("watched")[0]["stack"] == [
        "pthread_start_thread", "in_thread", "watched_locking", "watched"]
    assert (run.info["processes"], run.info["threads"]) == (1, 2)
    assert harness.graphsh_json(trace, "put watched_locking A; count A; forward A G; count A") == [
        3, 12]


def test_forked_and_vforked_children_have_the_breakpoints(scenes, trace):
    run = watch(trace, "watched", scenes, "children", **BREAKPOINTS)
    forked, vforked, parent = run.named("watched")
    assert len({forked["pid"], vforked["pid"], parent["pid"]}) == 3
    assert forked["thread"] == run.one("pthread_mutex_lock", under="watched_locking")["thread"]
    assert vforked["stack"] == parent["stack"] == [*MAIN, "children", "watched"]


@by_both
def test_libraries_are_watched_from_their_constructors_in_any_namespace(program, scenes, trace,
                                                                        how):
    names = ["work_amber", "work_coral"]
    libraries = [program(PROGRAMS / "plugin.c", f"-DWORK={name}") for name in names]
    run = watch(trace, "work_*", scenes, "plugins", *libraries, **how)
    assert [call["stack"][-2:] for call in run.calls if call["role"] == "function"] == [
        [caller, name] for name in names * 3 for caller in ("plugin_start", "plugin_entry")]


@by_both
def test_a_function_that_the_shim_wraps_counts_once(scenes, trace, how):
    run = watch(trace, "write", scenes, "talk", flags=["--at", "recv", "--at", "mtx_*lock"],
                **how)
    assert [(call["role"], call["stack"]) for call in run.named("write", under="talk")] == [
        ("send", [*MAIN, "talk", "write"]), ("function", [*MAIN, "talk", "write"])]
    assert [len(run.named(name)) for name in ("recv", "mtx_lock", "mtx_trylock")] == [1, 1, 1]


def test_the_programs_own_faults_and_traps_reach_its_handlers(scenes, trace):
    run = watch(trace, "watched_reading", scenes, "faults", **BREAKPOINTS)
    assert run.stdout == "ok\n"
    assert len(run.named("watched_reading")) == 3


def test_ignored_signals_neither_break_a_wait_nor_keep_it_from_ending(scenes, trace):
    assert watch(trace, "watched", scenes, "timeouts", **BREAKPOINTS).stdout == "ok\n"


def test_patterns_that_match_nothing_are_named(scenes, trace):
    done = harness.record(trace, scenes, "order",
                          flags=["--at", "watched", "--at", "wached", "--at-type", "Absent"])
    assert re.findall(r"'([^' ]*)' matched no class", done.stderr) == ["Absent"]
    assert "1 function matched" in done.stderr
    assert re.findall(r"'(.*)' matched no function", done.stderr) == ["wached"]


def test_a_malformed_pattern_runs_nothing(scenes, trace):
    assert harness.record(trace, scenes, "order", flags=["--at", "/(/"], status=125).stdout == ""


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -TERM $$", 128 + 15)])
def test_the_exit_status_is_the_programs(trace, script, status):
    harness.record(trace, "sh", "-c", script, flags=["--at", "getpid"], status=status)


@pytest.mark.parametrize("round_number", range(3))
@by_both
def test_the_program_outlives_a_killed_heddle(scenes, trace, round_number, how):
    with playing(trace, scenes, "busy", how=how) as process:
        pid = int(process.stdout.readline())
        process.kill()
        harness.wait_for(lambda: status_field(pid, "TracerPid") == "0")
        finish(process)


@pytest.mark.parametrize("script", ["exec {} prompted", "({} prompted); exit"],
                         ids=["program", "child"])
def test_heddle_takes_the_breakpoints_out_when_the_keeper_is_killed(scenes, trace, script):
    with playing(trace, "sh", "-c", script.format(scenes)) as process:
        pid = int(process.stdout.readline())
        harness.wait_for(lambda: status_field(pid, "State") == "S")
        os.kill(int(status_field(pid, "TracerPid")), signal.SIGKILL)
        assert any("they were taken out" in line for line in process.stderr)
        prompt(process)
        assert int(process.stdout.readline()) == pid
        finish(process)
        assert process.wait() == 0
    assert any("are missing" in note["text"] for note in harness.info(trace)["notes"])
    assert harness.graphsh_json(trace, "put watched A; count A") == [10]


def test_duration_takes_the_breakpoints_out(scenes, trace):
    with playing(trace, scenes, "busy", flags=["--duration", "0.5"]) as process:
        pid = int(process.stdout.readline())
        harness.wait_for(lambda: status_field(pid, "TracerPid") == "0")
        finish(process)
        assert process.wait() == 0
    assert harness.info(trace)["complete"]


def test_job_control_stops_the_program_until_it_is_continued(scenes, trace):
    with playing(trace, scenes, "prompted") as process:
        pid = int(process.stdout.readline())
        os.kill(pid, signal.SIGSTOP)
        harness.wait_for(lambda: status_field(pid, "State") == "t")
        prompt(process)
        process.kill()
        harness.wait_for(lambda: status_field(pid, "State") == "T")
        os.kill(pid, signal.SIGCONT)
        assert int(process.stdout.readline()) == pid
        finish(process)


def test_a_stalled_heddle_lets_the_program_go_on_and_counts_the_loss(scenes, trace):
    with playing(trace, scenes, "prompted") as process:
        process.stdout.readline()
        with harness.suspended(process):
            prompt(process)
            process.stdout.readline()
        finish(process)
        assert process.wait() == 0
    assert harness.info(trace)["lost"] == 10
    assert harness.graphsh_json(trace, "put watched A; count A") == [10]


@pytest.fixture
def public_folder():
    """A copy of Heddle that any user can run, in a folder that any can write to."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for product in (harness.HEDDLE, harness.SHIM):
            (folder / product.parent.name).mkdir()
            shutil.copy(product, folder / product.parent.name)
        yield folder


def record_unprivileged(folder, *command, how=BREAKPOINTS):
    user = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}
    return harness.run(folder / "bin/heddle", "record", "--at", "watched", "--", *command,
                       cwd=folder, **user, **how)


def test_a_child_that_cannot_be_read_is_freed_of_its_breakpoints(scenes, public_folder):
    done = record_unprivileged(public_folder, shutil.copy(scenes, public_folder), "undumpable")
    assert done.stdout == "ok\n" and "its memory may not be read" in done.stderr


def test_breakpoints_come_out_before_a_fork_whose_child_could_not_be_freed(scenes, public_folder):
    done = record_unprivileged(public_folder, shutil.copy(scenes, public_folder), "confined")
    assert done.stdout == "ok\n" and "forks under a seccomp filter" in done.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file that is another user's")
@pytest.mark.parametrize("mode", [0o4755, 0o4711], ids=["readable", "execute-only"])
@pytest.mark.parametrize("script", [
    "{} ids word; exit", "exec {} ids word",
    *(f"./launcher {case} {{}} ids word" for case in (
        "by_descriptor", "from_folder", "from_first_thread", "from_other_thread",
        "after_first_thread"))])
def test_a_set_user_id_program_keeps_its_privilege(program, scenes, public_folder, mode, script):
    shutil.copy(program(PROGRAMS / "launcher.c"), public_folder)
    privileged = Path(shutil.copy(scenes, public_folder))
    os.chown(privileged, 1234, 1234)
    privileged.chmod(mode)
    done = record_unprivileged(public_folder, "sh", "-c", script.format(privileged))
    assert done.stdout == f"{NOBODY} 1234 word\nok\n"


ORDINARY = [source for source in sorted(recorded.PROGRAMS.glob("*.c*"))
            if "// probe_lock: " in source.read_text()]


@pytest.mark.parametrize("source", ORDINARY, ids=lambda source: source.stem)
@pytest.mark.parametrize("by_breakpoints", [False, True], ids=["probes", "breakpoints"])
def test_programs_that_break_tracers_run_as_ever(program, trace, source, by_breakpoints):
    # One of them generates code, so it gets a filter that Heddle cannot read but that allows all.
    launcher = [program(LAUNCHER), "launching_harmlessly_filtered"] if by_breakpoints else []
    run = watch(trace, "probe_lock", *launcher, program(source, "-O2", "-fomit-frame-pointer"),
                clean=False)
    assert not by_breakpoints or not any("probed" in call["flags"] for call in run.calls)
    assert run.stdout == f"{source.stem} ok\n"
    assert run.info["lost"] == 0
    expected = int(re.search(r"// probe_lock: (\d+)", source.read_text())[1])
    assert len(run.probes) == expected
    assert (Counter((call["thread"], *call["stack"]) for call in run.named("probe_lock"))
            == Counter((call["thread"], *call["stack"][:-1]) for call in run.probes))


@pytest.mark.parametrize("hits", [10, 200])
def test_stops_at_breakpoints_are_left_out_of_a_hold(program, trace, hits):
    took_ns = int(watch(trace, "watched", program(PROGRAMS / "held.c"), hits, **BREAKPOINTS).stdout)
    [[lock]] = harness.graphsh_json(trace, "lock held")
    # No stop, with its two messages, is over in a microsecond.
    assert 0 < lock["hold_ns"] < took_ns - hits * 1000
