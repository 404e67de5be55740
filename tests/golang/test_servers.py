"""A net/http server, watched from outside under concurrent load."""

import collections
import concurrent.futures
import contextlib
import functools
import os
import signal
import threading

import pytest

import harness
from attach.attached import attaching, wait_until_asleep
from golang.building import TOOLCHAINS, build
from syscalls.served import connect, get, requests, watching

pytestmark = pytest.mark.needs_bpf

HANDLERS = {"greet": "main.greet", "nap": "main.nap", "grow": "main.grow", "crash": "main.crash",
            "save": "main.save", "relay": "main.(*relay).ServeHTTP", "spread": "main.spread"}
CONNECTIONS = 6
DEPTH = 61  # of main.descend
ONE_BUILD = [(go, "stripped") for go in TOOLCHAINS]
Shop = collections.namedtuple("Shop", "pid port backend_pid kind")


@contextlib.contextmanager
def serving(program, backend_port=0):
    port = harness.free_port()
    with harness.server(program, port, backend_port,
                        ready=functools.partial(harness.is_listening, port)) as process:
        yield process.pid, port
        assert process.poll() is None


@pytest.fixture(scope="module", ids="-".join,
                params=[(go, kind) for go in TOOLCHAINS for kind in ("static", "stripped", "cgo")])
def built(request, tmp_path_factory):
    toolchain, kind = request.param
    return build(toolchain, "shop", kind, tmp_path_factory.mktemp(kind)), kind


@pytest.fixture
def shop(built):
    with serving(built[0]) as (backend_pid, backend_port), serving(built[0], backend_port) as front:
        yield Shop(*front, backend_pid, built[1])


def load(port, kinds, rounds):
    """Each connection asks for each kind in each round, all at once. Returns the paths."""
    paths = [[f"/{kind}/{number}-{turn}-{kind}" for turn in range(rounds) for kind in kinds]
             for number in range(CONNECTIONS)]

    def ask(own):
        with contextlib.closing(connect(port)) as connection:
            for path in own:
                get(connection, path)

    with concurrent.futures.ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(ask, paths))
    return sum(paths, [])


@contextlib.contextmanager
def under_load(port, kinds):
    """Every answer is checked."""
    done = threading.Event()

    def ask():
        while not done.wait(0.02):
            load(port, kinds, 2)

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            yield
        finally:
            done.set()
        asking.result()


def kind_of(row):
    return row["operation"].split("/")[1]


def id_of(row):
    return row["operation"].split("/")[2]


def names_in(trace, rows):
    """The functions that follow keeps for each request, with how often."""
    listings = harness.graphsh_json(
        trace, ";".join(f"follow {row['id']} R; list R" for row in rows))
    return [collections.Counter(item["name"] for item in listing) for listing in listings]


def test_each_request_is_counted_once_and_has_its_own_handler_alone(shop, trace):
    with watching(shop.pid, trace, "--paths"):
        paths = load(shop.port, HANDLERS, 4)
    rows = requests(trace)
    assert sorted(row["operation"] for row in rows) == sorted(f"GET {path}" for path in paths)
    for row, names in zip(rows, names_in(trace, rows), strict=True):
        assert {name: names[name] for name in HANDLERS.values() if names[name]} == {
            HANDLERS[kind_of(row)]: 1}
        # The clean-up after the last request is this one's only if it was given the first byte.
        assert names["net/http.(*response).finishRequest"] == 1 or names[
            "net/http.(*connReader).backgroundRead"]

    calls = harness.calls(trace)
    ends = collections.Counter((call["name"], "bounded" in call["flags"])
                               for call in calls if call["name"] in ("main.grow", "main.crash"))
    assert ends == {("main.grow", False): 4 * CONNECTIONS, ("main.crash", True): 4 * CONNECTIONS}
    assert {call["stack"].count("main.descend") for call in calls
            if call["name"] == "runtime.gopark" and "main.grow" in call["stack"]} == {DEPTH}
    syncs = [call["stack"] for call in calls if call["name"] == "::fsync"]
    assert len(syncs) == 4 * CONNECTIONS
    release = harness.run("go", "version", os.readlink(f"/proc/{shop.pid}/exe")).stdout
    if shop.kind != "cgo" or ": go1.16" not in release:
        assert all("main.save" in stack for stack in syncs)
    assert all(("::flush_in_c" in stack) == (shop.kind == "cgo") for stack in syncs)


def backend_calls(shop, trace, kind):
    """Each of the backend's requests with its parent, and whether that is the right one."""
    with watching(shop.pid, trace, "--paths", shop.backend_pid):
        paths = load(shop.port, [kind], 10)
        wait_until_asleep(shop.backend_pid)
    rows = {row["id"]: row for row in requests(trace)}
    pairs = [(row, rows.get(row["parent"])) for row in rows.values()
             if row["pid"] == shop.backend_pid]
    assert len(pairs) == len(paths)
    return [(child, parent, bool(parent) and id_of(parent) == id_of(child))
            for child, parent in pairs]


