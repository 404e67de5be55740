"""What calls weigh, and which a window holds, in traces whose times are made up."""

import socket

import pytest

import harness
from tests.causes.made_up import EAGAIN, Trace, record

LOCK, CONDITION = 0x1000, 0x2000
US = 1000


def by_caller(trace, folder, metric, commands=""):
    path = trace.save(folder / "made-up.heddle")
    rows, = harness.graphsh_json(path, f"{commands}; callers * --by {metric}")
    return {row["name"]: row["total"] for row in rows if row["total"]}


def test_wait_is_all_blocking_and_contention_only_that_for_a_taken_lock(tmp_path):
    trace = Trace()
    trace.call("free", "lock", 10, 10, LOCK)
    trace.call("idle", "cond_wait", 20, 520, CONDITION, argument=LOCK)
    trace.call("taken", "lock", 600, 630, LOCK, waited=True)
    trace.call("waking", "futex_wake", 700, 709, LOCK)
    trace.call("reading", "recv", 800, 807, trace.descriptor("tcp"), 5)
    assert by_caller(trace, tmp_path, "wait") == dict(idle=500 * US, taken=30 * US, reading=7 * US)
    assert by_caller(trace, tmp_path, "contention") == dict(taken=30 * US)


def test_a_call_that_never_returned_waits_as_long_as_the_trace_can_tell(tmp_path):
    trace = Trace()
    for thread, label in enumerate(("lost", "cancelled", "died", "stuck")):
        trace.call(label, "sem_wait", 100, None, LOCK, thread=thread)
    trace.lose(110, 500)
    trace.call("", "unlock", 120, 120, LOCK, thread=1)
    trace.call("", "unlock", 600, 600, LOCK, thread=0)
    trace.tables.append(record(5, 2, 0, "", 0, 130 * US))
    end = 600 + 1000
    assert by_caller(trace, tmp_path, "wait") == dict(
        lost=10 * US, cancelled=20 * US, died=30 * US, stuck=(end - 100) * US)
    trace.tables.append(record(3, 0, 700 * US))
    assert by_caller(trace, tmp_path, "wait")["stuck"] == 600 * US


def test_a_wait_in_a_signal_handler_is_not_counted_on_top_of_the_one_it_interrupts(tmp_path):
    trace = Trace()
    trace.call("outer", "sem_wait", 100, 200, CONDITION)
    trace.call("handler", "lock", 120, 150, LOCK, waited=True)
    assert by_caller(trace, tmp_path, "wait") == dict(outer=100 * US)
    assert by_caller(trace, tmp_path, "contention") == dict(handler=30 * US)


def test_bytes_are_those_that_moved(tmp_path):
    trace = Trace()
    end = trace.descriptor("tcp")
    trace.send("sent", 10, end, 100)
    trace.recv("peeked", 20, end, 7, argument=socket.MSG_PEEK)
    trace.recv("read", 30, end, 7)
    trace.recv("failed", 40, end, EAGAIN)
    assert by_caller(trace, tmp_path, "BYTES") == dict(sent=100, read=7)


def test_a_readers_wait_is_not_charged_to_the_sender_of_its_message(tmp_path):
    trace = Trace()
    reading, writing = trace.pipe(1)
    trace.call("reader", "recv", 10, 50, reading, 4, thread=1)
    trace.send("writer", 30, writing, 4)
    path = trace.save(tmp_path / "made-up.heddle")
    for commands in ("fuse send recv G", "fuse send recv G; absPattern recv G"):
        rows, = harness.graphsh_json(path, f"{commands}; top --by wait")
        totals = {row["name"]: row["total"] for row in rows}
        assert (totals["writer"], totals["send"], totals["reader"]) == (US, US, 40 * US)


@pytest.mark.parametrize("conditions, expected", [
    ("--from 20us --to 40us", "bc"), ("--from 0.000021", "cde"), ('--to "0.02 MS"', "a"),
    ("--from 1h", ""), ("--from warm", "bcde"), ("--to warm", "a"), ("--from warm --to warm", "bc"),
    ("--from 15µs --to cool", "b"), ("--mark warm", "bde"), ("--mark cool", "c"),
    ("--mark warm --thread t2", "bd"), ("--thread 1,2 --process made-*,10", "abcde"),
])
def test_a_window_holds_the_calls_that_began_in_it(tmp_path, conditions, expected):
    trace = Trace()
    for index, label in enumerate("abcde"):
        trace.call(label, "sem_wait", 10 * index + 10, 10 * index + 25, LOCK, thread=index % 2)
    trace.tables += [record(16, 0, time * US, text)
                     for time, text in ((15, "warm"), (25, "cool"), (35, "warm"))]
    assert set(by_caller(trace, tmp_path, "count", f"select G {conditions}")) == set(expected)


@pytest.mark.parametrize("conditions, message", [
    ("--from 2s --to 1s", "the window is empty"), ("--from soon", "neither a time"),
    ("--from -1", "neither a time"), ("--to 3parsecs", "neither a time")])
def test_a_window_that_makes_no_sense_is_refused(tmp_path, conditions, message):
    trace = Trace()
    trace.call("a", "lock", 10, 10, LOCK)
    path = trace.save(tmp_path / "made-up.heddle")
    assert message in harness.graphsh(path, "-e", f"select D {conditions}", status=2).stderr
