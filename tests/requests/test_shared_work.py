"""Work that the trace ties to a group of requests is shared among them, and needs no doubt."""

import pytest

import harness
from causes.made_up import Trace
from following import Followed, report
from viz.pages import explain

MAILBOX, QUEUE, READY, OWN, CONNECTION_LOCKS = 0x1000, 0x2000, 0x2100, 0x3000, (0x4000, 0x5000)


def hold(server, name, time, mutex, thread):
    server.call(server.same_stack(name), "lock", time, time, mutex, thread=thread)
    server.call(server.same_stack(name, "end"), "unlock", time + 1, time + 1, mutex, thread=thread)


def connections(server, count):
    return [server.accept(2 + 2 * number, "127.0.0.1:80", f"127.0.0.1:{4000 + number}")
            for number in range(count)]


def follow_all(server, trace):
    traces = [server.save(trace)]
    [requests] = report(traces, "requests")
    return [(request, Followed(traces, request).names) for request in requests]


def application_behind_a_mailbox(is_locked, second_read="read"):
    """In each round thread 0 reads two requests, and wakes thread 1 for the first alone."""
    server = Trace()
    at, ends = server.same_stack, connections(server, 2)
    there, back = server.pipe(10), server.pipe(12)
    for turn, start in enumerate(range(10000, 50000, 10000)):
        server.call(at("loop"), "poll", start - 5000, start - 2, 0, 2)
        server.call(at("idle"), "poll", start - 5000, start + 40, 0, 1, thread=1)
        for number, end in enumerate(ends):
            server.recv(at(second_read if number else "read"), start + 10 * number, end, 30)
            if is_locked:
                hold(server, "post", start + 10 * number + 1, MAILBOX, 0)
            if number == 0:
                server.send(at("wake"), start + 3, there[1], 1)
        server.recv(at("take"), start + 42, there[0], 1, thread=1)
        hold(server, f"round{turn}", start + 50, OWN, 1)
        server.send(at("done"), start + 60, back[1], 1, thread=1)
        server.call(at("loop"), "poll", start + 20, start + 70, 0, 1)
        server.recv(at("hear"), start + 72, back[0], 1)
        for number, end in enumerate(ends):
            server.send(at("reply"), start + 80 + 10 * number, end, 40)
    return server


@pytest.mark.parametrize("shuts_down", [False, True])
def test_a_request_that_is_posted_to_a_busy_thread_shares_that_threads_work(trace, shuts_down):
    server = application_behind_a_mailbox(is_locked=True)
    if shuts_down:  # It posts to itself before its last replies are written.
        hold(server, "terminate", 40065, MAILBOX, 1)
    followed = follow_all(server, trace)
    assert len(followed) == 8
    for request, names in followed:
        assert {name for name in names if "round" in name} == {f"round{request['id'] // 2}"}
        assert not request["doubts"]


def test_with_no_lock_to_show_the_post_it_is_partial_and_explain_prefers_another(trace, tmp_path):
    followed = follow_all(application_behind_a_mailbox(is_locked=False), trace)
    assert [request["partial"] for request, _ in followed] == [False, True] * 4
    assert all(request["doubts"] for request, _ in followed[1::2])
    assert len(explain([trace], tmp_path / "page.svg").threads) == 2
    assert "unseen" in explain([trace], tmp_path / "page.svg", 1).text
    assert "unseen" in harness.graphsh(trace, "-e", "follow 1 R").stderr


def test_it_is_partial_also_if_it_is_read_from_a_stack_that_few_requests_have(trace):
    followed = follow_all(application_behind_a_mailbox(False, second_read="handshake"), trace)
    assert [request["partial"] for request, _ in followed] == [False, True] * 4


@pytest.mark.parametrize("posts, is_awaited, is_partial", [
    (3, False, False), (3, True, True), (8, False, True)])
def test_jobs_that_some_requests_queue_and_forget_cast_no_doubt_on_the_rest(trace, posts,
                                                                            is_awaited, is_partial):
    """A proxy puts each of ten requests aside while its backend answers."""
    server = Trace()
    at, [end] = server.same_stack, connections(server, 1)
    backend, done = server.connect(10, "127.0.0.1:5000", "127.0.0.1:90"), server.pipe(12)
    idle_since = 20
    server.call(at("take"), "lock", idle_since, idle_since, QUEUE, thread=1)
    for turn, start in enumerate(range(10000, 110000, 10000)):
        server.call(at("loop"), "poll", start - 5000, start - 2, 0, 1)
        server.recv(at("read"), start, end, 30)
        server.send(at("ask"), start + 20, backend, 5)
        if turn < posts:
            server.call(at("add"), "lock", start + 10, start + 10, QUEUE)
            server.call(at("add", "wake"), "signal", start + 11, start + 11, READY)
            server.call(at("add", "end"), "unlock", start + 12, start + 12, QUEUE)
            server.call(at("idle"), "cond_wait", idle_since + 1, start + 40, READY, argument=QUEUE,
                        thread=1)
            server.call(at("take", "end"), "unlock", start + 41, start + 41, QUEUE, thread=1)
            hold(server, "compile", start + 50, OWN, 1)
            idle_since = start + 70
            server.call(at("take"), "lock", idle_since, idle_since, QUEUE, thread=1)
        server.call(at("loop"), "poll", start + 30, start + 2000, 0, 1)
        if turn < posts and is_awaited:
            server.send(at("done"), start + 60, done[1], 1, thread=1)
            server.recv(at("woken"), start + 2005, done[0], 1)
        server.recv(at("hear"), start + 2010, backend, 5)
        server.send(at("reply"), start + 2020, end, 40)
    server.call(at("idle"), "cond_wait", idle_since + 1, None, READY, argument=QUEUE, thread=1)
    [requests] = report([server.save(trace)], "requests")
    assert [(request["threads"], request["partial"]) for request in requests] == (
        [(2, False)] * posts + [(1, is_partial)] * (10 - posts))


