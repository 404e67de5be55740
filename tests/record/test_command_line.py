"""`heddle record` stands between a user and a program, and neither can tell."""

import contextlib
import fcntl
import os
import resource
import select
import shutil
import signal
import stat
import termios
import time
from pathlib import Path
from subprocess import PIPE

import pytest

import harness
from harness import HEDDLE, TIMEOUT_S, info, record

WORKLOADS = Path(__file__).parent / "workloads"


def recording(trace, *command, flags=(), **options):
    return harness.started(*harness.recorder(trace, *flags), *command, **options)


@pytest.fixture
def listening(program, trace):
    """Gives heddle's process, and the pid of a program that prints the signals that it gets."""
    @contextlib.contextmanager
    def start(*arguments, **options):
        with recording(trace, program(WORKLOADS / "listener.c"), *arguments, stdout=PIPE,
                       **options) as process:
            pid = int(process.stdout.readline())
            handle = os.pidfd_open(pid)
            try:
                if arguments:
                    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
                    harness.wait_for(lambda: not children.read_text(), "the parent to exit")
                yield process, pid
            finally:
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
                os.close(handle)

    return start


def check_heard_once(process, number):
    assert process.stdout.readline() == f"{number:d}\n"
    harness.wait_for(lambda: not is_pending(process.pid, number), "heddle to take the signal")
    # Heddle deals with one signal at a time, so a second copy would come before this.
    assert harness.stop(process, signal.SIGUSR2) == 0
    assert process.stdout.read() == ""


def signal_set(pid, field):
    return int(Path(f"/proc/{pid}/status").read_text().split(field)[1].split()[0], 16)


def is_pending(pid, number):
    return signal_set(pid, "ShdPnd:") >> (number - 1) & 1


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 7", 7), ("exit 255", 255), ("kill -TERM $$", 143), ("kill -KILL $$", 137),
    ("exec sh -c 'exit 3'", 3), ("(sleep 0.1; exit 9) & exit 4", 4)])
def test_the_exit_status_is_the_programs(trace, script, status):
    assert record(trace, "sh", "-c", script, status=status).stderr == ""
    assert info(trace)["complete"]


def test_the_streams_are_the_programs_alone(trace):
    every_byte = bytes(range(256)) * 1000
    result = record(trace, "sh", "-c", "cat; printf oops >&2", input=every_byte)
    assert (result.stdout, result.stderr) == (every_byte, b"oops")


def test_options_after_the_program_are_its_own(trace):
    result = harness.heddle("record", "-o", trace, "printf", "%s,", "-o", "--help", "", "--")
    assert result.stdout == "-o,--help,,--,"


def unusual_parent():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGRTMIN + 1])
    for number in signal.SIGINT, signal.SIGCHLD, signal.SIGPIPE:
        signal.signal(number, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))
    os.umask(0o027)
    os.dup2(1, 9)
    os.close(0)
    os.close(2)


@pytest.mark.parametrize("parent", [None, unusual_parent])
@pytest.mark.parametrize("environment", [{}, {"A": "b c", "LD_PRELOAD": "libm.so.6", "Z": ""}])
def test_the_program_inherits_exactly_what_heddle_did(program, trace, parent, environment):
    command = program(WORKLOADS / "inheritance.c"), trace.with_name("report")
    options = dict(preexec_fn=parent, env=environment, close_fds=False)
    harness.run(*command, **options)
    alone = command[1].read_text()
    record(trace, *command, **options)
    assert command[1].read_text() == alone
    assert info(trace)["complete"] and info(trace)["processes"] == 1


def test_a_descriptor_that_the_program_closes_is_closed(trace):
    near, far = os.pipe()
    with recording(trace, "bash", "-c", f"exec >&- {far}>&-; read", stdin=PIPE, stdout=PIPE,
                   pass_fds=[far]) as process, open(near) as extra:
        os.close(far)
        for pipe in process.stdout, extra:
            assert select.select([pipe], [], [], TIMEOUT_S)[0] and pipe.read() == ""
        assert process.poll() is None


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once(listening, trace, send, number):
    with listening() as (process, _):
        send(process.pid, number)
        check_heard_once(process, number)
    assert info(trace)["complete"]


