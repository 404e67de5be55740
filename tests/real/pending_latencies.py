"""Replies through stdio, which have no status and are timed only up to their read."""

from real.claims import faults


def test_a_reply_through_stdio_is_found_with_its_true_latency(tmp_path):
    assert faults("stdio", tmp_path) == []
