"""Which calls `follow` gives to a request, in servers that are written call by call."""

import random

import pytest

from causes.made_up import EAGAIN, Trace
from following import Followed, report

US = 1000
MUTEX, CONDITION, SHARED_PAGE = 0x1000, 0x1040, 0x1000


def connection(server, number=0):
    return server.descriptor("tcp", "127.0.0.1:80", f"127.0.0.1:{40000 + number}")


def touch(server, label, time, thread=0, mutex=0x9000):
    server.call(label, "lock", time, time, mutex, thread=thread)
    server.call(label, "unlock", time + 1, time + 1, mutex, thread=thread)


@pytest.fixture
def follow(tmp_path):
    """Each request, with its graph."""
    def run(*traces):
        paths = [trace.save(tmp_path / f"{i}.heddle") for i, trace in enumerate(traces)]
        return [(row, Followed(paths, row)) for row in report(paths, "requests")[0]]

    return run


def test_a_batchs_requests_share_its_read_and_each_has_its_own_work_and_reply(follow):
    server = Trace()
    end = connection(server)
    read = server.recv("read", 100, end, 30)
    for number in range(3):
        server.message("call", number, read, start=10 * number, size=10)
    for number in range(3):
        touch(server, f"work{number}", 110 + 10 * number)
        server.message("reply", number, server.send(f"reply{number}", 115 + 10 * number, end, 5))
    found = follow(server)
    assert len(found) == 3
    for number, (request, followed) in enumerate(found):
        assert set(followed.names) == {"read", "recv", f"work{number}", "lock", "unlock",
                                       f"reply{number}", "send"}
        assert request["doubts"] == []


def test_a_one_way_message_has_its_own_deliveries_and_ends_with_the_last(follow):
    broker = Trace()
    publisher, *subscribers = (connection(broker, number) for number in range(3))
    for content in (1, 2):
        broker.message("one_way", content, broker.recv("read", 100 + content, publisher, 20),
                       content=content)
    for content in (2, 1):
        for number, end in enumerate(subscribers):
            time = 400 - 100 * content + 10 * number
            broker.message("one_way", content, broker.send(f"deliver{content}", time, end, 20),
                           content=content)
    for content, (request, followed) in zip((1, 2), follow(broker), strict=True):
        assert {name for name in followed.names if "deliver" in name} == {f"deliver{content}"}
        assert followed.names.count("send") == 2
        assert request["duration_ns"] == (411 - 100 * content - (100 + content)) * US


def test_a_probe_of_a_pooled_connection_does_not_lose_the_call_that_follows(follow):
    server = Trace()
    end, backend = connection(server), server.connect(20, "127.0.0.1:50000", "127.0.0.1:90")
    server.recv("read", 100, end, 30)
    server.recv("probe", 105, backend, EAGAIN)
    server.send("ask", 110, backend, 5)
    server.call("hear", "recv", 112, 80112, backend, 5)
    server.send("reply", 80120, end, 40)
    [(request, followed)] = follow(server)
    assert {"ask", "hear"} <= set(followed.names) and request["doubts"] == []
    assert (followed.time_ns("waiting"), followed.time_ns("queued")) == (80000 * US, 0)


def test_an_event_loops_other_work_does_not_hold_up_a_request_that_a_backend_has(follow):
    server = Trace()
    first, second = connection(server), connection(server, 1)
    backend = server.connect(20, "127.0.0.1:50000", "127.0.0.1:90")
    server.recv("read", 100, first, 30)
    server.send("ask", 110, backend, 5)
    server.recv("read", 111 + 1, second, 30)
    server.send("reply", 150, second, 40)
    server.call("sleep", "poll", 160, 900, 3, 1)
    server.recv("hear", 902, backend, 5)
    server.send("reply", 910, first, 40)
    (_, followed), _ = follow(server)
    assert followed.time_ns("waiting") == (900 - 111) * US


def test_the_time_before_the_first_read_is_queued(follow):
    server = Trace()
    ends = connection(server), connection(server, 1)
    server.call("sleep", "poll", 10, 100, 3, 2)
    for end, time in zip(ends, (110, 400)):
        server.recv("read", time, end, 30)
        server.send("reply", time + 19, end, 40)
    _, (_, followed) = follow(server)
    assert [(step["state"], step["duration_ns"]) for step in followed.path] == [
        ("queued", 300 * US), ("running", 20 * US)]


