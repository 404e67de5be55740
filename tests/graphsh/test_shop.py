"""The reports on recordings of programs/shop.c, whose header says what it does."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

import harness
from tests.viz.pictures import Svg

SOURCE = Path(__file__).parent / "programs/shop.c"
CLERK = "::pthread_start_thread;::serve"
LINGER_NS = 100_000_000


class Run(NamedTuple):
    trace: Path
    ports: list


@pytest.fixture(scope="module")
def shop(program, tmp_path_factory):
    """Twice 10 orders; twice 30 with audits, from a program of another name."""
    folder = tmp_path_factory.mktemp("shop")
    renamed = folder / "new-shop"
    renamed.write_bytes(program(SOURCE).read_bytes())
    renamed.chmod(0o700)

    def run(name, *command):
        result = harness.record(folder / name, *command)
        return Run(folder / name, result.stdout.split())

    return run("plain.heddle", program(SOURCE), 10), run("audited.heddle", renamed, 30, "audit")


def totals(run, commands):
    return {row["name"]: row["total"] for row in harness.graphsh_json(run.trace, commands)[-1]}


def test_calls_and_bytes_are_the_programs_own(shop):
    assert totals(shop[1], "callers pthread_mutex_lock") == {"::book": 60, "::audit": 60}
    assert totals(shop[1], "callees book") == {
        "::audit": 120, "::pthread_mutex_lock": 60, "::pthread_mutex_unlock": 60}
    assert totals(shop[0], "callers send --by bytes") == {"::serve": 2000, "::order": 200}


def test_allocations_need_a_trace_that_watched_them(shop, program, trace):
    refusal = harness.graphsh(shop[0].trace, "-e", "top --by allocated", status=2)
    assert "--watch memory" in refusal.stderr
    harness.record(trace, program(SOURCE), 1, flags=("--watch", "memory"))
    assert totals(Run(trace, []), "callers malloc --by allocated")["::stock"] == 1234
    assert "--watch lock" in harness.graphsh(trace, "-e", "top --by wait", status=2).stderr


def test_threads_have_their_routines_and_an_idle_one_waits_until_the_process_ends(shop):
    main, idler, clerk = rows = harness.graphsh_json(shop[0].trace, "threads")[0]
    assert [(row["name"], row["entry"], row["bytes"]) for row in rows] == [
        ("shop", "::main", 2200), ("idler", "::idle", 0), ("clerk", "::serve", 2200)]
    assert idler["wait_ns"] > LINGER_NS / 2 and idler["contention_ns"] == 0
    assert min(main["end_ns"], idler["end_ns"]) >= clerk["end_ns"] + LINGER_NS
    assert all(row["wait_ns"] <= row["end_ns"] - row["start_ns"] for row in rows)
    # Main sleeps for nearly as long as the idler, so either may have waited longer.
    longest = max(main, idler, key=lambda row: row["wait_ns"])
    assert harness.graphsh_json(shop[0].trace, "threads --by wait --limit 1") == [[longest]]


def test_a_lock_is_selected_with_the_stacks_of_its_calls_and_no_hidden_weight_besides(shop):
    assert totals(shop[1], "absPattern *lock G; select D --lock jour*; top D") == dict.fromkeys(
        ("::audit", "::book", "::serve"), 120) | {"::pthread_start_thread": 121}


def test_a_connection_is_selected_with_the_work_for_its_requests(shop):
    for port in shop[0].ports:
        chosen = f"select D --connection {port} --thread clerk"
        assert totals(shop[0], f"{chosen}; callers pthread_mutex_lock D") == {"::book": 10}
        assert totals(shop[0], f"{chosen}; top D --by bytes")["::serve"] == 1100


def test_processes_are_selected_by_program_or_pid(shop):
    def locks(process):
        return json.loads(harness.graphsh(*(run.trace for run in shop), "--json", "-e", f"select D "
                          f"--process {process}; callers *lock D").stdout)[0]["total"]

    assert locks("shop") == 40
    assert locks(harness.info(shop[1].trace)["images"][0]["pid"]) == 120


def changes(shop, options):
    rows, = harness.graphsh_json(shop[1].trace, f"diff {shop[0].trace} {options}")
    return {row["path"]: (row["before"], row["after"], row["status"]) for row in rows}


def test_per_request_only_the_new_lock_differs_whatever_the_pids_and_the_programs_name(shop):
    assert changes(shop, "")[f"{CLERK};::book;::pthread_mutex_lock"] == (20, 60, "more")
    assert {path: change for path, change in changes(shop, "--per request").items()
            if "::book" in path} == {f"{CLERK};::book;::audit;::pthread_mutex_{call}": (0, 1, "new")
                                     for call in ("lock", "unlock")}
    assert changes(shop, "--per request --by bytes") == {}
    assert changes(shop, "--per total --by bytes") == {}


def test_a_filter_and_aliases_apply_to_both_sides_and_leave_the_session_alone(shop):
    only_booking = "put enter B; forward B G; copy B G; absPattern *lock G; alias enter sell"
    before, rows, after = harness.graphsh_json(
        shop[1].trace, f'alias book enter; alias audit check; top;'
                       f'diff {shop[0].trace} --per total --filter "{only_booking}"; top')
    assert before == after
    assert [(row["path"].replace("::", ""), row["before"], row["after"]) for row in rows] == [
        ("sell", 100, 50), ("sell;check", 0, 50)]


def test_the_picture_tells_more_from_less_by_signs_as_well_as_colours(shop, tmp_path):
    def boxes(before, after):
        harness.graphsh("-e", f"diff {before.trace} {after.trace} --per request --limit 2 "
                              f"--picture {tmp_path}/d.svg")
        return Svg(tmp_path / "d.svg").boxes

    def warmth(box):
        red, _, blue = bytes.fromhex(box.attributes["fill"][1:])
        return red - blue

    more, less = boxes(*shop), boxes(*reversed(shop))
    assert [" ".join(box.label.split()) for box in more[-3:] + less[-3:]] == [
        "▲ +2 new ::audit", "▲ +1 new ::pthread_mutex_lock", "▲ +1 new ::pthread_mutex_unlock",
        "▼ -2 gone ::audit", "▼ -1 gone ::pthread_mutex_lock", "▼ -1 gone ::pthread_mutex_unlock"]
    assert warmth(more[-3]) > warmth(more[-1]) > 0 > warmth(less[-1]) > warmth(less[-3])
    assert more[-4].texts[1] == "2 → 4"
    assert [box.label for box in boxes(shop[0], shop[0])] == ["No call path differs"]


def test_nameless_functions_of_different_builds_are_not_matched_by_address(program, tmp_path):
    for name, flags in (("a", ()), ("b", ("-falign-functions=256",))):
        harness.record(tmp_path / name, program(SOURCE, "-s", *flags), 3)
    result = harness.graphsh("--json", "-e", f"diff {tmp_path}/a {tmp_path}/b")
    assert json.loads(result.stdout) == [] and "shop was rebuilt" in result.stderr
