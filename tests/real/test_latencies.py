"""Latencies with planted delays, judged by the clients' clocks."""

from real.claims import faults


def test_a_reply_lasts_until_its_late_body(tmp_path):
    assert faults("late-body", tmp_path) == []


def test_the_wait_for_a_free_worker_counts(tmp_path):
    assert faults("busy-worker", tmp_path, clients=3) == []


def test_the_wait_for_a_saturated_event_loop_counts(tmp_path):
    assert faults("saturation", tmp_path, rounds=3) == []


def test_an_upload_after_100_continue_is_one_request(tmp_path):
    assert faults("100-continue", tmp_path) == []
