"""Shapes, the options of `requests`, and what `explain` chooses and says."""

import datetime
import itertools

import pytest

import harness
from causes.made_up import EPOCH_NS, Trace
from following import report
from viz.pages import explain

LOCK = 0x1000
TRUNK = ("main", "loop", "dispatch", "parse", "execute")


class Server:
    def __init__(self, pid=10):
        self.trace = Trace(pid=pid)
        self.numbers = itertools.count()
        self.connect()

    def connect(self):
        number = next(self.numbers)
        self.end = self.trace.accept(1000 * number + 998, "127.0.0.1:80",
                                     f"127.0.0.1:{4000 + number}")

    def serve(self, operation, latency=100, locks=(), sync=None, flags="", replier="reply"):
        """With no operation, the protocol is unknown."""
        trace, number = self.trace, next(self.numbers)
        time = 1000 * number
        read = trace.call((*TRUNK, "read"), "recv", time - 1, time, self.end, 30)
        for index, name in enumerate(locks):
            trace.call((*TRUNK, name), "lock", time + 2 + index, time + 2 + index, LOCK + index)
        if sync:
            trace.call((*TRUNK, sync), "sync", time + 20, time + 30, 0)
        write = trace.send((*TRUNK, replier), time + latency, self.end, 40)
        if operation:
            trace.message("call", number, read, operation=operation)
            trace.message("reply", number, write, status="OK", flags=flags)


@pytest.fixture
def store(trace):
    """Requests 0 to 2 are GETs, of which the middle one is in doubt; 3 and 4 are SETs."""
    server = Server()
    server.serve("GET", 100)
    server.serve("GET", 200, flags="unsure")
    server.serve("GET", 300)
    server.serve("SET", 500, sync="commit")
    server.serve("SET", 400, sync="commit")
    return server.trace.save(trace)


def shapes(*paths):
    [rows] = report(paths, "requests --shapes")
    return [(row["operation"], row["count"]) for row in rows]


def test_contention_does_not_split_a_shape_but_an_operation_or_a_sync_does(trace):
    server = Server()
    for locks in itertools.combinations(["spin", "yield", "wake", "retry"], 2):
        server.serve("INSERT", locks=locks)
    for _ in range(2):
        server.serve("SELECT")
    server.serve("INSERT", sync="checkpoint")
    assert shapes(server.trace.save(trace)) == [("INSERT", 6), ("SELECT", 2), ("INSERT", 1)]


def test_a_sync_that_other_requests_wait_for_does_not_split_a_shape(trace):
    server = Server()
    other = server.trace.accept(1500, "127.0.0.1:80", "127.0.0.1:5000")
    read = server.trace.call((*TRUNK, "read"), "recv", 1899, 1900, other, 30, thread=1)
    server.trace.call((*TRUNK, "commit"), "futex_wait", 1910, 2040, LOCK, thread=1)
    write = server.trace.send((*TRUNK, "reply"), 2050, other, 40, thread=1)
    server.trace.message("call", 0, read, operation="INSERT")
    server.trace.message("reply", 0, write, status="OK")
    server.serve("INSERT")
    server.serve("INSERT", sync="commit")
    assert shapes(server.trace.save(trace)) == [("INSERT", 3)]


def test_paths_with_little_in_common_are_shapes_of_their_own(trace):
    server = Server()
    for handler in "aab":
        server.serve("GET", locks=[f"{handler}{step}" for step in range(8)])
    assert shapes(server.trace.save(trace)) == [("GET", 2), ("GET", 1)]


def test_traces_of_one_program_share_their_shapes(tmp_path):
    workers = [Server(pid) for pid in (10, 20, 30, 40)]
    for worker in workers:
        worker.serve("GET", sync="log")
    assert shapes(*[worker.trace.save(tmp_path / f"{i}.heddle")
                    for i, worker in enumerate(workers)]) == [("GET", 4)]


@pytest.mark.parametrize("options, ids", [
    ("--operation G*", [0, 1, 2]), ("--through commit", [3, 4]), ("--limit 2", [0, 1]),
    ("--slowest --limit 3", [3, 4, 2]), ("--through commit --limit 0", [3, 4]),
    ("--operation GET --through commit", [])])
def test_options_choose_requests(store, options, ids):
    [rows] = harness.graphsh_json(store, f"requests {options}")
    assert [row["id"] for row in rows] == ids


def test_options_choose_shapes(store):
    [[shape]] = harness.graphsh_json(store, "requests --shapes --slowest --limit 1")
    assert (shape["operation"], shape["count"], shape["through"]) == ("SET", 2, "commit")


def test_a_row_has_the_wall_clock_time_of_its_arrival(store):
    [rows] = harness.graphsh_json(store, "requests")
    seconds = datetime.datetime.fromisoformat(rows[1]["time"]).timestamp()
    assert seconds == pytest.approx((EPOCH_NS + rows[1]["start_ns"]) / 1e9, abs=1e-6, rel=0)


@pytest.mark.parametrize("words, chosen", [
    ("", 0), ("slowest", 3), ("--operation SET", 4), ("slowest --operation GET", 2), ("1", 1)])
def test_explain_chooses_as_it_is_told_and_prefers_no_doubt(store, tmp_path, words, chosen):
    [result] = harness.graphsh_json(store, f"explain {tmp_path}/page.dot {words}")
    assert result["request"] == chosen


@pytest.mark.parametrize("command", ["requests", "follow 1 R", "critical 1", "explain page.dot 1"])
def test_a_doubt_is_stated_wherever_its_request_is_shown(store, tmp_path, command):
    result = harness.graphsh(store, "-e", command, cwd=tmp_path)
    assert "In doubt: its reply may belong" in result.stdout + result.stderr


@pytest.mark.parametrize("command, said", [
    ("requests --limit few", "whole number"), ("explain p.svg quickest", "'slowest'"),
    ("explain p.svg --operation PUT", "GET, SET"), ("explain p.svg 1 --operation GET", "not both")])
def test_bad_choices_are_errors(store, tmp_path, command, said):
    result = harness.graphsh(store, "-e", command, cwd=tmp_path, status=None)
    assert result.returncode != 0 and said in result.stderr


def test_an_unknown_protocols_handshake_is_not_typical_however_common(trace, tmp_path):
    server = Server()
    for _ in range(3):
        server.connect()
        server.serve(None, replier="handshake")
        server.serve(None, replier="handshake")
        server.serve(None)
    rows, listed, drawn = harness.graphsh_json(
        server.trace.save(trace), f"requests --shapes; requests; explain {tmp_path}/page.dot")
    assert [(row["count"], row["start_up"]) for row in rows] == [(6, True), (3, False)]
    assert listed[drawn["request"]]["shape"] == 1


def test_the_page_says_how_long_a_request_waited_to_be_read(trace, tmp_path):
    server = Trace()
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    server.arrival(server.recv("read", 300_000, end, 30), 96_000, 100_000)
    server.send("reply", 300_010, end, 40)
    page = explain([server.save(trace)], tmp_path / "page.svg")
    assert "for 200 ms, before it was read" in page.text
