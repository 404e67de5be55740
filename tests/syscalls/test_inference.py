"""Frame rules that are worked out from code agree with the unwind data that its compiler wrote."""

import pytest

import harness
from syscalls.served import PROGRAMS


def compared(path, stride):
    output = harness.run(harness.BUILD / "tests/tools/infer_frames", path, stride).stdout
    return map(int, output.split())


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-Os", "-O2 -fstack-protector-all",
                                   "-O2 -mtune-ctrl=prologue_using_move,epilogue_using_move"])
def test_a_small_programs_rules_are_all_right(program, flags):
    *_, wrong = compared(program(PROGRAMS / "server.c", *flags.split()), 1)
    assert wrong == 0
    # Stacks are cut in cold parts, and GCC 14 puts most of this program's assertions in those.
    whole = program(PROGRAMS / "server.c", *flags.split(), "-fno-reorder-blocks-and-partition")
    right, cut, wrong = compared(whole, 1)
    assert wrong == 0 and right > 9 * cut


def test_nginx_has_no_wrong_rule():
    right, cut, wrong = compared("/usr/sbin/nginx", 20)
    assert wrong == 0 and right > 19 * cut


def test_haproxy_has_no_wrong_rule_in_its_cold_parts():
    right, cut, wrong = compared("/usr/sbin/haproxy", 160)
    assert wrong == 0 and right > 5 * cut
