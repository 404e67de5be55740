"""A request's page leads with where its time went, and says nothing false to make room."""

import html
import re

import pytest

import harness
from causes.made_up import Trace
from viz.pages import Page, explain, thread_of
from viz.pictures import draw

LOCK, FUTEX = 0x1000, 0x2000
CUT_STACK = 1


def serving():
    """Thread 0 has read a request at time 100."""
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    server.recv("read", 100, end, 30)
    return server, end


def hold(server, label, time, lock, length=1, **more):
    server.call(label, "lock", time, time, lock, **more)
    server.call(label, "unlock", time + length, time + length, lock, **more)


def exchange(server, end, operation, start, latency):
    server.message("call", start, server.recv(server.same_stack("read"), start, end, 30),
                   operation=operation)
    server.message("reply", start,
                   server.send(server.same_stack("reply"), start + latency - 1, end, 40))


def page_of(server, trace, request=""):
    return explain([server.save(trace)], trace.with_suffix(".svg"), request)


def test_a_long_step_stays_among_hundreds_of_brief_ones(trace):
    server, end = serving()
    log = server.pipe(12)[1]
    for number in range(400):
        time = 110 + 5 * number + 600 * (number >= 200)
        server.send((f"step{number}", "log"), time, log, 1 + number)
        hold(server, f"step{number}", time + 2, LOCK + 64 * number)
    server.call("flush", "sync", 1110, 1700, 0)
    server.send("reply", 10099, end, 40)
    page = page_of(server, trace)
    assert "6% disk\nfor 590 µs" in page.text and "steps in the middle" in page.text
    assert page.has_in_order("recv 30 B", "flush", "sync", "send 40 B")


def test_the_page_crosses_to_the_thread_that_the_request_waited_for(trace):
    server, end = serving()
    server.call("follow", "futex_wait", 110, 950, FUTEX)
    server.call("lead", "sync", 50, 800, 0, thread=1)
    server.call("lead", "futex_wake", 900, 901, FUTEX, 1, thread=1)
    server.send("reply", 999, end, 40)
    page = page_of(server, trace)
    assert ("Of 900 µs, 77% was spent waiting for the disk in made-up (in sync under lead, on t1, "
            "which the request awaited in futex_wait)") in page.text
    assert page.hops == [("from", "recv"), ("futex_wake", "futex_wait"), ("send", "to")]
    sync = page.find("sync")
    assert float(page.find("recv").attributes["y"]) < float(sync.attributes["y"])
    assert thread_of(sync) != thread_of(page.find("recv"))
    assert "for 50.0 µs, waited 840 µs in all" in page.text
    assert sum(mark.tooltip == "critical path" and not mark.texts for mark in page.marks) == 3


def test_the_function_that_ran_is_named_beside_its_share(trace):
    server, end = serving()
    server.probed(("serve", "checksum"), 110, 990)
    server.send("reply", 999, end, 40)
    assert "running in made-up (99% in checksum)" in page_of(server, trace).text


def test_a_queued_request_says_what_it_was_behind(trace):
    server = Trace()
    slow, victim = (server.descriptor("tcp", "127.0.0.1:80", f"127.0.0.1:400{time}")
                    for time in (2, 4))
    exchange(server, slow, "SAVE", 100, 9000)
    server.call("dump", "sync", 110, 9000, 0)
    server.message("call", 1, read := server.recv("read", 9110, victim, 30), operation="GET")
    server.arrival(read, 200, 200)
    server.message("reply", 1, server.send("reply", 9120, victim, 40))
    assert "(unread behind another request's SAVE, in sync under dump)" in page_of(
        server, trace, 1).text


@pytest.mark.parametrize("request_id, said", [
    (0, "GET, served in 100 µs (request 0): 8 of 10 look like this"),
    (8, "far slower than most of the 10, whose median is 100 µs"),
    ("slowest", "GET, served in 900 µs (request 9): the slowest of 10, whose median is 100 µs")])
def test_only_an_ordinary_request_is_said_to_look_like_others(trace, request_id, said):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    for number, latency in enumerate([100] * 8 + [500, 900]):
        exchange(server, end, "GET", 1000 * (number + 1), latency)
    assert said in page_of(server, trace, request_id).text


