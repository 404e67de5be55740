"""Python's functions stand in place of the interpreter's frames, and the GIL is one lock."""

import json
import os
import signal
import urllib.request
from collections import Counter
from pathlib import Path

import pytest

import harness
from attach import attached
from real import delays
from runtimes.pythons import DEBIAN, PROGRAMS, every_python, python_frames
from viz.pages import Page

TURNS = PROGRAMS / "turns.py"


def record_marks(trace, python, *flags):
    """The frames and lines that Python saw at each marking write, and its call."""
    result = harness.record(trace, python, "-S", PROGRAMS / "marks.py", flags=flags)
    seen = json.loads(result.stdout)
    writes = {str(call["result"]): call for call in harness.calls(trace)
              if call["name"] == "::write"}
    assert len(seen) > 100
    return [(frames, writes[size]) for size, frames in seen.items()]


@every_python
def test_the_offsets_are_those_of_the_interpreters_headers(python, tmp_path):
    headers = harness.run(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))")
    folder = Path(headers.stdout.strip())
    harness.run(harness.compile_program(PROGRAMS / "python_layout.c", tmp_path / "layout",
                                        f"-I{folder}", f"-I{folder}/internal", f"-I{harness.ROOT}"))


@every_python
def test_a_call_has_the_frames_and_lines_that_python_sees(python, trace):
    marks = record_marks(trace, python)
    for frames, call in marks:
        root, *rest = call["stack"]
        assert root in ("::__libc_start_main", "::pthread_start_thread")
        # The C part of asyncio is a module of its own, and stays between the Python frames.
        if "marks.coroutine" in rest:
            assert not any("_PyEval" in name for name in rest)
            rest = python_frames(rest) + rest[-1:]
        assert rest == [name for name, _ in frames] + ["::write"]
    (listed,) = harness.graphsh_json(trace, "put marks.* G F; forwN 1 F G; list F")
    names = {row["id"]: row["name"] for row in listed}
    recorded = {(names.get(row["caller"]), row["call_line"]) for row in listed}
    assert {tuple(frame) for frames, _ in marks for frame in frames
            if frame[0].startswith("marks.")} <= recorded


def test_frames_need_no_watching_of_locks(trace):
    for frames, call in record_marks(trace, DEBIAN, "--watch", "socket"):
        assert python_frames(call["stack"]) == [name for name, _ in frames]


@pytest.mark.parametrize("flags", [("--native",), ("--at", "::PyEval_EvalCode")], ids=" ".join)
def test_the_interpreters_own_frames_can_be_had(trace, flags):
    harness.record(trace, DEBIAN, "-S", TURNS, "compete", flags=flags)
    calls = harness.calls(trace)
    assert any("::_PyEval_EvalFrameDefault" in call["stack"] for call in calls)
    assert not any(python_frames(call["stack"]) or "gil" in call["name"] for call in calls)


def test_describe_says_that_the_runtime_gave_the_name(trace):
    harness.record(trace, DEBIAN, "-S", TURNS, "compete")
    ((function,),) = harness.graphsh_json(trace, "describe turns.compete")
    assert (function["named_by"], function["module"], function["file"]) == (
        "runtime", "turns", str(TURNS))


@every_python
def test_the_gil_is_one_lock_that_one_thread_holds_at_a_time(python, trace):
    harness.record(trace, python, "-S", TURNS, "compete")
    (locks,) = harness.graphsh_json(trace, "locks")
    (gil,) = [lock for lock in locks if lock["all_threads"] > 1]
    assert gil["name"] == "GIL" and gil["contended"] > 0
    assert {"turns.compete", "turns.count_until"} <= {user["name"] for user in gil["functions"]}
    turns = sorted((call["end_ns"], call["name"], call["tid"]) for call in harness.calls(trace)
                   if call["name"] in ("::take_gil", "::drop_gil") and call["result"] == 0)
    for taken, dropped in zip(turns[::2], turns[1::2]):
        assert (taken[1:], dropped[1]) == (("::take_gil", dropped[2]), "::drop_gil")


@every_python
def test_frames_that_are_changing_or_freed_do_no_harm(python, trace):
    groups = "lock,thread,socket,file,memory"
    result = harness.record(trace, python, "-S", PROGRAMS / "hazards.py", flags=["--watch", groups])
    assert result.stdout == "hazards ok\n"
    assert harness.info(trace)["notes"] == []


