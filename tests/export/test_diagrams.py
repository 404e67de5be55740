"""Sequence diagrams, as Mermaid and PlantUML themselves draw them."""

import json
import re
from xml.etree import ElementTree

import pytest

import harness
from browser import browser
from causes.made_up import NAMED, record
from shop import Shop

MERMAID = harness.BUILD / "parsers/mermaid/package/dist/mermaid.tiny.js"
NAMES = ["a\nend\n@enduml", "a;b #35; #x", "%% x %%{init: {}}%%", "<b>x</b><br/>&amp;&#65;",
         "!include x", "%getenv(\"HOME\") %date()", "**b** //i// __u__ --s-- ~~w~~ \"\"m\"\"",
         "= h", "* item", "|a|b|", "----", "'q' /' c '/ `x`", "end", "end note", "a\\nb\\",
         "[[x y]] <U+0041> <&star> <$s>", "$$x^2$$ $1", "wrap: style a:#f00; classDef b:#0;",
         "ﬂ°°60¶ß µ 日本 \u2028x", "{{", "~",
         "😀 x@{ \"type\": 1 }", "a\" as L9", "nowrap: ->> L0", "a%b 5% c"]
THREAD = '"a" as L9;<b>@{x}\\n#1'


@pytest.fixture(scope="module")
def folder(tmp_path_factory, relay):
    """`story` is a slow request, `relay` a recorded one, and each number a request whose operation,
    status and function have that name. The thread is called THREAD."""
    folder, shop = tmp_path_factory.mktemp("diagrams"), Shop()
    for name in NAMES:
        shop.serve(lambda: shop.sync(50, name), operation=name, status=name)

    def handle():
        shop.ask(200)
        shop.call("save", "lock", 0x2000, took=0)
        shop.sync(9000)
        shop.call("save", "unlock", 0x2000, took=0)

    shop.serve(handle)
    shop.trace.tables.append(record(5, 0, NAMED, THREAD, 0, 0))
    exports = "export R {0}.mmd; export R {0}.puml"
    commands = [f"follow {number} R; {exports.format(name)}"
                for number, name in enumerate([*range(len(NAMES)), "story"])]
    harness.graphsh(shop.trace.save(folder / "shop.heddle"), "-e", "; ".join(commands), cwd=folder)
    harness.graphsh(relay, "-e", "explain page.svg 2; copy Page R; " + exports.format("relay"),
                    cwd=folder)
    return folder


def texts_in(path):
    return ["".join(element.itertext()) for element in ElementTree.parse(path).iter()
            if element.tag.endswith("}text")]


def draw_mermaid(folder):
    with browser(folder / "chromium") as tab:
        tab.call("Runtime.evaluate", expression=MERMAID.read_text())
        return {path.stem: tab.evaluate(
            f"mermaid.render('d', {json.dumps(path.read_text())}).then(({{svg}}) => {{"
            "const page = new DOMParser().parseFromString(svg, 'text/html');"
            "return [...page.querySelectorAll('text')].sort((a, b) => "
            "a.getAttribute('y') - b.getAttribute('y')).map((it) => it.textContent); })")
            for path in folder.glob("*.mmd")}


def draw_plantuml(folder):
    harness.run("env", "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1", "plantuml", "-tsvg",
                "-nometadata", *folder.glob("*.puml"))
    return {path.stem: texts_in(path.with_suffix(".svg")) for path in folder.glob("*.puml")}


@pytest.fixture(scope="module", params=[draw_mermaid, draw_plantuml])
def drawn(request, folder):
    """By diagram, its lines of text from the top."""
    return request.param(folder)


def squeezed(*texts):
    return re.sub(r"\s", "", "".join(texts))


def test_names_stay_text(drawn):
    for number, name in enumerate(NAMES):
        shown = name.replace("\n", "\\x0a").replace("\u2028", "\\u2028")
        text = squeezed(*drawn[str(number)])
        for place in ("{}, served in", "{} from 127", "{}_sync sync (", "reply: {} send 40 B"):
            assert squeezed(place.format(shown)) in text, (place, drawn[str(number)])
        assert squeezed(THREAD) in text


def test_a_request_is_told_in_order_with_where_its_time_went(drawn):
    story = ["GET, served in 9.21 ms", "Of 9.21 ms, ", "from 127.0.0.1:40000",
             "recv 30 B", "GET send 20 B", "to 127.0.0.1:6379", "reply: OK from 127.0.0.1:6379",
             "recv 5 B",
             "lock A", "sync (98%", "for 9.00 ms", "holding A)", "send 40 B",
             "to 127.0.0.1:40000", "Lock A is"]
    assert re.search(".*".join(re.escape(squeezed(part)) for part in story),
                     squeezed(*drawn["story"])), drawn["story"]


def test_a_recorded_request_has_the_title_lanes_and_functions_of_its_page(drawn, folder):
    page = texts_in(folder / "page.svg")
    expected = [text for text in page if re.match(r".*served in|Of \d|t\d+ |::\w+$", text)]
    assert len(expected) > 6
    assert [text for text in expected if squeezed(text) not in squeezed(*drawn["relay"])] == []
    assert any("hand-off" in text for text in drawn["relay"])


def test_of_several_requests_one_is_chosen_by_its_number(folder):
    def export(options, status=0):
        return harness.graphsh(folder / "shop.heddle", "-e", f"export G - {options}", status=status)

    every = export("--format mermaid")
    assert "several requests" in every.stderr and "served in" not in every.stdout
    assert export("--format mermaid --request 12").stdout == (folder / "12.mmd").read_text()
    assert "there is no request 99" in export("--format plantuml --request 99", 2).stderr
    assert "--request does not apply" in export("--format chrome --request 1", 2).stderr


def test_a_chosen_request_lacks_what_the_graph_hides(folder):
    text = harness.graphsh(folder / "shop.heddle", "-e",
                           "absPattern main G; export G - --format mermaid --request 12").stdout
    assert "main" in (folder / "12.mmd").read_text() and "main" not in text and "recv 30 B" in text


def test_each_call_has_its_depth_in_every_note_however_deep(trace):
    shop, levels = Shop(), [f"level{depth}" for depth in range(1, 21)]

    def descend():
        for depth in range(1, len(levels) + 1):
            stack = shop.trace.same_stack("main", *levels[:depth], "send")
            shop.trace.call(stack, "send", shop.now, shop.now + 1, shop.redis, depth)
            shop.now += 2

    shop.serve(descend)
    text = harness.graphsh(shop.trace.save(trace), "-e",
                           "export G - --format mermaid --request 0").stdout
    assert {name: int(figure or dots.count("·")) for dots, figure, name in
            re.findall(r"((?:· )+)(?:\((\d+)\) )?(level\d+)", text)} == {
        name: depth for depth, name in enumerate(levels, 1)}