def in_doubt(*rows):
    return any(row["doubts"] for row in rows if row)


@pytest.mark.parametrize("built", ONE_BUILD, indirect=True, ids="-".join)
@pytest.mark.parametrize("kind", ["relay", "spread", "delegate"])
def test_a_backend_call_is_followed_across_goroutines(shop, trace, kind):
    calls = backend_calls(shop, trace, kind)
    assert all(is_right or in_doubt(child, parent) for child, parent, is_right in calls)
    sure = sum(is_right and not child["doubts"] for child, _, is_right in calls)
    assert sure >= 0.8 * len(calls)


@pytest.mark.parametrize("built", ONE_BUILD, indirect=True, ids="-".join)
def test_a_job_that_waited_in_a_channels_buffer_is_right_or_in_doubt(shop, trace):
    assert all(is_right or in_doubt(child, parent)
               for child, parent, is_right in backend_calls(shop, trace, "enqueue"))


def test_explain_shows_the_handler(shop, tmp_path):
    page = tmp_path / "page.svg"
    with under_load(shop.port, ["greet"]):
        said = harness.heddle("explain", "-o", page, "--requests", 50, "--port", shop.port)
    assert "because it is a Go program" in said.stderr
    assert "main.greet" in page.read_text() and "internal/poll" not in page.read_text()


def text_of(pid):
    """The program's code, as it is in memory."""
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
        line = next(line for line in maps if " r-xp " in line)
        start, end = (int(number, 16) for number in line.split()[0].split("-"))
        return os.pread(memory.fileno(), end - start, start)


def test_it_answers_rightly_through_20_attaches_and_is_left_as_it_was(shop, trace):
    before = text_of(shop.pid)
    with under_load(shop.port, ["greet", "grow", "crash", "delegate"]):
        for turn in range(20):
            with attaching(shop.pid, trace, "--at", "main.descend") as heddle:
                load(shop.port, ["greet"], 1)
                assert text_of(shop.pid) != before
                if turn % 4:
                    assert harness.stop(heddle, signal.SIGINT) == 0
                else:
                    harness.stop(heddle, signal.SIGKILL)
    harness.wait_for(lambda: text_of(shop.pid) == before, "the kernel to remove the uprobes")


@pytest.mark.parametrize("built", ONE_BUILD, indirect=True, ids="-".join)
def test_a_watched_function_is_entered_once_though_its_stack_grows(shop, trace):
    with watching(shop.pid, trace, "--at", "main.descend", "--at", "main.absent"):
        load(shop.port, ["grow"], 1)
    calls = [call for call in harness.calls(trace) if call["name"] == "main.descend"]
    assert sorted(call["stack"].count("main.descend") for call in calls) == sorted(
        [*range(1, DEPTH + 1)] * CONNECTIONS)
    assert all("returned" in call["flags"] for call in calls)
    assert any("main.absent matches no Go function" in note["text"]
               for note in harness.info(trace)["notes"])


@pytest.mark.parametrize("built", ONE_BUILD, indirect=True, ids="-".join)
def test_a_sample_goes_to_the_goroutine_that_was_running(shop, trace):
    with watching(shop.pid, trace, "--sample", 1999):
        load(shop.port, ["compute"], 1)
    # A sample in the handler of Go's preemption signal is cut, and stays with its thread.
    handlers, crunches, cut = harness.graphsh_json(
        trace, "put main.compute G H; list H; put main.crunch G C; list C; "
               'put "::[cut]" G X; forward X G; list X')
    beneath = [item for item in crunches if item["id"] not in {each["id"] for each in cut}]
    assert len(handlers) == CONNECTIONS
    assert {item["thread"] for item in beneath} == {
        item["thread"] for item in handlers}


@pytest.mark.parametrize("built", ONE_BUILD, indirect=True, ids="-".join)
def test_a_program_that_heddle_starts_has_its_handlers_and_the_filter_thins_it(built, trace):
    port = harness.free_port()
    with harness.server(*harness.recorder(trace, "--paths"), built[0], port, 0,
                        ready=functools.partial(harness.is_listening, port)) as heddle:
        harness.wait_for(lambda: load(port, ["nap"], 1) and any(
            call["name"] == "main.nap" for call in harness.calls(trace)), "the hooks")
        paths = load(port, ["greet"], 2)
        harness.stop(heddle)
    rows = [row for row in requests(trace) if kind_of(row) == "greet"]
    assert [names["main.greet"] for names in names_in(trace, rows)] == [1] * len(paths)

    [kept] = harness.graphsh_json(trace, "source go; list G")
    names = {item["name"] for item in kept}
    assert {name for name in names if name.startswith(("runtime", "internal/", "syscall."))} == {
        "runtime.gopark", "runtime.ready", "runtime.newproc"}
    assert {"main.greet", "::read", "net.(*conn).Write"} <= names
