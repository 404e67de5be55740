"""Reads back the pages of the sequence view."""

import itertools
import re
import xml.etree.ElementTree as ET

import harness
from viz.pictures import SVG, Svg


def thread_of(box):
    found = re.search(r"'t(\d+)-", box.tooltip)
    return found and int(found[1])


def paragraphs(shapes):
    """The shapes' texts, with the lines of a wrapped paragraph joined. Its tooltip has it whole."""
    for tooltip, group in itertools.groupby(shapes, lambda shape: shape.tooltip):
        texts = [text for shape in group for text in shape.texts]
        yield from [tooltip] if " ".join(texts) == tooltip else texts


class Page(Svg):
    """Checks what every page promises. `hops` has the first words of each arrow's ends, in time."""

    def __init__(self, path):
        super().__init__(path)
        root = ET.parse(path).getroot()
        assert self.width <= 1200 and self.height <= 1200
        assert root.find(f"{SVG}g").get("transform").startswith("scale(1 1)")
        assert min(float(text.get("font-size")) for text in root.iter(f"{SVG}text")) >= 9
        assert all(arrow.points[0][1] <= arrow.points[-1][1] for _, _, arrow in self.arrows)
        self.text = "\n".join(paragraphs(self.marks + self.boxes))
        self.links = [(start, end) for start, end, _ in
                      sorted(self.arrows, key=lambda arrow: arrow[2].points[0][1])]
        self.hops = [(start.label.split()[0], end.label.split()[0]) for start, end in self.links]
        self.threads = {thread_of(box) for box in self.boxes} - {None}

    def find(self, start):
        return next(box for box in self.boxes if box.label.startswith(start))

    def has_in_order(self, *starts):
        labels = iter(self.labels)
        return all(any(label.startswith(start) for label in labels) for start in starts)

    def locks_around(self, box):
        """The names of the spans that are beside a step."""
        return [mark.tooltip for mark in self.marks
                if mark.points and not mark.texts
                and mark.tooltip.strip() not in ("", "critical path")
                and mark.bounds[1] < float(box.attributes["y"]) < mark.bounds[3]]


def explain(traces, path, request=""):
    harness.graphsh(*traces, "-e", f"explain {path} {request}")
    return Page(path)
