"""A trace that any release wrote opens in this one, and means what it meant."""

import json

import pytest

from harness import ROOT, graphsh, graphsh_json, heddle, info, record

FIXTURES = ROOT / "tests/fixtures"
REMAKE = "PYTHONPATH=tests /usr/bin/python3 -m releases.remake"


@pytest.fixture(scope="module", params=sorted(FIXTURES.glob("format-*.json")), ids=lambda p: p.stem)
def kept(request):
    """A kept trace, and what is expected of it."""
    trace = request.param.with_suffix(".heddle")
    result = heddle("info", "--json", trace, status=None)
    fault = result.stderr if result.returncode else json.loads(result.stdout)["damage"]
    if fault:
        pytest.fail(f"{trace.name} NO LONGER OPENS, and nor will users' traces: {fault}\n"
                    "Keep the reader able to read it. Only if no release has written this format "
                    f"version, record it again: {REMAKE}", pytrace=False)
    return trace, json.loads(request.param.read_text())


def listed(trace, flag):
    return [json.loads(line) for line in heddle("info", flag, "--json", trace).stdout.splitlines()]


def test_a_trace_is_kept_of_the_format_that_is_written_now(trace):
    record(trace, "true")
    assert (FIXTURES / f"format-{info(trace)['version']}.json").exists(), f"make one: {REMAKE}"


def test_it_has_the_same_summary(kept):
    trace, expected = kept
    summary = info(trace)
    assert {key: summary[key] for key in expected["summary"]} == expected["summary"]


def test_it_has_the_same_calls(kept):
    trace, expected = kept
    calls = listed(trace, "--calls")
    for made in expected["made"]:
        found = [call for call in calls if call["stack"][-len(made["stack"]):] == made["stack"]]
        assert [call["result"] for call in found] == made["results"], made
        for call in found:
            assert [at - len(call["stack"]) for at in call["inlined"]] == made["inlined"]
    quiet = [[call["start_ns"], call["end_ns"], call["result"], " ".join(call["stack"])]
             for call in calls if not call["cut"] and "::rush" not in call["stack"]]
    assert sorted(quiet, key=str) == sorted(expected["calls"], key=str)
    assert len(calls) - len(quiet) + info(trace)["lost"] == expected["rush"]


def test_it_has_the_same_samples(kept):
    trace, expected = kept
    samples = [[row["time_ns"], " ".join(row["stack"])] for row in listed(trace, "--samples")]
    assert samples == expected["samples"]


def test_graphsh_gives_the_same_answers(kept):
    trace, expected = kept
    marks, locks, *answers = graphsh_json(trace, ";".join(["marks; locks G", *expected["answers"]]))
    assert [mark["text"] for mark in marks] == expected["marks"]
    assert sorted(lock["name"] for lock in locks) == expected["locks"]
    assert answers == list(expected["answers"].values())


@pytest.fixture(scope="module")
def second():
    """Version 2 brought messages, sections and goroutines."""
    return FIXTURES / "format-2.heddle", json.loads((FIXTURES / "format-2.json").read_text())


def test_it_has_the_same_requests(second):
    trace, expected = second
    *framed, raw, _ = graphsh_json(trace, "requests")[0]
    for request, made in zip(framed, expected["requests"], strict=True):
        assert {key: request[key] for key in made} == made
        # The kernel gives the age of the data in ticks of up to 10 ms.
        assert request["duration_ns"] >= expected["queued_ns"] - 20 * 10**6
    assert raw["bytes_out"] == expected["unrecorded_bytes"] and raw["doubts"]


def test_a_window_has_the_lock_that_was_taken_before_it(second):
    trace, _ = second
    unlock, = (call for call in listed(trace, "--calls")
               if call["stack"][-2:] == ["::main", "::pthread_mutex_unlock"])
    said = graphsh(trace, "--from", f"{unlock['start_ns'] - 1000}ns", "--json", "-e", "locks G")
    assert {lock["name"]: lock["acquired"] for lock in json.loads(said.stdout)}["door_lock"] == 1


def test_samples_are_still_their_goroutines():
    threads, = graphsh_json(FIXTURES / "format-2-go.heddle", "put main.mix M; threads M")
    assert max(threads, key=lambda thread: thread["samples"])["name"] == "goroutine"


def test_one_that_met_its_size_limit_still_says_so(kept):
    limited = kept[0].with_stem(f"{kept[0].stem}-limited")
    assert "size limit" in info(limited)["damage"]
    assert "size limit" in graphsh(limited, "-e", "stats").stderr
