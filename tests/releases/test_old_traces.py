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
             for call in calls if not call["cut"]]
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


def test_one_that_met_its_size_limit_still_says_so(kept):
    limited = kept[0].with_stem(f"{kept[0].stem}-limited")
    assert "size limit" in info(limited)["damage"]
    assert "size limit" in graphsh(limited, "-e", "stats").stderr
