"""`simplify`, the sequence view and `explain`."""

import re
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

import harness
import servers
from viz.pictures import SVG, Svg, draw, gdb_log, render

RELAY = Path(__file__).parent / "programs/relay.c"


def read_page(path):
    """Checks what every page promises."""
    root = ET.parse(path).getroot()
    page = Svg(path)
    assert page.width <= 1200 and page.height <= 1200
    assert root.find(f"{SVG}g").get("transform").startswith("scale(1 1)")
    assert min(float(text.get("font-size")) for text in root.iter(f"{SVG}text")) >= 9
    page.text = "\n".join(text for shape in page.marks + page.boxes for text in shape.texts)
    page.links = [(start, end) for start, end, _ in page.arrows]
    return page


def explain(trace, path, request=""):
    harness.graphsh(trace, "-e", f"explain {path} {request}")
    return read_page(path)


def sequence(log, before=""):
    render(log, "sequence", before)
    return read_page(log.with_suffix(".svg"))


def thread_of(box):
    found = re.search(r"'t(\d+)-", box.tooltip)
    return found and int(found[1])


@pytest.fixture(scope="module")
def relay(program, tmp_path_factory):
    trace = tmp_path_factory.mktemp("relay") / "relay.heddle"
    harness.record(trace, program(RELAY), 0)
    return trace


def test_the_page_has_the_threads_that_a_request_crosses_in_order(relay, tmp_path):
    page = explain(relay, tmp_path / "page.svg", 2)
    hops = {(start.label, end.label): (thread_of(start), thread_of(end))
            for start, end in page.links}
    assert hops.keys() == {("send 3 B", "recv 3 B"), ("sem_post", "sem_wait"),
                           ("send 5 B", "recv 5 B")}
    client, reader = hops["send 3 B", "recv 3 B"]
    worker = hops["sem_post", "sem_wait"][1]
    assert len({client, reader, worker}) == 3 and hops["send 5 B", "recv 5 B"] == (worker, client)
    assert all(arrow.points[0][1] <= arrow.points[-1][1] for _, _, arrow in page.arrows)


def test_a_span_covers_what_was_done_under_its_lock_and_repeats_are_counted(relay, tmp_path):
    page = explain(relay, tmp_path / "page.svg", 2)
    names = [next(mark.tooltip for mark in page.marks if mark.texts == [key]) for key in "AB"]
    outer, inner = (next(mark.bounds for mark in page.marks if mark.tooltip == name and mark.points)
                    for name in names)
    reply = next(box.bounds for box in page.boxes if box.label == "::reply")
    assert outer[1] < inner[1] and inner[3] <= outer[3] <= reply[1]
    assert [mark.texts for mark in page.marks if mark.tooltip == "repeated"] == [["×7"]]
    assert re.search(r"\nA\n.*\n1× by t\d, held .*\nB\n.*\n7× by", page.text)
    assert "Left out" not in page.text


def test_the_printed_commands_draw_the_same_page(relay, tmp_path):
    path = tmp_path / 'my "page"; #1.svg'
    quoted = str(path).replace('"', '\\"')
    commands = harness.graphsh(relay, "-e", f'explain "{quoted}"').stdout
    first = path.read_bytes()
    path.unlink()
    assert [line.split()[0] for line in commands.splitlines()] == ["follow", "simplify", "render"]
    harness.graphsh(relay, input=commands)
    assert path.read_bytes() == first


