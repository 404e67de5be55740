"""The list of tests that `make check` runs."""

import re

import pytest

import fast
import harness


def test_every_listed_test_exists():
    assert fast.TESTS
    for path, _, name in (test.partition("::") for test in fast.TESTS):
        assert f"\ndef {name}{'(' if name else 'test_'}" in (harness.ROOT / path).read_text(), name


@pytest.mark.parametrize("program", ["java", "/usr/bin/rustc", "go", "chromium-headless-shell"])
def test_only_a_test_that_is_not_listed_may_name_a_heavy_program(program):
    harness.run("echo", program)
    with fast.guarding("tests/unit/test_unit.py::test_any[case]"):
        with pytest.raises(AssertionError, match="may not need"):
            harness.run("echo", program)


def test_make_check_installs_no_jdk_rust_go_or_browser():
    packages = harness.make("-n", "packages-for-check").stdout
    assert "python3-pytest" in packages and not re.search("jdk|rust|golang|chromium", packages)
