"""Connections whose addresses are translated, in made-up traces, so that the truth is known."""

import pytest

import harness
from causes.made_up import Trace
from causes.translated import HOUR, INFERRED, SERVICE, Joined, Scene


def pair(skew=0):
    return Trace("a", pid=1), Trace("b", skew, pid=2)


@pytest.mark.parametrize("source, skew", [("kept", 0), ("port", -HOUR), ("port", 700)])
def test_short_connections_that_keep_their_ports_are_all_paired(tmp_path, source, skew):
    scene, ends = Scene(), pair(skew)
    scene.load(lambda: ends, 200, source=source)
    joined = Joined(tmp_path, *ends)
    assert (len(joined.right), joined.wrong, joined.warnings) == (200, set(), "")
    assert all("addresses were translated" in row["because"] for row in joined.reasons)
    assert all(0 <= row["effect_ns"] - row["cause_ns"] < 500_000 for row in joined.reasons)
    assert len(joined.requests) == 200
    assert all(INFERRED in request["doubts"] for request in joined.requests)
    assert not any(node["untraced"] or node["unpaired"] for node in joined.topology["nodes"])
    assert all(edge["inferred"] == edge["messages"] for edge in joined.topology["edges"])


@pytest.mark.parametrize("opened", [True, False])
@pytest.mark.parametrize("source", ["port", "random"])
def test_a_pool_whose_messages_have_one_size_is_paired_by_their_times(tmp_path, source, opened):
    scene, ends = Scene(), pair(HOUR)
    scene.load(lambda: ends, 8, requests=30, source=source, opened=opened)
    joined = Joined(tmp_path, *ends)
    assert (len(joined.right), joined.wrong, joined.inferred) == (240, set(), {True})


def test_a_recording_that_began_later_and_a_drifting_clock_do_not_shift_the_requests(tmp_path):
    scene, ends = Scene(), (Trace("a", pid=1), Trace("b", -HOUR, drift=5e-5, pid=2))
    scene.load(lambda: ends, 4, clients=4, requests=60, opened=False, pause=20_000)
    ends[1].events = [event for event in ends[1].events if event[0] > 300_000]
    joined = Joined(tmp_path, *ends)
    assert not joined.wrong and len(joined.right) == len(joined.requests) > 150


@pytest.mark.parametrize("seed", range(2))
def test_short_connections_with_random_ports_are_paired_only_where_no_other_fits(tmp_path, seed):
    scene, ends = Scene(seed), pair(-HOUR)
    scene.load(lambda: ends, 400, pause=600)
    joined = Joined(tmp_path, *ends)
    assert not joined.wrong and 200 < len(joined.right) < 400
    assert f"{400 - len(joined.right)} connections are left unpaired" in joined.warnings
    assert not any(node["untraced"] for node in joined.topology["nodes"])
    assert all(request["doubts"] for request in joined.requests)


def test_connections_that_a_proxy_reorders_are_not_paired_by_their_order(tmp_path):
    scene, ends, time = Scene(), pair(), 0
    for _ in range(100):
        time += 3000 + scene.delay(1000)
        scene.connect(*ends, time, thread=0, held_up=scene.delay(100))
        scene.connect(*ends, time + 100, thread=1)
    joined = Joined(tmp_path, *ends)
    assert len(joined.right) > 100 and not joined.wrong


def test_a_service_leads_to_several_servers_from_several_clients(tmp_path):
    scene = Scene()
    clients = [Trace(f"c{n}", n * HOUR, pid=n) for n in (1, 2)]
    servers = [Trace(f"s{n}", -n * 5000, pid=n) for n in (3, 4, 5)]
    scene.load(lambda: (scene.random.choice(clients), scene.random.choice(servers)), 240,
               source="port")
    joined = Joined(tmp_path, *clients, *servers)
    assert (len(joined.right), joined.wrong) == (240, set())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("source", ["port", "random"])
def test_untraced_peers_on_both_sides_lead_to_no_false_pair(tmp_path, source, seed):
    scene, (client, server), untraced = Scene(seed), pair(), Trace(pid=2)
    scene.load(lambda: scene.random.choice([(client, server), (client, server), (client, untraced),
                                            (untraced, server)]), 400, source=source, pause=600)
    assert not Joined(tmp_path, client, server).wrong


