"""Causes in recordings of programs whose truth is known."""

import collections
import re
from pathlib import Path

import pytest

import harness

PROGRAMS = Path(__file__).parent / "programs"
SCENES = {
    "message": "head tail reply mapped gone open long answer batch single both next reborn forked "
               "execed",
    "signal": "signal broadcast", "post": "post", "futex": "futex",
    "unlock": "unlock yield reader", "exit": "exit",
}


@pytest.fixture(scope="module")
def scenes(program, tmp_path_factory):
    trace = tmp_path_factory.mktemp("scenes") / "scenes.heddle"
    harness.record(trace, program(PROGRAMS / "scenes.c"))
    members, reasons = harness.graphsh_json(trace, "list G; why *")

    def caller(id):
        return members[members[id]["caller"] or 0]["name"].split("::")[-1].split(".")[0]

    found = collections.defaultdict(list)
    for reason in reasons:
        found[caller(reason["effect"])].append({**reason, "by": caller(reason["cause"])})
    return trace, members, reasons, found


@pytest.mark.parametrize("kind, scene", [(kind, scene) for kind, names in SCENES.items()
                                         for scene in names.split()])
def test_each_effect_is_observed_to_come_from_its_cause(scenes, kind, scene):
    reasons = scenes[3][f"{scene}_gets"]
    sleepers = 2 if scene in ("broadcast", "reader") else 1
    assert [(reason["by"], reason["kind"], reason["because"]) for reason in reasons] == [
        (f"{scene}_gives", kind, None)] * sleepers


def test_a_peek_a_timeout_and_a_free_lock_have_no_cause(scenes):
    assert sum("_alone" in member["name"] for member in scenes[1]) == 3
    assert not [name for name in scenes[3] if name.endswith("_alone")]


def test_a_message_has_its_offsets_and_addresses(scenes):
    head, tail, reply = (scenes[3][f"{name}_gets"][0] for name in ("head", "tail", "reply"))
    assert [(row["offset"], row["bytes"]) for row in (head, tail, reply)] == [
        (0, 10), (12, 18), (0, 5)]
    assert (head["from"], head["to"]) == (reply["to"], reply["from"])
    assert head["channel"] == "tcp" and head["to"].startswith("127.0.0.1:")


def test_joins_find_their_own_threads_although_pthread_ts_are_reused(scenes):
    _, members, reasons, _ = scenes
    created = [members[row["effect"]]["thread"] for row in reasons if row["kind"] == "create"]
    joined = [members[row["cause"]]["thread"] for row in reasons if "join" in row["effect_label"]]
    assert len(created) == 10 and joined == created


def test_a_child_is_linked_from_fork_through_exec_to_wait(scenes):
    _, members, reasons, _ = scenes
    fork, execute = (row for row in reasons if row["kind"] == "fork")
    wait, = (row for row in reasons if row["effect_label"].startswith("::waitpid"))
    assert [members[row["cause"]]["name"] for row in (fork, execute)] == ["::fork", "::execl"]
    assert (wait["kind"], wait["cause"]) == ("exit", execute["effect"])


def test_fuse_hangs_a_wait_under_the_later_call_that_ended_it(scenes):
    post, = scenes[3]["post_gets"]
    members, (reason,) = harness.graphsh_json(scenes[0],
                                              "fuse sem_post sem_wait G; list G; why sem_wait")
    assert members[post["effect"]]["caller"] == post["cause"] > post["effect"]
    assert reason["linked"] and not post["linked"]


def test_why_puts_the_evidence_in_words(scenes):
    tail, = scenes[3]["tail_gets"]
    text = harness.graphsh(scenes[0], "-e", f"why *'t*-{tail['effect']}; why sem_wait").stdout
    assert f"{tail['effect_label']} <- {tail['cause_label']}: message, observed\n" in text
    assert f"wrote bytes 12 to 29 (18 in all) by tcp from {tail['from']} to {tail['to']}" in text
    assert re.search(r"posted semaphore.*\n  that was at \S+ s, and this returned \S+ us", text)


def test_why_says_so_when_nothing_has_a_cause(scenes):
    result = harness.graphsh(scenes[0], "-e", "why sem_post")
    assert result.stdout == "" and "1 matched, and none has a known cause" in result.stderr


@pytest.mark.parametrize("writers, readers", [(1, 1), (3, 3)])
@pytest.mark.parametrize("kind", ["pipe", "tcp", "unix", "seqpacket"])
def test_no_observed_message_is_false(program, trace, kind, writers, readers):
    output = harness.record(trace, program(PROGRAMS / "chatter.c"), kind, writers, readers).stdout
    truth = {(reader, read): (writer, write) for reader, read, writer, write in
             (map(int, line.split()) for line in output.splitlines())}
    tids = {call["thread"]: call["tid"] for call in harness.calls(trace)}
    members, reasons = harness.graphsh_json(trace, "put read X; put write X; list X; why read")
    counts, places = collections.Counter(), {}
    for member in members:
        places[member["id"]] = tids[member["thread"]], counts[member["thread"]]
        counts[member["thread"]] += 1
    observed = {places[row["effect"]]: places[row["cause"]]
                for row in reasons if not row["inferred"]}
    assert len(truth) >= 200 and len(reasons) >= 0.9 * len(truth)
    assert observed.items() <= truth.items()
    assert writers > 1 or observed == truth
