"""Traces from several hosts, whose clocks are wrong by known amounts."""

import random

import pytest

from causes.made_up import Loaded, Trace

TRANSIT = 50


def converse(client, server, times, tag="", opened=True, addresses=None, networks=(0, 0)):
    """A request at each time, and its reply. Returns the true links."""
    near, far = addresses or (f"10.0.0.{client.pid}:4000", f"10.0.0.{server.pid}:80")
    here, there = ({"network": network} for network in networks)
    out = (client.connect(1, near, far, **here) if opened
           else client.descriptor("tcp", near, far, **here))
    into = (server.accept(1 + TRANSIT, far, near, **there) if opened
            else server.descriptor("tcp", far, near, **there))
    truth = {}
    for time in times:
        client.send(f"ask{tag}{time}", time, out, 20)
        server.recv(f"hear{tag}{time}", time + TRANSIT, into, 20)
        server.send(f"reply{tag}{time}", time + TRANSIT + 10, into, 8)
        client.recv(f"learn{tag}{time}", time + 2 * TRANSIT + 10, out, 8)
        truth |= {f"hear{tag}{time}": f"ask{tag}{time}", f"learn{tag}{time}": f"reply{tag}{time}"}
    return truth


def transits(loaded):
    return [row["effect_ns"] - row["cause_ns"] for row in loaded.reasons.values()]


@pytest.mark.parametrize("skew", [-3_600_000_000, -700, 700, 3_600_000_000])
def test_a_wrong_clock_is_put_right(tmp_path, skew):
    client, server = Trace("a", pid=1), Trace("b", skew, pid=2)
    truth = converse(client, server, [1000, 2000])
    loaded = Loaded(tmp_path, client, server)
    assert loaded.links == truth and loaded.warnings == ""
    assert transits(loaded) == [1000 * TRANSIT] * 4
    assert loaded.order == [f"{step}{time}" for time in (1000, 2000)
                            for step in ("ask", "hear", "reply", "learn")]


def test_a_wall_clock_that_no_message_contradicts_is_kept(tmp_path):
    client, server = Trace("a", pid=1), Trace("b", 20, pid=2)
    converse(client, server, [1000])
    assert transits(Loaded(tmp_path, client, server)) == [70_000, 30_000]


def test_hosts_are_aligned_by_way_of_one_that_is_loaded_last(tmp_path):
    front, back, middle = Trace("a", pid=1), Trace("b", -9000, pid=2), Trace("c", 5000, pid=3)
    truth = converse(front, middle, [1000], "x") | converse(middle, back, [2000], "y")
    loaded = Loaded(tmp_path, front, back, middle)
    assert loaded.links == truth and transits(loaded) == [1000 * TRANSIT] * 4


def test_traces_of_one_host_move_together(tmp_path):
    client, server, quiet = Trace("a", pid=1), Trace("b", 9000, pid=2), Trace("b", -7777, pid=3)
    converse(client, server, [1000])
    quiet.call("between", "unlock", 1055, 1055, 0x1000)
    order = Loaded(tmp_path, client, server, quiet).order
    assert order[1:4] == ["hear1000", "between", "reply1000"]


def test_drift_that_no_offset_fits_is_reported_with_its_size(tmp_path):
    client, server = Trace("a", pid=1), Trace("b", drift=1e-4, pid=2)
    truth = converse(client, server, [1000, 10_001_000])
    loaded = Loaded(tmp_path, client, server)
    assert loaded.links == truth
    # The server gains 1 ms, half of which falls to either end, less the 0.05 ms of transit.
    assert "clocks drift" in loaded.warnings and "0.450 ms" in loaded.warnings
    assert min(transits(loaded)) == pytest.approx(-450_000, abs=200)


@pytest.mark.parametrize("addresses, networks, is_paired", [
    (("127.0.0.1:4000", "127.0.0.1:80"), (1, 1), True),
    (("127.0.0.1:4000", "127.0.0.1:80"), (1, 2), False),
    (("127.0.0.1:4000", "127.0.0.1:80"), (1, 0), True),
    (("172.17.0.2:4000", "172.17.0.2:80"), (1, 2), False),
    (("172.17.0.2:4000", "172.17.0.3:80"), (1, 2), True)])
def test_only_a_connection_that_can_leave_its_namespace_is_paired_with_another(
        tmp_path, addresses, networks, is_paired):
    client, server = Trace("a", pid=1), Trace("a", pid=2)
    truth = converse(client, server, [1000], addresses=addresses, networks=networks)
    assert Loaded(tmp_path, client, server).links == (truth if is_paired else {})


@pytest.mark.parametrize("addresses", [("127.0.0.1:4000", "127.0.0.1:80"),
                                       ("[::1]:4000", "[::1]:80"),
                                       ("172.17.0.2:4000", "172.17.0.2:80")])
def test_a_connection_within_a_host_is_never_paired_with_another_host(tmp_path, addresses):
    client, server = Trace("a"), Trace("b")
    truth = converse(client, server, [1000], addresses=addresses)
    assert Loaded(tmp_path, client, server).links == {}
    server.host = "a"
    assert Loaded(tmp_path, client, server).links == truth


def test_equal_inodes_on_two_hosts_are_different_pipes(tmp_path):
    one, two = Trace("a"), Trace("b")
    one.send("w", 10, one.descriptor("pipe", identity=7), 4)
    two.recv("r", 20, two.descriptor("pipe", identity=7), 4)
    assert Loaded(tmp_path, one, two).links == {}


def test_datagrams_align_clocks_too(tmp_path):
    client, server = Trace("a"), Trace("b", -5000)
    client.send("w", 100, client.connect(1, "10.0.0.1:4000", "10.0.0.2:53", "udp"), 30)
    server.recv("r", 150, server.open(1, "udp", "0.0.0.0:53"), 30,
                output=server.address("10.0.0.1:4000"))
    loaded = Loaded(tmp_path, client, server)
    assert loaded.links == {"r": "w"} and transits(loaded)[0] >= 0


@pytest.mark.parametrize("skew", [-40_000, 2500])
@pytest.mark.parametrize("late", [0, 1])
def test_a_stream_opened_before_recording_is_matched_by_its_timing(tmp_path, skew, late):
    traces = [Trace("a", pid=1), Trace("b", skew, pid=2)]
    times = sorted(200 * slot for slot in random.Random(1).sample(range(1, 400), 60))
    truth = converse(*traces, times, opened=False)
    traces[late].events = [event for event in traces[late].events if event[0] > times[9] + 150]
    loaded = Loaded(tmp_path, *traces)
    assert loaded.links == {read: f"{write}?" for read, write in list(truth.items())[20:]}
    assert set(transits(loaded)) == {1000 * TRANSIT} and loaded.warnings == ""


def test_even_intervals_show_nothing_and_the_user_is_told(tmp_path):
    client, server = Trace("a", pid=1), Trace("b", 2500, pid=2)
    converse(client, server, range(1000, 60_000, 1000), opened=False)
    loaded = Loaded(tmp_path, client, server)
    assert "no message between a and b is certain" in loaded.warnings
    assert {row["inferred"] for row in loaded.reasons.values()} == {True}
