"""The HTML page, in a browser."""

import random
import re

import pytest

import harness
import servers
from browser import ALT, browser
from tests.graphsh.inputs import gdb_log
from tests.profiles.model import SMALL, random_stacks, write_folded

ODD_NAMES = ["</script><img src=x onerror=alert(1)>.a.f", "<img src=x>.b.f", "<!--<script>.b.f",
             'say "$1".c\\.f', "/a@b't1-2.C.f", "--x.#y.f", "a*?::operator>>",
             "\u202eé\x7f.😀.f", "std::map<int, long>::find"]


@pytest.fixture(scope="session")
def tab(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("browser")) as one:
        yield one


@pytest.fixture
def show(tab, tmp_path):
    def render(source, commands="render G page.html", height=700):
        path = source if hasattr(source, "exists") else write_folded(tmp_path / "in.folded", source)
        harness.graphsh(path, "-e", commands, cwd=tmp_path)
        tab.resize(1200, height)
        tab.open(tmp_path / "page.html")
        return path

    return render


def rows(tab):
    return tab.each(".row", "it.querySelector('.outer').textContent + "
                            "it.querySelector('.name').textContent")


def selected(tab):
    """The box's id, on which the tree and the table must agree."""
    in_tree, in_table = tab.each("[aria-selected=true]", "Number(it.id.split('-')[1])")
    assert in_tree == in_table
    return in_tree


def table_of(tab):
    return tab.each(".row", "[Number(it.id.split('-')[1]), it.ariaLevel - 1, "
                            "Number(it.querySelector('.total').textContent.replace(/,/g, ''))]")


def table_from(boxes):
    depths = {None: -1}
    for box in boxes:
        depths[box["id"]] = depths[box["caller"]] + 1
    return [[box["id"], depths[box["id"]], box["total"]] for box in boxes]


def copied(tab):
    tab.press("c")
    script, = tab.each("#script", "it.value")
    tab.press("Escape")
    return script


def click_at_random(tab, chance):
    points = tab.each(
        ".box.open .name, .row .open, .shut",
        "{const {x, y} = it.getBoundingClientRect(); "
        "return it.contains(document.elementFromPoint(x + 8, y + 8)) ? [x + 8, y + 8] : null}")
    tab.click(*chance.choice([point for point in points if point]), chance.choice([0, ALT]))


def check_clicks(tab, path, chance, before, count):
    tables, script = [], f"{before}; copy G Start\n"
    for _ in range(count):
        click_at_random(tab, chance)
        tables.append(table_of(tab))
        script += f"copy Start G\n{copied(tab)}"
    saved = path.with_suffix(".gsh")
    saved.write_text(script)
    assert [table_from(tree) for tree in harness.graphsh_json(path, f"source {saved}")] == tables
    assert len({str(table) for table in tables}) > 2


def test_random_clicks_compact_a_profile_as_the_copied_commands_do(tab, show):
    chance = random.Random(1)
    path = show(random_stacks(chance, 12), height=1100)
    check_clicks(tab, path, chance, "", 20)


def test_so_they_do_after_operators_and_moves_in_the_shell(tab, show, tmp_path):
    chance = random.Random(2)
    path = gdb_log(tmp_path / "threads.txt", [
        (chance.randint(1, 3), [(name.lstrip(":"), chance.randint(0, 1)) for name in frames])
        for frames, _ in random_stacks(chance, 12)])
    before = "compact G 3; collapse net.* G; fuse db* app* G; absPatern net.Buf* G"
    show(path, f"{before}; render G page.html", height=1100)
    check_clicks(tab, path, chance, before, 12)


def test_odd_names_stay_text_and_their_commands_work(tab, show):
    path = show([(["root.f", name], 1) for name in ODD_NAMES],
                'render G page.html --view calls --title "</title><img src=x>" --note <b>')
    tab.press("t", "0")
    tab.hover(*tab.middle(".row:nth-child(2)"))
    assert tab.text("#tip b") == f"{ODD_NAMES[0]}'t1-1"
    assert {"<img src=x>.b.f", "\\u202eé\\x7f.😀.f"} < set(rows(tab))
    assert (tab.text("#title"), tab.text("#notes")) == ("</title><img src=x>", "<b>")
    assert tab.each("img, #notes b") == [] and len(tab.each("script")) == 2

    tab.press("Tab", "Home")
    for _ in ODD_NAMES:
        tab.press("ArrowDown", "_")
    script, shut = copied(tab), tab.each(".row", "it.querySelector('.open') !== null")
    assert script.count("collapse") == sum(shut) >= len(ODD_NAMES) - 2
    saved = path.with_suffix(".gsh")
    saved.write_text(script)
    for commands in (script, f"source {saved}"):
        boxes, = harness.graphsh_json(path, commands)
        assert [box["expandable"] for box in boxes] == shut


def test_the_keyboard_moves_opens_folds_and_undoes(tab, show):
    show(SMALL)
    tab.press("ArrowDown", "Enter")
    assert rows(tab) == ["app", "net.Sock", "net.Buf", "db", "net"] and selected(tab) == 1
    tab.press("ArrowRight", " ")
    assert rows(tab) == ["app", "net.Sock", "net.Buf", "db"] and selected(tab) == 4
    assert tab.each(".box .name") == ["app", "Sock", "db", "Buf"]
    tab.press("Tab", "ArrowRight", "ArrowUp", "ArrowUp", "-")
    assert rows(tab) == ["app", "net", "db", "net"] and selected(tab) == 1
    assert copied(tab).splitlines()[1:] == ["compact G 1", "tree G --by samples"]
    tab.press("u")
    assert "expand net't1-1 G" in copied(tab)


