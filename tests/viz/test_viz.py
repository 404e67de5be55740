"""heddle-viz alone: view JSON in, a picture out."""

import itertools
import os
import struct

import pytest

import harness
from viz.pictures import Svg, draw

PAIR = {"boxes": [{"label": "one"}, {"label": "two"}], "arrows": [{"from": 0, "to": 1}]}
MAGIC = {"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph", "SVG": b"<?xml"}
HOSTILE = [
    "a<b>&c", "</FONT><IMG SRC=\"x\"/>", "&amp;&#65;&lt", "\"q\" 'r'", r"\N\G\E\T\H\L", r"\n\l\r",
    "end\\", "two\\\\", "]]> <!-- x", "x[0]{a|b}", "a>];b0->b1[", "%s%n", "grüße::λ",
]


def hostile_view(layout):
    boxes = [{"label": name, "heading": name, "detail": name, "lines": [name], "tooltip": name,
              "group": index} for index, name in enumerate(HOSTILE)]
    arrows = [{"from": 0, "to": index, "tooltip": name,
               "lines": [name] if layout == "network" else []}
              for index, name in enumerate(HOSTILE) if index]
    return {"layout": layout, "title": HOSTILE[1], "notes": HOSTILE, "groups": HOSTILE,
            "boxes": boxes, "arrows": arrows}


def outline(parents, label="omni::giopServer::notifyWkDone"):
    return {"layout": "outline", "boxes": [{"label": label} for _ in range(len(parents) + 1)],
            "arrows": [{"from": parent, "to": i + 1} for i, parent in enumerate(parents)]}


@pytest.mark.parametrize("extension", MAGIC)
@pytest.mark.parametrize("layout", ["outline", "network"])
def test_the_extension_chooses_the_format(tmp_path, layout, extension):
    path = tmp_path / f"p.{extension}"
    assert draw(hostile_view(layout), path).stderr == ""
    assert path.read_bytes().startswith(MAGIC[extension])
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize("through_dot", [False, True])
@pytest.mark.parametrize("layout", ["outline", "network"])
def test_names_stay_text_in_svg_and_dot(tmp_path, layout, through_dot):
    path = tmp_path / "p.svg"
    if through_dot:
        draw(hostile_view(layout), tmp_path / "p.dot")
        harness.run("dot", "-Tsvg", "-o", path, tmp_path / "p.dot")
    else:
        draw(hostile_view(layout), path)
    svg = Svg(path)
    assert [box.texts for box in svg.boxes] == [[name] * 4 for name in HOSTILE]
    assert [box.tooltip for box in svg.boxes] == HOSTILE
    assert svg.caption == [HOSTILE[1], *HOSTILE, *HOSTILE]
    assert len(svg.arrows) == len(HOSTILE) - 1
    for _, box, arrow in svg.arrows:
        assert arrow.tooltip == box.label
        assert arrow.texts == ([box.label] if layout == "network" else [])


def test_names_stay_text_in_pdf(tmp_path):
    draw({"layout": "outline", "boxes": [{"label": name} for name in HOSTILE]}, tmp_path / "p.pdf")
    text = harness.run("pdftotext", "-raw", tmp_path / "p.pdf", "-").stdout
    assert "".join(text.split()) == "".join("".join(HOSTILE).split())


def test_unprintable_characters_are_spelt_out(tmp_path):
    draw({"boxes": [{"label": "a\x01\x1b\n\t\x7f\u202e\uffff"}]}, tmp_path / "p.svg")
    assert Svg(tmp_path / "p.svg").labels == [r"a\x01\x1b\x0a\x09\x7f\u202e\uffff"]


def test_the_legend_has_only_what_is_used(tmp_path):
    view = {**PAIR, "legend": {"solid": "plain", "dashed": "unused"}}
    draw(view, tmp_path / "p.svg")
    assert Svg(tmp_path / "p.svg").caption[1:] == ["plain"]


@pytest.mark.parametrize("parents", [
    [0] * 299, [*range(29), *[29] * 270], [*range(99)], [(i - 1) // 3 * 3 for i in range(1, 60)],
], ids=["wide", "deep-then-wide", "chain", "comb"])
def test_a_large_outline_is_compact_and_no_boxes_overlap(tmp_path, parents):
    draw(outline(parents), tmp_path / "p.svg")
    svg = Svg(tmp_path / "p.svg")
    assert svg.width < 2000 and svg.height < 2800 and len(svg.boxes) == 1 + len(parents)
    for a, b in itertools.combinations([box.bounds for box in svg.boxes], 2):
        assert a[2] <= b[0] or a[3] <= b[1], "each box is above or left of all later ones"


def test_a_huge_png_is_scaled_down(tmp_path):
    draw({"boxes": [{"label": "wide " * 1000}]}, tmp_path / "p.png")
    width, _ = struct.unpack(">II", (tmp_path / "p.png").read_bytes()[16:24])
    assert 10000 < width < 17000


@pytest.mark.parametrize("view, cause", [
    ([], "Expected object"),
    ({}, "boxes"),
    ({"boxes": [{"label": 3}]}, "box 0"),
    ({"boxes": [{"label": "a", "group": 0}]}, "no group 0"),
    ({"boxes": [{"label": "a", "lines": [1]}]}, "lines"),
    ({"boxes": [{"label": "a"}] * 10001}, "more than 10000"),
    ({**PAIR, "arrows": [{"from": 0, "to": 2}]}, "no box 2"),
    ({**PAIR, "arrows": [{"from": 0, "to": 1, "style": "wavy"}]}, "style"),
    ({**PAIR, "arrows": [{"from": 1, "to": 0}], "layout": "outline"}, "earlier box"),
    ({**PAIR, "repeats": [{"first": 1, "last": 0, "count": 2}]}, "range"),
    ({**PAIR, "layout": "spiral"}, "layout"),
])
def test_a_bad_view_gets_one_line_and_the_old_file_stays(tmp_path, view, cause):
    path = tmp_path / "p.svg"
    path.write_text("old")
    [line] = draw(view, path, status=2).stderr.splitlines()
    assert cause in line
    assert path.read_text() == "old"


def test_replacing_a_file_keeps_its_mode_and_links_to_it(tmp_path):
    target, link = tmp_path / "target.svg", tmp_path / "link.svg"
    target.touch(0o600)
    link.symlink_to(target)
    draw(PAIR, link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert Svg(target).labels == ["one", "two"]
