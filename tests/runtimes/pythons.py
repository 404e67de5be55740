"""The interpreters under test: Debian's, and those of `make test-pythons`."""

from pathlib import Path

import pytest

import harness

PROGRAMS = Path(__file__).parent / "programs"
DEBIAN = Path("/usr/bin/python3")
NEWER = sorted(harness.HEDDLE.parent.parent.glob("pythons/*/bin/python3"))

every_python = pytest.mark.parametrize("python", [DEBIAN, *NEWER],
                                       ids=lambda path: path.resolve().name)


def python_frames(stack):
    return [name for name in stack if "::" not in name]
