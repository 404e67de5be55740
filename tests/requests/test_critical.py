"""Each state of a critical path has its evidence."""

from pathlib import Path

import pytest

import harness
from causes.made_up import ETIMEDOUT, Trace

DELAYS = Path(__file__).parent / "programs/delays.c"
DELAY_NS = 30_000_000
US = 1000
OBJECT = 0x1000


def serving():
    """Thread 0 has read a request at time 100."""
    server = Trace()
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    server.arrival(server.recv("read", 100, end, 30), 100, 100)
    return server, end


def path_of(server, trace, request=0):
    return harness.graphsh_json(server.save(trace), f"critical {request}")[0]


def states(path):
    return [(step["state"], step["duration_ns"] / US) for step in path]


@pytest.fixture
def delayed(program, trace):
    def run(delay, *flags):
        harness.record(trace, program(DELAYS), delay, flags=list(flags))
        return harness.graphsh_json(trace, "critical 1")[0]

    return run


def total_ns(path, state):
    return sum(step["duration_ns"] for step in path if step["state"] == state)


@pytest.mark.parametrize("delay, state", [("sleep", "sleep"), ("hidden", "waiting"),
                                          ("compute", "running"), ("yield", "preempted")])
def test_a_delay_is_given_its_state_by_default(delayed, delay, state):
    path = delayed(delay)
    assert total_ns(path, state) >= 0.9 * DELAY_NS
    assert not any(step["unmeasured"] for step in path)
    if state != "running":
        assert total_ns(path, "running") - sum(step["recorder_ns"] for step in path) < DELAY_NS / 2


def test_a_wait_for_a_rust_mutex_is_a_lock_with_its_holder(program, trace):
    harness.record(trace, program(DELAYS.with_name("held_mutex.rs")), trace.with_name("socket"))
    [path] = harness.graphsh_json(trace, "critical 0")
    [lock] = [step for step in path if step["state"] == "lock"]
    assert lock["holder"] not in (None, lock["thread"])


@pytest.mark.parametrize("flags", [("--sample", "999"), ("--at", "compute")])
def test_samples_or_probes_name_the_function_that_ran(delayed, flags):
    running = [step for step in delayed("compute", *flags) if step["state"] == "running"]
    step = max(running, key=lambda step: step["duration_ns"])
    assert step["function"] == "::compute" and step["program"].startswith("delays")


@pytest.mark.parametrize("blocked, preempted, state, said", [
    (True, False, "waiting", "blocked outside"), (False, True, "preempted", "up to"),
    (True, True, "waiting", "blocked or preempted")])
def test_time_off_the_processor_is_not_running_nor_the_next_locks(trace, blocked, preempted, state,
                                                                  said):
    server, end = serving()
    server.call("free", "lock", 5100, 5100, OBJECT)
    server.cpu_span(100, 5100, off=3000, blocked=blocked, preempted=preempted)
    server.send("reply", 5199, end, 40)
    path = path_of(server, trace)
    assert states(path) == [(state, 3000), ("running", 2100)]
    assert path[0]["detail"].startswith(said) and path[0]["object"] is None


@pytest.mark.parametrize("measures_elsewhere", [False, True])
def test_long_work_that_was_not_measured_may_have_been_blocked(trace, measures_elsewhere):
    server, end = serving()
    server.send("reply", 5100, end, 40)
    if measures_elsewhere:
        server.cpu_span(5101, 6000, off=0)
    [step] = path_of(server, trace)
    assert step["unmeasured"]
    assert "100% running or blocked" in harness.graphsh(trace, "-e", "critical 0").stdout


