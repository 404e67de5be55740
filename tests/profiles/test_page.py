"""The HTML page, in a browser."""

import json
import random
import re
from xml.etree import ElementTree

import pytest

import harness
import servers
from browser import ALT, browser
from causes.made_up import Trace
from shop import Shop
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


def check_clicks(tab, path, chance, count):
    tables, script = [], "copy G Start\n"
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
    check_clicks(tab, path, chance, 20)


def test_so_they_do_after_operators_and_moves_in_the_shell(tab, show, tmp_path):
    chance = random.Random(2)
    path = gdb_log(tmp_path / "threads.txt", [
        (chance.randint(1, 3), [(name.lstrip(":"), chance.randint(0, 1)) for name in frames])
        for frames, _ in random_stacks(chance, 12)])
    before = "compact G 3; collapse net.* G; fuse db* app* G; absPatern net.Buf* G"
    show(path, f"{before}; render G page.html", height=1100)
    check_clicks(tab, path, chance, 12)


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
    tab.press("n")
    assert tab.text("#details b") == "net.Sock.read't1-5"
    assert tab.each("#search", "it.value") == ["READ"]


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
    tab.press("Tab", "Tab", "Tab", "Tab", "ArrowDown")
    assert tab.each("#tip", "it.hidden") == [False]
    tab.evaluate("[...document.querySelectorAll('.step')]"
                 ".find((it) => /send \\d+ B/.test(it.textContent)).id = 'send'")
    tab.hover(*tab.middle("#send"))
    label = tab.text("#tip b")
    assert re.fullmatch(r"::send't\d+-\d+", label)
    tab.click(*tab.middle("#send"))
    assert tab.text("#details b") == label
    assert table_of(tab) == table_from(*harness.graphsh_json(trace, copied(tab)))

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
    boxes, = harness.graphsh_json(trace, copied(tab))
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


def click_on(tab, selector, text):
    tab.evaluate("document.querySelector('[data-aim]')?.removeAttribute('data-aim')")
    tab.each(selector, f"it.toggleAttribute('data-aim', it.textContent.includes({text!r}))")
    tab.each("[data-aim]", "it.scrollIntoView({block: 'nearest'})")
    tab.click(*tab.middle("[data-aim]"))


def cells(tab, selector):
    return tab.each(selector, "[...it.children].map((cell) => cell.textContent)")


