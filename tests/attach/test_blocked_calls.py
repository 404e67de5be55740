"""A blocked system call ends as it would have, however ptrace stops or wakes its thread."""

import array
import contextlib
import os
import re
import signal
import socket
import struct
import subprocess
import termios
import threading
import time
import tty
from pathlib import Path

import pytest

import harness
from attach.attached import attached, is_free, states

SOURCE = Path(__file__).parent / "programs/blocked-calls.c"
SENT = array.array("I", range(1 << 18)).tobytes()
TEXT = "".join(f"{number:04}." for number in range(20))
EPOLL_WAIT, POLL = 232, 7


class Blocked:
    """A case of blocked-calls.c. Heddle attaches to it, or runs it as a static program."""

    def __init__(self, process, trace, under_breakpoints):
        self.process, self.trace, self.under_breakpoints = process, trace, under_breakpoints
        self.pid = int(process.stdout.readline())
        harness.wait_for(lambda: self.is_asleep() or process.poll() is not None,
                         "it to block, or its wait to have timed out")

    def is_signalled(self):
        return re.search(r"(SigPnd|ShdPnd):\t0*[1-9a-f]", self.proc("status"))

    def proc(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def is_asleep(self):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return not self.is_signalled() and {state for state, _ in states(self.pid)} == {"S"}

    def await_sleep(self):
        harness.wait_for(self.is_asleep, "it to block")

    def await_notice(self):
        """The keeper looks for long waits each time that it wakes from an idle sleep."""
        def count_sleeps():
            status = Path(f"/proc/{keeper}/status").read_text()
            return int(re.search(r"\nvoluntary_ctxt_switches:\t(\d+)", status)[1])

        if self.under_breakpoints:
            [(_, keeper)] = states(self.pid)
            before = count_sleeps()
            harness.wait_for(lambda: count_sleeps() >= before + 5, "the keeper to look")

    def disturb(self):
        self.await_sleep()
        if self.under_breakpoints:
            os.kill(self.pid, signal.SIGWINCH)
        else:
            with attached(self.pid, self.trace):
                pass
        self.await_sleep()

    def leave(self):
        """Heddle is gone after this, and the call is still pending."""
        if self.under_breakpoints:
            self.process.kill()
        harness.wait_for(lambda: is_free(self.pid), "the tracer to go")
        self.await_sleep()

    def outcome(self):
        return self.process.stdout.readline().split()


@pytest.fixture(params=["attach", "breakpoints"])
def blocked(request, program, trace):
    under_breakpoints = request.param == "breakpoints"
    command = ([*harness.recorder(trace), program(SOURCE, "-static", "-fexceptions")]
               if under_breakpoints else [program(SOURCE, "-fexceptions")])
    with contextlib.ExitStack() as stack:
        def start(case, fd, *timeout_ms):
            process = stack.enter_context(harness.started(
                *command, case, fd, *timeout_ms, pass_fds=[fd], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
            os.close(fd)
            return Blocked(process, trace, under_breakpoints)
        yield start


def channel(kind):
    """Our end, as a file, and the program's descriptor."""
    if kind == "pipe":
        ours, theirs = os.pipe()
        return open(ours, "rb", buffering=0), theirs
    if kind == "terminal":
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        return open(ours, "r+b", buffering=0), theirs
    if kind == "tcp":
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            theirs = socket.create_connection(server.getsockname())
            ours = server.accept()[0]
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
    else:
        ours, theirs = socket.socketpair(
            type=socket.SOCK_DGRAM if kind == "datagram" else socket.SOCK_STREAM)
    return open(ours.detach(), "r+b", buffering=0), theirs.detach()


def set_option(fd, name, value):
    with socket.socket(fileno=os.dup(fd)) as copy:
        copy.setsockopt(socket.SOL_SOCKET, name, value)


def set_timeout(fd, name, milliseconds):
    set_option(fd, name, struct.pack("ll", milliseconds // 1000, milliseconds % 1000 * 1000))


def read(file, count):
    data = b""
    while len(data) < count and (more := file.read(count - len(data))):
        data += more
    return data


@pytest.mark.parametrize("case, kind", [
    ("write", "pipe"), ("write", "terminal"), ("writev", "unix"), ("send", "tcp"),
    ("sendmsg", "unix"), ("sendmmsg", "unix"), ("sendfile", "tcp"), ("splice", "unix"),
    ("thread_write", "pipe")])
def test_a_send_that_is_partly_done_is_finished(blocked, case, kind):
    ours, theirs = channel(kind)
    with ours:
        sender = blocked(case, theirs)
        sender.disturb()
        received = read(ours, 300001)
        sender.disturb()
        sender.leave()
        assert received + read(ours, len(SENT) - len(received)) == SENT
        assert sender.outcome() == ["returned", str(len(SENT))]


@pytest.mark.parametrize("case, kind", [
    ("recv", "unix"), ("recvmsg", "tcp"), ("peek", "tcp"), ("recvmmsg", "datagram"),
    ("read", "unix"), ("read", "tcp"), ("read", "terminal")])
def test_a_receive_waits_for_all_that_it_asked_for(blocked, case, kind):
    ours, theirs = channel(kind)
    part = 15 if case == "read" else 25
    if kind == "terminal":
        modes = termios.tcgetattr(theirs)
        modes[-1][termios.VMIN] = 4 * part
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
    elif case == "read":
        set_option(theirs, socket.SO_RCVLOWAT, 4 * part)
    with ours:
        receiver = blocked(case, theirs)
        for index, event in enumerate([receiver.disturb, receiver.disturb, receiver.leave, bool]):
            ours.write(TEXT[index * part:][:part].encode())
            event()
        assert receiver.outcome() == ["returned", str(4 * part), TEXT[:4 * part].ljust(100, "-")]


@pytest.mark.parametrize("is_traced", [True, False], ids=["traced", "left"])
def test_a_handler_still_ends_a_transfer_even_with_sa_restart(blocked, is_traced):
    ours, theirs = channel("unix")
    with ours:
        ours.write(TEXT[:30].encode())
        receiver = blocked("recv", theirs)
        receiver.disturb()
        if not is_traced:
            receiver.leave()
        os.kill(receiver.pid, signal.SIGUSR1)
        assert receiver.outcome()[:2] == ["returned", "30"]


@pytest.mark.parametrize("how", [socket.SHUT_RD, socket.SHUT_RDWR], ids=["half", "whole"])
def test_a_peer_that_shuts_down_ends_a_write_with_its_count_and_no_sigpipe(blocked, how):
    ours, theirs = socket.socketpair()
    with ours:
        sender = blocked("write", theirs.detach())
        sender.disturb()
        ours.shutdown(how)
        word, count = sender.outcome()
    assert word == "returned" and 0 < int(count) < len(SENT)


def time_left_ms(waiter, case):
    """The timeout of the system call in which it sleeps."""
    number, *arguments = (int(word, 0) for word in waiter.proc("syscall").split())
    if number in (EPOLL_WAIT, POLL):
        return arguments[3 if number == EPOLL_WAIT else 2]
    position = {"sigtimedwait": 2, "epoll_pwait2": 3, "semtimedop": 3, "io_getevents": 4}[case]
    with open(f"/proc/{waiter.pid}/mem", "rb", buffering=0) as memory:
        seconds, nanoseconds = struct.unpack("ll", os.pread(memory.fileno(), 16,
                                                            arguments[position]))
    return seconds * 1000 + nanoseconds / 1e6


@pytest.mark.parametrize("case", ["epoll_wait", "epoll_pwait2", "sigtimedwait", "semtimedop",
                                  "io_getevents", "read"])
def test_a_wait_has_only_the_rest_of_its_timeout_and_a_handler_ends_it(blocked, case):
    ours, theirs = channel("unix")
    set_timeout(theirs, socket.SO_RCVTIMEO, 100000)
    with ours:
        began = time.monotonic()
        waiter = blocked(case, theirs, 100000)
        time.sleep(0.15)
        waiter.disturb()
        waiter.leave()
        assert 100 < 100000 - time_left_ms(waiter, case) <= (time.monotonic() - began) * 1000
        os.kill(waiter.pid, signal.SIGUSR1)
        assert waiter.outcome()[0] == ("returned" if case == "io_getevents" else "EINTR")


@pytest.mark.parametrize("blocked", ["breakpoints"], indirect=True)
@pytest.mark.parametrize("case, kind, outcome", [
    ("epoll_wait", "unix", "returned"), ("sigtimedwait", "unix", "EAGAIN"),
    ("read", "unix", "EAGAIN"), ("write", "unix", "returned"), ("read", "terminal", "returned")])
def test_a_wait_times_out_under_a_stream_of_ignored_signals_and_not_early(blocked, case, kind,
                                                                          outcome):
    ours, theirs = channel(kind)
    if kind == "terminal":
        modes = termios.tcgetattr(theirs)
        modes[-1][termios.VMIN], modes[-1][termios.VTIME] = 0, 5
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
    else:
        set_timeout(theirs, socket.SO_SNDTIMEO if case == "write" else socket.SO_RCVTIMEO, 500)
    with ours:
        waiter = blocked(case, theirs, 500)

        def has_ended():
            with contextlib.suppress(ProcessLookupError):
                os.kill(waiter.pid, signal.SIGWINCH)
            return waiter.process.poll() is not None

        harness.wait_for(has_ended)
        word, elapsed_ms = waiter.outcome()[:2]
    assert word == outcome and int(elapsed_ms) >= 500


@pytest.mark.parametrize("blocked", ["breakpoints"], indirect=True)
@pytest.mark.parametrize("timeout_ms", [0, 2], ids=["one long wait", "short waits"])
def test_a_wait_goes_on_when_another_thread_takes_the_signal_that_woke_it(blocked, timeout_ms):
    ours, theirs = channel("unix")
    with ours:
        waiter = blocked("beside_taker", theirs, timeout_ms)
        waiter.disturb()
        print(file=waiter.process.stdin, flush=True)
        assert waiter.outcome() == ["taken"]
        ours.write(b"x")
        assert waiter.outcome()[0] == "returned"


def test_a_thread_that_is_cancelled_while_it_finishes_a_call_is_unwound(blocked):
    ours, theirs = channel("pipe")
    with ours:
        writer = blocked("cancel", theirs)
        writer.disturb()
        writer.leave()
        print(file=writer.process.stdin, flush=True)
        assert [writer.outcome(), writer.outcome()] == [["unwound"], ["returned", "0"]]


@pytest.mark.parametrize("stack", ["guarded_thread", "thread", "coroutine", "nested_coroutine"])
def test_a_wait_on_a_full_stack_goes_on_and_nothing_below_is_touched(blocked, stack):
    ours, theirs = channel("unix")
    with ours:
        waiter = blocked(f"full_{stack}_wait", theirs, 100000)
        waiter.disturb()
        waiter.leave()
        ours.write(b"x")
        assert waiter.outcome()[:1] == ["returned"]


@pytest.mark.parametrize("stack", ["guarded_thread", "coroutine", "nested_coroutine"])
def test_a_send_on_a_full_stack_is_finished_and_nothing_below_is_touched(blocked, stack):
    ours, theirs = channel("unix")
    with ours:
        sender = blocked(f"full_{stack}_write", theirs)
        sender.disturb()
        sender.disturb()
        sender.leave()
        assert read(ours, len(SENT)) == SENT
        assert sender.outcome() == ["returned", str(len(SENT))]


@pytest.mark.parametrize("is_traced", [True, False], ids=["traced", "left"])
@pytest.mark.parametrize("buffers, more, descriptors",
                         [("many", 70, 0), ("many", 5, 1), ("few", 70, 2)])
def test_a_recvmsg_waits_for_all_of_its_bytes_or_for_descriptors(blocked, is_traced, buffers,
                                                                 more, descriptors):
    ours, theirs = socket.socketpair()
    with ours:
        ours.send(TEXT[:30].encode())
        receiver = blocked(f"recvmsg_{buffers}", theirs.detach())
        receiver.await_notice()
        receiver.disturb()
        receiver.disturb()
        if not is_traced:
            receiver.leave()
        socket.send_fds(ours, [TEXT[30:][:more].encode()], [0] * descriptors)
        assert receiver.outcome() == ["descriptors", str(descriptors)]
        assert receiver.outcome() == ["returned", str(30 + more), TEXT[:30 + more].ljust(100, "-")]


@pytest.mark.parametrize("blocked", ["breakpoints"], indirect=True)
def test_a_recvmsg_goes_on_if_the_keeper_looks_at_it_just_after_a_signal(blocked):
    ours, theirs = socket.socketpair()
    with ours:
        ours.send(TEXT[:30].encode())
        receiver = blocked("recvmsg_many", theirs.detach())
        receiver.await_notice()
        [(_, keeper)] = states(receiver.pid)
        os.kill(int(keeper), signal.SIGSTOP)
        try:
            harness.wait_for(lambda: states(keeper) == {("T", "0")}, "the keeper to stop")
            os.kill(receiver.pid, signal.SIGWINCH)
            harness.wait_for(lambda: states(receiver.pid) == {("t", keeper)}, "it to stop")
            time.sleep(0.1)  # The keeper's next look falls due.
        finally:
            os.kill(int(keeper), signal.SIGCONT)
        receiver.await_sleep()
        ours.send(TEXT[30:].encode())
        assert receiver.outcome() == ["descriptors", "0"]
        assert receiver.outcome() == ["returned", "100", TEXT]


@pytest.mark.parametrize("blocked", ["breakpoints"], indirect=True)
def test_a_send_that_cannot_be_finished_safely_returns_what_it_sent(blocked):
    ours, theirs = channel("unix")
    with ours:
        sender = blocked("filtered_sendmmsg", theirs)
        os.kill(sender.pid, signal.SIGWINCH)
        word, count = sender.outcome()
        assert word == "returned" and read(ours, int(count)) == SENT[:int(count)]


@pytest.mark.parametrize("blocked", ["breakpoints"], indirect=True)
@pytest.mark.parametrize("case", ["filtered_write", "strict_write"])
def test_a_write_under_seccomp_is_finished_with_no_other_call(blocked, case):
    ours, theirs = channel("pipe")
    with ours:
        sender = blocked(case, theirs)
        sender.disturb()
        sender.leave()
        assert read(ours, len(SENT)) == SENT
        assert sender.outcome() == ["returned", str(len(SENT))]


@pytest.mark.parametrize("blocked", ["breakpoints"], indirect=True)
def test_a_send_that_could_not_be_finished_is_left_asleep(blocked):
    ours, theirs = channel("unix")
    with ours:
        sender = blocked("filtered_sendmmsg", theirs)
        sender.await_notice()
        assert read(ours, len(SENT) // 4) == SENT[:len(SENT) // 4]
        assert sender.outcome() == ["returned", str(len(SENT) // 4)]


@pytest.mark.parametrize("source", ["blocked-write.c", "blocked-write.go"], ids=["musl", "go"])
def test_a_write_is_finished_on_the_stacks_of_other_runtimes(program, trace, source):
    ours, theirs = channel("pipe")
    with ours, harness.started(program(SOURCE.with_name(source)), "write", theirs,
                               pass_fds=[theirs], stdout=subprocess.PIPE) as process:
        os.close(theirs)
        sender = Blocked(process, trace, under_breakpoints=False)
        for rights in harness.WITHOUT_BPF, ():
            harness.run(*rights, harness.HEDDLE, "attach", "-o", trace, "--duration", "0.1",
                        sender.pid)
        sender.leave()
        assert read(ours, len(SENT)) == SENT
        assert sender.outcome() == ["returned", str(len(SENT))]


@pytest.mark.parametrize("blocked", ["attach"], indirect=True)
def test_an_ignored_signal_does_not_wake_a_thread_that_is_yet_to_be_seized(blocked):
    ours, theirs = channel("pipe")
    with ours:
        sender = blocked("last_thread_write", theirs)
        has_attached = threading.Event()

        def send_signals():
            while not has_attached.wait(0.0002):
                os.kill(sender.pid, signal.SIGWINCH)

        signaller = threading.Thread(target=send_signals)
        signaller.start()
        try:
            with attached(sender.pid, sender.trace):
                pass
        finally:
            has_attached.set()
            signaller.join()
        assert read(ours, len(SENT)) == SENT
        assert sender.outcome() == ["returned", str(len(SENT))]
