"""Races, losses and late starts, in traces that are written call by call."""

import pytest

import harness
from causes.made_up import EAGAIN, ETIMEDOUT, Loaded, Trace

CLIENT, SERVER = "127.0.0.1:4000", "127.0.0.1:80"
CONDITION, MUTEX = 0x1000, 0x2000


@pytest.fixture
def t():
    return Trace()


@pytest.fixture
def links(tmp_path, t):
    return lambda *others: Loaded(tmp_path, t, *others).links


def wait(t, label, start, end, thread, result=0):
    t.call(label, "cond_wait", start, end, CONDITION, result, thread=thread, argument=MUTEX)


def signal(t, label, time, name="signal"):
    t.call("", "lock", time - 1, time - 1, MUTEX)
    t.call(label, name, time, time, CONDITION)
    t.call("", "unlock", time + 1, time + 1, MUTEX)


def test_waiters_that_return_one_signal_at_a_time_are_observed(t, links):
    wait(t, "a", 10, 70, 1)
    wait(t, "b", 20, 40, 2)
    signal(t, "first", 30)
    signal(t, "second", 60)
    assert links() == {"b": "first", "a": "second"}


def test_two_signals_for_two_waiters_are_inferred(t, links):
    wait(t, "a", 10, 60, 1)
    wait(t, "b", 20, 70, 2)
    signal(t, "first", 30)
    signal(t, "second", 40)
    assert links() == {"a": "first?", "b": "second?"}


def test_a_lone_waiter_is_woken_by_the_first_of_two_signals(t, links):
    signal(t, "unheard", 5)
    wait(t, "a", 10, 60, 1)
    signal(t, "first", 30)
    signal(t, "second", 40)
    wait(t, "spurious", 70, 80, 1)
    assert links() == {"a": "first"}


def test_a_wait_that_times_out_leaves_the_signal_to_another(t, links):
    wait(t, "timeout", 10, 40, 1, ETIMEDOUT)
    wait(t, "a", 20, 50, 2)
    signal(t, "only", 30)
    assert links() == {"a": "only"}


def test_one_signal_for_two_returns_is_in_doubt(t, links):
    wait(t, "a", 10, 40, 1)
    wait(t, "b", 20, 50, 2)
    signal(t, "only", 30)
    assert links() == {"a": "only?"}


def test_a_signal_without_the_mutex_may_have_come_too_early(t, links):
    wait(t, "a", 10, 900, 1)
    t.call("early", "signal", 11, 11, CONDITION)
    signal(t, "real", 890)
    assert links() == {"a": "real?"}


def test_a_wait_across_lost_events_is_inferred(t, links):
    wait(t, "a", 10, 60, 1)
    t.lose(15, 20)
    signal(t, "seen", 30)
    assert links() == {"a": "seen?"}


def test_a_futex_wake_serves_as_many_as_it_woke(t, links):
    for thread in (1, 2, 3):
        t.call(f"w{thread}", "futex_wait", thread, 40 * thread, CONDITION, thread=thread)
    t.call("nobody", "futex_wake", 10, 11, CONDITION, 0)
    t.call("two", "futex_wake", 20, 21, CONDITION, 2)
    t.call("one", "futex_wake", 100, 101, CONDITION, 1)
    assert links() == {"w1": "two", "w2": "two", "w3": "one"}


def test_a_semaphore_that_was_not_empty_is_paired_by_order(t, links):
    t.call("early", "post", 1, 1, CONDITION)
    t.call("free", "sem_wait", 5, 6, CONDITION, thread=1)
    t.call("blocked", "sem_wait", 10, 30, CONDITION, thread=1, waited=True)
    t.call("late", "post", 20, 20, CONDITION)
    assert links() == {"free": "early?", "blocked": "late"}


def test_a_lock_waits_for_the_thread_that_got_in_before_it(t, links):
    t.call("", "lock", 1, 1, MUTEX)
    t.call("slow", "lock", 5, 50, MUTEX, thread=1, waited=True)
    t.call("first", "unlock", 10, 10, MUTEX)
    t.call("barger", "lock", 11, 11, MUTEX, thread=2)
    t.call("second", "unlock", 40, 40, MUTEX, thread=2)
    assert links() == {"slow": "second"}


def test_a_lock_that_another_process_held_is_not_blamed_on_an_old_unlock(t, links):
    t.call("old", "unlock", 2, 2, MUTEX)
    t.call("", "signal", 3, 3, CONDITION)
    t.call("slow", "lock", 10, 50, MUTEX, thread=1, waited=True)
    assert links() == {}


def test_a_pair_of_ports_that_is_used_again_is_another_connection(t, links):
    server = Trace(pid=20)
    t.send("unserved", 12, t.connect(10, CLIENT, SERVER), 5)
    for time in (100, 200):
        t.send(f"w{time}", time + 5, t.connect(time, CLIENT, SERVER), 9)
        server.recv(f"r{time}", time + 9, server.accept(time + 3, SERVER, CLIENT), 4)
    assert links(server) == {"r100": "w100", "r200": "w200"}


