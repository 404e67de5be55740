"""Sockets' bytes reach the framers whole and in order, and are kept nowhere."""

import collections
import contextlib
import os
import secrets
import subprocess
from pathlib import Path

import pytest

import harness
from daemon.driving import daemon_in, obedient
from harness import heddle, info, messages, record
from tests.trace.second_reader import Reader, chunks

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


def test_a_connection_is_the_same_after_exec_and_when_its_descriptor_is_passed(program, trace):
    record(trace, program(SOURCE), "execs")
    assert tally(trace) == both_ends((3, "GET", GET_BYTES), (3, "200", OK_BYTES))
    replies = [message for message in messages(trace)
               if (message["direction"], message["kind"]) == ("sent", "reply")]
    assert [reply["exchange"] for reply in replies] == [0, 1, 2]
    assert replies[0]["pid"] == replies[1]["pid"] != replies[2]["pid"]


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
    origin_ns, slack_ns = second.tables["host"][0][2], 1_000_000
    assert len(second.tables["arrival"]) == 3
    for _, earliest_us, latest_us in second.tables["arrival"]:
        assert origin_ns + earliest_us * 1000 < after_ns + slack_ns
        assert origin_ns + latest_us * 1000 > before_ns - slack_ns
        assert origin_ns + latest_us * 1000 < after_ns + 50_000_000, "they were read after 100 ms"


def test_a_reply_by_a_raw_system_call_shows_as_unrecorded_bytes(program, trace):
    record(trace, program(SOURCE), "unwrapped")
    assert [size for _, size in Reader(trace.read_bytes()).tables["unrecorded send"]] == [OK_BYTES]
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
        with harness.suspended(daemon.process):
            for _ in range(1500):
                send("x" * 32)
        daemon.status()
        for _ in range(5):
            send("y" * 33)
        trace = daemon.stop()
    assert info(trace)["lost"] > 0
    whole = [(message["bytes"], "joined_late" in message["flags"]) for message in messages(trace)
             if message["operation"] == "POST" and "cut" not in message["flags"]]
    assert set(whole) == {(150, False), (152, True)}
    assert whole.count((152, True)) == 2 * 5


def send_with_a_stopped_collector(program, folder, before, during, after=()):
    """Each of the three lists (count, bytes, zeros to follow). Returns the trace, which has lost
    calls if more was copied meanwhile than a ring holds: 512 KB."""
    with (daemon_in(folder) as daemon,
          obedient(program(SOURCE), daemon.environment(), "repeats") as (_, order)):
        def send(count, start, zeros):
            order(f"{count} {start.hex()} {zeros}")

        for row in before:
            send(*row)
            daemon.ctl("snapshot", folder / "snapshot.heddle")  # All so far is framed by now.
        with harness.suspended(daemon.process):
            send(*during)
        for row in after:
            send(*row)
        return daemon.stop()


def test_copying_stops_on_tls(program, tmp_path):
    hello, record = (1, b"\x16\3\1\2\0\1\0\1\xfc\3\3", 506), (b"\x17\3\3\4\0", 1024)
    trace = send_with_a_stopped_collector(program, tmp_path, [hello, (1, *record)], (600, *record))
    assert (info(trace)["lost"], messages(trace)) == (0, [])


def test_the_data_of_chunks_is_not_copied(program, tmp_path):
    head, end = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx", b"\r\n0\r\n\r\n"
    chunk = b"\r\n1fA0;a=b\r\n", 0x1fa0
    trace = send_with_a_stopped_collector(
        program, tmp_path, [(1, head, 0), (200, *chunk)], (500, *chunk),
        [(1, end + b"GET /a?b HTTP/1.1\r\nHost: c\r\n\r\n", 0)])
    assert info(trace)["lost"] == 0
    assert tally(trace) == both_ends(
        (1, "POST", len(head + end) + 700 * (len(chunk[0]) + chunk[1])), (1, "GET", GET_BYTES))