def test_the_terminals_ctrl_c_reaches_the_program_once(listening):
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal) as stdin, listening(
            stdin=stdin, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as (process, _):
        keys.write(b"\x03")
        check_heard_once(process, signal.SIGINT)


def test_a_signal_that_comes_before_the_program_is_kept_for_it(trace):
    os.mkfifo(trace)
    with recording(trace, "sleep", "60") as process:
        waiting = Path(f"/proc/{process.pid}/syscall")
        harness.wait_for(lambda: signal_set(process.pid, "SigBlk:") and
                         waiting.read_text().startswith("257 "), "heddle to open the pipe")
        os.killpg(process.pid, signal.SIGTERM)
        with open(trace, "rb"):
            assert process.wait(TIMEOUT_S) == 128 + signal.SIGTERM


def test_recording_lasts_until_the_last_process_ends(puppet, trace):
    script = 'parent=$$; (while kill -0 $parent; do sleep 0.01; done; echo lock 50 | "$0") 2>&- &'
    assert record(trace, "sh", "-c", script, puppet).stdout == "ok\n"
    assert info(trace)["boundaries"]["::pthread_mutex_lock"] == 50


def test_a_child_that_dies_in_the_loader_is_not_waited_for(trace, tmp_path):
    broken = tmp_path / "broken"
    broken.write_bytes(Path("/bin/true").read_bytes().replace(b"libc.so.6\0", b"libx.so.6\0"))
    broken.chmod(0o700)
    result = record(trace, "sh", "-c", broken, status=127, timeout=8)
    assert f"{broken} was not traced" in result.stderr


def test_a_daemon_is_followed_and_gets_heddles_signals(listening, trace):
    with listening("daemon") as (process, pid):
        process.send_signal(signal.SIGTERM)
        check_heard_once(process, signal.SIGTERM)
    assert info(trace)["complete"]


def test_ctrl_c_ends_the_recording_of_a_daemon_and_leaves_it_running(listening, trace):
    with listening("daemon", stderr=PIPE) as (process, pid):
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(TIMEOUT_S) == 0 and info(trace)["complete"]
        assert f"pid {pid} goes on" in process.stderr.readline()
        os.kill(pid, signal.SIGUSR1)
        assert process.stdout.readline() == f"{signal.SIGUSR1:d}\n"


def test_under_nohup_a_hangup_does_not_end_the_recording_of_a_daemon(listening):
    with listening("daemon", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as (
            process, _):
        os.killpg(process.pid, signal.SIGHUP)
        process.send_signal(signal.SIGTERM)
        assert select.select([process.stdout], [], [], TIMEOUT_S)[0]
        check_heard_once(process, signal.SIGTERM)


def test_after_the_duration_the_trace_is_complete_and_the_program_goes_on(puppet, tmp_path):
    """The duration is doubled until this test's own clock shows that the locks came within it."""
    for seconds in (2 ** power for power in range(6)):
        trace, began = tmp_path / f"{seconds}.heddle", time.monotonic()
        with recording(trace, puppet, flags=("--duration", seconds), stdin=PIPE,
                       stdout=PIPE) as process:
            print("lock 10", file=process.stdin, flush=True)
            assert process.stdout.readline() == "ok\n"
            if time.monotonic() - began >= seconds:
                continue
            harness.wait_for(lambda: info(trace)["complete"], "the recording to end")
            assert process.communicate("threads 100000\n", TIMEOUT_S)[0] == "ok\n"
            break
    assert process.returncode == 0
    assert info(trace)["events"] == 20 and info(trace)["duration_ns"] >= seconds * 1e9


@pytest.mark.parametrize("flags, seen", [
    ((), {"::pthread_mutex_lock", "::pthread_create"}),
    (("--watch", "lock"), {"::pthread_mutex_lock"}),
    (("--watch=thread,memory",), {"::pthread_create", "::malloc"})])
def test_watch_replaces_the_groups(puppet, trace, flags, seen):
    record(trace, puppet, flags=flags, input="threads 1\n")
    telling = {"::pthread_mutex_lock", "::pthread_create", "::malloc"}
    assert telling & set(info(trace)["boundaries"]) == seen


def test_the_trace_is_private_and_has_a_default_name(tmp_path):
    trace = tmp_path / "trace.heddle"
    harness.heddle("record", "true", cwd=tmp_path, umask=0)
    assert stat.S_IMODE(trace.stat().st_mode) == 0o600 and info(trace)["complete"]


@pytest.mark.parametrize("words, status, cause", [
    ("-- no-such-program", 127, "no-such-program"),
    ("-- ./absent", 127, "No such file"),
    ("-- ./trace.heddle", 126, "Permission denied"),
    ("-- /tmp", 126, "Is a directory"),
    ("-o absent/trace -- echo ran", 125, "absent/trace: No such file"),
    ("-o . -- echo ran", 125, "Is a directory"),
    ("-o /dev/full -- echo ran", 125, "No space left"),
    ("", 125, "needs a program"),
    ("-o", 125, "-o needs a value"),
    ("-x echo ran", 125, "-x"),
    ("--frobnicate echo ran", 125, "--frobnicate"),
    ("--watch lock,sock echo ran", 125, "sock"),
    ("--watch= echo ran", 125, "group"),
    ("--duration 0 echo ran", 125, "--duration"),
    ("--duration nan echo ran", 125, "--duration"),
    ("--max-size 5X echo ran", 125, "5X"),
    ("--max-size 10 echo ran", 125, "too small")])
def test_a_mistake_gets_one_line_and_spares_the_last_trace(tmp_path, words, status, cause):
    (tmp_path / "trace.heddle").write_text("earlier")
    result = harness.heddle("record", *words.split(), cwd=tmp_path, status=status)
    [line] = result.stderr.splitlines()
    assert line.startswith("heddle: ") and cause in line and result.stdout == ""
    assert (tmp_path / "trace.heddle").read_text() == "earlier"


@pytest.mark.parametrize("name", ["my tools", "a:b", "$LIB"])
def test_heddle_works_wherever_it_is_installed(puppet, trace, tmp_path, name):
    for file in HEDDLE, harness.SHIM:
        (tmp_path / name / file.parent.name).mkdir(parents=True)
        shutil.copy(file, tmp_path / name / file.parent.name)
    result = harness.run(tmp_path / name / "bin/heddle", "record", "-o", trace,
                         "sh", "-c", '"$0"; true', puppet, input="lock 5\n")
    assert (result.stdout, result.stderr) == ("ok\n", "")
    assert info(trace)["boundaries"]["::pthread_mutex_lock"] == 5
