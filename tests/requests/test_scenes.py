"""What a request is, and where its time went, in conversations that are known by construction."""

from pathlib import Path

import pytest

import harness
from following import Followed

SCENES = Path(__file__).parent / "programs/scenes.c"
PAUSE_NS = 30_000_000


@pytest.fixture
def play(program, trace):
    def run(scene):
        harness.record(trace, program(SCENES), scene)
        return harness.graphsh_json(trace, "requests")[0]

    return run


def sizes(requests):
    return [(request["bytes_in"], request["bytes_out"]) for request in requests]


@pytest.mark.parametrize("scene", ["tcp", "socketpair"])
def test_a_request_is_listed_once_and_followed_from_the_clients_send(play, trace, scene):
    [request] = play(scene)
    assert sizes([request]) == [(10, 20)] and request["threads"] == 1
    followed = Followed([trace], request)
    assert followed.link_names() == [("::write", "::recv")] * 2
    assert "::work" in followed.names
    assert not {"::pthread_create", "::accept", "::pthread_join"} & set(followed.names)


def test_a_first_request_waits_for_its_stacks_to_be_learned_and_says_so(play):
    [request] = play("tcp")
    assert 0 < request["recorder_ns"] < request["duration_ns"]


def test_pieces_add_up_and_greetings_peeks_and_unanswered_bytes_do_not_count(play):
    assert sizes(play("pieces")) == [(10, 20)]


def test_each_sender_of_datagrams_has_requests_of_its_own(play):
    assert sizes(play("datagrams")) == [(1, 11), (2, 12)]


def test_a_request_is_followed_into_a_forked_child(play, trace):
    [request] = play("fork")
    assert sizes([request]) == [(10, 20)] and request["threads"] == 2
    followed = Followed([trace], request)
    assert ("::fork", "::__libc_start_main") in followed.link_names()
    assert "::work" in followed.names


def test_a_thread_that_the_server_waits_for_is_part_of_the_request(play, trace):
    [request] = play("helper")
    assert request["threads"] == 2
    followed = Followed([trace], request)
    assert ("::pthread_create", "::pthread_start_thread") in followed.link_names()
    assert "::work" in followed.names


def test_a_hand_off_that_leaves_no_trace_is_drawn_as_inferred(play, trace, tmp_path):
    [request] = play("mailbox")
    assert ("::recv", "::pthread_mutex_lock") in Followed([trace], request).link_names()
    harness.graphsh(trace, "-e", f"follow 0 R; render R {tmp_path}/r.dot")
    assert "dashed" in (tmp_path / "r.dot").read_text()


def test_a_request_that_comes_before_any_worker_has_polled_is_followed_through_one(play, trace):
    [request] = play("polling")
    assert request["threads"] == 3 and "::work" in Followed([trace], request).names


def test_the_critical_path_names_the_lock_and_its_holder(play, trace):
    [request] = play("lock")
    followed = Followed([trace], request)
    [wait] = [segment for segment in followed.path if segment["state"] == "lock"]
    [[holder]] = harness.graphsh_json(trace, "put hold H; list H")
    assert wait["duration_ns"] >= PAUSE_NS and wait["holder"] == holder["thread"]
    assert wait["object"] == "contended" and "held by ::hold" in wait["detail"]
    assert "::hold" not in followed.names


def test_a_sync_is_a_wait_on_the_critical_path(program, trace):
    harness.record(trace, program(SCENES), "sync")
    [[request]] = harness.graphsh_json(trace, "requests")
    [sync_ns] = [call["end_ns"] - call["start_ns"] for call in harness.calls(trace)
                 if call["name"] == "::fdatasync"]
    waited = [segment["duration_ns"] for segment in Followed([trace], request).path
              if segment["state"] == "disk" and "fdatasync" in segment["detail"]]
    # Where /tmp is in memory, the call may be too short to have slept.
    assert waited == ([sync_ns] if sync_ns >= 2000 else [])


def test_a_pipe_carries_no_request_and_the_commands_say_so(play, trace):
    assert play("pipe") == []
    for command in ("follow 0 R", "critical 0"):
        assert "there is no request: " in harness.graphsh(trace, "-e", command, status=2).stderr


def test_follow_replaces_its_variable_unless_the_id_is_wrong(play, trace):
    play("tcp")
    first, second = harness.graphsh_json(trace, "follow 0 R; count R; follow 0 G; count G")
    assert first == second
    result = harness.graphsh(trace, "-e", "follow 1 G", status=2)
    assert "there is no request 1; the last is 0" in result.stderr