def test_an_observed_wake_up_leads_to_what_the_waker_did(trace):
    server, end = serving()
    server.call("follow", "futex_wait", 110, 950, OBJECT)
    server.call("lead", "sync", 50, 800, 0, thread=1)
    server.call("lead", "futex_wake", 900, 901, OBJECT, 1, thread=1)
    server.send("reply", 999, end, 40)
    path = path_of(server, trace)
    assert states(path) == [("running", 10), ("disk", 690), ("running", 100), ("waiting", 50),
                            ("running", 50)]
    assert path[1]["function"] == "lead" and path[1]["waiter"] == path[3]["call"]


def test_a_wait_that_timed_out_leads_to_no_other_thread(trace):
    server, end = serving()
    server.call("follow", "futex_wait", 110, 950, OBJECT, ETIMEDOUT)
    server.call("lead", "sync", 50, 800, 0, thread=1)
    server.send("reply", 999, end, 40)
    assert states(path_of(server, trace)) == [("running", 10), ("waiting", 840), ("running", 50)]


@pytest.mark.parametrize("is_taken, waited, state", [
    (True, True, "lock"), (False, True, "waiting"), (True, False, "running")])
def test_a_semaphore_is_a_lock_if_it_waited_for_a_thread_that_took_it(trace, is_taken, waited,
                                                                      state):
    server, end = serving()
    if is_taken:
        server.call("holder", "sem_wait", 50, 50, OBJECT, thread=1)
    server.call("holder", "post", 900, 900, OBJECT, thread=1)
    server.call("waiter", "sem_wait", 110, 910, OBJECT, waited=waited)
    server.send("reply", 999, end, 40)
    assert max(states(path_of(server, trace)), key=lambda step: step[1])[0] == state


def test_a_request_is_not_queued_while_its_thread_sleeps_for_want_of_work(trace):
    server, end = serving()
    other = server.accept(20, "127.0.0.1:80", "127.0.0.1:4001")
    server.call("loop", "poll", 110, 200, 0, 1)
    server.recv("read", 210, other, 30)
    server.send("reply", 220, other, 40)
    server.call("loop", "poll", 230, 9000, 0, 0)
    server.send("timer", 9099, end, 40)
    path = path_of(server, trace)
    assert total_ns(path, "waiting") >= (9000 - 230) * US and total_ns(path, "queued") <= 30 * US


def test_other_work_before_a_later_idle_sleep_does_not_queue_a_request(trace):
    """The polls count as the request's, since it is then the only one open."""
    server, end = serving()
    other = server.accept(20, "127.0.0.1:80", "127.0.0.1:4001")
    for time in range(200, 8000, 1000):
        server.call(server.same_stack("loop"), "poll", time, time + 5, 0, 1)
        server.recv(server.same_stack("read"), time + 10, other, 30)
        server.send(server.same_stack("reply"), time + 990, other, 40)
    server.call(server.same_stack("loop"), "poll", 8200, 10000, 0, 0)
    server.send("timer", 10099, end, 40)
    path = path_of(server, trace)
    assert total_ns(path, "queued") == 0 and total_ns(path, "waiting") >= 9000 * US


@pytest.mark.parametrize("began, state", [(50, "queued"), (120, "sleep")])
def test_a_wakers_job_from_before_the_request_is_other_work(trace, began, state):
    server, end = serving()
    server.call("await", "futex_wait", 110, 950, OBJECT)
    server.call("job", "sleep", began, 800, 0, thread=1)
    server.call("finish", "futex_wake", 900, 901, OBJECT, 1, thread=1)
    server.send("reply", 999, end, 40)
    step = max(path_of(server, trace), key=lambda step: step["duration_ns"])
    assert step["state"] == state and "job" in step["detail"]


def test_a_waker_is_not_taken_to_have_run_since_an_attach_found_it_blocked(trace):
    server, end = serving()
    server.found("idle", "cond_wait", 20, 0, thread=1)
    server.call("await", "futex_wait", 110, 9050, OBJECT)
    server.call("finish", "futex_wake", 9000, 9001, OBJECT, 1, thread=1)
    server.send("reply", 9099, end, 40)
    assert total_ns(path_of(server, trace), "running") < 100 * US