def test_a_stream_that_was_open_before_recording_is_inferred(t, links):
    server = Trace(pid=20)
    out, into = t.descriptor("tcp", CLIENT, SERVER), server.descriptor("tcp", SERVER, CLIENT)
    for time in (10, 20, 30, 40):
        t.send(f"w{time}", time, out, 8)
    for time in (30, 40):
        server.recv(f"head{time}", time + 3, into, 3)
        server.recv(f"body{time}", time + 6, into, 5)
    assert links(server) == {"head30": "w30?", "body30": "w30?", "head40": "w40?", "body40": "w40?"}


def test_a_read_that_outlasts_the_recording_does_not_shift_those_before_it(t, links):
    out, into = t.descriptor("tcp", SERVER, CLIENT), t.descriptor("tcp", CLIENT, SERVER)
    for time in (10, 20, 30):
        t.send(f"w{time}", time, out, 8)
    for time in (20, 30):
        t.recv(f"r{time}", time + 3, into, 8, thread=1)
    t.call("", "recv", 40, 90, into, 8, thread=1)
    assert links() == {"r20": "w20?", "r30": "w30?"}


def test_a_semaphore_that_blocks_has_no_earlier_post_left(t, links):
    t.call("stale", "post", 1, 1, MUTEX)
    t.call("", "lock", 2, 2, CONDITION)
    t.call("blocked", "sem_wait", 10, 21, MUTEX, thread=1, waited=True)
    t.call("fresh", "post", 20, 20, MUTEX)
    assert links() == {"blocked": "fresh"}


def test_doubt_about_two_wake_ups_ends_once_both_are_used(t, links):
    for thread, (label, end) in enumerate([("a", 22), ("b", 23), ("last", 41)], 1):
        t.call(label, "futex_wait", thread, end, MUTEX, thread=thread)
    for time in (10, 20, 40):
        t.call(f"w{time}", "futex_wake", time, time + 1, MUTEX, 1)
    assert links() == {"a": "w10?", "b": "w20?", "last": "w40"}


@pytest.mark.parametrize("lost", ["write", "read"])
def test_offsets_hold_up_to_a_gap_and_are_found_again_after_it(t, links, lost):
    into, out = t.pipe(1)
    for time in (10, 20, 30, 40):
        if (time, lost) != (20, "write"):
            t.send(f"w{time}", time, out, 8)
        if (time, lost) != (20, "read"):
            t.recv(f"r{time}", time + 5, into, 8, thread=1)
    t.lose(19, 26)
    assert links() == {"r10": "w10", "r30": "w30?", "r40": "w40?"}


def test_an_untraced_writer_puts_the_whole_stream_in_doubt(t, links):
    into, out = t.pipe(1)
    t.send("w1", 10, out, 8)
    t.recv("r1", 15, into, 8)
    t.recv("foreign", 25, into, 8)
    t.send("w2", 30, out, 8)
    t.recv("r2", 35, into, 8)
    assert links() == {"r1": "w1?", "r2": "w2?"}


def test_an_untraced_reader_shows_when_the_pipe_is_empty_too_soon(t, links):
    into, out = t.pipe(1)
    t.send("stolen", 10, out, 8)
    t.recv("empty", 20, into, EAGAIN)
    t.send("w", 30, out, 8)
    t.recv("r", 35, into, 8)
    assert links() == {"r": "w?"}


def test_a_write_that_never_returned_still_delivers(t, links):
    into, out = t.pipe(1)
    t.call("stuck", "send", 10, None, out)
    t.recv("r", 20, into, 4096, thread=1)
    assert links() == {"r": "stuck"}


def test_overlapping_writes_are_inferred_and_later_ones_are_not(t, links):
    into, out = t.pipe(1)
    t.call("a", "send", 10, 20, out, 4, thread=1)
    t.call("b", "send", 12, 22, out, 4, thread=2)
    t.send("c", 30, out, 4, thread=1)
    for index in range(3):
        t.recv(f"r{index}", 40 + 5 * index, into, 4)
    assert links() == {"r0": "a?", "r1": "b?", "r2": "c"}


def test_blocked_readers_are_in_order_if_each_empties_the_pipe(t, links):
    into, out = t.pipe(1)
    t.call("a", "recv", 5, 35, into, 4, thread=1)
    t.call("b", "recv", 6, 15, into, 4, thread=2)
    t.send("first", 10, out, 4)
    t.send("second", 30, out, 4)
    assert links() == {"b": "first", "a": "second"}


def test_unix_clients_that_closed_before_their_accepts_go_by_order(t, links):
    server = Trace(pid=20)
    for index in range(2):
        t.send(f"w{index}", 13 + 10 * index, t.connect(10 + 10 * index, "", "/s", "unix_stream"), 4)
        end = server.accept(50 + 10 * index, "/s", "", "unix_stream", peer_pid=t.pid)
        server.recv(f"r{index}", 55 + 10 * index, end, 4)
    assert links(server) == {"r0": "w0?", "r1": "w1?"}


