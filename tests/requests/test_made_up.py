"""Requests in traces that are written call by call."""

import re

import pytest

import harness
from causes.made_up import ETIMEDOUT, Trace
from following import Followed, report
from viz.pages import explain

US = 1000
LOCK = 0x1000


def conversation(requests=2):
    """Thread 0 answers 30 bytes with 40, until time 100."""
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:40000")
    for time in range(20, 20 + 10 * requests, 10):
        server.recv("read", time, end, 30)
        server.send("reply", time + 2, end, 40)
    return server, end


def sizes(server, trace):
    [requests] = harness.graphsh_json(server.save(trace), "requests")
    return [(request["bytes_in"], request["bytes_out"]) for request in requests]


def test_the_recorders_stalls_are_left_out_of_lock_times_and_shown_in_latencies(trace):
    server, end = conversation(0)
    server.call("holder", "lock", 90, 90, LOCK, thread=1)
    server.stall(95, 400, thread=1)
    server.stall(150, 200, thread=1)  # a signal handler's, within that
    server.call("holder", "unlock", 410, 410, LOCK, thread=1)
    server.recv("read", 100, end, 30)
    server.call("waiter", "lock", 110, 420, LOCK, waited=True)
    server.stall(425, 475)
    server.call("waiter", "unlock", 480, 480, LOCK)
    server.send("reply", 499, end, 40)
    [lock], [request], path = harness.graphsh_json(server.save(trace),
                                                   "locks; requests; critical 0")
    assert (lock["hold_ns"], lock["wait_ns"]) == ((15 + 10) * US, 20 * US)
    assert (request["duration_ns"], request["recorder_ns"]) == (400 * US, (290 + 50) * US)
    assert [(step["state"], step["recorder_ns"]) for step in path] == [
        ("running", 0), ("lock", 290 * US), ("running", 50 * US)]


@pytest.mark.parametrize("thread_name, shown", [("gunicorn", "gunicorn"), ("made", "made-up")])
def test_every_report_gives_a_process_the_name_that_ps_shows(trace, thread_name, shown):
    server, _ = conversation()
    server.name_thread(thread_name)
    requests, shapes, path, slow, topology, selected = harness.graphsh_json(
        server.save(trace), "requests; requests --shapes; critical 0; slow; topology; "
        f"select S --process {shown}; count S")
    assert {row["program"] for row in (*requests, *shapes, *path, *slow)} == {shown}
    assert selected > 0
    assert topology["nodes"][0]["name"] == shown


def test_a_thread_that_is_slow_to_start_was_not_started_by_the_read(trace):
    server, end = conversation(0)
    server.recv("read", 100, end, 30)
    server.call("late", "thread_start", 110, 110, 0, thread=1)
    server.send("reply", 120, end, 40, thread=1)
    [[request]] = harness.graphsh_json(server.save(trace), "requests")
    assert Followed([trace], request).link_names() == [("recv", "send")]


def test_a_worker_that_looks_for_work_by_the_clock_answers_a_request_that_waited(trace):
    server, end = conversation(0)
    server.call("sleep", "futex_wait", 50, 5000, LOCK, ETIMEDOUT, thread=1)
    server.recv("read", 100, end, 30)
    server.send("reply", 5010, end, 40, thread=1)
    [[request]] = harness.graphsh_json(server.save(trace), "requests")
    followed = Followed([trace], request)
    assert followed.link_names() == [("recv", "send")]
    assert followed.time_ns("transit") == 0 and followed.time_ns("waiting") >= 4900 * US


@pytest.mark.parametrize("command", ["locks", "deadlocks", "explain page.svg"])
@pytest.mark.parametrize("call, is_said", [("futex_wake", True), ("post", False)])
def test_reports_on_locks_say_if_the_program_may_have_its_own(trace, tmp_path, command, call,
                                                              is_said):
    server, _ = conversation()
    server.call("release", call, 200, 201, LOCK)
    result = harness.graphsh(server.save(trace), "-e", command, cwd=tmp_path)
    assert ("futexes" in result.stdout + result.stderr) == is_said