@every_python
def test_each_attach_shows_blocked_threads_and_later_calls(python, trace):
    with attached.subject(python, "-S", TURNS, "serve") as process:
        for _ in range(2):
            attached.wait_until_asleep(process.pid)
            with attached.attached(process.pid, trace) as calls:
                assert attached.step(process, "hello\n") == "hello"
            stacks = [python_frames(call["stack"]) + [call["name"]] for call in calls]
            assert ["turns.<module>", "turns.serve", "::read"] in stacks
            assert ["turns.<module>", "turns.serve", "turns.answer", "::write"] in stacks
            assert any("turns.stay_blocked" in stack for stack in stacks)


def sampled_stacks(trace):
    listing = harness.heddle("info", "--samples", "--json", trace).stdout
    return [json.loads(line)["stack"] for line in listing.splitlines()]


@pytest.mark.needs_bpf
@every_python
def test_a_sample_has_the_python_frames_of_its_own_moment(python, trace):
    def compute():
        """Gives the stacks in the tree of functions, once each thread has enough of them."""
        assert attached.step(process, "go\n") == "go"
        stacks = [stack[stack.index("calls.run") + 1:] for stack in sampled_stacks(trace)
                  if "calls.run" in stack]
        stacks = [frames for frames in map(python_frames, stacks) if frames]
        threads = Counter(stack[0] for stack in stacks)
        return stacks if min(threads["calls.x"], threads["calls.y"]) >= 100 else None

    with (attached.subject(python, "-S", PROGRAMS / "calls.py") as process,
          attached.attaching(process.pid, trace, "--sample", "1999") as heddle):
        stacks = harness.wait_for(compute, "samples with Python frames")
        assert harness.stop(heddle, signal.SIGINT) == 0
    for stack in stacks:
        assert stack == [stack[-1][:end + 1] for end in range(len("calls."), len(stack[-1]))]
    assert any(len(stack) == 5 for stack in stacks)


def test_a_sample_without_them_does_not_end_the_python_function_that_it_falls_in(trace):
    harness.run(*harness.WITHOUT_BPF * (os.geteuid() == 0),
                *harness.recorder(trace, "--sample", "499"), DEBIAN, "-S", TURNS, "compute")
    stacks = sampled_stacks(trace)
    assert any(stack[:2] == ["::[cut]", "::[python]"] and "crc32" in stack[-1] for stack in stacks)
    ((function,),) = harness.graphsh_json(trace, "describe turns.check_sums")
    assert function["invocations"] == 1


def test_the_filter_keeps_the_programs_functions(trace):
    harness.record(trace, DEBIAN, "-S", TURNS, "compete")
    (kept,) = harness.graphsh_json(trace, "source python; list G")
    names = {row["name"] for row in kept}
    assert {"turns.compete", "::clock_nanosleep"} <= names
    assert not any("importlib" in name or "_gil" in name or "Py" in name for name in names)


def test_a_flask_view_is_on_its_page(tmp_path):
    with delays.tiers(tmp_path) as running:
        delays.explain(running, "none", tmp_path / "page.svg", "--requests", 20)
        harness.stop(running[1].process, signal.SIGINT)
    labels = Page(tmp_path / "page.svg").labels
    assert any(label.startswith("visits.visit") for label in labels)
    assert not any("_PyEval" in label or "python3::" in label for label in labels)


@pytest.mark.needs_bpf
def test_a_flask_view_that_only_samples_show_is_on_its_page(tmp_path, trace):
    def visit():
        """Visits go on until the recorder has caught up and written a page's worth."""
        urllib.request.urlopen(f"http://127.0.0.1:{port}/").close()
        page = tmp_path / "page.svg"
        harness.graphsh(trace, "-e", f"explain {page}", status=None)
        return page.exists() and "under basket.basket" in page.read_text()

    port = harness.free_port()
    with harness.server(*harness.recorder(trace, "--sample", "997"), "/usr/bin/gunicorn", "--bind",
                        f"127.0.0.1:{port}", "--pythonpath", PROGRAMS, "basket:app", cwd=tmp_path,
                        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
                        ready=lambda: harness.is_listening(port)):
        harness.wait_for(visit, "the view to be on its page")


def test_a_greenlets_stack_ends_where_it_was_started(trace):
    harness.record(trace, DEBIAN, PROGRAMS / "greenlets.py")
    (write,) = [call for call in harness.calls(trace) if call["name"] == "::write"]
    root, start, *rest = write["stack"]
    assert (root, rest) == ("::[cut]", ["greenlets.resumed", "::write"])
    assert "greenlet" in start
