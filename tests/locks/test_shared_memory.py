"""Locks and their like in shared memory are known by file and offset, in every process."""

import collections
import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

import harness
from attach.attached import attached, attaching, step
from causes.made_up import Trace
from daemon.driving import daemon_in

SHARERS = Path(__file__).parent / "programs/sharers.c"

# Each case: a script, and whether its two orders are of the same two mutexes.
ORDERS = {
    "inherited": ("anon init ( ab ) join ba", True),
    "by a grandchild": ("anon init ( ( ab ) join ) join ba", True),
    "mapped by syscall()": ("raw init ( ab ) join ba", True),
    "unmapped by the parent at once": ("anon init ba ( ab ) unmap join", True),
    "a memfd at two addresses": ("memfd init ( v1 memfd ab ) join ba", True),
    "a segment at two addresses": ("sysv init ( v1 sysv ab ) join ba", True),
    "a file": ("( file=f init ab ) join v1 anon v2 file=f ba", True),
    "a file that mprotect made writable": ("( file=f init ab ) join v1 protected=f ba", True),
    "POSIX shared memory": ("( shm={name} init ab ) join v1 anon v2 shm={name} ba", True),
    "moved": ("anon init ( move ab ) join ba", True),
    "one order": ("anon init ( ab ) join ab", False),
    "private memory": ("private init ( ab ) join ba", False),
    "two mappings at one address": ("( anon ab ) join ( anon ba ) join", False),
    "two pages of a file": ("( memfd ab ) join second ba", False),
    "two files": ("( file=f ab ) join file=g ba", False),
    "replaced by shared memory": ("anon init ( anon ab ) join ba", False),
    "replaced by private memory": ("anon init ( private ab ) join ba", False),
    "unmapped": ("anon init ( unmap back ab ) join ba", False),
    "detached": ("sysv init ( detach back ab ) join ba", False),
    "initialised again": ("anon init ( ab ) join init ba", False),
}
LINKINGS = pytest.mark.parametrize("linking", [(), ("-static",)], ids=["dynamic", "static"])


@pytest.fixture
def name():
    """For POSIX shared memory and named semaphores."""
    own = f"heddle-test-{os.getpid()}"
    yield own
    for prefix in "", "sem.":
        Path(f"/dev/shm/{prefix}{own}").unlink(missing_ok=True)


def play(sharers, trace, script, **options):
    harness.record(trace, sharers, *script.split(), cwd=trace.parent, **options)
    return trace


def deadlocks(*traces):
    return json.loads(harness.graphsh(*traces, "--json", "-e", "deadlocks").stdout)


def outline(found):
    """The kind of each, and how many processes it has."""
    return [(one["kind"], len({edge["pid"] for edge in one["edges"]})) for one in found]


@LINKINGS
@pytest.mark.parametrize("case", ORDERS)
def test_an_order_crosses_processes_exactly_where_the_memory_is_the_same(program, trace, name, case,
                                                                         linking):
    script, is_cycle = ORDERS[case]
    play(program(SHARERS, *linking), trace, script.format(name=name))
    assert outline(deadlocks(trace)) == [("order", 2)] * is_cycle
    harness.graphsh(trace, "-e", "check deadlocks" + " --as-recorded" * bool(linking),
                    status=int(is_cycle))


def test_forks_need_not_be_watched(program, trace):
    play(program(SHARERS), trace, "anon init ( ab ) join ba", flags=["--watch", "lock"])
    assert outline(deadlocks(trace)) == [("order", 2)]


def test_mappings_that_cannot_be_read_are_still_shared_with_forks(program, trace):
    powerless = ["setpriv", "--bounding-set=-all"] * (os.geteuid() == 0)
    result = harness.run(*powerless, *harness.recorder(trace), program(SHARERS),
                         *"undumpable anon init ( ab ) join ba".split())
    assert "cannot read the mappings" in result.stderr
    assert outline(deadlocks(trace)) == [("order", 2)]


