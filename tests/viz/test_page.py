"""`simplify`, the sequence view and `explain`."""

import random
import re
from pathlib import Path

import pytest

import harness
from causes.made_up import Trace
from viz.pages import Page, explain, thread_of
from viz.pictures import draw, gdb_log, render

RELAY = Path(__file__).parent / "programs/relay.c"
CROWD = Path(__file__).parent / "programs/crowd.c"


def sequence(log, before=""):
    render(log, "sequence", before)
    return Page(log.with_suffix(".svg"))


@pytest.fixture(scope="module")
def relay(program, tmp_path_factory):
    trace = tmp_path_factory.mktemp("relay") / "relay.heddle"
    harness.record(trace, program(RELAY), 0)
    return trace


def untimed_page(trace, request=0):
    """Without --request, which also draws any step that happened to be slow."""
    path = trace.with_suffix(".svg")
    harness.graphsh(trace, "-e", f"follow {request} R; simplify R; render R {path} --view sequence")
    return Page(path)


def test_the_page_has_the_threads_that_a_request_crosses_in_order(relay, tmp_path):
    page = explain([relay], tmp_path / "page.svg", 2)
    hops = {(start.label, end.label): (thread_of(start), thread_of(end))
            for start, end in page.links}
    assert hops.keys() == {("send 3 B", "recv 3 B"), ("sem_post", "sem_wait"),
                           ("send 5 B", "recv 5 B")}
    client, reader = hops["send 3 B", "recv 3 B"]
    worker = hops["sem_post", "sem_wait"][1]
    assert len({client, reader, worker}) == 3 and hops["send 5 B", "recv 5 B"] == (worker, client)


def test_a_span_covers_what_was_done_under_its_lock_and_repeats_are_counted(relay):
    page = untimed_page(relay, 2)
    names = [next(mark.tooltip for mark in page.marks if mark.texts == [key]) for key in "AB"]
    outer, inner = (next(mark.bounds for mark in page.marks if mark.tooltip == name and mark.points)
                    for name in names)
    reply = next(box.bounds for box in page.boxes if box.label == "::reply")
    assert outer[1] < inner[1] and inner[3] <= outer[3] <= reply[1]
    assert [mark.texts for mark in page.marks if mark.tooltip == "repeated"] == [["×7"]]
    assert re.search(r"\nA\n.*\n1× by t\d, held .*\nB\n.*\n7× by", page.text)
    assert "leaves out" not in page.text


def test_each_step_has_its_own_time(relay, tmp_path):
    page = explain([relay], tmp_path / "page.svg", 2)
    units = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
    times = [float(number) * units[unit]
             for number, unit in re.findall(r"^([\d.]+) (\w?s)$", page.text, re.M)]
    assert len(times) == len(re.findall(r"^\d+$", page.text, re.M)) >= 8
    assert min(times) == 0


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
    page = explain([trace], tmp_path / "page.svg", 2)
    assert len(page.links) == 3
    drawn = sum(label.startswith("lock") for label in page.labels)
    # A hold that happened to be slow is drawn apart from its repeats.
    drawn += sum(int(mark.texts[0][1:]) - 1 for mark in page.marks if mark.tooltip == "repeated")
    assert f"{1 + 7 + 300 - drawn} lock holds" in page.text
    assert f"{302 - page.text.count('× by')} locks from the table" in page.text


def explain_crowd(program, trace, helpers, rounds, locks, sleep_us=0):
    """However big the request, the page has its two ends, and the lock around its reply."""
    harness.record(trace, program(CROWD), helpers, rounds, locks, sleep_us)
    page = explain([trace], trace.with_suffix(".svg"))
    assert page.hops[0] == ("send", "recv") and page.hops[-2:] == [("sem_post", "sem_wait"),
                                                                   ("send", "recv")]
    assert page.locks_around(page.find("send 5 B")) == ["last_mutex"]
    return page


def test_of_dozens_of_threads_one_of_each_kind_has_a_lane(program, trace):
    page = explain_crowd(program, trace, 40, 1, 0)
    assert {"::main", "::serve", "::help", "::reply"} <= set(page.labels)
    assert len(page.threads) == 6 and "37 threads" in page.text
    assert any(re.fullmatch(r"sem_post → t\d+ \(\+36 more\)", label)
               for label in untimed_page(trace).labels)


def test_slow_threads_leave_lanes_for_the_ends_of_the_request(program, trace):
    page = explain_crowd(program, trace, 10, 1, 0, sleep_us=20000)
    assert len(page.threads) == 6 and "usleep" in page.labels


def test_of_thousands_of_hand_offs_the_first_round_is_drawn_and_the_rest_counted(program, trace):
    explain_crowd(program, trace, 2, 500, 0)
    page = untimed_page(trace)
    assert page.labels.count("sem_post (+499 more)") == 4 and len(page.links) == 7
    assert f"{499 * 8} repeated steps" in page.text


def test_thousands_of_holds_are_all_counted(program, trace):
    page = explain_crowd(program, trace, 1, 1, 6000)
    assert sum(map(int, re.findall(r"(\d+)× by", page.text))) == 6001
    assert sum(label.startswith("lock") for label in untimed_page(trace).labels) == 9