@pytest.mark.parametrize("local, remote, first, expected", [
    (5432, 40000, "send", [(30, 40)] * 2), (5432, 40000, "recv", [(30, 40)] * 3),
    (40000, 5432, "recv", []), (40000, 5432, "send", [])])
def test_ports_tell_the_server_when_a_recording_begins_in_mid_request(trace, local, remote, first,
                                                                      expected):
    process = Trace()
    end = process.descriptor("tcp", f"127.0.0.1:{local}", f"127.0.0.1:{remote}")
    for time in (20, 30, 40):
        if time > 20 or first == "recv":
            process.recv("read", time, end, 30)
        process.send("write", time + 2, end, 40)
    assert sizes(process, trace) == expected


def timeline(*traces):
    """The first request's critical path, as (state, thread, microseconds)."""
    [path] = report(traces, "critical 0")
    return [(step["state"], step["thread"], step["duration_ns"] / US) for step in path]


def test_the_critical_path_has_the_times_of_a_hand_off_a_lock_and_a_sync(trace):
    server, end = conversation(0)
    reader, writer = server.pipe(20)
    server.recv("read", 100, end, 30)
    server.send("hand_over", 130, writer, 1)
    server.call("holder", "lock", 140, 140, LOCK)
    server.call("holder", "unlock", 255, 255, LOCK)
    server.call("take", "recv", 50, 180, reader, 1, thread=1)
    server.call("waiter", "lock", 200, 260, LOCK, waited=True, thread=1)
    server.call("waiter", "unlock", 270, 270, LOCK, thread=1)
    server.call("commit", "sync", 300, 500, 0, thread=1)
    server.send("reply", 544, end, 40, thread=1)
    assert timeline(server.save(trace)) == [
        ("running", 1, 130 - 100), ("waiting", 2, 180 - 130), ("running", 2, 200 - 180),
        ("lock", 2, 260 - 200), ("running", 2, 300 - 260), ("disk", 2, 500 - 300),
        ("running", 2, 545 - 500)]


def test_the_critical_path_has_the_times_of_a_call_to_another_server(tmp_path):
    (front, end), back = conversation(0), Trace(pid=20)
    upstream = front.connect(20, "127.0.0.1:5000", "127.0.0.1:90")
    downstream = back.accept(25, "127.0.0.1:90", "127.0.0.1:5000")
    front.recv("read", 100, end, 30)
    front.send("ask", 120, upstream, 5)
    back.call("read", "recv", 60, 150, downstream, 5)
    back.send("reply", 250, downstream, 7)
    front.call("answer", "recv", 125, 290, upstream, 7)
    front.send("reply", 324, end, 40)
    assert timeline(front.save(tmp_path / "front.heddle"), back.save(tmp_path / "back.heddle")) == [
        ("running", 1, 120 - 100), ("transit", 2, 150 - 120), ("running", 2, 250 - 150),
        ("transit", 1, 290 - 250), ("running", 1, 325 - 290)]


def test_a_sync_waits_for_the_disk_and_its_caller_is_named(trace):
    server, end = conversation(0)
    server.recv("read", 100, end, 30)
    server.call("commit", "sync", 110, 710, 0)
    server.send("reply", 720, end, 40)
    [[_, wait, _]] = harness.graphsh_json(server.save(trace), "critical 0")
    assert (wait["state"], wait["duration_ns"]) == ("disk", 600 * US)
    assert wait["detail"].endswith("under commit")


@pytest.mark.parametrize("waits, said", [
    ([600], ["for 600 µs"]), ([5, 300, 300], ["for 300 µs"] * 2), ([5], [])])
def test_the_page_gives_the_time_of_waits_that_take_much_of_a_request(trace, tmp_path, waits, said):
    server, end = conversation(0)
    server.recv("read", 100, end, 30)
    for index, wait in enumerate(waits):
        server.call("sleep", "poll", 110 + 310 * index, 110 + 310 * index + wait, 0, 1)
    server.send("reply", 1050, end, 40)
    page = explain([server.save(trace)], tmp_path / "page.svg")
    assert re.findall(r"^\d+% waiting\n(for .*)", page.text, re.M) == said