def test_a_body_that_goes_with_its_head_is_not_copied(program, tmp_path):
    """The bodies would fill the ring six times."""
    with (daemon_in(tmp_path) as daemon,
          obedient(program(SOURCE), daemon.environment(), "bodies") as (_, order)):
        order("1")
        daemon.ctl("snapshot", tmp_path / "snapshot.heddle")
        with harness.suspended(daemon.process):
            order("200")
        trace = daemon.stop()
    head = len(b"HTTP/1.1 200 OK\r\nServer: s\r\ncontent-LENGTH: 8000\r\nVary: a\r\n\r\n")
    assert info(trace)["lost"] == 0
    assert tally(trace) == both_ends((203, "GET", GET_BYTES), (2, "HEAD", GET_BYTES + 1),
                                     (203, "200", head + 8000), (2, "200", head))


def test_the_data_of_http2_frames_is_not_copied(program, tmp_path):
    def header(length, kind, flags, stream):
        return length.to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big")

    def post(stream):
        return 1, header(3, 1, 4, stream) + b"\x83\x86\x84", 0

    preface = 1, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + header(0, 4, 0, 0), 0
    data = header(8, 6, 0, 0) + bytes(8) + header(16384, 0, 0, 1), 16384  # A PING, and DATA.
    trace = send_with_a_stopped_collector(
        program, tmp_path, [preface, post(1), (100, *data)], (500, *data), [post(3)])
    assert info(trace)["lost"] == 0
    assert collections.Counter(
        (message["exchange"], message["operation"], message["bytes"]) for message in messages(trace)
        if (message["direction"], message["kind"]) == ("received", "call")) == {
            (1, "POST", 12): 1, (1, None, 9 + 16384): 600, (3, "POST", 12): 1}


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
        with harness.suspended(daemon.process):
            send(secret)
            places = {"unread ring": shared_memory(daemon.process.pid),
                      "program's core": core_of(process.pid, tmp_path)}
        trace = daemon.stop()
        places["collector's core"] = core_of(daemon.process.pid, tmp_path)
    places["trace"] = b"".join(chunks(trace.read_bytes()))
    assert sum(message["operation"] == "POST /path" for message in messages(trace)) == 4
    assert [name for name, content in places.items() if secret[:16].encode() in content] == []


def mappings(pid):
    """The start, end, permissions and the rest of each line."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        extent, permissions, rest = line.split(maxsplit=2)
        yield *(int(address, 16) for address in extent.split("-")), permissions, rest


def read_memory(pid, start, size):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, start)


def round_keys(pid):
    base = next(start for start, *_, rest in mappings(pid) if rest.endswith(harness.SHIM.name))
    offset, = (int(line.split()[0], 16) for line in harness.run("nm", harness.SHIM).stdout
               .splitlines() if line.endswith(" secret"))
    return [read_memory(pid, base + offset + 16 * i, 16) for i in range(11)]


def test_a_child_that_changes_user_has_neither_its_parents_bytes_nor_its_key(program, tmp_path):
    secret = secrets.token_hex(16)
    with (daemon_in(tmp_path) as daemon,
          obedient(program(SOURCE), daemon.environment(), "relative") as (parent, send)):
        child = int(parent.stdout.readline())
        with harness.suspended(daemon.process):
            send(secret)
            within_reach = shared_memory(daemon.process.pid) + b"".join(
                read_memory(child, start, end - start)
                for start, end, permissions, _ in mappings(child) if permissions == "rw-p")
            parents_keys, own_keys = round_keys(parent.pid), round_keys(child)
        trace = daemon.stop()
    assert sum(message["operation"] == "POST" for message in messages(trace)) == 2
    assert all(key in within_reach for key in own_keys), "the search would find a key"
    assert not any(hidden in within_reach for hidden in (secret[:16].encode(), *parents_keys))