ODD_OPERATION = "</script><img src=x>"
GETS, ODD_ONES, SLOW = 90, 10, 33


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Each request takes 20 µs and two locks, but request SLOW waits 500 µs for the second."""
    server = Trace()
    end = server.descriptor("tcp", "127.0.0.1:80", "127.0.0.1:40000")
    read, lock, unlock, reply = (server.same_stack("main", "serve", *names) for names in (
        ("read", "recv"), ("guard", "lock"), ("guard", "unlock"), ("reply", "send")))
    for number in range(GETS + ODD_ONES):
        start, wait = 1000 * (number + 1), 500 * (number == SLOW)
        call = server.call(read, "recv", start, start, end, 30)
        server.call(lock, "lock", start + 2, start + 2, 0x1000)
        server.call(lock, "lock", start + 4, start + 4 + wait, 0x2000, waited=wait > 0)
        server.call(unlock, "unlock", start + wait + 6, start + wait + 6, 0x2000)
        server.call(unlock, "unlock", start + wait + 8, start + wait + 8, 0x1000)
        server.message("call", number, call, operation="GET" if number < GETS else ODD_OPERATION)
        server.message("reply", number, server.send(reply, start + wait + 19, end, 40))
    folder = tmp_path_factory.mktemp("shop")
    trace = server.save(folder / "shop.heddle")
    harness.graphsh(trace, "-e", "render G page.html", cwd=folder)
    return trace


@pytest.fixture
def shop_page(tab, shop):
    tab.resize(1200, 900)
    tab.open(shop.with_name("page.html"))
    return shop.with_name("page.html")


def test_a_recording_opens_on_its_operations_with_every_request_in_the_plot(tab, shop_page):
    assert tab.each("#operations .name") == ["All", "GET", ODD_OPERATION] and not tab.each("img")
    assert [row[1:] for row in cells(tab, "#operations .entry")[1:]] == [
        [str(GETS), "20.0 µs", "520 µs", "520 µs"], [str(ODD_ONES), *["20.0 µs"] * 3]]
    assert sum(tab.each("#plot rect", "parseInt(it.dataset.tip)")) == GETS + ODD_ONES
    assert len(tab.each("#drawn .entry")) == len(tab.each("#plot circle")) <= 12
    assert tab.each("#drawn [aria-selected=true] .figure")[0] == "typical"
    click_on(tab, "#operations .entry", "img")
    assert sum(tab.each("#plot rect", "parseInt(it.dataset.tip)")) == ODD_ONES
    assert set(tab.each("#drawn .name")) == {ODD_OPERATION}
    assert ODD_OPERATION in tab.each("#sequence")[0] and not tab.each("img")


@pytest.mark.parametrize("choose", [
    lambda tab: click_on(tab, "#drawn .entry", "520 µs"), lambda tab: tab.press("Home"),
    lambda tab: tab.click(*tab.middle(f"#plot [data-request='{SLOW}']"))],
    ids=["list", "keyboard", "plot"])
def test_a_chosen_request_shows_its_sequence_and_critical_path(tab, shop, shop_page, choose):
    choose(tab)
    assert f"served in 520 µs (request {SLOW}" in tab.each("#sequence")[0]
    assert [row[1:4] for row in cells(tab, "#path .long")] == [["500 µs", "96.2%", "lock"]]
    click_on(tab, "#path .entry", "500 µs")
    assert "lock B" in tab.each("#sequence .current")[0]
    tab.press("End")
    assert not any("lock B" in text for text in tab.each("#sequence .current"))
    path, = harness.graphsh_json(shop, copied(tab))
    assert max(step["duration_ns"] for step in path) == 500_000


def test_a_lock_step_leads_to_that_call_and_search_finds_its_lock(tab, shop, shop_page):
    first, second = (lock["name"] for lock in harness.graphsh_json(shop, "objects")[0]
                     if lock["kind"] != "channel")
    labels = []
    for key, name in (("A", first), ("B", second)):
        tab.press("r")
        click_on(tab, "#sequence .step", f"lock {key}")
        assert tab.each(".row[aria-selected=true] .name") == ["lock"]
        assert [text for text in tab.each("#details span") if text.startswith("on ")] == [
            f"on {name}"]
        labels.append(int(tab.text("#details b").rpartition("-")[2]))
    assert labels[0] < labels[1]
    tab.press("/", *second)
    assert tab.text("#found") == "1 lock"
    assert sorted(tab.each(".row[data-search=hit] .name")) == ["lock", "unlock"]
    tab.press("ArrowDown", "r")
    assert tab.text("#found") == f"{len(tab.each('#sequence .hit'))} in this diagram"
    assert any("lock B" in text for text in tab.each("#sequence .hit"))
    tab.press("n")
    assert len(tab.each("#sequence .hit.current")) == 1


def look(tab):
    """What is in sight, but for the selection in the tree."""
    return (tab.each("main, #title, #found", "it.innerText"), tab.each("#search", "it.value"),
            tab.each(".tabs [aria-pressed=true], #weight :checked, #level :checked"),
            tab.each("body:not([data-tab=requests]) .row", "it.ariaExpanded"))


def test_undo_takes_back_each_action_and_the_url_keeps_the_view(tab, shop_page):
    actions = [lambda: tab.press("Home"), lambda: click_on(tab, "#operations .entry", "img"),
               *(lambda key=key: tab.press(key) for key in "t wp"),
               lambda: click_on(tab, "#by-name", ""), lambda: tab.press("/", *"gua", "ArrowDown")]
    looks = []
    for action in actions:
        looks.append(look(tab))
        action()
        tab.settle()
        assert look(tab) != looks[-1]
    last = look(tab)
    harness.wait_for(lambda: "search=gua" in tab.evaluate("location.hash"), "the URL")
    fragment = tab.evaluate("location.hash")
    for earlier in reversed(looks):
        tab.press("u")
        tab.settle()
        assert look(tab) == earlier
    assert tab.each("#undo", "it.disabled") == [True]
    tab.open(shop_page, fragment)
    assert look(tab) == last
    tab.open(shop_page,
             "#tab=x&request=-1&operation=99&moves=l99.e99999.w&at=1e9&zoom=x&by=&sort=-")
    assert rows(tab)


def test_the_url_keeps_moves_of_single_boxes_and_the_flame_graphs_zoom(tab, show, tmp_path):
    show(SMALL)
    tab.press("ArrowDown", "Enter", "ArrowDown", "Enter", "_", "f", "Enter")
    before = table_of(tab)
    harness.wait_for(lambda: "zoom=" in tab.evaluate("location.hash"), "the URL")
    tab.open(tmp_path / "page.html", tab.evaluate("location.hash"))
    assert table_of(tab) == before
    tab.hover(590, tab.each("canvas", "it.getBoundingClientRect().y")[0] + 30)
    assert tab.text("#tip b").startswith("net.Sock.read")


@pytest.mark.parametrize("key, text", [("r", "lock A"), ("t", "serve"), ("f", "guard"),
                                       ("p", "unlock")])
def test_each_view_is_saved_as_svg(tab, shop_page, tmp_path, key, text):
    tab.press("0", key)
    svg = ElementTree.fromstring(tab.download(tmp_path / "saved", lambda: tab.press("v")))
    texts = [node.text or "" for node in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert any(text in each for each in texts)


def test_functions_are_listed_by_self_weight_and_sorted_by_any_column(tab, show):
    show([(["a.main", "b.walk", "b.walk"], 30), (["a.main", "b.walk", "c.<b>"], 50),
          (["a.main", "c.<b>"], 15), (["a.main"], 5)])
    tab.press("p")
    assert cells(tab, ".function") == [["c.<b>", "65.0%", "65", "65", "2"],
                                       ["b.walk", "30.0%", "30", "80", "2"],
                                       ["a.main", "5.0%", "5", "100", "1"]]
    click_on(tab, "#by-total", "")
    assert tab.each(".function .name") == ["a.main", "b.walk", "c.<b>"]
    tab.press("Enter")
    assert tab.each(".function .name") == ["c.<b>", "b.walk", "a.main"]
    tab.press("p", "Home", "Enter")
    assert tab.text("#details b") == "c.<b>'t1-3"


def test_search_shows_matches_that_are_narrow_or_under_a_shut_caller(tab, show):
    show([(["a.top", "b.hot"], 100_000), (["a.top", "c.light", "d.needle"], 1)])
    tab.press("End", "Tab", "End", "ArrowUp", " ", "/", *"needle", "ArrowDown")
    assert tab.each(".row.hides-hit .name") == tab.each(".box.hides-hit .name") == ["light"]
    tab.press("f")
    area, = tab.each("canvas", "it.getBoundingClientRect().toJSON()")
    tab.hover(area["width"] - 2, area["y"] + 50)
    assert tab.text("#tip b").startswith("d.needle")
    tab.press("n")
    tab.hover(10, area["y"] + 50)
    assert tab.each("#tip:not([hidden]) b")[0].startswith("d.needle")


@pytest.mark.parametrize("view, text, name",
                         [("calls", "reply", "reply"), ("topology", "", "lock")])
def test_a_diagram_zooms_and_its_boxes_lead_to_the_tree(tab, show, shop, view, text, name):
    show(shop, f"remove unlock G; render G page.html --view {view}")
    width, = tab.each("#diagram svg", "it.getBoundingClientRect().width")
    tab.press("]")
    assert tab.each("#diagram svg", "it.getBoundingClientRect().width") == [
        pytest.approx(1.25 * width, abs=1)]
    click_on(tab, "#diagram .placed", text)
    assert tab.each(".row[aria-selected=true] .name") == [name]


def test_copied_commands_make_the_graph_and_write_no_file(tab, show, shop, tmp_path):
    show(shop, "export G all.folded; explain one.svg; select G --to 2500us; alias guard lid; "
               "top > top.txt; compact G functions; render G page.html")
    folder = tmp_path / "empty"
    folder.mkdir()
    boxes, = harness.graphsh_json(shop, copied(tab), cwd=folder)
    assert table_of(tab) == table_from(boxes) and not list(folder.iterdir())
    assert "lid" in [box["name"].lstrip(":") for box in boxes] and boxes[0]["total"] < 30


def test_by_wait_a_clients_wait_is_not_charged_to_the_servers_reply(tab, show, trace):
    both = Trace()
    reading, writing = both.pipe(1)
    both.call(("client", "recv"), "recv", 10, 50, reading, 4, thread=1)
    both.send(("server", "send"), 30, writing, 4)
    show(both.save(trace), "fuse send recv G; compact G functions; render G page.html --by wait")
    totals = dict(zip(tab.each(".row .name"), tab.each(".row .total")))
    assert (totals["client"], totals["server"]) == ("40.0 µs", "1.00 µs")


def test_a_real_servers_requests_each_have_their_path_weights_and_commands(tab, tmp_path):
    traces = sorted((harness.ROOT / "tests/fixtures").glob("omniorb_pool.*.heddle"))
    harness.graphsh(*traces, "-e", "explain page.html", cwd=tmp_path)
    tab.resize(1400, 900)
    tab.open(tmp_path / "page.html")
    tab.press("0", "t")
    tab.press(*"w" * [text.split()[0] for text in tab.each("#weight option")].index("wait"))
    boxes = json.loads(harness.graphsh(*traces, "--json", "-e", copied(tab)).stdout)
    shown = table_of(tab)
    assert [row[:2] for row in shown] == [row[:2] for row in table_from(boxes)][:len(shown)]
    below = [box["total"] for box in boxes if box["name"].endswith("GIOP_S::SendReply")]
    assert below and set(below) <= {box["self"] for box in boxes if box["name"] == "::send"}

    tab.press("r", "Home")
    for number in [text[1:] for text in tab.each("#drawn .figure:nth-child(3)")]:
        assert f"(request {number})" in tab.each("#sequence")[0]
        shares = [float(row[2].strip("<%")) for row in cells(tab, "#path .entry")]
        assert sum(shares) == pytest.approx(100, abs=0.1 * len(shares))
        tab.press("ArrowDown")


def test_the_front_doors_operations_come_first(tab, tmp_path):
    front, redis = Shop(), Trace(pid=20)
    end = redis.accept(22, "127.0.0.1:6379", "127.0.0.1:40001")

    def ask_twice():
        for _ in range(2):
            redis.message("call", front.asked, redis.recv("read", front.now + 10, end, 20),
                          protocol="redis", operation="GET")
            redis.message("reply", front.asked, redis.send("reply", front.now + 30, end, 5),
                          protocol="redis")
            front.ask()

    front.serve(ask_twice, "POST")
    harness.graphsh(redis.save(tmp_path / "redis.heddle"), front.trace.save(tmp_path / "a.heddle"),
                    "-e", "render G page.html", cwd=tmp_path)
    tab.open(tmp_path / "page.html")
    assert tab.each("#operations .name") == ["All", "POST", "GET"]