@pytest.mark.parametrize("slow_us, drawn", [(1, 8), (5000, 9)])
def test_of_thousands_of_holds_each_lock_s_first_is_drawn_and_any_slow_one(tmp_path, slow_us,
                                                                           drawn):
    trace, choices, time = Trace(), random.Random(1), 20
    end = trace.accept(1, "127.0.0.1:80", "127.0.0.1:5000")
    trace.recv("serve", 10, end, 3)
    for number in range(6000):
        mutex, held_us = 64 * choices.randint(1, 8), slow_us if number == 3000 else 1
        trace.call(trace.same_stack("serve", "take"), "lock", time, time, mutex)
        time += held_us
        trace.call(trace.same_stack("serve", "give"), "unlock", time, time, mutex)
        time += 1
    trace.send("serve", time, end, 5)
    page = explain([trace.save(tmp_path / "holds.heddle")], tmp_path / "page.svg")
    assert sum(map(int, re.findall(r"(\d+)× by", page.text))) == 6000
    assert sum(label.startswith("lock") for label in page.labels) == drawn


def test_steps_that_all_differ_are_left_out_from_the_middle(tmp_path):
    page = sequence(gdb_log(tmp_path / "log", [(1, [f"f{i}"]) for i in range(500)]))
    kept = [int(label[3:]) for label in page.labels]
    assert kept[:30] == [*range(30)] and kept[-30:] == [*range(470, 500)]
    assert f"{500 - len(kept)} steps in the middle" in page.text


def test_a_gdb_log_gives_its_threads_with_what_started_them_and_where_they_wait(tmp_path):
    log = gdb_log(tmp_path / "log", [
        (1, ["main", "Pool::grow", "pthread_create"]),
        (2, ["start_thread", "Pool::work", "Queue::take", "sem_wait"])])
    page = explain([log], tmp_path / "page.svg")
    assert page.hops == [("::pthread_create", "::pthread_start_thread")]
    assert "No request" in page.text
    assert page.has_in_order("Pool::work", "Queue::take", "::sem_wait")


def test_without_a_request_the_page_has_the_threads(trace, tmp_path):
    harness.record(trace, harness.BUILD / "samples/two-threads")
    result = harness.graphsh(trace, "-e", f"explain {tmp_path}/page.svg")
    page = Page(tmp_path / "page.svg")
    assert "no request" in result.stderr and "No request" in page.text
    assert [start.label for start, _ in page.links] == ["pthread_create"]
    assert "::serve_orders" in page.labels


def test_many_threads_with_deep_stacks_and_long_names_still_fit(tmp_path):
    stacks = [(thread, [f"Wide{'W' * 90}::f{depth}" for depth in range(150)] + [f"leaf{thread}"])
              for thread in range(1, 10)]
    page = sequence(gdb_log(tmp_path / "log", stacks))
    assert {f"::leaf{thread}" for thread in range(1, 7)} <= set(page.labels)
    assert f"{6 * 151 - len(page.boxes)} callers and 3 threads" in page.text


def test_a_link_that_was_paired_by_order_is_dashed(tmp_path):
    page = sequence(gdb_log(tmp_path / "log", [(1, ["main", "post"]), (2, ["run", "take"])]),
                    "fuse post take G")
    (start, end, arrow), = page.arrows
    assert (start.label, end.label, arrow.look[1]) == ("::post", "::take", True)
    assert "hand-off, inferred" in page.text


def test_the_fullest_page_fits(tmp_path):
    """With the most rows, locks, libraries, kinds of arrow and notes that graphsh can ask for."""
    styles = ["solid", "dashed", "bold", "bold-dashed"]
    draw({"layout": "sequence", "title": "t", "lanes": [{"label": "t1"}], "notes": ["note"] * 13,
          "groups": ["library" * 9] * 12, "legend": dict.fromkeys(styles, "hand-off, inferred"),
          "locks": [{"key": "A", "label": "lock"}] * 20,
          "boxes": [{"label": "f", "lane": 0, "row": row} for row in range(64)],
          "arrows": [{"from": 0, "to": 1, "style": style} for style in styles]},
         tmp_path / "page.svg")
    assert len(Page(tmp_path / "page.svg").boxes) == 64


def test_names_stay_text(tmp_path):
    names = ["<B>&amp;</B>", '\\N "q"', "a\x1bb"]
    draw({"layout": "sequence", "title": names[0], "lanes": [{"label": names[1]}],
          "boxes": [{"label": name, "lane": 0, "row": row} for row, name in enumerate(names)]},
         tmp_path / "page.svg")
    assert Page(tmp_path / "page.svg").labels == [*names[:2], "a\\x1bb"]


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


def test_a_read_and_a_reply_with_a_hand_off_between_them_keep_their_messages(trace, tmp_path):
    server = Trace()
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    server.recv("read", 100, end, 30)
    server.send("reply", 120, end, 40, thread=1)
    page = explain([server.save(trace)], tmp_path / "page.svg")
    assert {"from 127.0.0.1:4000", "to 127.0.0.1:4000"} <= set(page.labels)
    assert len(page.links) == 3


@pytest.mark.parametrize("kept, hidden", [
    ("n::Outer::Outer", ["n::Base<n::T>::Base", "Member::Member"]),
    ("Outer::~Outer", ["Base::~Base"]),
    ("A::go", ["std::thread::_State_impl<X>::_M_run", "std::_Function_handler<X>::_M_invoke"])])
def test_simplify_hides_chains_of_constructors_and_the_librarys_plumbing(tmp_path, kept, hidden):
    log = gdb_log(tmp_path / "log", [(1, [kept, *hidden, "B::Bind", "C::write", "send"])])
    [members] = harness.graphsh_json(log, "simplify G; list G")[-1:]
    assert [row["name"] for row in members] == [kept, "B::Bind", "C::write", "::send"]