def test_a_request_of_an_unknown_protocol_is_compared_with_those_of_its_shape(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    for number, handler in enumerate(["search", "search", "modify"] * 10):
        start, latency = 10000 * (number + 1), 100 if handler == "search" else 900
        server.recv(server.same_stack("read"), start, end, 30)
        server.send(server.same_stack(handler, "reply"), start + latency - 1, end, 40)
    assert "900 µs (request 14): 10 of 30 look like this" in page_of(server, trace, 14).text


def test_the_margin_counts_from_the_arrival_even_if_an_earlier_step_is_drawn(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    server.call("listen", "poll", 10, 50, 0, 1)
    server.call("listen", "futex_wake", 60, 61, FUTEX, 1)
    server.call("idle", "futex_wait", 20, 90, FUTEX, thread=1)
    server.recv("read", 100, end, 30, thread=1)
    server.send("reply", 199, end, 40, thread=1)
    assert "served in 100 µs" in page_of(server, trace).text
    times = re.findall(r">(-?[\d.]+) [nµ]s<",
                       html.unescape(trace.with_suffix(".svg").read_text()))
    assert [float(time) for time in times] == [-50, -40, -10, 0, 99]


@pytest.mark.parametrize("holds, said", [([(105, 800)], "held"),
                                         ([(105, 700), (701, 800)], "last held")])
def test_a_holder_that_came_late_is_not_blamed_for_the_whole_wait(trace, holds, said):
    server, end = serving()
    for thread, (start, stop) in enumerate(reversed(holds), 1):
        hold(server, "last" if thread == 1 else "first", start, LOCK, stop - start, thread=thread)
    server.call("update", "lock", 110, 801, LOCK, waited=True)
    server.call("update", "unlock", 802, 802, LOCK)
    server.send("reply", 809, end, 40)
    assert re.search(rf", {said} by t\d in last", page_of(server, trace).text)


def test_time_between_calls_with_no_named_caller_in_common_is_placed_by_the_later_one(trace):
    server, end = serving()
    server.send(("search", "answer"), 999, end, 40)
    assert "before send under answer)" in page_of(server, trace).text


def test_a_summary_says_why_the_longest_request_is_not_the_slowest(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    for number, latency in enumerate([900, 100, 500]):
        exchange(server, end, "GET", 1000 * (number + 1), latency)
    server.stall(1100, 1800)
    said = harness.graphsh(server.save(trace), "-e",
                           f"explain {trace}.svg slowest --summary").stdout
    assert "(request 2)" in said
    assert "Request 0 took 900 µs, but the recorder held up threads for 700 µs of that." in said


def test_a_call_to_a_backend_has_its_operation_and_the_wait_its_address(trace):
    server, end = serving()
    backend = server.connect(20, "127.0.0.1:5000", "127.0.0.1:6379")
    server.message("call", 1, server.send("ask", 110, backend, 20), operation="INCRBY")
    server.message("reply", 1, server.call("ask", "recv", 120, 5000, backend, 5))
    server.send("reply", 5010, end, 40)
    page = page_of(server, trace)
    assert "\nINCRBY, took" in page.text and "for a reply from 127.0.0.1:6379)" in page.text


def test_calls_of_different_operations_are_not_counted_as_repeats(trace):
    server, end = serving()
    backend = server.connect(20, "127.0.0.1:5000", "127.0.0.1:6379")
    ask, hear = server.same_stack("ask"), server.same_stack("hear")
    for number, operation in enumerate(["GET"] * 100 + ["SET"] + ["GET"] * 100):
        time = 110 + 10 * number
        server.message("call", number, server.send(ask, time, backend, 20), operation=operation)
        server.message("reply", number, server.recv(hear, time + 5, backend, 5))
    server.send("reply", 3000, end, 40)
    assert "SET, took" in page_of(server, trace).text


def test_of_a_whole_graph_only_the_request_is_drawn(trace):
    server, end = serving()
    server.send("reply", 110, end, 40)
    server.recv("read", 200, end, 31)
    server.send("reply", 210, end, 41)
    path = trace.with_suffix(".svg")
    harness.graphsh(server.save(trace), "-e", f"render G {path} --view sequence --request 1")
    assert [label for label in Page(path).labels if label.endswith(" B")] == [
        "recv 31 B", "send 41 B"]


def test_the_next_clients_read_is_not_drawn_for_the_time_before_it(trace):
    server, end = serving()
    other = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4001")
    server.recv("read", 150, other, 31)
    server.send("reply", 199, end, 40)
    server.send("reply", 210, other, 41)
    page = page_of(server, trace, 0)
    assert "49% running" in page.labels and "recv 31 B" not in page.labels


def test_an_allocators_brief_locks_are_left_out_but_not_one_that_waited(trace):
    server, end = serving()
    hold(server, ("parse", "malloc"), 110, LOCK)
    hold(server, "update", 120, LOCK + 64)
    hold(server, ("other", "malloc"), 125, LOCK + 128, length=700, thread=1)
    server.call(("format", "malloc"), "lock", 130, 830, LOCK + 128, waited=True)
    server.call(("format", "malloc"), "unlock", 831, 831, LOCK + 128)
    server.send("reply", 839, end, 40)
    page = page_of(server, trace)
    assert page.has_in_order("update", "lock A", "format", "lock B") and "parse" not in page.labels
    assert "held by t2 in malloc" in page.text and "leaves out 1 lock hold" in page.text


def test_a_hand_off_in_memory_is_no_message(trace):
    server, end = serving()
    server.send("reply", 120, end, 40, thread=1)
    page = page_of(server, trace)
    assert {(start.label, end.label): arrow.tooltip for start, end, arrow in page.arrows} == {
        ("from 127.0.0.1:4000", "recv 30 B"): "message",
        ("recv 30 B", "send 40 B"): "hand-off, inferred",
        ("send 40 B", "to 127.0.0.1:4000"): "message"}
    assert re.search(r"This request is in doubt, because the trace .* between threads\.", page.text)


def test_the_read_of_a_batch_is_drawn_as_shared(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    read = server.recv("read", 100, end, 60)
    for number in range(2):
        server.message("call", number, read, start=30 * number, size=30, operation="GET")
    for number in range(2):
        server.message("reply", number, server.send("reply", 110 + 10 * number, end, 40))
    page = page_of(server, trace, 1)
    assert ["shared" in page.find(name).tooltip for name in ("recv", "send")] == [True, False]
    assert "may also serve other requests" in page.text


def test_callers_that_began_before_a_cut_stack_are_drawn_after_it(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    server.stacks["cut", ] = CUT_STACK
    server.recv(("loop", "read"), 20, end, 30)
    server.send(("loop", "reply"), 30, end, 40)
    server.recv(("cut", "script"), 100, end, 30)
    server.send(("loop", "reply"), 120, end, 40)
    assert page_of(server, trace, 1).has_in_order("::[cut]", "recv", "loop", "send")


def test_the_wait_to_be_read_is_not_drawn_under_a_lock_that_was_taken_after_it(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    hold(server, "connection", 6090, LOCK, length=100)
    server.arrival(server.recv("read", 6100, end, 30), 100, 100)
    server.send("reply", 6200, end, 40)
    assert page_of(server, trace).has_in_order("98% waiting", "lock A", "recv")


def test_with_several_tiers_the_request_is_taken_at_the_front_door(tmp_path):
    """The backend has more requests, and the slowest of all is one that nobody in front sent."""
    front, back = Trace(), Trace(pid=20)
    client = front.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    out = front.connect(10, "127.0.0.1:5000", "127.0.0.1:90")
    inner = back.accept(12, "127.0.0.1:90", "127.0.0.1:5000")
    front.message("call", 0, front.recv("read", 100, client, 30), operation="FRONT")
    for time in (110, 210, 310):
        front.message("call", time, front.send("ask", time, out, 30), operation="BACK")
        exchange(back, inner, "BACK", time + 10, 20)
        front.message("reply", time, front.recv("ask", time + 50, out, 40))
    front.message("reply", 0, front.send("reply", 400, client, 40))
    exchange(back, back.descriptor("tcp", "127.0.0.1:90", "127.0.0.1:5001"), "BACK", 1000, 9000)
    traces = [front.save(tmp_path / "front.heddle"), back.save(tmp_path / "back.heddle")]
    for which in ("", "slowest"):
        assert explain(traces, tmp_path / "page.svg", which).text.startswith("FRONT, served in")


def test_a_share_is_written_in_the_narrowest_lane(tmp_path):
    draw({"layout": "sequence", "lanes": [{"label": "t"}] * 8,
          "boxes": [{"label": "pthread_cond_timedwait", "lane": lane, "row": 0, "depth": 12,
                     "number": 100, "state": "preempted", "badge": "12% preempted"}
                    for lane in range(8)]}, tmp_path / "page.svg")
    assert Page(tmp_path / "page.svg").text.count("12%") == 8


def test_the_wait_to_be_read_is_told_apart_from_that_of_a_reply(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    backend = server.connect(20, "127.0.0.1:5000", "127.0.0.1:6379")
    read = server.same_stack("read")
    server.arrival(server.recv(read, 6100, end, 30), 100, 100)
    server.send("ask", 6110, backend, 20)
    server.call(read, "recv", 6120, 10090, backend, 5)
    server.send("reply", 10099, end, 40)
    assert "(60% before it was read)" in page_of(server, trace).text


def test_a_shortened_name_keeps_its_function(tmp_path):
    name = "::".join(["some_long_namespace"] * 4 + ["Dispatcher", "deliver"])
    draw({"layout": "sequence", "lanes": [{"label": "t"}] * 6,
          "boxes": [{"label": name, "lane": lane, "row": 0} for lane in range(6)]},
         tmp_path / "page.svg")
    assert all(label != name and label.endswith("Dispatcher::deliver")
               for label in Page(tmp_path / "page.svg").labels)


def test_the_next_clients_read_is_not_drawn_for_a_preemption_before_it(trace):
    server, end = serving()
    other = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4001")
    server.cpu_span(100, 4999, off=4000, preempted=True)
    server.recv("read", 5000, other, 31)
    server.send("reply", 5010, other, 41)
    server.send("reply", 5020, end, 40)
    page = page_of(server, trace, 0)
    assert "preempted" in page.text and "31 B" not in page.text and ":4001" not in page.text


def test_another_requests_call_that_held_this_one_up_is_marked_and_has_no_client(trace):
    server, end = serving()
    other = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4001")
    server.call("await", "futex_wait", 110, 950, FUTEX)
    server.message("call", 0, server.call("read", "recv", 120, 880, other, 31, thread=1),
                   operation="GET")
    server.call("finish", "futex_wake", 900, 901, FUTEX, 1, thread=1)
    server.message("reply", 0, server.send("reply", 910, other, 41, thread=1))
    server.send("reply", 999, end, 40)
    page = page_of(server, trace, 0)
    assert "made for another request" in page.find("recv 31 B").tooltip
    assert "another request's" in page.text and "from 127.0.0.1:4001" not in page.text


@pytest.mark.parametrize("slow_one", [30, None])
def test_no_reply_is_drawn_without_its_call(trace, slow_one):
    """The calls are alike but for their sizes. Their replies are read from many places."""
    server, end = serving()
    backend = server.connect(20, "127.0.0.1:5000", "127.0.0.1:90")
    time = 110
    for number in range(60):
        server.send(server.same_stack("ask"), time, backend, 100 + number)
        waited = 2000 if number == slow_one else 2
        server.call(server.same_stack(f"hear{number}"), "recv", time + 2, time + 2 + waited,
                    backend, 200 + number)
        time += 10 + waited
    server.send("reply", time, end, 40)
    text = page_of(server, trace).text
    replies = re.findall(r"recv 2(\d\d) B", text)
    assert len(replies) > 2 and set(replies) <= set(re.findall(r"send 1(\d\d) B", text))


def test_a_shape_without_doubts_is_preferred_if_it_is_nearly_as_common(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    for time in (1000, 2000, 3000):
        server.message("call", time, server.recv(server.same_stack("read"), time, end, 30),
                       operation="UNSURE")
        server.message("reply", time, server.send(server.same_stack("answer"), time + 50, end, 40,
                                                  thread=1))
    for time in (4000, 5000):
        exchange(server, end, "SURE", time, 50)
    assert page_of(server, trace).text.startswith("SURE, served in")