def test_a_hand_off_that_is_itself_in_doubt_casts_none_on_the_rest(trace):
    """The first of 30 pairs of requests goes to two workers, which race on a pipe."""
    server = Trace()
    at, ends = server.same_stack, connections(server, 2)
    there, back = server.pipe(10), server.pipe(12)
    for start in range(10000, 310000, 10000):
        server.call(at("loop"), "poll", start - 5000, start - 2, 0, 2)
        server.call(at("loop"), "poll", start + 20, start + 2070, 0, int(start == 10000))
        for number, end in enumerate(ends):
            server.recv(at("read"), start + 10 * number, end, 30)
            server.send(at("reply"), start + 2080 + 10 * number, end, 40)
    for number, thread in enumerate([1, 2]):
        server.send(at("wake"), 10003 + 10 * number, there[1], 1)
        server.call(at("take"), "recv", 100 + number, 10040 + number, there[0], 1, thread=thread)
        hold(server, "job", 10050 + 5 * number, OWN, thread)
        server.send(at("done"), 10060 + 5 * number, back[1], 1, thread=thread)
    server.recv(at("hear"), 12072, back[0], 2)
    [requests] = report([server.save(trace)], "requests")
    assert [(row["threads"], bool(row["doubts"])) for row in requests] == (
        [(2, True)] * 2 + [(1, False)] * 58)


@pytest.mark.parametrize("sleeper", [None, "worker", "stranger"])
def test_a_job_is_shared_by_the_batch_of_the_connection_whose_lock_it_takes(trace, sleeper):
    """Each connection's thread queues one entry for two calls. The worker takes them in turns.
    A sleep is some one request's: it is a doubt to be shown another's, or perhaps not one's own."""
    server = Trace()
    at, ends = server.same_stack, connections(server, 2)
    server.call(at("take"), "lock", 20, 20, QUEUE, thread=2)
    server.call(at("idle"), "cond_wait", 21, 2000, READY, argument=QUEUE, thread=2)
    for number, end in enumerate(ends):
        time = 100 + 100 * number
        read = server.recv(at("read"), time, end, 60, thread=number)
        hold(server, "session", time + 2, CONNECTION_LOCKS[number], number)
        server.call(at("add"), "lock", time + 10, time + 10, QUEUE, thread=number)
        server.call(at("add", "wake"), "signal", time + 11, time + 11, READY, thread=number)
        server.call(at("add", "end"), "unlock", time + 12, time + 12, QUEUE, thread=number)
        write = server.send(at("reply"), time + 3000, end, 80, thread=number)
        for call in range(2):
            server.message("call", call, read, start=30 * call, size=30)
        for call in range(2):
            server.message("reply", call, write, start=40 * call, size=40)
    for job, number in enumerate([1, 0, 0, 1]):
        time = 2001 + 20 * job
        server.call(at("take", "end"), "unlock", time, time, QUEUE, thread=2)
        hold(server, f"job{job}", time + 2, CONNECTION_LOCKS[number], 2)
        if sleeper == "worker":
            server.call(at("nap"), "sleep", time + 4, time + 8, 0, thread=2)
        server.call(at("take"), "lock", time + 10, time + 10, QUEUE, thread=2)
    server.call(at("idle"), "cond_wait", 2100, None, READY, argument=QUEUE, thread=2)
    for number in range(2 * (sleeper == "stranger")):
        hold(server, "aside", 2200 + 10 * number, CONNECTION_LOCKS[number], 3 + number)
        server.call(at("nap"), "sleep", 2300, 2400, 0, thread=3 + number)
    followed = follow_all(server, trace)
    assert [{name for name in names if "job" in name} for _, names in followed] == (
        [{"job1", "job2"}] * 2 + [{"job0", "job3"}] * 2)
    assert [bool(request["doubts"]) for request, _ in followed] == [bool(sleeper)] * 4


def test_a_job_that_was_queued_before_the_read_is_not_the_requests(trace):
    server = Trace()
    at, [end] = server.same_stack, connections(server, 1)
    server.call(at("take"), "lock", 20, 20, QUEUE, thread=1)
    server.call(at("idle"), "cond_wait", 21, 2000, READY, argument=QUEUE, thread=1)
    server.call(at("loop"), "poll", 30, 1980, 0, 1)
    server.call(at("add"), "lock", 1990, 1990, QUEUE)
    server.call(at("add", "wake"), "signal", 1991, 1991, READY)
    server.call(at("add", "end"), "unlock", 1992, 1992, QUEUE)
    server.recv(at("read"), 1998, end, 30)
    server.call(at("take", "end"), "unlock", 2001, 2001, QUEUE, thread=1)
    hold(server, "upkeep", 2002, OWN, 1)
    server.call(at("take"), "lock", 2010, 2010, QUEUE, thread=1)
    server.call(at("idle"), "cond_wait", 2011, None, READY, argument=QUEUE, thread=1)
    server.send(at("reply"), 2100, end, 40)
    [(request, names)] = follow_all(server, trace)
    assert request["threads"] == 1 and "upkeep" not in names
