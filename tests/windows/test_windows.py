"""graphsh loads a window of a trace, and searches a long one window by window."""

import itertools
import json
import os
from types import SimpleNamespace

import pytest

from causes.made_up import NO_EXCHANGE, Trace
from harness import BUILD, GRAPHSH, ROOT, graphsh, run

FIXTURES = ROOT / "tests/fixtures"
SMALL = "--memory", "4M"


def long_trace(path, requests, *words):
    """`slow` has the start and latency of the requests that were made slow, the slowest first."""
    lines = run(BUILD / "tests/tools/long_trace", path, requests, *words).stdout.splitlines()
    return SimpleNamespace(path=path, slow=[tuple(map(int, line.split())) for line in lines][::-1])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return long_trace(tmp_path_factory.mktemp("long") / "server.heddle", 8000, 5000)


def answers(*words, commands, **options):
    output = graphsh(*words, "--json", "-e", commands, **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def facts(request):
    return tuple(request[key] for key in ("pid", "client", "operation", "bytes_in", "bytes_out")) \
        + (request["start_ns"] + request["duration_ns"],)


def check_requests(files, from_ns, to_ns, whole):
    found, = answers(*files, "--from", f"{from_ns}ns", "--to", f"{to_ns}ns", commands="requests")
    inside = {facts(request) for request in whole if request["start_ns"] >= from_ns
              and request["start_ns"] + request["duration_ns"] < to_ns - 100_000}
    assert inside and inside <= set(map(facts, found))
    assert {facts(request) for request in found if not request["doubts"]} <= set(map(facts, whole))


def test_a_window_has_the_requests_that_lie_in_it(server):
    whole, = answers(server.path, commands="requests")
    for from_ns in (0, 7_000_001, 21_345_678):
        check_requests([server.path], from_ns, from_ns + 2_000_000, whole)


@pytest.mark.parametrize("name", ["omniorb_pool", "ice_pool", "zeromq_load"])
def test_so_has_a_window_of_real_servers_in_version_1(name):
    files = sorted(FIXTURES.glob(f"{name}.*.heddle"))
    assert all(file.read_bytes()[8] == 1 for file in files)
    whole, = answers(*files, commands="requests")
    check_requests(files, whole[0]["start_ns"] + 5000,
                   whole[-1]["start_ns"] + whole[-1]["duration_ns"] + 50_000_000, whole)


@pytest.mark.parametrize("name, firsts", [
    ("omniorb_pool", (2, 4, 5)), ("zeromq_load", (39, 52, 143, 182)), ("pipes", (497, 568))])
def test_a_request_in_a_short_window_is_as_in_the_whole_trace_or_has_a_doubt(name, firsts):
    """These windows cut hand-offs, and begin between a call and its reply."""
    files = sorted(FIXTURES.glob(f"{name}.*.heddle"))
    whole, = answers(*files, commands="requests")
    threads = {facts(request): request["threads"] for request in whole}
    seen = 0
    for first, count, lead_ns in itertools.product(firsts, (1, 3, 9), (1000, -20_000)):
        last = whole[min(first + count, len(whole) - 1)]
        found, = answers(*files, "--from", f"{whole[first]['start_ns'] - lead_ns}ns", "--to",
                         f"{last['start_ns'] + last['duration_ns']}ns", commands="requests")
        seen += len(found)
        assert all(request["doubts"] or request["threads"] == threads.get(facts(request))
                   for request in found), (first, count, lead_ns)
    assert seen > len(firsts)


def test_a_backend_request_whose_parent_outlasts_the_window_has_a_doubt(tmp_path):
    proxy, backend = Trace(), Trace(pid=20)
    slow, quick = (proxy.accept(10 + i, "127.0.0.1:80", f"127.0.0.1:400{i}") for i in (0, 5))
    ends = "127.0.0.1:5000", "127.0.0.1:81"
    near, far = proxy.connect(30, *ends), backend.accept(33, *ends[::-1])
    proxy.message("call", 1, proxy.recv("read", 100, slow, 30), operation="slow")
    proxy.message("call", 1, proxy.recv("read", 1100, quick, 30), operation="quick")
    proxy.message("reply", 1, proxy.send("reply", 1110, quick, 40))
    for number, time in enumerate((1200, 1300), 1):
        proxy.message("call", number, proxy.send("ask", time, near, 30), operation="part")
        backend.message("call", number, backend.recv("read", time + 3, far, 30), operation="part")
        backend.message("reply", number, backend.send("reply", time + 5, far, 40))
        proxy.message("reply", number, proxy.recv("hear", time + 9, near, 40))
    proxy.message("reply", 1, proxy.send("reply", 3000, slow, 40))
    files = proxy.save(tmp_path / "proxy.heddle"), backend.save(tmp_path / "backend.heddle")
    found, = answers(*files, "--from", "1ms", "--to", "2ms", commands="requests --operation part")
    assert [(row["parent"], bool(row["doubts"])) for row in found] == [(None, True)] * 2


def test_a_one_way_request_has_a_doubt_in_a_window_too_short_to_show_where_it_ends(tmp_path):
    server = Trace()
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    for time in range(100, 3000, 100):
        server.message("one_way", NO_EXCHANGE, server.recv("read", time, end, 30), operation="note")
    trace = server.save(tmp_path / "server.heddle")
    found, = answers(trace, "--from", "1050us", "--to", "1450us", commands="requests")
    assert len(found) == 4 and all("too little" in " ".join(row["doubts"]) for row in found)


def test_a_window_raises_no_doubt_where_threads_serve_their_own_requests(server):
    found, = answers(server.path, "--from", "7ms", "--to", "7.1ms", commands="requests")
    assert found and not any(request["doubts"] for request in found)


def test_a_window_has_the_threads_that_lived_in_it_and_the_lock_held_through_it(server):
    threads, = answers(server.path, "--from", "21ms", "--to", "21.1ms", commands="threads")
    assert sorted(thread["name"] for thread in threads) == ["holder", "waiter", *["worker"] * 4]
    waiter, = (thread for thread in threads if thread["name"] == "waiter")
    assert waiter["wait_ns"] == 21_100_000 - 20


def test_a_window_can_be_of_some_threads(server):
    threads, = answers(server.path, "--thread", 101, "--thread", 104, commands="threads")
    assert sorted(thread["tid"] for thread in threads) == [101, 104]


@pytest.mark.parametrize("start, end", [
    ("0.01", "12ms"), ("10000us", "0.0002m"), ("08:00:00.010", "8:00:00.012"),
    ("2027-01-15T09:00:00.01+01:00", "2027-01-15T08:00:00.012"),
])
def test_a_time_can_be_spelt_in_several_ways(server, start, end):
    def count(*window):
        return answers(server.path, *window, commands="count G", env={**os.environ, "TZ": "UTC"})

    assert count("--from", start, "--to", end) == count("--from=10ms", "--to=12ms") != count()


def test_a_negative_time_counts_from_the_end(server):
    whole, = answers(server.path, commands="requests")
    found, = answers(server.path, "--from", "-1ms", commands="requests")
    assert facts(found[-1]) == facts(whole[-1])
    assert 900_000 < found[-1]["start_ns"] - found[0]["start_ns"] < 1_000_000


@pytest.mark.parametrize("words, cause", [
    (("--from", "soon"), "--from needs a time"), (("--to", "25:00"), "--to needs a time"),
    (("--from", "nan"), "--from needs a time"), (("--from", ""), "--from needs a time"),
    (("--from", "2ms", "--to", "1ms"), "is not before"), (("--from", "1h"), "runs from 0 to"),
    (("--to", "-1h"), "outside the recording"), (("--thread", "main"), "needs a tid"),
    (("--from", "1ms", ROOT / "tests/data/two-threads.gdb.txt"), "are for Heddle's traces"),
    (("--memory", "1K"), "at least 1M"),
])
def test_a_bad_window_is_refused(server, words, cause):
    assert cause in graphsh(server.path, *words, "-e", "stats", status=2).stderr


@pytest.mark.parametrize("framing", [(), ("unframed",)])
def test_a_search_finds_what_loading_it_whole_does(tmp_path, framing):
    made = long_trace(tmp_path / "server.heddle", 8000, 5000, *framing)
    command = "requests --slowest --limit 8"
    found, = answers(made.path, *SMALL, commands=command)
    assert [(row["start_ns"], row["duration_ns"]) for row in found[:4]] == made.slow
    assert list(map(facts, found)) == list(map(facts, *answers(made.path, commands=command)))
    assert "--thread" in found[0]["window"] and len({row["window"] for row in found}) > 3
    for row in found[:3]:
        listed, = answers(made.path, *row["window"].split(), commands="requests")
        assert facts(listed[row["id"]]) == facts(row)


def test_so_does_a_search_of_a_server_that_hands_work_on():
    def slowest(*options):
        return answers(FIXTURES / "pipes.server.heddle", *options,
                       commands="requests --slowest --limit 3")[0]

    found = slowest("--memory", "1M")
    assert all("window" in row for row in found)
    assert list(map(facts, found)) == list(map(facts, slowest()))


def test_a_search_keeps_to_a_window_and_to_what_is_asked_for(server):
    found, = answers(server.path, *SMALL, "--to", f"{server.slow[0][0]}ns",
                     commands="requests --slowest --through dawdle")
    assert [(row["start_ns"], row["duration_ns"]) for row in found] == server.slow[1:]


def test_explain_draws_the_slowest_of_a_long_trace(server, tmp_path):
    page = tmp_path / "slowest.svg"
    report, = answers(server.path, *SMALL, commands=f"explain {page} slowest")
    assert "Of 8.02 ms" in report["summary"] and "dawdle" in report["summary"]
    assert "--from" in report["window"] and "long trace" in page.read_text()


def test_memory_follows_the_window_and_not_the_trace(tmp_path):
    def peak(requests):
        path = long_trace(tmp_path / f"{requests}.heddle", requests, 20000).path
        return int(run("/usr/bin/time", "--format=%M", GRAPHSH, path, "--from", "-5ms",
                       "-e", "requests").stderr.splitlines()[-1])

    assert peak(400_000) < 1.2 * peak(10_000)
