"""Bytes are followed however they are moved, with the shim and by breakpoints alike."""

import pytest

import harness
from record.recorded import PROGRAMS, Recorded, short

ROUNDS, ASKED, ANSWERED = 3, 30, 20
DATAGRAM_ANSWER = ("sendto", "recv", ANSWERED)

# The messages of one round: the call that wrote, the call that read, and the bytes.
MESSAGES = {
    "sendfile_from_socket": [("send", "sendfile", ASKED), ("sendfile", "read", ASKED),
                             ("sendto", "recv", ANSWERED)],
    "vmsplice_both_ways": [("send", "splice", ASKED), ("splice", "vmsplice", ASKED),
                           ("vmsplice", "splice", ANSWERED), ("splice", "recv", ANSWERED)],
    "tee_of_answer": [("send", "recvfrom", ASKED), ("write", "read", ANSWERED),
                      ("tee", "splice", ANSWERED), ("splice", "recv", ANSWERED)],
    "unconnected": [("sendto", "recvfrom", ASKED), DATAGRAM_ANSWER],
    "segments_by_option": [*[("send", "recvfrom", 10)] * 3, DATAGRAM_ANSWER],
    "segments_by_control": [*[("sendmmsg", "recvfrom", 5)] * 6, DATAGRAM_ANSWER],
    "coalesced": [("send", "recvmsg", ASKED), DATAGRAM_ANSWER],
    "coalesced_unannounced": [("send", "recvfrom", ASKED), DATAGRAM_ANSWER],
}


@pytest.fixture(params=[(), ("-static",)], ids=["shim", "static"])
def case(request, program, trace):
    built = program(PROGRAMS / "exchanges.c", *request.param)
    return lambda name, **options: Recorded(trace, built, name, clean=not request.param,
                                            verify=False, cwd=trace.parent, **options)


def observed_messages(trace):
    members, reasons = harness.graphsh_json(trace, "list G; why *")
    found = [reason for reason in reasons if reason["kind"] == "message"]
    assert [reason["because"] for reason in found] == [None] * len(found)
    return sorted((short(members[reason["cause"]]["name"]),
                   short(members[reason["effect"]]["name"]), reason["bytes"]) for reason in found)


def assert_requests(run, trace):
    (requests,) = harness.graphsh_json(trace, "requests")
    assert [(row["client"], row["bytes_in"], row["bytes_out"]) for row in requests] == [
        (f"127.0.0.1:{run.facts['client']}", ASKED, ANSWERED)] * ROUNDS


@pytest.mark.parametrize("name", MESSAGES)
def test_each_read_is_observed_to_take_its_write(case, trace, name):
    assert_requests(case(name), trace)
    assert observed_messages(trace) == sorted(MESSAGES[name] * ROUNDS)


def test_a_send_with_fast_open_is_also_the_connect(case, trace):
    assert_requests(case("fast_open"), trace)
    assert observed_messages(trace) == sorted([
        ("sendto", "recvfrom", ASKED), *[("send", "recvfrom", ASKED)] * (ROUNDS - 1),
        *[("sendto", "recv", ANSWERED)] * ROUNDS])


def test_a_segmented_send_and_a_coalesced_receive_count_their_datagrams(case):
    run = case("coalesced")
    assert [(call["result"], call["messages"]) for call in run.named("send") + run.named("recvmsg")
            ] == [(ASKED, 3)] * 2 * ROUNDS


def test_a_copy_between_files_is_a_read_and_a_write(case):
    calls = case("copy_between_files", flags=["--watch", "file"]).named("copy_file_range")
    assert [(call["role"], call["descriptor"]["local"].rpartition("/")[2], call["result"])
            for call in calls] == [("send", "copy", ASKED), ("receive", "exchanges", ASKED)]
