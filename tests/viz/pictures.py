"""Makes inputs for pictures, and reads pictures back."""

import json
import re
import xml.etree.ElementTree as ET
from dataclasses import dataclass

import harness

SVG = "{http://www.w3.org/2000/svg}"
TOOLTIP = "{http://www.w3.org/1999/xlink}title"


def gdb_log(path, stacks):
    """Writes (thread, [outermost, ..., innermost]) pairs as a breakpoint log.

    A frame is a name, or (name, line) where its calls must come from distinct places.
    """
    lines = []
    for thread, frames in stacks:
        frames = [frame if isinstance(frame, tuple) else (frame, 1) for frame in frames]
        lines.append(f'Thread {thread} "p" hit Breakpoint 1, {frames[-1][0]} () at p.c:1')
        for depth, (name, line) in enumerate(reversed(frames)):
            address = f"0x{0x400000 + line:016x} in " if depth else ""
            lines.append(f"#{depth}  {address}{name} () at p.c:{line}")
        lines.append("")
    path.write_text("\n".join(lines))
    return path


def draw(view, path, **options):
    return harness.run(harness.VIZ, path, input=json.dumps(view), **options)


@dataclass
class Shape:
    """A box, an arrow or a mark of an SVG picture."""

    texts: list
    tooltip: str
    attributes: dict
    points: list

    @property
    def label(self):
        return self.texts[0]

    @property
    def bounds(self):
        xs, ys = zip(*self.points)
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def look(self):
        return self.attributes["stroke"], "stroke-dasharray" in self.attributes


def _texts(elements):
    texts = (element.text.replace("\N{NO-BREAK SPACE}", " ").strip() for element in elements)
    return [text for text in texts if text]


def _shape(group):
    link = group.find(f".//{SVG}a")
    outline = next((each for each in group.iter() if each.tag[len(SVG):].startswith(("p", "text"))),
                   group)
    numbers = re.findall(r"(-?[\d.]+),(-?[\d.]+)", outline.get("points") or outline.get("d", ""))
    return Shape(_texts(group.iter(f"{SVG}text")), link.get(TOOLTIP) if link is not None else "",
                 outline.attrib, [(float(x), float(y)) for x, y in numbers])


class Svg:
    """`boxes` is in the view's order, and `arrows` holds (from box, to box, Shape)."""

    def __init__(self, path):
        root = ET.parse(path).getroot()
        self.width, self.height = (float(root.get(side)[:-2]) for side in ("width", "height"))
        graph = root.find(f"{SVG}g")
        self.caption = _texts(graph.findall(f"{SVG}text"))
        groups = [(group.find(f"{SVG}title").text, _shape(group))
                  for group in graph.findall(f"{SVG}g")]
        boxes = {name: shape for name, shape in groups if re.fullmatch(r"b\d+", name)}
        self.boxes = [boxes[f"b{index}"] for index in range(len(boxes))]
        self.marks = [shape for name, shape in groups if re.fullmatch(r"mark\d+", name)]
        self.arrows = [(*(boxes[end] for end in name.split("->")), shape)
                       for name, shape in groups if re.fullmatch(r"b\d+->b\d+", name)]

    @property
    def labels(self):
        return [box.label for box in self.boxes]


def render(log, view="tree", before=""):
    path = log.with_suffix(".svg")
    harness.graphsh(log, "-e", f"{before}\nrender G {path} --view {view}")
    return Svg(path)
