"""Sockets' bytes reach the framers whole and in order, and are kept nowhere."""

import collections
import contextlib
import os
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

import harness
from daemon.driving import daemon_in, obedient
from harness import heddle, info, messages, record
from .second_reader import Reader, chunks

SOURCE = Path(__file__).parent / "programs/conversation.c"
GET_BYTES, OK_BYTES = 30, 40


def tally(trace):
    return collections.Counter(
        (message["direction"], message["operation"] or message["status"], message["bytes"],
         *message["flags"]) for message in messages(trace))


def both_ends(*rows):
    """The tally of a program that sent and received each (count, operation or status, bytes)."""
    return {(direction, word, size, "in_order"): count
            for count, word, size in rows for direction in ("sent", "received")}


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["shim", "breakpoints"])
def test_every_form_of_call_gives_the_bytes_that_it_moved(program, trace, flags):
    record(trace, program(SOURCE, *flags), "forms")
    assert tally(trace) == both_ends((4, "GET", GET_BYTES), (4, "200", OK_BYTES))


def test_bytes_are_copied_without_restartable_sequences_too(program, trace):
    record(trace, program(SOURCE), "forms",
           env={**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"})
    assert tally(trace) == both_ends((4, "GET", GET_BYTES), (4, "200", OK_BYTES))


def test_requests_on_both_sides_of_a_large_body_in_one_call_are_counted(program, trace):
    record(trace, program(SOURCE), "batch")
    assert tally(trace) == both_ends((2000, "GET", GET_BYTES), (1, "POST", 45 + (64 << 20)))


def test_bytes_that_several_threads_move_are_framed_in_order(program, trace):
    record(trace, program(SOURCE), "threads")
    assert tally(trace) == both_ends((200, "GET", GET_BYTES))


def test_a_connection_is_the_same_after_fork_and_dup(program, trace):
    record(trace, program(SOURCE), "forks")
    assert tally(trace) == both_ends((3, "GET", GET_BYTES), (3, "200", OK_BYTES))
    replies = [message for message in messages(trace)
               if (message["direction"], message["kind"]) == ("sent", "reply")]
    assert [reply["exchange"] for reply in replies] == [0, 1, 2]
    assert replies[0]["pid"] == replies[2]["pid"] != replies[1]["pid"]


def test_closing_ends_a_reply_and_the_next_connection_starts_afresh(program, trace):
    record(trace, program(SOURCE), "reuse")
    assert tally(trace) == both_ends((3, "GET", 18), (3, "200", 21))
    assert {message["exchange"] for message in messages(trace)} == {0}


def test_a_path_is_kept_only_on_request_and_a_query_never(program, trace):
    record(trace, program(SOURCE), "forks", flags=["--paths"])
    assert {message["operation"] for message in messages(trace)} == {"GET /a", None}
    assert " received http/1 call GET /a exchange=0 bytes=30 " in heddle(
        "info", "--messages", trace).stdout
    record(trace, program(SOURCE), "forks", flags=["--no-protocols"])
    assert messages(trace) == []


def test_messages_outlast_symbolizing_and_the_manual_describes_them(program, trace):
    record(trace, program(SOURCE), "forms")
    listed = messages(trace)
    heddle("symbolize", trace)
    assert messages(trace) == listed
    second = Reader(trace.read_bytes())
    assert [(message.protocol, message.operation or None, message.status or None, message.bytes,
             message.exchange, second.calls_by_number[message.last_call].end_ns)
            for message in second.tables["message"]] == [
        tuple(message[field] for field in
              ("protocol", "operation", "status", "bytes", "exchange", "end_ns"))
        for message in listed]


def test_the_kernel_tells_when_bytes_that_waited_had_arrived(program, trace):
    before_ns, after_ns = map(int, record(trace, program(SOURCE), "late").stdout.split())
    second = Reader(trace.read_bytes())
    (_, earliest_us, latest_us), = second.tables["arrival"]
    origin_ns, slack_ns = second.tables["host"][0][2], 1_000_000
    assert origin_ns + earliest_us * 1000 < after_ns + slack_ns
    assert origin_ns + latest_us * 1000 > before_ns - slack_ns
    assert origin_ns + latest_us * 1000 < after_ns + 50_000_000, "they were read after 100 ms"


def test_a_reply_through_stdio_shows_as_unrecorded_bytes(program, trace):
    record(trace, program(SOURCE), "stdio")
    assert [size for _, size in Reader(trace.read_bytes()).tables["unrecorded send"]] == [OK_BYTES]
    assert "through stdio" in info(trace)["notes"][0]["text"]
    record(trace, program(SOURCE), "batch")
    assert not Reader(trace.read_bytes()).tables["unrecorded send"]


def test_each_trace_and_snapshot_of_the_daemon_has_its_own_messages(program, tmp_path):
    def served(trace):
        return sum((message["direction"], message["operation"]) == ("received", "POST")
                   for message in messages(trace))

    with (daemon_in(tmp_path) as daemon,
          obedient(program(SOURCE), daemon.environment(), "secrets") as (_, send)):
        send("x" * 32)
        daemon.ctl("snapshot", tmp_path / "snapshot.heddle")
        send("x" * 32)
        first = daemon.stop()
        send("x" * 32)
        daemon.ctl("start")
        for _ in range(3):
            send("x" * 32)
        traces = tmp_path / "snapshot.heddle", first, daemon.stop()
        assert [served(trace) for trace in traces] == [1, 2, 3]


def test_framing_begins_again_after_calls_were_lost(program, tmp_path):
    with (daemon_in(tmp_path) as daemon,
          obedient(program(SOURCE), daemon.environment(), "secrets") as (_, send)):
        send("x" * 32)
        daemon.process.send_signal(signal.SIGSTOP)
        for _ in range(1500):
            send("x" * 32)
        daemon.process.send_signal(signal.SIGCONT)
        daemon.status()
        for _ in range(5):
            send("y" * 33)
        trace = daemon.stop()
    assert info(trace)["lost"] > 0
    whole = [(message["bytes"], "joined_late" in message["flags"]) for message in messages(trace)
             if message["operation"] == "POST" and "cut" not in message["flags"]]
    assert set(whole) == {(150, False), (152, True)}
    assert whole.count((152, True)) == 2 * 5


def shared_memory(pid):
    """The Region and the first ring, from the collector's descriptor."""
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).startswith("/memfd:heddle"):
                with link.open("rb") as memory:
                    return memory.read(1 << 20)
    raise AssertionError("the collector has no shared memory")


def core_of(pid, folder):
    harness.run("gcore", "-o", folder / "core", pid, stdout=subprocess.DEVNULL)
    core = folder / f"core.{pid}"
    content = core.read_bytes()
    core.unlink()
    return content


def test_no_payload_is_in_the_trace_the_shared_memory_or_a_core_dump(program, tmp_path):
    secret = secrets.token_hex(16)
    with (daemon_in(tmp_path, "--paths") as daemon,
          obedient(program(SOURCE), daemon.environment(), "secrets") as (process, send)):
        send(secret)
        daemon.process.send_signal(signal.SIGSTOP)
        send(secret)
        places = {"unread ring": shared_memory(daemon.process.pid),
                  "program's core": core_of(process.pid, tmp_path)}
        daemon.process.send_signal(signal.SIGCONT)
        trace = daemon.stop()
        places["collector's core"] = core_of(daemon.process.pid, tmp_path)
    places["trace"] = b"".join(chunks(trace.read_bytes()))
    assert sum(message["operation"] == "POST /path" for message in messages(trace)) == 4
    assert [name for name, content in places.items() if secret[:16].encode() in content] == []
