"""Runs each cmocka program."""

from pathlib import Path

import pytest

from harness import BUILD, run


@pytest.mark.parametrize("name", sorted(path.stem for path in Path(__file__).parent.glob("*.c")))
def test_cmocka_program_passes(name, tmp_path):
    run(BUILD / "tests/unit" / name, cwd=tmp_path)
