"""How reads and writes become requests: by their messages, or else by turns and waits."""

import itertools
import random

import pytest

import harness
from causes.made_up import EAGAIN, ETIMEDOUT, NO_EXCHANGE, Trace
from following import report

US = 1000
MS = 1000  # in a made-up trace's microseconds
LATE = "in_order joined_late"


def serving():
    server = Trace()
    return server, server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")


def attached():
    server = Trace()
    return server, server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:40000")


@pytest.fixture
def requests(tmp_path):
    def find(*traces):
        paths = [trace.save(tmp_path / f"{i}.heddle") for i, trace in enumerate(traces)]
        return report(paths, "requests")[0]
    return find


def fields(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def sizes(rows):
    """With whether each is in doubt."""
    return [(row["bytes_in"], row["bytes_out"], bool(row["doubts"])) for row in rows]


def ask(server, end, time, size=30, stack="read", **more):
    """Reads from one stack, as a server's loop does."""
    return server.recv(server.same_stack(stack), time, end, size, **more)


def test_a_body_that_follows_its_headers_late_is_part_of_the_reply(requests):
    server, end = serving()
    ask(server, end, 100)
    server.send("headers", 110, end, 120)
    server.send("body", 1200 * MS, end, 100)
    server.call("", "close", 1201 * MS, 1201 * MS + 1, end)
    [request] = requests(server)
    assert sizes([request]) == [(30, 220, False)]
    assert request["duration_ns"] >= 1199 * MS * US


@pytest.mark.parametrize("wait, result, thread", [
    ("poll", 0, 0), ("poll", 1, 0), ("futex_wait", ETIMEDOUT, 1), ("cond_wait", 0, 1)])
@pytest.mark.parametrize("size", [10, 10_000])
def test_what_a_server_writes_after_a_wait_is_left_out_of_the_reply_with_a_doubt(
        requests, wait, result, thread, size):
    server, end = serving()
    for time in (100, 200):
        ask(server, end, time)
        server.send("reply", time + 10, end, 40)
    server.call("idle", wait, 300, 100 * MS, 0, result, thread=thread)
    server.send("push", 100 * MS + 10, end, size, thread=thread)
    assert sizes(requests(server)) == [(30, 40, False), (30, 40, True)]


@pytest.mark.parametrize("reason", ["full socket", "backend"])
def test_a_reply_goes_on_after_a_wait_for_its_socket_or_its_backend(requests, reason):
    server, end = serving()
    backend = server.connect(20, "127.0.0.1:5000", "127.0.0.1:90")
    ask(server, end, 100)
    server.send("reply", 110, end, 40)
    if reason == "full socket":
        server.send("reply", 120, end, EAGAIN)
    server.call("idle", "poll", 300, 100 * MS, 0, 1)
    if reason == "backend":
        server.recv("hear", 100 * MS + 5, backend, 60)
    server.send("rest", 100 * MS + 10, end, 60)
    assert sizes(requests(server)) == [(30, 100, False)]


@pytest.mark.parametrize("stack, expected", [("read", (30, 40, True)), ("body", (34, 40, False))])
def test_a_read_after_a_wait_begins_a_request_only_where_requests_begin(requests, stack, expected):
    server, end = serving()
    ask(server, end, 100, 4)
    server.call(server.same_stack(stack), "recv", 110, 250 * MS, end, 30)
    server.send("reply", 250 * MS + 10, end, 40)
    assert sizes(requests(server)) == [expected]


def test_calls_that_overlap_put_their_whole_connection_in_doubt(requests, tmp_path):
    server, end = serving()
    ask(server, end, 90)
    for time in range(100, 600, 100):
        ask(server, end, time)
        server.send("reply", time + 10, end, 40, thread=1)
    server.send("reply", 700, end, 40, thread=2)
    rows = requests(server)
    assert len(rows) == 5 and all("take turns" in " ".join(row["doubts"]) for row in rows)
    for command in ("requests", "explain page.dot"):
        said = harness.graphsh(tmp_path / "0.heddle", "-e", command, cwd=tmp_path).stderr
        assert "calls overlap" in said and "try" in said


def test_a_farewell_to_a_client_that_has_left_is_no_sign_of_overlap(requests):
    """Each call comes in two reads from one stack, which alone shows nothing."""
    server, end = serving()
    for time in (100, 200, 300):
        ask(server, end, time, 8)
        ask(server, end, time + 5, 22)
        server.send("reply", time + 10, end, 40)
    server.call("idle", "poll", 320, 400, 0, 1)
    ask(server, end, 410, 0)
    server.send("farewell", 420, end, 80)
    assert sizes(requests(server)) == [(30, 40, False), (30, 40, False), (30, 40, True)]


def test_calls_that_overlap_put_other_connections_to_that_address_in_doubt(requests):
    server, end = serving()
    ask(server, end, 90)
    ask(server, end, 100)
    server.send("reply", 110, end, 40, thread=1)
    server.send("reply", 120, end, 40, thread=2)
    for time, port in ((200, 80), (300, 81)):
        other = server.accept(time, f"127.0.0.1:{port}", f"127.0.0.1:{4000 + time}")
        ask(server, other, time + 10)
        server.send("reply", time + 20, other, 40)
    assert [bool(row["doubts"]) for row in requests(server)] == [True, True, False]


@pytest.mark.parametrize("is_framed", [False, True])
def test_lost_events_put_only_the_requests_around_them_in_doubt(requests, is_framed):
    server, end = serving()
    for number in range(3):
        read = ask(server, end, 100 + 100 * number)
        write = server.send("reply", 150 + 100 * number, end, 40)
        if is_framed:
            server.message("call", number, read)
            server.message("reply", number, write)
    server.lose(210, 220)
    assert [bool(row["doubts"]) for row in requests(server)] == [False, True, False]


def test_bytes_that_passed_unrecorded_are_a_doubt(requests):
    (server, end), client = serving(), Trace(pid=20)
    near = client.connect(5, "127.0.0.1:4000", "127.0.0.1:80")
    for time in (100, 200):
        client.send("ask", time - 10, near, 30)
        ask(server, end, time)
        client.recv("hear", time + 30, near, 40)
    server.send("reply", 210, end, 40)
    [request] = requests(server, client)
    assert any("unrecorded" in doubt for doubt in request["doubts"])


@pytest.mark.parametrize("is_framed", [False, True])
def test_calls_that_were_answered_through_stdio_are_counted_with_a_doubt(requests, is_framed):
    server, end = serving()
    for number in range(3):
        read = ask(server, end, 100 + 10 * MS * number)
        if number > 0:
            server.unrecorded_send(read, 40 + number)
        if is_framed:
            server.message("call", number, read, flags="in_order")
    assert sizes(requests(server)) == [(30, 41, True), (30, 42, True), (30, 0, True)]


@pytest.mark.parametrize("flags, is_answered, one_way", [
    ("unsure", False, True), ("unsure", True, False),
    ("reply_optional", False, True), ("reply_optional", True, False)])
def test_a_call_that_may_need_no_reply_is_one_way_if_it_gets_none(requests, flags, is_answered,
                                                                  one_way):
    server, end = serving()
    server.message("call", 0, ask(server, end, 100), flags=flags)
    if is_answered:
        server.message("reply", 0, server.send("reply", 110, end, 40))
    assert [row["one_way"] for row in requests(server)] == [one_way]


@pytest.mark.parametrize("seed", range(5))
def test_multiplexed_calls_are_paired_however_their_bytes_are_split(requests, seed):
    rng = random.Random(seed)
    server, end = serving()
    expected = {number: [0, 0] for number in range(20)}
    times = itertools.count(100, 10)
    for way, (kind, move) in enumerate([("call", server.recv), ("reply", server.send)]):
        parts = [(number, rng.randint(1, 50)) for number in expected
                 for _ in range(rng.randint(1, 3))] + [(None, 9)] * 5
        rng.shuffle(parts)
        total = sum(size for _, size in parts)
        cuts = [0, *sorted(rng.sample(range(1, total), 15)), total]
        calls = [(start, stop, move(kind, next(times), end, stop - start))
                 for start, stop in zip(cuts, cuts[1:])]
        offset = 0
        for index, (number, size) in enumerate(parts):
            own = [call for call in calls if call[0] < offset + size and call[1] > offset]
            where = dict(start=offset - own[0][0], size=size)
            offset += size
            if number is None:
                server.message("control", NO_EXCHANGE, *[call for *_, call in own], **where)
                continue
            expected[number][way] += size
            more = any(later == number for later, _ in parts[index + 1:])
            server.message(kind, number, *[call for *_, call in own], **where,
                           flags="continued" * more, operation=f"op{number}", status=f"{number}")
    assert sorted(fields(requests(server), "operation", "status", "bytes_in", "bytes_out",
                         "doubts")) == sorted(
        (f"op{number}", f"{number}", *moved, []) for number, moved in expected.items())


def test_one_way_messages_are_requests_and_cancelled_calls_are_not(requests):
    server, end = serving()
    server.message("one_way", NO_EXCHANGE, ask(server, end, 100), operation="note")
    server.message("call", 1, ask(server, end, 200), operation="given up")
    server.message("control", 1, ask(server, end, 210), flags="cancels")
    server.message("reply", 1, server.send("late", 220, end, 40))
    server.message("call", 1, ask(server, end, 300), operation="again")
    server.message("reply", 1, server.send("reply", 310, end, 40))
    assert fields(requests(server), "operation", "one_way", "protocol", "status") == [
        ("note", True, "made-up", None), ("again", False, "made-up", None)]


def test_calls_may_go_both_ways_under_one_number(requests):
    server, end = serving()
    server.message("call", 1, ask(server, end, 100), operation="asked")
    server.message("call", 1, server.send("callback", 110, end, 7), operation="asking")
    server.message("reply", 1, ask(server, end, 120, 8), status="theirs")
    server.message("reply", 1, server.send("reply", 130, end, 40), status="ours")
    assert fields(requests(server), "operation", "status", "bytes_in", "bytes_out") == [
        ("asked", "ours", 30, 40)]


@pytest.mark.parametrize("flags", ["cut", "continued", "unsure"])
def test_a_reply_that_is_cut_unfinished_or_unsure_is_a_doubt(requests, flags):
    server, end = serving()
    server.message("call", 0, ask(server, end, 100))
    server.message("reply", 0, server.send("reply", 110, end, 40), flags=flags)
    assert sizes(requests(server)) == [(30, 40, True)]


def join_late(script, due):
    """Each C is a call and each R a reply, counted from the join; E finds the socket empty. A
    reply's status names the call that it truly answers."""
    server, end = attached()
    calls = replies = 0
    for index, letter in enumerate(script):
        time = 100 + 10 * index
        if letter == "C":
            server.message("call", calls, ask(server, end, time), flags=LATE, operation=f"{calls}")
            calls += 1
        elif letter == "R":
            server.message("reply", replies, server.send("reply", time, end, 40), flags=LATE,
                           status=f"{replies - due}")
            replies += 1
        else:
            ask(server, end, time, EAGAIN)
    return server


@pytest.mark.parametrize("script, due", [("CRCR", 0), ("RCRCR", 1), ("CRCRRRECR", 2),
                                         ("CCRCRRRECCRR", 1)])
def test_replies_that_were_due_at_a_late_join_are_passed_over(requests, script, due):
    assert fields(requests(join_late(script, due)), "operation", "status", "doubts") == [
        (f"{number}", f"{number}", []) for number in range(script.count("C"))]


def test_a_late_join_on_a_pipeline_that_never_drains_is_in_doubt(requests):
    rows = requests(join_late("CCRCRCCRR", 1))
    assert rows and all("another call" in " ".join(row["doubts"]) for row in rows)


def test_bytes_after_the_last_message_take_turns(requests):
    server, end = serving()
    server.message("control", NO_EXCHANGE, ask(server, end, 100, 8))
    server.message("control", NO_EXCHANGE, server.send("agree", 110, end, 1))
    ask(server, end, 200)
    server.send("reply", 210, end, 40)
    assert fields(requests(server), "protocol", "bytes_in", "doubts") == [(None, 30, [])]


def test_each_request_of_a_pipeline_arrives_with_its_own_send(requests):
    (server, end), client = serving(), Trace(pid=20)
    near = client.connect(5, "127.0.0.1:4000", "127.0.0.1:80")
    for time in (100, 200, 300):
        client.send("ask", time, near, 30)
    read, write = ask(server, end, 900, 90), server.send("reply", 910, end, 120)
    for number in range(3):
        server.message("call", number, read, start=30 * number, size=30)
        server.message("reply", number, write, start=40 * number, size=40)
    assert [row["start_ns"] for row in requests(server, client)] == [100 * US, 200 * US, 300 * US]


def test_a_poll_announces_only_what_is_read_first_after_it(requests):
    server, end = serving()
    server.call("idle", "poll", 50, 100, 0, 1)
    for time in (500, 600):
        ask(server, end, time)
        server.send("reply", time + 10, end, 40)
    assert [row["start_ns"] for row in requests(server)] == [100 * US, 600 * US]


@pytest.mark.parametrize("ready, start", [(1, 500), (2, 100)])
def test_a_poll_announces_no_more_reads_than_it_found_ready(requests, ready, start):
    server, end = attached()
    told, _ = server.pipe(20)
    server.call("idle", "poll", 50, 100, 0, ready)
    server.recv("told", 110, told, 1)
    ask(server, end, 500)
    server.send("reply", 510, end, 40)
    assert [row["start_ns"] for row in requests(server)] == [start * US]


def test_a_request_that_waited_in_its_socket_is_timed_from_the_end_of_the_kernels_tick(requests):
    server, end = serving()
    server.call("idle", "poll", 299 * MS, 299 * MS + 1, 0, 1)
    server.arrival(ask(server, end, 300 * MS), 4 * MS, 8 * MS)
    server.send("reply", 300 * MS + 10, end, 40)
    assert fields(requests(server), "start_ns", "arrival", "doubts") == [
        (8 * MS * US, "kernel", [])]


@pytest.mark.parametrize("earliest, latest, start, margin", [
    (14 * MS, 14 * MS, 14 * MS, 0), (12 * MS, 16 * MS, 16 * MS, 4 * MS),
    (4 * MS, 8 * MS, 10 * MS, 0)])
def test_an_arrival_lies_after_the_reply_before_it_and_states_its_margin(requests, earliest, latest,
                                                                         start, margin):
    server, end = serving()
    ask(server, end, 9 * MS)
    server.send("reply", 10 * MS, end, 40)
    server.arrival(ask(server, end, 20 * MS), earliest, latest)
    server.send("reply", 21 * MS, end, 40)
    assert fields(requests(server)[1:], "start_ns", "margin_ns", "doubts") == [
        (start * US, margin * US, [])]


def test_the_kernels_time_is_no_earliest_time_for_a_call_that_had_another_behind_it(requests):
    server, end = serving()
    ask(server, end, 9 * MS)
    server.send("reply", 10 * MS, end, 40)
    for time in 100 * MS, 100 * MS + 20:
        server.arrival(ask(server, end, time), 42 * MS, 50 * MS)
        server.send("reply", time + 10, end, 40)
    assert fields(requests(server)[1:], "start_ns", "margin_ns") == [
        (50 * MS * US, 40 * MS * US), (50 * MS * US, 8 * MS * US)]


@pytest.mark.parametrize("heard, margin", [(None, 4900), (9000, 4900), (3100, 2000), (1050, 0)])
def test_a_slow_write_may_have_sent_the_reply_at_any_time_until_it_was_read(requests, heard,
                                                                            margin):
    server, end = serving()
    server.arrival(server.recv("read", 500, end, 30), 490, 490)
    server.call("reply", "send", 1000, 6000, end, 40)
    client = Trace(pid=20)
    near = client.connect(5, "127.0.0.1:4000", "127.0.0.1:80")
    client.send("ask", 490, near, 30)
    client.recv("hear", heard or 9000, near, 40)
    found = requests(server, client) if heard else requests(server)
    assert fields(found, "duration_ns", "margin_ns") == [(610 * US, margin * US)]


def test_a_reply_to_a_read_that_an_attach_found_blocked_is_a_request_in_doubt(requests):
    server, end = attached()
    server.found("read", "recv", 10, end)
    server.message("reply", 0, server.send("reply", 500, end, 40), flags=LATE, status="first")
    server.message("call", 0, ask(server, end, 600), flags=LATE)
    server.message("reply", 1, server.send("reply", 610, end, 40), flags=LATE, status="second")
    assert [(row["status"], bool(row["doubts"])) for row in requests(server)] == [
        ("first", True), ("second", False)]


@pytest.mark.parametrize("read_begins, start, is_in_doubt",
                         [(300 * MS - 1, 10, True), (20, 300 * MS, False)])
def test_a_request_that_waited_for_a_worker_is_timed_from_its_accept(requests, read_begins, start,
                                                                     is_in_doubt):
    server, end = serving()
    server.call("work", "recv", read_begins, 300 * MS, end, 30, thread=1)
    server.send("reply", 300 * MS + 10, end, 40, thread=1)
    [request] = requests(server)
    assert (request["start_ns"], bool(request["doubts"])) == (start * US, is_in_doubt)


def test_a_call_that_a_read_cuts_off_is_not_taken_for_one_that_was_answered(requests):
    """Every read ends in the middle of a call, and the first begins with the end of one."""
    server, end = attached()
    reads = [ask(server, end, time, 30) for time in (100, 300, 500)]
    for number, time in enumerate((110, 310, 510)):
        server.message("call", number, *reads[number:number + 2], start=15,
                       size=30 if number < 2 else 15, flags=LATE + " cut" * (number == 2),
                       operation=f"{number}")
        server.message("reply", number, server.send("reply", time, end, 40), flags=LATE,
                       status=f"{number - 1}")
    assert fields(requests(server), "operation", "status") == [("0", "0"), ("1", "1")]


def test_a_call_whose_reply_is_optional_is_one_way_if_it_gets_none(requests):
    server, end = serving()
    for number in range(2):
        server.message("call", number, ask(server, end, 100 + number), flags="reply_optional")
    server.message("reply", 1, server.send("reply", 200, end, 40), status="hit")
    assert fields(requests(server), "one_way", "status") == [(True, None), (False, "hit")]


@pytest.mark.parametrize("is_answered, one_way", [(False, [True, True]), (True, [False])])
def test_unsure_calls_are_one_way_only_if_nothing_is_ever_answered(requests, is_answered, one_way):
    server, end = serving()
    for number in range(2):
        server.message("call", number, ask(server, end, 100 + number), flags="unsure")
    if is_answered:
        server.message("reply", 0, server.send("reply", 200, end, 40), flags="unsure")
    assert [row["one_way"] for row in requests(server)] == one_way


def test_a_kernels_time_does_not_put_a_call_before_the_one_that_it_follows(requests):
    server, end = attached()
    for number, time in enumerate((10 * MS, 12 * MS)):
        read = ask(server, end, time)
        server.message("call", number, read, operation=f"{number}")
        server.message("reply", number, server.send("reply", time + 10, end, 40))
    server.arrival(read, 4 * MS, 8 * MS)
    assert fields(requests(server), "operation") == [("0",), ("1",)]
