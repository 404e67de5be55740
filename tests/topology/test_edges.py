"""Every message and byte is on one edge, once."""

import collections
import random
import xml.etree.ElementTree as ET

import pytest

import harness
from causes.made_up import Trace
from topology.maps import fit, topology
from viz.pictures import SVG, Svg, draw

SINK = "/bin/dd of=/dev/null status=none"  # calls read itself


def test_a_send_that_two_nodes_read_is_one_message_and_shares_its_bytes(scene):
    found = topology(scene("pieces", 1))
    assert found.traffic == {("scenes", "head_reader"): (1, 30), ("scenes", "tail_reader"): (0, 70)}
    assert found.edges["scenes", "tail_reader"]["unread_bytes"] == 20


def test_datagrams_count_as_they_were_sent(scene):
    assert topology(scene("datagrams", 4)).traffic == {("scenes", "datagram_reader"): (4, 160)}


def test_wake_ups_are_counted_apart_from_messages(scene):
    edge, = topology(scene("posts", 4)).edges.values()
    assert (edge["from"], edge["to"]) == ("scenes", "taker")
    assert (edge["wakeups"], edge["messages"]) == (4, 0)


def proxy(database, clients):
    trace = Trace()
    upstream = trace.connect(10, "10.0.0.1:41000", database)
    for index, address in enumerate(clients, 1):
        time = 100 * index
        end = trace.accept(time, "10.0.0.1:80", address)
        trace.recv("", time + 10, end, 7)
        trace.send("", time + 20, upstream, 5)
        trace.send("", time + 30, end, 11)
    return trace


def test_untraced_clients_are_grouped_without_their_ports_and_servers_keep_theirs(trace):
    clients = ["10.0.0.2:50001", "[::ffff:10.0.0.2]:50002", "10.0.0.2:1023", "[fd00::3]:50001"]
    found = topology(proxy("10.0.0.9:45432", clients).save(trace))
    assert found.traffic == {
        ("10.0.0.2", "made-up"): (3, 21), ("made-up", "10.0.0.2"): (3, 33),
        ("[fd00::3]", "made-up"): (1, 7), ("made-up", "[fd00::3]"): (1, 11),
        ("made-up", "10.0.0.9:45432"): (4, 20)}
    assert found.nodes["10.0.0.2"]["connections"] == 3 and found.nodes["10.0.0.2"]["untraced"]
    assert found.edges["10.0.0.2", "made-up"]["by_reads"] == 3


def test_the_picture_says_where_messages_are_counted_by_reads(trace, tmp_path):
    proxy("10.0.0.9:45432", ["10.0.0.2:50001"]).save(trace)
    harness.graphsh(trace, "-e", f"render G {tmp_path}/map.svg --view topology")
    assert [(a.label, b.label) for a, b, arrow in Svg(tmp_path / "map.svg").arrows
            if "counted by reads" in arrow.texts] == [("untraced", "made-up")]


def test_untraced_datagram_peers_are_grouped_likewise(trace):
    made = Trace()
    service, asker = made.open(1, "udp", "10.0.0.1:5353"), made.open(3, "udp", "10.0.0.1:40000")
    for index in range(3):
        client = made.address(f"10.0.0.2:{50000 + index}")
        made.recv("", 100 * index + 10, service, 9, output=client)
        made.send("", 100 * index + 20, asker, 4, output=made.address("10.0.0.8:53"))
        made.send("", 100 * index + 30, service, 2, output=client)
    assert topology(made.save(trace)).traffic == {
        ("10.0.0.2", "made-up"): (3, 27), ("made-up", "10.0.0.2"): (3, 6),
        ("made-up", "10.0.0.8:53"): (3, 12)}


def test_a_server_whose_port_changes_is_matched_across_runs(tmp_path):
    runs = [(n, proxy(f"10.0.0.9:{40000 + n}", [f"10.0.0.2:{50000 + i}" for i in range(n)])
             .save(tmp_path / f"{n}.heddle")) for n in (1, 2, 3)]
    assert fit(runs).traffic["made-up", "10.0.0.9:*"] == ("n", "5*n")


