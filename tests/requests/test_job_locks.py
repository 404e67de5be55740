"""A lock that lives as long as one job tells whose the job was, by the reply that it follows."""

import pytest

from causes.made_up import Trace
from following import Followed, report

STREAMS, WRITER = 3, 4
LOCKS, CONDITIONS = 0x1000, 0x2000
ORDERS = [(0, 1, 2), (2, 0, 1), (1, 2, 0), (2, 1, 0)]


def combining_server(rounds, tell=lambda order: order):
    """Thread 0 reads three calls at once. They reach three workers through a queue without a lock,
    and another thread writes their replies at once. `tell` gives the order in which it then wakes
    the workers, from that of the replies."""
    server = Trace()
    at, end = server.same_stack, server.accept(2, "127.0.0.1:80", "127.0.0.1:4000")

    def hold(name, time, job, thread):
        server.call(at(name), "lock", time, time, LOCKS + 64 * job, thread=thread)
        server.call(at(name, "end"), "unlock", time + 2, time + 2, LOCKS + 64 * job, thread=thread)

    for turn in range(rounds):
        time, first, order = 10000 * (turn + 1), STREAMS * turn, ORDERS[turn % len(ORDERS)]
        read = server.recv(at("read"), time, end, 30 * STREAMS)
        server.arrival(read, time, time)
        for job in range(STREAMS):
            lock, start, thread = LOCKS + 64 * job, time + 100 * (job + 1), job + 1
            server.message("call", first + job, read, start=30 * job, size=30)
            hold("begin", start, job, thread)
            server.call(at(f"handler{job}"), "sleep", start + 10, start + 3010, 0, thread=thread)
            hold("leave", start + 3020, job, thread)
            server.call(at("await"), "lock", start + 3030, start + 3030, lock, thread=thread)
            server.call(at("await", "wait"), "cond_wait", start + 3031, time + 5000,
                        CONDITIONS + 64 * job, argument=lock, thread=thread)
            server.call(at("await", "end"), "unlock", time + 5001, time + 5001, lock, thread=thread)
            server.call(at("finish"), "destroy", time + 5002, time + 5002, lock, thread=thread)
        write = server.send(at("reply"), time + 4000, end, 40 * STREAMS, thread=WRITER)
        for place, job in enumerate(order):
            server.message("reply", first + job, write, start=40 * place, size=40)
        for place, job in enumerate(tell(order)):
            hold("tell", time + 4010 + 10 * place, job, WRITER)
    return server


def follow_all(server, trace):
    traces = [server.save(trace)]
    return [(request, Followed(traces, request)) for request in report(traces, "requests")[0]]


def handlers(followed):
    return [name for name in followed.names if name.startswith("handler")]


@pytest.mark.parametrize("rounds, is_sure", [(8, True), (2, False)])
def test_jobs_go_to_the_replies_in_order_and_surely_once_that_is_borne_out(trace, rounds, is_sure):
    for request, followed in follow_all(combining_server(rounds), trace):
        assert handlers(followed) == [f"handler{request['id'] % STREAMS}"]
        assert followed.time_ns("sleep") == 3_000_000 and followed.time_ns("queued") == 0
        assert bool(request["doubts"]) != is_sure


def test_a_writer_that_wakes_its_workers_in_another_order_leaves_a_doubt(trace):
    assert all(request["doubts"] for request, _ in follow_all(combining_server(8, sorted), trace))


def test_where_a_writer_takes_too_few_locks_no_handler_is_shown_and_there_is_a_doubt(trace):
    def forget_one(order):
        return order[1:] if order == ORDERS[-1] else order

    for request, followed in follow_all(combining_server(12, forget_one), trace):
        is_told = request["id"] // STREAMS % len(ORDERS) < len(ORDERS) - 1
        assert handlers(followed) == [f"handler{request['id'] % STREAMS}"] * is_told
        assert bool(request["doubts"]) != is_told


def test_a_sleep_that_the_reader_of_a_batch_keeps_for_itself_is_no_other_calls(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    read = server.recv("read", 100, end, 60)
    server.call("wake", "futex_wake", 110, 111, CONDITIONS, 1)
    server.call("handler0", "sleep", 120, 900, 0)
    server.call("idle", "futex_wait", 20, 115, CONDITIONS, thread=1)
    write = server.send("reply", 1000, end, 80, thread=1)
    for number in range(2):
        server.message("call", number, read, start=30 * number, size=30)
    for number in range(2):
        server.message("reply", number, write, start=40 * number, size=40)
    assert [(handlers(followed), bool(request["doubts"]))
            for request, followed in follow_all(server, trace)] == [([], True)] * 2


def test_clearing_up_after_a_job_is_no_part_of_the_next_request(trace):
    """Thread 0 reads each call while the worker is still clearing up after the one before."""
    server = Trace()
    at, end = server.same_stack, server.accept(2, "127.0.0.1:80", "127.0.0.1:4000")

    def hold(name, time, lock):
        server.call(at(name), "lock", time, time, lock, thread=1)
        server.call(at(name, "end"), "unlock", time + 2, time + 2, lock, thread=1)

    for number in range(6):
        time = 10000 * (number + 1)
        read = server.recv(at("read"), time, end, 30)
        server.arrival(read, time, time)
        server.message("call", number, read, size=30)
        hold("begin", time + 1000, LOCKS)
        server.call(at("handler"), "sleep", time + 1100, time + 8000, 0, thread=1)
        write = server.send(at("reply"), time + 9000, end, 40, thread=1)
        server.message("reply", number, write, size=40)
        hold("tell", time + 9100, LOCKS)
        server.call(at("drain"), "futex_wait", time + 9200, time + 10110, CONDITIONS, thread=1)
        server.call(at("drained"), "futex_wake", time + 10100, time + 10101, CONDITIONS, 1,
                    thread=2)
        hold("clear_up", time + 10200, LOCKS)
        server.call(at("finish"), "destroy", time + 10300, time + 10300, LOCKS, thread=1)
    for request, followed in follow_all(server, trace):
        assert handlers(followed) == ["handler"]
        assert "clear_up" not in followed.names and request["doubts"] == []