def test_each_shape_is_told_by_a_function_that_the_others_lack(trace):
    server, end = conversation(0)
    for time, work in [(100, None), (200, "commit"), (300, "vacuum")]:
        server.recv("read", time, end, 30)
        server.call("log", "sync", time + 2, time + 4, 0)
        if work:
            server.call(work, "sync", time + 5, time + 8, 0)
        server.send("reply", time + 10, end, 40)
    [shapes] = harness.graphsh_json(server.save(trace), "requests --shapes")
    assert {shape["typical"]: shape["through"] for shape in shapes} == {
        0: None, 1: "commit", 2: "vacuum"}


@pytest.mark.parametrize("ready, asks_again, waited",
                         [(1, False, 0), (0, False, 10), (1, True, 10)])
def test_a_read_that_a_poll_announced_did_not_wait(trace, ready, asks_again, waited):
    server, end = conversation(0)
    upstream = server.connect(20, "127.0.0.1:5000", "127.0.0.1:90")
    server.recv("read", 100, end, 30)
    server.send("ask", 102, upstream, 5)
    server.call("sleep", "poll", 110, 200, 0, ready)
    server.call("between", "lock", 201, 201, LOCK)
    server.call("between", "unlock", 202, 202, LOCK)
    if asks_again:
        server.send("ask", 204, upstream, 5)
    server.call("answer", "recv", 210, 220, upstream, 5)
    server.send("reply", 230, end, 40)
    [path] = harness.graphsh_json(server.save(trace), "critical 0")
    assert sum(step["duration_ns"] for step in path
               if step["state"] == "waiting") == (90 + waited) * US


def test_a_read_of_bytes_that_were_there_before_it_did_not_wait(trace):
    server, end = conversation(0)
    reader, writer = server.pipe(20)
    server.send("stock", 30, writer, 5, thread=1)
    server.recv("read", 100, end, 30)
    server.call("take", "recv", 110, 120, reader, 5)
    server.send("reply", 130, end, 40)
    [path] = harness.graphsh_json(server.save(trace), "critical 0")
    assert [step["state"] for step in path] == ["running"]


def told_once(*turns):
    """Thread 0 reads two requests, tells thread 1 of the first, and answers both after thread 1 has
    had its turns. Each is a function of its loop that locks a mailbox or, with "!", also wakes
    thread 0."""
    server = Trace()
    ends = [server.accept(time, "127.0.0.1:80", f"127.0.0.1:400{time}") for time in (2, 4)]
    (told, tell), (woken, wake) = server.pipe(10), server.pipe(12)
    server.recv("read", 20, ends[0], 30)
    server.send("tell", 22, tell, 1)
    server.recv("read", 26, ends[1], 30)
    server.recv(("loop", "ask", "told"), 30, told, 1, thread=1)
    for number, turn in enumerate(turns):
        time, stack = 40 + 10 * number, ("loop", turn.rstrip("!"), "post")
        server.call(stack, "lock", time, time, LOCK, thread=1)
        server.call(stack, "unlock", time + 1, time + 1, LOCK, thread=1)
        if turn.endswith("!"):
            server.send(stack, time + 2, wake, 1, thread=1)
    if turns[-1].endswith("!"):
        server.recv("woken", 200, woken, 1)
    server.call("collect", "lock", 210, 210, LOCK)
    server.call("collect", "unlock", 211, 211, LOCK)
    server.send("reply", 220, ends[0], 40)
    server.send("reply", 230, ends[1], 40)
    return server


@pytest.mark.parametrize("turns, kept", [
    ("give ask give", "ask give"), ("give ask give!", "ask give"), ("give ask", "ask give"),
    ("parse give ask parse give!", "ask parse give"),
    ("parse ask parse give!", "ask parse ask parse give")])
