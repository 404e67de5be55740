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
    "short_sends": ["GET"] * 500,
}


@pytest.mark.parametrize("name", SENT)
def test_the_program_survives_and_no_message_is_made_up(program, trace, name):
    harness.record(trace, program(PROGRAMS / "vanishing-buffers.c"), name)
    assert [message["operation"] for message in harness.messages(trace)
            if message["direction"] == "sent"] == SENT[name]