@pytest.mark.parametrize("extension, start", [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_the_page_comes_in_other_formats(relay, tmp_path, extension, start):
    report, = harness.graphsh_json(relay, f"explain {tmp_path}/page.{extension} 1")
    assert report["request"] == 1 and report["commands"][0] == "follow 1 Page"
    assert (tmp_path / f"page.{extension}").read_bytes().startswith(start)


def test_an_unknown_request_is_refused(relay, tmp_path):
    result = harness.graphsh(relay, "-e", f"explain {tmp_path}/page.svg 5", status=2)
    assert "there is no request 5" in result.stderr and not list(tmp_path.iterdir())


def test_a_long_request_keeps_its_messages_and_counts_what_is_left_out(program, trace, tmp_path):
    harness.record(trace, program(RELAY), 300)
    page = explain(trace, tmp_path / "page.svg", 2)
    assert len(page.links) == 3
    drawn = sum(label.startswith("lock") for label in page.labels)
    assert f"{302 - drawn} lock holds" in page.text and "282 locks of the table" in page.text


def test_without_a_request_the_page_has_the_threads(trace, tmp_path):
    harness.record(trace, harness.BUILD / "samples/two-threads")
    result = harness.graphsh(trace, "-e", f"explain {tmp_path}/page.svg")
    page = read_page(tmp_path / "page.svg")
    assert "no request" in result.stderr and "No request" in page.text
    assert [start.label for start, _ in page.links] == ["pthread_create"]
    assert "::serve_orders" in page.labels


def test_many_threads_with_deep_stacks_and_long_names_still_fit(tmp_path):
    stacks = [(thread, [f"Wide{'W' * 90}::f{depth}" for depth in range(150)] + [f"leaf{thread}"])
              for thread in range(1, 10)]
    page = sequence(gdb_log(tmp_path / "log", stacks))
    assert {f"::leaf{thread}" for thread in range(1, 7)} <= set(page.labels)
    assert f"{6 * 151 - len(page.boxes)} callers, 3 threads" in page.text


def test_a_link_that_was_paired_by_order_is_dashed(tmp_path):
    page = sequence(gdb_log(tmp_path / "log", [(1, ["main", "post"]), (2, ["run", "take"])]),
                    "fuse post take G")
    (start, end, arrow), = page.arrows
    assert (start.label, end.label, arrow.look[1]) == ("::post", "::take", True)
    assert "hand-off, inferred" in page.text


def test_names_stay_text(tmp_path):
    names = ["<B>&amp;</B>", '\\N "q"', "a\x1bb"]
    draw({"layout": "sequence", "title": names[0], "lanes": [{"label": names[1]}],
          "boxes": [{"label": name, "lane": 0, "row": row} for row, name in enumerate(names)]},
         tmp_path / "page.svg")
    assert read_page(tmp_path / "page.svg").labels == [*names[:2], "a\\x1bb"]


@pytest.mark.parametrize("box, message", [
    ({"lane": 1, "row": 0}, "no lane 1"), ({"lane": 0, "row": -1}, "rows and depths go from"),
    ({"lane": 0, "row": 0, "lock": 0}, "no lock 0"), ({"lane": 0}, "row"),
])
def test_a_bad_step_is_refused(tmp_path, box, message):
    view = {"layout": "sequence", "lanes": [{"label": "t1"}], "boxes": [{"label": "f", **box}]}
    assert message in draw(view, tmp_path / "page.svg", status=2).stderr


def test_simplify_keeps_crossings_branches_and_boundaries_and_says_what_it_hid(tmp_path):
    outer = ["A::enter", "A::pass", "B::enter", "B::pass", "B::branch"]
    log = gdb_log(tmp_path / "log", [(1, outer + ["B::pass", "B::write", "send"]),
                                     (1, outer + ["B::read", "recv"])])
    result = harness.graphsh(log, "-e", "simplify G; tree G")
    assert re.sub(r"'t1-\d+", "", result.stdout).splitlines() == [
        "A::enter", "  B::enter", "    B::branch", "      B::write", "        ::send",
        "      B::read", "        ::recv"]
    assert "hid 3 (2 B::pass, 1 A::pass)" in result.stderr


@pytest.mark.parametrize("name, layer, threads", [
    ("hello", "libomniORB4", 1), ("ice", "libIce++11", 1), ("zeromq", "libzmq", 2),
])
def test_real_middleware_gets_a_page(tmp_path, trace, name, layer, threads):
    under = (harness.HEDDLE, "record", "-o", trace, "--")
    with servers.sample(name, tmp_path, under=under) as server:
        server.ask(20, quit=True)
    page = explain(trace, tmp_path / "page.svg")
    assert layer in page.text and "not traced" in page.text
    assert len({thread_of(box) for box in page.boxes} - {None}) >= threads
    outside = [(start.label.split()[0], end.label.split()[0]) for start, end in page.links
               if None in (thread_of(start), thread_of(end))]
    assert ("from", "recv") in outside and ("send", "to") in outside