def test_a_thread_that_comes_round_for_more_has_finished_with_the_request(trace, turns, kept):
    path = told_once(*turns.split()).save(trace)
    [requests] = harness.graphsh_json(path, "requests")
    names = Followed([path], requests[0]).names
    assert [name for name in names if name in ("ask", "parse", "give")] == kept.split()


def test_a_job_that_ends_a_wait_which_an_attach_found_casts_no_doubt_on_later_jobs(trace):
    """Threads 0 and 1 each have a worker ask a backend, at the same time."""
    server = Trace()
    for front, worker in ((0, 2), (1, 3)):
        client = server.descriptor("tcp", "127.0.0.1:80", f"127.0.0.1:4000{front}")
        backend = server.descriptor("tcp", f"127.0.0.1:5000{front}", "127.0.0.1:90")
        condition = LOCK + 64 * worker

        def call(place, name, start, end, on, result=0, *, thread, **more):
            server.call(server.same_stack(place, name), name, start, end, on, result, thread=thread,
                        **more)

        server.found("idle", "cond_wait", 10, 0, thread=worker)
        for time in range(1000 + 20 * front, 5000, 1000):
            call("serve", "recv", time, time + 1, client, 30, thread=front)
            call("add", "lock", time + 2, time + 2, LOCK, thread=front)
            call("add", "signal", time + 3, time + 3, condition, thread=front)
            call("add", "unlock", time + 4, time + 4, LOCK, thread=front)
            call("take", "unlock", time + 7, time + 7, LOCK, thread=worker)
            call("fetch", "send", time + 100, time + 101, backend, 5, thread=worker)
            call("fetch", "recv", time + 102, time + 200, backend, 5, thread=worker)
            call("serve", "send", time + 300, time + 301, client, 40, thread=front)
            call("take", "lock", time + 400, time + 400, LOCK, thread=worker)
            call("take", "cond_wait", time + 401, time + 1006, condition, thread=worker,
                 argument=LOCK)
    [requests] = harness.graphsh_json(server.save(trace), "requests")
    assert len(requests) == 8
    assert [(request["threads"], request["doubts"]) for request in requests[2:]] == [(2, [])] * 6


def test_a_wait_within_a_workers_handler_is_not_taken_for_its_wait_for_work(trace):
    """The handler also runs once for no request, as a job that has no reply does."""
    server, end = conversation(0)
    jobs, latch, released, at = 0x2000, 0x3000, 0x4000, server.same_stack
    for number in range(20):
        time = 1000 * (number + 1)
        if number != 10:
            server.recv(at("listen", "read"), time, end, 30)
        server.call(at("listen", "add"), "lock", time + 2, time + 2, LOCK)
        server.call(at("listen", "add"), "post", time + 3, time + 3, jobs)
        server.call(at("listen", "add"), "unlock", time + 4, time + 4, LOCK)
        server.call(at("work", "idle"), "sem_wait", time - 300, time + 10, jobs, thread=1,
                    waited=True)
        for name, offset in ("lock", 11), ("unlock", 12):
            server.call(at("work", "take"), name, time + offset, time + offset, LOCK, thread=1)
        for step, name, start, stop, on in [
                ("fetch", "lock", 20, 20, latch), ("await", "cond_wait", 21, 521, released),
                ("fetched", "unlock", 522, 522, latch), ("release", "lock", 530, 530, latch),
                ("tell", "broadcast", 531, 531, released), ("told", "unlock", 532, 532, latch)]:
            server.call(at("work", "handle", step), name, time + start, time + stop, on, thread=1,
                        argument=latch)
        if number != 10:
            server.send(at("work", "handle", "reply"), time + 600, end, 40, thread=1)
    [requests] = harness.graphsh_json(server.save(trace), "requests")
    followed = Followed([trace], requests[5])
    assert {"take", "fetch", "await", "reply"} <= set(followed.names)
    assert not requests[5]["doubts"] and followed.time_ns("queued") == 0
    assert max(followed.path, key=lambda step: step["duration_ns"])["function"] == "await"