@LINKINGS
def test_each_kind_of_object_is_one_in_two_processes(program, trace, linking):
    play(program(SHARERS, *linking), trace,
         "memfd init ( v1 memfd la wait ua write spin down sleep meet ) "
         "asleep la signal ua write spin up linger asleep wake meet join")
    objects, locks = harness.graphsh_json(trace, "objects; locks")
    shared = [one for one in objects if one["file"] == "/memfd:objects"]
    assert collections.Counter(one["kind"] for one in shared) == {
        "lock": 4, "condition": 1, "semaphore": 1, "futex": 1, "barrier": 1}
    assert [len(lock["pids"]) for lock in locks if lock["file"]] == [2] * 3


def causes(trace):
    """The kind of each wake-up, with its cause."""
    [reasons] = harness.graphsh_json(trace, "why *")
    return [(one["kind"], one["cause_label"].split("'")[0]) for one in reasons if one["object"]]


@pytest.mark.parametrize("script, cause", [
    ("anon init la ( la ua ) asleep ua join", ("unlock", "::pthread_mutex_unlock")),
    ("anon init ( la wait ua ) asleep la ua signal join", ("signal", "::pthread_cond_signal")),
    ("sysv init ( v1 sysv down ) asleep up join", ("post", "::sem_post")),
    ("( named={name} down ) asleep v1 anon v2 named={name} up join", ("post", "::sem_post")),
    ("anon ( sleep ) asleep wake_private wake join", ("futex", "::futex")),
    ("file=f ( v1 readonly=f sleep ) asleep wake join", ("futex", "::futex")),
])
def test_a_wait_is_caused_by_a_call_in_another_process(program, trace, name, script, cause):
    assert causes(play(program(SHARERS), trace, script.format(name=name))) == [cause]


def test_a_file_that_is_mapped_for_reading_alone_does_not_wait_for_the_collector(program, trace,
                                                                                 monkeypatch):
    # LeakSanitizer cannot run under strace.
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")

    def questions(maps):
        """The collector opens the list of mappings for each."""
        log = trace.parent / "strace.log"
        harness.run("strace", "-f", "-e", "trace=openat", "-o", log, *harness.recorder(trace),
                    program(SHARERS), *f"file=f {maps * 100}".split(), cwd=trace.parent)
        return log.read_text().count('/maps"')

    assert questions("readonly=f unmap ") < 50 and questions("file=f unmap ") > 100


def test_an_export_has_an_arrow_between_the_processes(program, trace):
    play(program(SHARERS), trace, "anon init ( down ) asleep up join")
    harness.graphsh(trace, "-e", "export G out.json", cwd=trace.parent)
    events = json.loads((trace.parent / "out.json").read_text())["traceEvents"]
    assert len({event["pid"] for event in events if event.get("name") == "post"}) == 2


def test_the_critical_path_names_the_process_that_ended_a_wait(tmp_path):
    server, other = Trace(pid=10), Trace(pid=20)
    server.share(0x1000, inode=7)
    other.share(0x5000, inode=7)
    end = server.accept(10, "127.0.0.1:80", "127.0.0.1:4000")
    server.recv("read", 100, end, 30)
    server.call("waiter", "sem_wait", 110, 420, 0x1040, waited=True)
    other.call("poster", "post", 400, 400, 0x5040)
    server.send("reply", 499, end, 40)
    traces = server.save(tmp_path / "1.heddle"), other.save(tmp_path / "2.heddle")
    assert "woken by poster't2" in harness.graphsh(*traces, "-e", "critical 0").stdout


@pytest.mark.parametrize("host, count", [("here", 1), ("else", 2)])
def test_an_inode_means_one_file_only_on_one_host(tmp_path, host, count):
    traces = Trace(), Trace(host, pid=20)
    for t in traces:
        t.share(0x1000, inode=7)
        t.call("", "post", t.pid, t.pid, 0x1000)
    paths = [t.save(tmp_path / f"{t.pid}.heddle") for t in traces]
    assert len(json.loads(harness.graphsh(*paths, "--json", "-e", "objects").stdout)) == count


def test_a_private_futex_and_a_closed_semaphore_are_not_shared(program, trace, name):
    play(program(SHARERS), trace, f"anon wake_private v1 named={name} close back init up")
    [objects] = harness.graphsh_json(trace, "objects")
    assert [(one["kind"], one["file"]) for one in objects if one["kind"] in ("futex", "semaphore")
            ] == [("futex", None), ("semaphore", None)]


