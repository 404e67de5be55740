"""Runs Heddle's programs, and the programs that they trace, for tests and benchmarks."""

import collections
import contextlib
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / os.environ.get("HEDDLE_BUILD", "build")).resolve()
SHIM_INCLUDES = f"-I{ROOT}", f"-I{ROOT}/preload/arch/{os.uname().machine}"
HEDDLE = BUILD / "bin/heddle"
GRAPHSH = BUILD / "bin/graphsh"
VIZ = BUILD / "bin/heddle-viz"
SHIM = BUILD / "lib/libheddle.so"
TIMEOUT_S = 60
# Newer releases of Go compile their standard library, and their tools, when these are first used.
BUILD_TIMEOUT_S = 240
WITHOUT_BPF = "setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin"
PORTS = range(61000, 65536)  # above Linux's default ip_local_port_range

_ports_to_try = iter(PORTS)
_port_claims = collections.deque(maxlen=64)  # Older ones' servers have bound them or ended.

DEFAULT_BUILD_LINES = {
    ".c": "gcc -O2 -g -pthread $SRC -o $OUT -ldl",
    ".cpp": "g++ -O2 -g -pthread $SRC -o $OUT -ldl",
}


@contextlib.contextmanager
def started(*command, **options):
    """A Popen in a process group of its own; whatever is left of the group is killed on leaving."""
    options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("text", True)
    words = [str(word) for word in command]
    with subprocess.Popen(words, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def stop(process, signal_number=signal.SIGTERM):
    """Signals a started() process alone, and returns its exit status."""
    process.send_signal(signal_number)
    return process.wait(TIMEOUT_S)


@contextlib.contextmanager
def suspended(process):
    """Holds a started() process stopped. Its threads run on for a while after the signal is sent,
    so this waits until all have stopped."""
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def run(*command, status=0, input="", timeout=TIMEOUT_S, **options):
    """A CompletedProcess with text output. The exit status must be `status`, unless that is None.

    Give `input` as bytes to get bytes back. Other options are Popen's.
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with started(*command, text=isinstance(input, str), **{**pipes, **options}) as process:
        out, err = process.communicate(input, timeout)
    assert status in (None, process.returncode), (
        f"{' '.join(process.args)} exited with {process.returncode}, not {status}\n{out}\n{err}")
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def heddle(*arguments, **options):
    return run(HEDDLE, *arguments, **options)


def graphsh(*arguments, **options):
    """For example, graphsh(trace, "-e", "tree G").stdout."""
    return run(GRAPHSH, *arguments, **options)


def graphsh_json(trace, commands, **options):
    """The values that `commands` report, one for each reporting command."""
    output = graphsh(trace, "--json", "-e", commands, **options).stdout
    return [json.loads(line) for line in output.split("\n") if line]


def recorder(trace, *flags):
    """The words to put before a command, to record it into the file `trace`."""
    return HEDDLE, "record", "-o", trace, *flags, "--"


def record(trace, *command, flags=(), **options):
    """Records `command` into the file `trace`. Returns heddle's CompletedProcess."""
    return run(*recorder(trace, *flags), *command, **options)


def info(trace, *flags):
    return json.loads(heddle("info", "--json", *flags, trace).stdout)


def calls(trace, *flags):
    """Every recorded call, as `heddle info` lists it."""
    listing = heddle("info", "--calls", "--json", *flags, trace).stdout
    return [json.loads(line) for line in listing.splitlines()]


def messages(trace, *flags):
    """Every framed message, as `heddle info` lists it."""
    listing = heddle("info", "--messages", "--json", *flags, trace).stdout
    return [json.loads(line) for line in listing.splitlines()]


def make(*arguments, folder=ROOT, status=0, timeout=TIMEOUT_S, **variables):
    """Runs with PATH and `variables` alone, so nothing comes from the make that runs the tests."""
    environment = {"PATH": os.environ["PATH"], **variables}
    return run("make", "-s", "-C", folder, *arguments, status=status, timeout=timeout,
               env=environment)


def compile_program(source, output, *flags):
    """Builds `source` by its `// build:` lines, if it has any. `flags` are added to each line."""
    source, output = Path(source).resolve(), Path(output).resolve()
    lines = re.findall(r"^// build: (.*)$", source.read_text(), re.MULTILINE)
    for line in lines or [DEFAULT_BUILD_LINES[source.suffix]]:
        words = [word.replace("$SRC", str(source)).replace("$OUT", str(output))
                 for word in line.split()]
        run(*words, *flags, timeout=BUILD_TIMEOUT_S)
    return output


def wait_for(condition, what="the condition", timeout=TIMEOUT_S):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what}"
        time.sleep(0.01)
    return value


def free_port():
    """A port that stays free until a server binds it. The kernel gives none of PORTS to a socket
    that names no port, and tests that run at once claim theirs by binding an abstract address."""
    for port in _ports_to_try:
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0heddle-tests-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port
    raise AssertionError("every port has been used")


def tcp_sockets(pid="self"):
    """The fields of each row in the kernel's tables, for that process's network namespace."""
    return [row.split() for table in Path(f"/proc/{pid}/net").glob("tcp*")
            for row in table.read_text().splitlines()[1:]]


def is_listening(port, pid="self"):
    """Asks the kernel, as a trial connection would show in the server's trace. Its tables begin
    with the listeners, and may go on with thousands of closed connections."""
    for table in Path(f"/proc/{pid}/net").glob("tcp*"):
        with table.open() as lines:
            lines.readline()
            listeners = itertools.takewhile(lambda row: row[3] == "0A", map(str.split, lines))
            if any(row[1].endswith(f"0100007F:{port:04X}") for row in listeners):
                return True
    return False


@contextlib.contextmanager
def server(*command, ready, **options):
    """As started(), but waits until `ready()` is true."""
    with started(*command, **options) as process:
        def is_up():
            assert process.poll() is None, f"{command[0]} exited with {process.returncode}"
            return ready()

        wait_for(is_up, f"{command[0]} to start")
        yield process