def test_a_lost_datagram_does_not_shift_the_rest(t, links):
    out, into = t.connect(1, CLIENT, SERVER, "udp"), t.open(3, "udp", "0.0.0.0:80")
    for time in (100, 200, 300):
        t.send(f"w{time}", time, out, 8)
    t.call("r200", "recv", 150, 205, into, 8, thread=1, output=t.address(CLIENT))
    t.call("r300", "recv", 210, 305, into, 8, thread=1, output=t.address(CLIENT))
    assert links() == {"r200": "w200?", "r300": "w300?"}


def test_datagrams_that_cannot_be_lost_change_places_only_if_they_raced(t, links):
    into, out = t.open(1, "unix_datagram", "/log"), t.connect(3, "", "/log", "unix_datagram")
    t.call("overtaken", "send", 10, 20, out, 8, thread=1)
    for label, time, size in [("racing", 12, 16), ("long", 30, 16), ("short", 40, 8),
                              ("late", 198, 8)]:
        t.send(label, time, out, size, thread=2)
    for label, time, size in [("r1", 50, 16), ("r2", 60, 8), ("truncating", 70, 8)]:
        t.recv(label, time, into, size)
    t.call("slow", "recv", 80, 200, into, 8)
    t.recv("last", 210, into, 8)
    found = links()
    assert {found.pop("slow"), found.pop("last")} == {"short?", "late?"}
    assert found == {"r1": "racing?", "r2": "overtaken?", "truncating": "long?"}


def test_datagrams_from_two_senders_keep_their_own_order(t, links):
    into, other = t.open(1, "udp", SERVER), "127.0.0.1:4001"
    t.send("a", 10, t.connect(3, CLIENT, SERVER, "udp"), 8)
    t.send("b", 20, t.connect(5, other, SERVER, "udp"), 8)
    t.recv("from_b", 30, into, 8, output=t.address(other))
    t.recv("from_a", 40, into, 8, output=t.address(CLIENT))
    assert links() == {"from_a": "a", "from_b": "b"}


def test_an_eventfd_write_that_races_a_read_goes_to_the_read_that_needs_it(t, links):
    counter = t.open(1, "eventfd")
    t.send("first", 10, counter, 8)
    t.call("r1", "recv", 20, 30, counter, 8, thread=1)
    t.send("racing", 25, counter, 8)
    t.recv("r2", 40, counter, 8, thread=1)
    t.send("calm", 50, counter, 8)
    t.recv("r3", 60, counter, 8, thread=1)
    assert links() == {"r1": "first", "r2": "racing", "r3": "calm"}


def test_an_eventfd_in_semaphore_mode_gives_each_read_one_write(t, links):
    counter = t.open(1, "eventfd")
    for index in range(3):
        t.send(f"w{index}", 10 + 5 * index, counter, 8)
        t.recv(f"r{index}", 50 + 5 * index, counter, 8)
    assert links() == {"r0": "w0?", "r1": "w1?", "r2": "w2?"}


def test_only_an_inferred_link_is_drawn_dashed(t, tmp_path):
    into, out = t.pipe(1)
    t.send("w", 10, out, 4)
    t.recv("r", 20, into, 4, thread=1)
    t.call("p", "post", 30, 30, CONDITION)
    t.call("s", "sem_wait", 40, 41, CONDITION, thread=1)
    trace, dot = t.save(tmp_path / "t.heddle"), tmp_path / "t.dot"
    for command, dashed in [("fuse send recv G", False), ("fuse post sem_wait G", True)]:
        result = harness.graphsh(trace, "-e", f"{command}; render G {dot}")
        assert "1 linked" in result.stderr
        assert ("dashed" in dot.read_text()) == ("inferred" in dot.read_text()) == dashed


def test_why_explains_a_link_by_order_from_a_member_below_it():
    log = harness.ROOT / "tests/data/two-threads.gdb.txt"
    script = "fuse pthread_create* pthread_start_thread* G; list G; absPatern pthread_start* G"
    members, reasons = harness.graphsh_json(log, f"{script}; why *")
    linked = {(row["id"], row["caller"]) for row in members if row["linked"]}
    assert linked and {(row["effect"], row["cause"]) for row in reasons} == linked
    assert {(row["kind"], row["inferred"], row["cause_ns"]) for row in reasons} == {
        ("order", True, None)}


@pytest.mark.parametrize("name, said", [("sem_wait", "timed out"), ("post", "name the effect")])
def test_why_asks_for_a_wait_only_if_none_was_named(trace, name, said):
    process = Trace()
    process.call("alone", name, 10, 20, 0x1000)
    note = harness.graphsh(process.save(trace), "-e", f"why {name}").stderr
    assert said in note and ("name the effect" in note) == (name == "post")