def test_a_job_is_followed_into_another_process_through_shared_memory(follow):
    server, helper = Trace(), Trace(pid=20)
    for process in (server, helper):
        process.share(SHARED_PAGE, inode=7)
    end = connection(server)
    helper.call("take", "lock", 50, 50, MUTEX)
    helper.call("take", "cond_wait", 51, 120, CONDITION, argument=MUTEX)
    helper.call("take", "unlock", 121, 121, MUTEX)
    touch(helper, "job", 130)
    helper.call("done", "post", 140, 140, SHARED_PAGE + 0x80)
    server.recv("read", 100, end, 30)
    server.call("add", "lock", 105, 105, MUTEX)
    server.call("add", "signal", 106, 106, CONDITION)
    server.call("add", "unlock", 107, 107, MUTEX)
    server.call("await", "sem_wait", 108, 150, SHARED_PAGE + 0x80, waited=True)
    server.send("reply", 160, end, 40)
    [(request, followed)] = follow(server, helper)
    assert "job" in followed.names and request["threads"] == 2
    assert followed.link_names() == [("signal", "cond_wait"), ("post", "sem_wait")]


def test_thousands_of_requests_each_keep_their_own_work_and_sort_by_latency(tmp_path):
    """So many are divided among processors, and sorted by radix."""
    server = Trace()
    end, (taking, giving) = connection(server), server.pipe(1)
    read, give, take, reply = map(server.same_stack, ("read", "give", "take", "reply"))
    latencies = random.Random(1).choices(range(10, 90), k=4100)
    for number, latency in enumerate(latencies):
        time = 100 * (number + 1)
        server.call(take, "recv", time - 5, time + 4, taking, 8, thread=1)
        server.call(read, "recv", time, time, end, 30)
        server.call(give, "send", time + 2, time + 2, giving, 8)
        server.call(reply, "send", time + latency, time + latency, end, 40, thread=1)
    paths = [server.save(tmp_path / "server.heddle")]
    found = report(paths, f"requests --slowest --limit {len(latencies)}")[0]
    assert [(row["id"], row["duration_ns"] // US) for row in found] == sorted(
        enumerate(latencies), key=lambda pair: -pair[1])
    assert {(row["threads"], row["shape"]) for row in found} == {(2, 0)}
    last = max(found, key=lambda row: row["id"])
    (cause, effect), = Followed(paths, last).links
    assert last["first_read"] < cause["id"] < last["last_write"] and effect["name"] == "recv"


def test_a_lock_held_at_the_read_is_the_requests_though_a_timer_is_moved_under_it(follow):
    server = Trace()
    end, timers, connection_lock = connection(server), MUTEX, 0x2000

    def call(label, name, start, stop, on, **more):
        server.call(server.same_stack(label, name), name, start, stop, on, **more)

    call("timer", "lock", 1, 1, timers, thread=1)
    for time in range(1000, 4000, 1000):
        call("timer", "cond_wait", time - 990, time + 9, CONDITION, argument=timers, thread=1)
        call("pool", "lock", time - 900, time - 900, 0x3000)
        call("pool", "cond_wait", time - 899, time, 0x3040, argument=0x3000)
        call("pool", "unlock", time + 1, time + 1, 0x3000)
        call("receive", "lock", time + 2, time + 2, connection_lock)
        call("move_timer", "lock", time + 3, time + 3, timers)
        call("move_timer", "signal", time + 4, time + 4, CONDITION)
        call("move_timer", "unlock", time + 5, time + 5, timers)
        server.recv(server.same_stack("read"), time + 6, end, 30)
        call("receive", "unlock", time + 8, time + 8, connection_lock)
        server.send(server.same_stack("reply"), time + 20, end, 40)
    found = follow(server)
    assert len(found) == 3
    for request, followed in found:
        assert followed.names.count("lock") == followed.names.count("unlock") > 0
        assert "pool" not in followed.names
