"""An attach tells the shim which memory is a file's, so that it can read the rest in place."""

import harness
from attach.attached import attached, step, subject
from record.recorded import PROGRAMS


def test_only_mapped_files_are_left_to_the_kernel_to_copy(program, trace):
    """It forbids such copies, and sends a PUT from its heap and a GET from a mapped file."""
    with subject(program(PROGRAMS / "vanishing-buffers.c"),
                 "without_kernel_copies_after_attach") as process:
        with attached(process.pid, trace) as calls:
            assert step(process, "x") == "done"
    assert sum(call["name"] == "::send" for call in calls) == 2
    assert [message["operation"] for message in harness.messages(trace)] == ["PUT"]