def test_search_marks_weighs_and_opens_the_way_to_its_matches(tab, show):
    show(SMALL)
    tab.press("/", *"READ")
    assert tab.text("#found") == "1 function, 90.0%"
    assert tab.each(".row", "it.dataset.search") == ["miss", "hit", "miss", "hit"]
    tab.press("Enter")
    assert tab.text("#details b") == "net.Sock.read't1-1" and "net" in rows(tab)
    tab.press("Enter")
    assert tab.text("#details b") == "net.Sock.read't1-5"


def test_a_frame_of_the_flame_graph_is_as_wide_as_its_weight_until_zoomed(tab, show):
    show(SMALL)
    tab.press("f")
    tab.settle()
    area, = tab.each("canvas", "it.getBoundingClientRect().toJSON()")

    def name_at(share):
        tab.hover(area["width"] * share, area["y"] + 30)
        return tab.text("#tip b").partition("'")[0]

    assert [name_at(share) for share in (0.59, 0.61, 0.89, 0.91)] == [
        "net.Sock.read", "db::Table::get", "db::Table::get", "net.Sock.write"]
    tab.click(area["width"] * 0.7, area["y"] + 30)
    assert name_at(0.01) == name_at(0.99) == "db::Table::get"
    assert tab.each(".row[aria-selected=true] .name") == ["db"]
    tab.press("Escape")
    assert name_at(0.01) == "net.Sock.read"


def test_only_what_is_in_sight_is_drawn(tab, show):
    show([(["top.f", f"p{i}.f"], 5000 - i) for i in range(5000)])
    tab.press("Tab", "End")
    assert rows(tab)[-1] == "p4999" and selected(tab) == 5000
    assert len(tab.each("main *")) < 600
    tab.evaluate("document.getElementById('table').scrollTop = 24 * 2001")
    tab.settle()
    assert rows(tab)[0] == "p2000"


def test_light_branches_of_a_large_tree_start_shut_so_that_heavy_ones_are_in_sight(tab, show):
    light = [(["top.f", "hot.f", "light.f", f"p{i}.f"], 1) for i in range(150)]
    show([(["top.f", "hot.f"], 6000), (["top.f", "warm.f", "deep.f", "end.f"], 4000), *light])
    assert rows(tab) == ["top", "hot", "light", "warm", "deep", "end"]
    assert sorted(tab.each(".box .name")) == sorted(rows(tab))
    assert tab.each(".box .fold") == ["150 more"]
    tab.click(*tab.middle(".box .fold"))
    assert rows(tab)[2:5] == ["light", "p0", "p1"]


def test_a_request_has_its_sequence_and_each_of_its_weights(tab, show, tmp_path, trace):
    under = (harness.HEDDLE, "record", "-o", trace, "--")
    with servers.sample("hello", tmp_path, under=under) as server:
        server.ask(3, quit=True)
    show(trace, "explain page.html", height=1400)
    tab.press("ArrowDown")
    assert tab.each("#tip", "it.hidden") == [False]
    tab.evaluate("[...document.querySelectorAll('.step')]"
                 ".find((it) => /send \\d+ B/.test(it.textContent)).id = 'send'")
    tab.hover(*tab.middle("#send"))
    label = tab.text("#tip b")
    assert re.fullmatch(r"::send't\d+-\d+", label)
    tab.click(*tab.middle("#send"))
    assert tab.text("#details b") == label

    request = harness.graphsh_json(trace, "requests")[0][1]
    show(trace, f"follow {request['id']} R; render R page.html --by bytes")
    assert tab.each("#show-diagram", "it.hidden") == [False]
    weights = tab.each("#weight option")
    # omniORB may also write a byte to a pipe, to wake its poller.
    on_the_wire = request["bytes_in"] + request["bytes_out"]
    ranked, = harness.graphsh_json(trace, f"follow {request['id']} R; top R --by bytes")
    poked = sum(row["self"] for row in ranked if row["name"] == "::write")
    assert weights[0] == f"bytes ({on_the_wire + poked} B)"
    assert not any("samples" in weight or "allocated" in weight for weight in weights)
    tab.press("w")
    boxes, = harness.graphsh_json(trace, f"follow {request['id']} R\n{copied(tab)}")
    assert table_of(tab) == table_from(boxes) and "--by count" in copied(tab)


def test_an_empty_graph_says_so(tab, show):
    show(SMALL, "remove * G; render G page.html")
    assert tab.text("#notes") == "The graph is empty."


def test_a_graph_too_large_for_a_browser_is_refused(tmp_path):
    stacks = [([f"root{i}", *"f" * 1000], 1) for i in range(500)]
    path = write_folded(tmp_path / "large.folded", stacks)
    said = harness.graphsh(path, "-e", "render G page.html", cwd=tmp_path, status=2).stderr
    assert "500500 call paths" in said and not (tmp_path / "page.html").exists()


def test_a_program_that_would_be_one_box_opens_further_and_its_commands_say_so(tab, show):
    path = show([(["app.main", "app.parse"], 60), (["app.main", "app.reply"], 20),
                 (["app.main", "libc.write"], 19)])
    assert rows(tab) == ["app.main", "app.parse", "app.reply", "libc.write"]
    assert [table_of(tab)] == [table_from(tree) for tree in harness.graphsh_json(path, copied(tab))]