@pytest.mark.parametrize("seed", range(5))
def test_bytes_through_a_proxy_on_three_hosts_survive_any_split_into_reads(tmp_path, seed):
    chance = random.Random(seed)
    hosts = [Trace(host) for host in ("a", "bb", "ccc")]
    expected, time = collections.defaultdict(lambda: (0, 0)), 100
    links = []
    for tier in 0, 1:
        near, far = f"10.0.0.{tier}:50000", f"10.0.0.{tier + 1}:80"
        ends = hosts[tier].connect(10 + 20 * tier, near, far), hosts[tier + 1].accept(
            20 + 20 * tier, far, near)
        links += [(tier, tier + 1, *ends), (tier + 1, tier, *ends[::-1])]
    for sender, reader, outlet, inlet in links + chance.choices(links, k=30):
        sizes = [chance.randint(1, 500) for _ in range(chance.randint(1, 3))]
        for size in sizes:
            hosts[sender].send("", time := time + 10, outlet, size)
        left = sum(sizes)
        while left:
            hosts[reader].recv("", time := time + 10, inlet, piece := chance.randint(1, left))
            left -= piece
        pair = f"made-up (tier {sender + 1})", f"made-up (tier {reader + 1})"
        expected[pair] = expected[pair][0] + len(sizes), expected[pair][1] + sum(sizes)
    files = [host.save(tmp_path / f"{host.host}.heddle") for host in hosts]
    found = topology(*chance.sample(files, 3), options=f"--picture {tmp_path}/map.svg")
    assert found.traffic == expected
    assert [node["host"] for node in found.nodes.values()] == ["a", "bb", "ccc"]
    assert "host bb" in (tmp_path / "map.svg").read_text()


def test_a_crowded_picture_keeps_the_busiest_and_says_so(trace, tmp_path):
    clients = [f"10.0.1.{index}:50000" for index in range(100)] + ["10.0.1.99:50001"]
    said = harness.graphsh(proxy("10.0.0.9:5432", clients).save(trace), "-e",
                           f"render G {tmp_path}/map.svg --view topology").stderr
    assert "The 60 busiest of 102 nodes" in said
    assert {"made-up", "10.0.1.99"} <= {text for box in Svg(tmp_path / "map.svg").boxes
                                        for text in box.texts}


def test_a_pipe_that_stdio_writes_leads_from_the_program_that_was_given_it(recorded):
    found = topology(recorded("/bin/sh", "-c", f"/bin/echo hello | {SINK}"))
    assert found.traffic == {("echo", "dd"): (1, len("hello\n"))}
    assert found.edges["echo", "dd"]["inferred"] == 1


def test_a_pipe_that_may_have_been_passed_on_has_an_unseen_end(recorded, tmp_path):
    trace = recorded("/bin/sh", "-c", f"(/bin/echo hello; exit) | {SINK}")
    found = topology(trace, options=f"--picture {tmp_path}/map.svg")
    assert list(found.edges) == [("dd: unseen end of pipe", "dd")]
    boxes = Svg(tmp_path / "map.svg").boxes
    assert ["unseen end of pipe", "used by dd"] in [box.texts for box in boxes]


def test_a_frames_label_gives_way_to_an_arrow(tmp_path):
    boxes = [{"label": "a"}, {"label": "b"}, {"label": "narrow", "frame": 0},
             {"label": "a box so wide that the label has room between the arrows", "frame": 0}]
    draw({"layout": "network", "title": "t", "frames": [{"label": "the frame", "within": -1}],
          "boxes": boxes, "arrows": [{"from": 0, "to": 2}, {"from": 1, "to": 3}]},
         picture := tmp_path / "map.svg")
    left = next(float(text.get("x")) for text in ET.parse(picture).iter(f"{SVG}text")
                if text.text == "the frame")
    arrows = Svg(picture).arrows
    assert len(arrows) == 2
    for _, _, arrow in arrows:
        assert not left < arrow.bounds[0] < left + 5 * len("the frame")


def test_boxes_without_arrows_are_stacked_and_do_not_widen_their_frame(tmp_path):
    boxes = [{"label": f"thread {index}", "frame": 0} for index in range(10)]
    draw({"layout": "network", "title": "t", "frames": [{"label": "the frame", "within": -1}],
          "boxes": boxes, "arrows": [{"from": 0, "to": 1}]}, picture := tmp_path / "map.svg")
    svg = Svg(picture)
    assert len(svg.arrows) == 1 and len({box.bounds[1] for box in svg.boxes}) == 4


def test_a_backend_is_drawn_below_its_caller_though_an_attach_first_saw_its_reply(trace, tmp_path):
    made = Trace()
    upstream = made.descriptor("tcp", "10.0.0.1:41000", "10.0.0.9:80")
    made.recv("", 10, upstream, 7)
    made.send("", 20, upstream, 5)
    harness.graphsh(made.save(trace), "-e", f"render G {tmp_path}/map.svg --view topology")
    boxes = sorted(Svg(tmp_path / "map.svg").boxes, key=lambda box: box.bounds[1])
    assert [box.label for box in boxes] == ["made-up", "untraced"]
