"""Latencies with planted delays, judged by the clients' clocks."""

import pytest

from real.claims import faults


def test_a_reply_lasts_until_its_late_body(tmp_path):
    assert faults("late-body", tmp_path) == []


def test_the_wait_for_a_free_worker_counts(tmp_path):
    assert faults("busy-worker", tmp_path, clients=3) == []


def test_the_wait_for_a_saturated_event_loop_counts(tmp_path):
    assert faults("saturation", tmp_path, rounds=3) == []


def test_an_upload_after_100_continue_is_one_request(tmp_path):
    assert faults("100-continue", tmp_path) == []


@pytest.mark.parametrize("attach", [False, True], ids=["record", "attach"])
def test_a_reply_through_stdio_is_found_with_its_true_latency(attach, tmp_path):
    # An attach finds each connection's first read blocked, which is one request in five.
    assert faults("stdio", tmp_path, attach, most_doubted=0.2 if attach else 0) == []