def test_a_lock_has_one_row_and_its_waits_and_holds_of_all_processes(program, trace):
    play(program(SHARERS), trace, "v1 private la ua v0 anon init la ( la ua ) asleep ua join")
    [[shared, private]] = harness.graphsh_json(trace, "locks")
    assert (shared["acquired"], shared["contended"], len(shared["pids"])) == (2, 1, 2)
    assert (private["file"], len(private["pids"])) == (None, 1)
    assert "In shared memory" in harness.graphsh(trace, "-e", "locks").stdout
    assert "offset 0x20 of " in harness.graphsh(trace, "-e", f"lock {shared['id']}").stdout


@pytest.mark.parametrize("script, expected", [
    ("anon init ( la ) join ( la ) asleep linger kill", [("abandoned", 2)]),
    ("anon robust ( la ) join ( la ua ) join", []),
    ("anon robust ( la ) join la ( la ) asleep linger kill", []),
    ("anon init ( la meet lb ) ( lb meet la ) crossed linger kill", [("cycle", 2)]),
], ids=["abandoned", "robust", "robust and held again", "cycle"])
def test_deadlocks_that_happen_between_processes(program, trace, script, expected):
    with harness.started(*harness.recorder(trace), program(SHARERS), *script.split(),
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE) as heddle:
        assert step(heddle, "\n") == "ok"
        os.killpg(heddle.pid, signal.SIGINT)
        heddle.wait(harness.TIMEOUT_S)
    assert outline(deadlocks(trace)) == expected


def test_traces_of_one_host_share_a_file_but_not_its_successor(program, tmp_path):
    first = play(program(SHARERS), tmp_path / "1.heddle", "file=f init ab")
    second = play(program(SHARERS), tmp_path / "2.heddle", "file=f ba")
    (tmp_path / "f").unlink()
    third = play(program(SHARERS), tmp_path / "3.heddle", "file=f ba")
    assert outline(deadlocks(first, second)) == [("order", 2)]
    assert deadlocks(first, third) == []


@contextlib.contextmanager
def sharer(program, folder, script, **options):
    with harness.started(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                         cwd=folder, **options) as process:
        assert step(process, script + "\n") == "ok"
        yield process


@LINKINGS
def test_an_attach_knows_memory_from_before_it_and_after(program, tmp_path, linking):
    traces = [tmp_path / "1.heddle", tmp_path / "2.heddle"]
    for trace, before, after in zip(traces, ["file=f init", "anon"], ["ab", "file=f ba"]):
        with sharer(program(SHARERS, *linking), tmp_path, before) as process:
            with attaching(process.pid, trace) as heddle:
                assert step(process, after + "\n") == "ok"
                assert harness.stop(heddle, signal.SIGINT) == 0
    assert outline(deadlocks(*traces)) == [("order", 2)]


def test_two_attaches_find_a_deadlock_that_came_before_them(program, tmp_path):
    traces = [tmp_path / "1.heddle", tmp_path / "2.heddle"]
    with sharer(program(SHARERS), tmp_path, "file=f init la") as first, \
            sharer(program(SHARERS), tmp_path, "file=f lb") as second:
        for process, word in (first, "lb"), (second, "la"):
            print(word, file=process.stdin, flush=True)
            harness.wait_for(lambda: "futex" in Path(f"/proc/{process.pid}/wchan").read_text())
        with attached(first.pid, traces[0]), attached(second.pid, traces[1]):
            pass
    assert outline(deadlocks(*traces)) == [("cycle", 2)]


def test_each_trace_of_a_daemon_knows_what_was_mapped_before_it(program, tmp_path):
    with daemon_in(tmp_path, "--stopped") as daemon, \
            sharer(program(SHARERS), tmp_path, "", env=daemon.environment()) as process:
        for mapping, expected in ("anon", [("order", 2)]), ("private", []), ("raw", [("order", 2)]):
            assert step(process, f"{mapping} init\n") == "ok"
            daemon.ctl("start")
            assert step(process, "( ab ) join ba\n") == "ok"
            assert outline(deadlocks(daemon.stop())) == expected
