"""No command writes over a trace, or over a file that the run reads."""

import gzip
import os
import shutil

import pytest

import harness
from harness import graphsh, record

WRITERS = ["top G > {}", "top G >> {}", "save {}", "export G {} --format folded", "render G {}",
           "explain {}"]
STACKS = "main;recv 3\n"


@pytest.fixture
def folder(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.folded").write_text(STACKS)
    (tmp_path / "s.gsh").write_text("# Mine.\ncount G\n")
    return tmp_path


def refused(folder, *words, **options):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = graphsh("a.folded", *words, cwd=folder, status=2, **options)
    assert "left alone" in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("writer", WRITERS)
def test_no_trace_or_program_is_written_over(folder, writer):
    record(folder / "trace.svg", "true")
    (folder / "packed.svg").write_bytes(gzip.compress((folder / "trace.svg").read_bytes()))
    shutil.copy("/bin/true", folder / "program.svg")
    for name in "trace.svg", "packed.svg", "program.svg":
        refused(folder, "-e", writer.format(name))


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_known_under_any_name(folder, writer, link):
    link(folder / "a.folded", folder / "other.svg")
    refused(folder, "-e", writer.format("other.svg"))


@pytest.mark.parametrize("words", [
    ["-e", "diff b.folded G > b.folded"],
    ["-e", "diff b.folded G; export G b.folded"],
    ["-e", "fit n=1:a.folded n=2:b.folded n=3:c.folded > b.folded"],
    ["-e", "source s > s.gsh"],
    ["-e", "source s; save s.gsh"],
    ["-e", "diff b.folded G --filter \"source s\" > s.gsh"],
    ["-f", "s.gsh", "-e", "top G > s.gsh"],
    ["-e", "top G > s.gsh", "-f", "s.gsh"],
    ["-e", "save s.gsh", "-f", "s.gsh"]], ids=" ".join)
def test_what_the_run_reads_is_not_written_over(folder, words):
    refused(folder, *words)


def test_a_file_may_be_written_first_and_then_read(folder):
    (folder / "b.folded").write_text("main;send 4\n")
    graphsh("a.folded", "-e", "export G b.folded; diff b.folded G", cwd=folder)
    assert (folder / "b.folded").read_text() == STACKS


def test_a_script_on_standard_input_is_not_written_over(folder):
    (folder / "s.gsh").write_text("top G > s.gsh\n")
    with open(folder / "s.gsh") as script:
        refused(folder, stdin=script)


def test_a_session_is_saved_over_its_script_only_if_every_line_is_kept(folder):
    graphsh("a.folded", "-e", "put recv A; save v.gsh", cwd=folder)
    saved = (folder / "v.gsh").read_text()
    (folder / "v.gsh").write_bytes(saved.replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    graphsh("a.folded", "-f", "v.gsh", "-e", "save v.gsh; put main B; save v.gsh", cwd=folder)
    assert (folder / "v.gsh").read_text() == saved + "put main B\n"
    refused(folder, "-e", "source v; undo; save v.gsh")
    (folder / "v.gsh").write_text(saved + "# Why I did that.\n")
    refused(folder, "-e", "source v; save v.gsh")


def test_heddle_viz_spares_a_trace_and_its_own_input(tmp_path):
    record(tmp_path / "trace.svg", "true")
    (tmp_path / "view.svg").write_text("{}")
    for name in "trace.svg", "view.svg":
        with open(tmp_path / "view.svg") as view:
            assert "left alone" in harness.run(harness.VIZ, tmp_path / name, stdin=view,
                                               status=2).stderr
