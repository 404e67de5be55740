"""What `requests` and `explain` make of a whole recording."""

from real.claims import faults


def test_four_workers_in_four_traces_have_one_shape(tmp_path):
    assert faults("nginx-workers", tmp_path, rounds=2) == []


def test_overlapping_calls_of_an_unknown_protocol_are_in_doubt_with_advice(tmp_path):
    assert faults("unknown-overlap", tmp_path) == []


def test_start_up_traffic_is_no_request_and_is_not_drawn(tmp_path):
    assert faults("start-up", tmp_path) == []
