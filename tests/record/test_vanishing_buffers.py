"""Whatever becomes of a call's memory, the program lives, and only what it sent is framed."""

import pytest

import harness
from record.recorded import PROGRAMS

SENT = {
    "unmapped": ["GET"],
    "used_again": ["GET"],
    "unmapped_with_its_header": ["GET"],
    "unmapped_with_more_after_a_body": ["POST"],
    "unmapped_datagram": [],
    "truncated_after_send": [],
    "truncated_after_receive": ["GET"],
    "bad_pointers": ["GET"],
    "protected_after_a_send": ["GET"] * 2,
    "unmapped_after_a_send": ["GET"],
    "without_system_calls": ["GET"] * 8,
    "on_either_side_of_a_large_file": ["GET"] * 2,
    "launch_without_kernel_copies truncated_after_send": [],
    "launch_without_kernel_copies launch unmapped_with_more_after_a_body": ["POST"],
    "short_sends": ["GET"] * 500,
}


def sent(trace):
    return [message["operation"] for message in harness.messages(trace)
            if message["direction"] == "sent"]


@pytest.mark.parametrize("name", SENT)
def test_the_program_survives_and_no_message_is_made_up(program, trace, name):
    harness.record(trace, program(PROGRAMS / "vanishing-buffers.c"), *name.split())
    assert sent(trace) == SENT[name]


def test_a_batch_is_counted_and_framed_where_the_kernel_may_not_copy(program, trace):
    harness.record(trace, program(PROGRAMS / "vanishing-buffers.c"),
                   "launch_without_kernel_copies", "batch")
    (batch,) = (call for call in harness.calls(trace) if call["name"] == "::sendmmsg")
    assert batch["result"] == 2 * len("GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    assert sent(trace) == ["GET"] * 2


def test_a_datagram_has_its_peer_where_the_kernel_may_not_copy(program, trace):
    harness.record(trace, program(PROGRAMS / "vanishing-buffers.c"),
                   "launch_without_kernel_copies", "datagram_to_an_address_on_the_heap")
    (call,) = (call for call in harness.calls(trace) if call["name"] == "::sendto")
    assert call["peer"].startswith("127.0.0.1:")
