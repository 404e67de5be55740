"""Samples and calls make one tree, and the calls mean what they meant."""

import re

import pytest

import servers
from harness import HEDDLE, graphsh, graphsh_json, heddle, info, record
from sampling.sampled import (ONLY_SAMPLE, PROGRAMS, on_one_processor, samples, sampling, top,
                              within, without_samples)

STEPS = 400_000
OFTEN = ("--sample", 20000)


@pytest.fixture(scope="module")
def steps(program, tmp_path_factory):
    trace = tmp_path_factory.mktemp("steps") / "test.heddle"
    with on_one_processor():
        record(trace, program(PROGRAMS / "steps.c"), STEPS, flags=OFTEN)
    return trace


@pytest.fixture(scope="module")
def cpu(steps):
    return top(steps)


def test_a_sample_within_a_call_makes_no_second_invocation(steps, cpu):
    calls = "::pthread_mutex_lock", "::pthread_mutex_unlock"
    assert sum(cpu[name]["self"] for name in calls) > 0
    assert [cpu[name]["invocations"] for name in calls] == [STEPS, STEPS]
    assert cpu["::main"]["invocations"] == cpu["::pthread_start_thread"]["invocations"] == 1


def test_the_shims_own_time_is_counted_and_never_shown(steps, cpu):
    assert sampling(steps)["in_shim"] > 0
    assert "libheddle" not in {row["module"] for row in cpu.values()}


def test_the_time_of_a_wait_that_spins_counts_once(steps, cpu):
    reports = graphsh_json(steps, "put ::spinner S; forward S G; top S --by cpu; top S --by wait; "
                           "top S --by both")
    [ran], [waited], [both] = (
        [row["total"] for row in rows if row["name"] == "::pthread_spin_lock"] for rows in reports)
    assert ran > 0 and both == waited
    assert top(steps, "both")["::burn"]["total"] == cpu["::burn"]["total"] > 0


def test_a_wait_that_never_returned_ends_when_its_thread_is_found_running(steps, cpu):
    [call] = graphsh_json(steps, "put ::ppoll P; top P --by wait")[0]
    late = heddle("info", "--samples", steps).stdout
    times = [float(line.split()[0]) for line in late.splitlines() if "::abandon > ::burn" in line]
    before = [float(line.split()[0]) for line in late.splitlines() if "::step" in line]
    assert 0 < call["self"] / 1e9 <= times[0] - before[-1]


def test_a_window_of_time_selects_the_samples_in_it(program, trace):
    with on_one_processor():
        record(trace, program(PROGRAMS / "split.c"), 1, flags=ONLY_SAMPLE)
    when = within(samples(trace), "::twenty")[0]["time_ns"]
    early, late = ({row["name"] for row in rows} for rows in graphsh_json(
        trace, f"select A --to {when}ns; top A; select B --from {when}ns; top B"))
    parts = {"::seventy", "::twenty", "::ten"}
    assert (early & parts, late & parts) == ({"::seventy"}, {"::twenty", "::ten"})


def test_all_that_libc_runs_around_main_is_in_libcs_box(steps):
    [boxes] = graphsh_json(steps, "compact G 1; boxes G")
    assert "libc" in {box["name"] for box in boxes if box["caller"] is None}
    assert "::__libc_start_main" not in {box["name"] for box in boxes}


def test_weighing_by_what_was_not_recorded_says_what_is_needed(program, trace):
    record(trace, program(PROGRAMS / "split.c"), 1, flags=ONLY_SAMPLE)
    assert info(trace)["events"] == 0 and info(trace)["groups"] == []
    assert "--watch lock" in graphsh(trace, "-e", "top G --by both", status=2).stderr
    record(trace, "true")
    assert sampling(trace) is None
    assert "--sample" in graphsh(trace, "-e", "top G --by cpu", status=2).stderr


def test_requests_locks_and_pictures_are_the_same_without_the_samples(trace, tmp_path):
    under = HEDDLE, "record", "-o", trace, *OFTEN, "--"
    with servers.sample("hello", tmp_path, *servers.OMNIORB_POOL, under=under) as server:
        server.ask(1000, quit=True)
    assert top(trace)["omni::giopWorker::execute"]["total"] > 0

    def findings(path):
        """But for ids, and for the mark of a frame that only a sample saw on the stack."""
        follows = "; ".join(f"follow {id} R; top R --by count" for id in range(0, 1000, 10))
        requests, locks, *followed = graphsh_json(path, f"requests; locks G; {follows}")
        graphsh(path, "-e", f"explain {tmp_path}/page.svg")
        texts = re.findall(r">([^<>\n]+)</text>", (tmp_path / "page.svg").read_text())
        return ([(row["bytes_in"], row["bytes_out"], row["duration_ns"]) for row in requests],
                [(row["name"], row["acquired"], row["hold_ns"]) for row in locks],
                [sorted((row["name"], row["total"]) for row in rows) for rows in followed],
                [re.sub(r"(?<=\d)-\d+| \[recovered]", "", text) for text in texts])

    assert findings(trace) == findings(without_samples(trace))
