"""Calls that one thread reads together, and other threads answer."""

import pytest

from causes.made_up import Trace
from following import Followed, report

CONNECTION_LOCK = 0x1000


def read_batch(server, end, time, numbers):
    read = server.recv(server.same_stack("serve", "read"), time, end, 30 * len(numbers))
    for place, number in enumerate(numbers):
        server.message("call", number, read, start=30 * place, size=30)


def reply(server, end, time, number, thread):
    write = server.send(server.same_stack("serve", "reply"), time, end, 40, thread=thread)
    server.message("reply", number, write)


def hold_lock(server, time, thread):
    server.call(("serve", "take"), "lock", time, time, CONNECTION_LOCK, thread=thread)
    server.call(("serve", "take"), "unlock", time + 1, time + 1, CONNECTION_LOCK, thread=thread)


@pytest.mark.parametrize("shares_lock", [True, False])
def test_a_lock_shows_how_the_rest_of_a_batch_left_its_reader(trace, shares_lock):
    server = Trace()
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    read_batch(server, end, 100, [0, 1])
    reply(server, end, 110, 0, thread=0)
    hold_lock(server, 120, thread=0)
    if shares_lock:
        hold_lock(server, 130, thread=1)
    reply(server, end, 140, 1, thread=1)
    [rows] = report([server.save(trace)], "requests")
    assert [bool(row["doubts"]) for row in rows] == [False, not shares_lock]


def handle_in_parallel(trace, repliers):
    """Thread n + 1 handles call n, and `repliers[n]` answers it. Gives the requests."""
    server = Trace()
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    read_batch(server, end, 100, range(len(repliers)))
    for number, replier in enumerate(repliers):
        server.call(server.same_stack("serve", "handler"), "watched", 110 + number, 110 + number, 0,
                    thread=number + 1)
        reply(server, end, 200 - 10 * number, number, replier)
    server.messages[len(repliers):] = reversed(server.messages[len(repliers):])
    return report([server.save(trace)], "requests")[0]


def handler_is_in_doubt(request):
    return "watched function" in " ".join(request["doubts"])


def test_a_handler_belongs_to_the_one_reply_that_its_thread_goes_on_to_write(trace):
    for number, request in enumerate(handle_in_parallel(trace, [1, 2, 3])):
        rows = Followed([trace], request).rows
        assert [row["thread"] for row in rows if row["name"].endswith("watched")] == [
            row["thread"] for row in rows if row["id"] == request["last_write"]], number
        assert not handler_is_in_doubt(request)


def test_handlers_are_in_doubt_where_a_thread_may_have_written_anothers_reply(trace):
    assert all(map(handler_is_in_doubt, handle_in_parallel(trace, [1, 1, 2])))


def test_a_thread_that_goes_from_a_reply_to_the_next_handler_keeps_each_with_its_request(trace):
    server = Trace()
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    for number, time in enumerate((100, 200, 300)):
        read = server.recv(server.same_stack("serve", "read"), time, end, 30, thread=number % 2)
        server.message("call", number, read)
        server.call(server.same_stack("serve", "handler"), "watched", time + 5, time + 5, 0)
        reply(server, end, time + 10, number, thread=0)
    for request in report([server.save(trace)], "requests")[0]:
        assert sum(name.endswith("watched") for name in Followed([trace], request).names) == 1
