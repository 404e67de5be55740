"""make install and make uninstall."""

import os

import pytest

from harness import BUILD, ROOT, make, run
from install.installing import PROGRAMS, VERSION, install, listing

PREFIX = "/opt/Jo's tools"


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A tree that was installed under a strict umask, and then moved."""
    folder = tmp_path_factory.mktemp("tree")
    mask = os.umask(0o077)
    try:
        install(f"DESTDIR={folder}/the stage", f"PREFIX={PREFIX}")
    finally:
        os.umask(mask)
    return (folder / f"the stage{PREFIX}").rename(folder / "moved here")


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_program_prints_the_version_of_the_latest_release_in_the_changelog(moved, program):
    assert run(moved / "bin" / program, "--version").stdout == f"{program} {VERSION}\n"


def test_a_moved_tree_works_through_links_to_its_programs(moved, tmp_path):
    for program in ("heddle", "graphsh"):
        (tmp_path / program).symlink_to(moved / "bin" / program)
    run("./heddle", "record", "--", BUILD / "samples/two-threads", cwd=tmp_path)
    run("./graphsh", "trace.heddle", "-e", "source threads G; render G t.svg; model example",
        cwd=tmp_path)
    assert "take_order" in (tmp_path / "t.svg").read_text()


def test_it_carries_the_filters_models_and_manual(moved):
    for folder, place in [("filters", "heddle"), ("models", "heddle"), ("doc", "doc/heddle")]:
        assert listing(moved / "share" / place / folder) == listing(ROOT / folder)


def test_its_other_files_are_where_they_are_looked_for(moved):
    assert sorted(os.listdir(moved)) == ["bin", "lib", "share"]
    assert listing(moved / "lib") == ["heddle", "heddle/libheddle-steer.so", "heddle/libheddle.so"]
    assert listing(moved / "share/bash-completion/completions") == ["graphsh", "heddle"]
    assert (moved / "share/doc/heddle/examples/heddle.service").exists()
    found = run("man", "--where", *PROGRAMS, env={"PATH": f"{moved}/bin:/usr/bin"}).stdout
    assert found.splitlines() == [f"{moved}/share/man/man1/{name}.1" for name in PROGRAMS]


def test_every_user_can_read_it_and_only_programs_are_executable(moved):
    for path in (moved, *moved.rglob("*")):
        runs = path.is_dir() or path.parent.name == "bin"
        assert path.stat().st_mode & 0o777 == (0o755 if runs else 0o644), path


def test_uninstall_takes_all_that_install_made_and_nothing_else(tmp_path):
    (tmp_path / "local/share/man/man1").mkdir(parents=True)
    (tmp_path / "local/share/man/man1/other.1").touch()
    (tmp_path / "local/bin").mkdir()
    before = listing(tmp_path)
    for settings in ([f"PREFIX={tmp_path}/local/"],
                     [f"DESTDIR={tmp_path}/a b", f"PREFIX={PREFIX}"]):
        install(*settings)
        install(*settings)
        make("uninstall", *settings)
        assert listing(tmp_path) == before


def test_uninstall_keeps_a_filter_of_the_users_own(tmp_path):
    install("PREFIX=~/h", HOME=str(tmp_path))
    (tmp_path / "h/share/heddle/filters/mine.gsh").touch()
    make("uninstall", "PREFIX=~/h", HOME=str(tmp_path))
    assert listing(tmp_path / "h") == [
        "share", "share/heddle", "share/heddle/filters", "share/heddle/filters/mine.gsh"]


def test_uninstall_leaves_what_a_package_installed(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/heddle").touch()
    assert "Nothing to remove" in make("uninstall", f"PREFIX={tmp_path}").stderr
    assert listing(tmp_path) == ["bin", "bin/heddle"]