def test_a_woken_thread_that_does_not_run_is_preempted(trace):
    server, end = serving()
    server.call("await", "futex_wait", 110, 5901, OBJECT)
    server.call("finish", "futex_wake", 900, 901, OBJECT, 1, thread=1)
    server.send("reply", 5999, end, 40)
    assert ("preempted", 5000) in states(path_of(server, trace))


def test_a_queued_step_names_the_request_and_the_call_that_it_was_behind(trace):
    server, end = serving()
    other = server.accept(20, "127.0.0.1:80", "127.0.0.1:4001")
    server.call("save", "sync", 110, 8990, 0)
    server.send("reply", 9000, end, 40)
    server.arrival(server.recv("read", 9010, other, 30), 1000, 1000)
    server.send("reply", 9020, other, 40)
    step = path_of(server, trace, 1)[0]
    assert step["state"] == "queued" and "under save (request 0)" in step["detail"]


def test_the_client_of_a_connection_that_an_attach_found_is_no_backend(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:40000")
    server.arrival(server.recv("read", 5000, end, 30), 100, 100)
    server.send("reply", 5010, end, 40)
    step = path_of(server, trace)[0]
    assert step["state"] == "waiting" and step["backend"] is None


def test_an_unread_request_is_charged_with_the_stalls_of_the_thread_that_polls(trace):
    server = Trace()
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    server.call("dispatch", "lock", 150, 150, OBJECT, thread=1)
    server.stall(200, 4200, thread=1)
    server.arrival(server.recv("read", 5000, end, 30), 100, 100)
    server.send("reply", 5010, end, 40)
    assert path_of(server, trace)[0]["recorder_ns"] == 4000 * US


@pytest.mark.parametrize("is_busy, state", [(True, "queued"), (False, "preempted")])
def test_an_unread_request_is_queued_only_behind_other_work(trace, is_busy, state):
    server, end = serving()
    other = server.accept(20, "127.0.0.1:80", "127.0.0.1:4001")
    server.send("reply", 9000 if is_busy else 110, end, 40)
    read = server.call("read", "recv", 9009 if is_busy else 120, 9010, other, 30)
    server.arrival(read, 1000, 1000)
    server.send("reply", 9020, other, 40)
    longest = max(states(path_of(server, trace, 1)), key=lambda step: step[1])
    assert longest[0] == state and longest[1] >= 8000


def test_a_poll_for_an_untraced_backends_reply_names_its_address(trace):
    server, end = serving()
    backend = server.connect(20, "127.0.0.1:5000", "127.0.0.1:90")
    server.send("ask", 102, backend, 5)
    server.call("await", "poll", 110, 900, 0, 1)
    server.recv("answer", 910, backend, 5)
    server.send("reply", 920, end, 40)
    assert [step["backend"] for step in path_of(server, trace)
            if step["state"] == "waiting"] == ["127.0.0.1:90"]


@pytest.mark.parametrize("waker_did, backend", [("poll", "127.0.0.1:90"), ("sleep", None)])
def test_a_wait_that_a_poller_ends_before_a_backends_reply_is_for_that_reply(trace, waker_did,
                                                                             backend):
    server, end = serving()
    asked = server.connect(20, "127.0.0.1:5000", "127.0.0.1:90")
    server.send("ask", 102, asked, 5)
    server.call("await", "futex_wait", 110, 905, OBJECT)
    server.call("watch", waker_did, 105, 300, 0, 1, thread=1)
    server.call("watch", waker_did, 301, 890, 0, 1, thread=1)
    server.call("announce", "futex_wake", 900, 901, OBJECT, 1, thread=1)
    server.recv("answer", 910, asked, 5)
    server.send("reply", 920, end, 40)
    step = max(path_of(server, trace), key=lambda step: step["duration_ns"])
    assert (step["backend"], step["duration_ns"] / US) == (backend, 780 if backend else 589)


def test_a_condition_that_is_awaited_from_many_places_is_a_lock_and_no_queue(trace):
    """As with Python's GIL, a thread with no request takes it from one that has, and gives it
    back."""
    server = Trace()
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    mutex = OBJECT + 8

    def pass_turn(time, giver, taker, place):
        def call(name, start, stop, on, thread, **more):
            server.call(server.same_stack(f"{place} {thread}", name), name, time + start,
                        time + stop, on, thread=thread, **more)

        call("lock", 0, 0, mutex, taker)
        call("cond_wait", 1, 8, OBJECT, taker, argument=mutex)
        call("lock", 3, 3, mutex, giver)
        call("signal", 4, 4, OBJECT, giver)
        call("unlock", 5, 5, mutex, giver)
        call("unlock", 9, 9, mutex, taker)

    for number in range(6):
        time, place = 1000 * (number + 1), number % 3
        pass_turn(time - 100, 0, 1, place)
        server.recv(server.same_stack("read"), time, end, 30)
        pass_turn(time + 10, 0, 1, place)
        pass_turn(time + 30, 1, 0, place)
        server.send(server.same_stack("reply"), time + 100, end, 40)
    requests = harness.graphsh_json(server.save(trace), "requests")[0]
    assert [request["threads"] for request in requests] == [1] * 6


def test_work_that_an_attach_came_upon_is_not_taken_to_precede_every_read(trace):
    server = Trace()
    one, other = (server.descriptor("tcp", "127.0.0.1:80", f"127.0.0.1:{port}")
                  for port in (40000, 40001))
    read, nap = server.same_stack("serve", "read"), server.same_stack("serve", "nap")
    server.found("loop", "poll", 5, 0)
    server.call(nap, "sleep", 10, 90, 0)
    server.recv(read, 100, one, 30)
    server.call(nap, "sleep", 110, 900, 0)
    server.recv(read, 910, other, 30)
    server.send("reply", 920, other, 40)
    server.send("reply", 930, one, 40)
    assert total_ns(path_of(server, trace), "sleep") == 790 * US


@pytest.mark.parametrize("blocked, state", [(False, "queued"), (True, "waiting")])
def test_an_unread_request_is_queued_while_its_thread_runs_for_no_request(trace, blocked, state):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    server.call("loop", "poll", 10, 50, 0, 0)
    server.cpu_span(50, 5000, off=4900 * blocked, blocked=blocked)
    server.call("loop", "poll", 5000, 5005, 0, 1)
    server.arrival(server.recv("read", 5010, end, 30), 1000, 1000)
    server.send("reply", 5020, end, 40)
    first, duration = states(path_of(server, trace))[0]
    assert first == state and duration >= 4000


def test_a_threads_way_from_its_poll_to_the_read_is_no_other_work(trace):
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:4000")
    server.call("loop", "poll", 10, 1005, 0, 1)
    server.arrival(server.recv("read", 1800, end, 30), 1000, 1000)
    server.send("reply", 1820, end, 40)
    assert total_ns(path_of(server, trace), "queued") == 0


def test_a_request_whose_hand_off_is_in_doubt_is_not_said_to_have_been_queued(trace):
    """It may have been with a third thread while its writer served the other."""
    server, end = serving()
    other = server.accept(20, "127.0.0.1:80", "127.0.0.1:4001")
    server.recv("read", 110, other, 30, thread=1)
    server.call("job", "sleep", 120, 900, 0, thread=1)
    server.send("reply", 910, other, 40, thread=1)
    server.send("answer", 920, end, 40, thread=1)
    step = max(path_of(server, trace), key=lambda step: step["duration_ns"])
    assert step["state"] == "waiting" and "in work that is not shown" in step["detail"]
    said = harness.graphsh(trace, "-e", f"explain {trace.with_suffix('.svg')} 0").stderr
    assert "queued" not in said and "which work was this request's is in doubt" in said