@pytest.mark.parametrize("requests, connections", [(1, 400), (30, 8)])
@pytest.mark.parametrize("host", ["a", "b"])
def test_tiers_that_only_look_alike_are_not_paired(tmp_path, host, requests, connections):
    scene, client, server, untraced = Scene(), Trace("a", pid=1), Trace(host, pid=2), Trace(pid=3)
    for ends in (client, untraced), (untraced, server):
        scene.load(lambda: ends, connections, requests=requests, networks=(1, 2))
    assert Joined(tmp_path, client, server).reasons == []


def test_one_request_to_a_port_that_is_published_on_loopback_reaches_its_container(tmp_path):
    client, server = Trace("a", pid=1), Trace("a", pid=2)
    Scene().connect(client, server, 1000, dialled="127.0.0.1:8080", networks=(1, 2))
    assert Joined(tmp_path, client, server).right == {0}
    server.host = "b"
    assert Joined(tmp_path, client, server).reasons == []


def test_one_request_is_too_little_to_move_a_clock_unless_the_map_names_its_server(tmp_path):
    ends = pair(HOUR)
    Scene().connect(*ends, 1000)
    assert Joined(tmp_path, *ends).reasons == []
    joined = Joined(tmp_path, *ends, flags=["--address-map", f"{SERVICE}=10.0.0.2:8080"])
    assert (joined.right, joined.inferred) == ({0}, {True})


def test_a_rule_that_gives_all_four_numbers_makes_a_pair_certain(tmp_path):
    scene, ends = Scene(), pair(HOUR)
    scene.load(lambda: ends, 40, source="kept", dialled="10.96.0.1:8080")
    for rules in (["10.96.0.1=10.0.0.2"],
                  ["10.96.0.1:8080=10.0.0.7:80", "10.96.0.1:8080=10.0.0.2:8080"]):
        joined = Joined(tmp_path, *ends, flags=[f"--address-map={rule}" for rule in rules])
        assert (len(joined.right), joined.inferred) == (40, {False})
        assert not any(request["doubts"] for request in joined.requests)
    assert Joined(tmp_path, *ends, flags=["--address-map=10.96.0.1=10.0.0.7"]).reasons == []


def test_conntracks_lines_settle_what_times_cannot(tmp_path):
    def direction(source, target):
        (src, sport), (dst, dport) = source.split(":"), target.split(":")
        return f"src={src} dst={dst} sport={sport} dport={dport}"

    scene, ends = Scene(), pair(HOUR)
    lines = [f"tcp      6 119 TIME_WAIT {direction(*made.sent)} {direction(*made.seen[::-1])} "
             "[ASSURED] mark=0 use=1" for made in scene.load(lambda: ends, 320, clients=32)]
    (tmp_path / "map").write_text("\ufeff# saved on Windows\r\n\r\n" + "\r\n".join([
        *lines, "[fd00::1]:80 = [FD00:0::2]:80  # unused", "fd00::1=fd00::2",
        "icmp     1 29 src=10.0.0.1 dst=10.0.0.2 type=8 code=0 id=1"]))
    joined = Joined(tmp_path, *ends, flags=["--address-map", tmp_path / "map"])
    assert (len(joined.right), joined.inferred, joined.warnings) == (320, {False}, "")


@pytest.mark.parametrize("line, cause", [
    ("web:80=10.0.0.2:80", "give numeric addresses"), ("10.0.0.1:80=", "is not a rule"),
    ("10.0.0.1:80=10.0.0.2:65536", "is not a rule"), ("10.0.0.1:80=10.0.0.2", "on both sides"),
    ("10.0.0.1 10.0.0.2", "is not a rule"),
    ("tcp 6 src=10.0.0.1 dst=10.0.0.2", "lacks an address")])
def test_a_bad_rule_is_refused_with_its_line(tmp_path, line, cause):
    (tmp_path / "map").write_text(f"\n{line}\n")
    said = harness.graphsh("--address-map", tmp_path / "map", status=2).stderr
    assert "map:2: " in said and cause in said


def test_a_folder_stands_for_its_traces_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("no trace\n")
    (tmp_path / ".hidden.heddle").write_text("no trace\n")
    ends = pair()
    Scene().connect(*ends, 1000)
    assert Joined(tmp_path, *ends).right == {0}


def test_a_quiet_stream_that_was_open_before_recording_is_aligned_with_the_busy_ones(tmp_path):
    scene, ends = Scene(), pair(HOUR)
    for thread, requests in enumerate([10, 10, 1]):
        scene.connect(*ends, 1000, requests, "kept", "10.0.0.2:8080", opened=False, thread=thread)
    joined = Joined(tmp_path, *ends)
    assert (len(joined.right), joined.wrong, joined.warnings) == (21, set(), "")
    assert not any(INFERRED in request["doubts"] for request in joined.requests)
