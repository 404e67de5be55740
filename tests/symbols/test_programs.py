"""A program is called what it was started as, and so is its module."""

import shutil

import pytest

from attach.attached import attaching, step, subject
from debug_info.builds import LAYERED, calls, put, split
from harness import graphsh, graphsh_json, heddle, info, record, stop


@pytest.fixture
def target(program, tmp_path):
    return split(program(LAYERED), tmp_path)


@pytest.fixture
def link(target, tmp_path):
    (tmp_path / "server").symlink_to(target)
    return tmp_path / "server"


def programs(trace):
    return [image["program"] for image in info(trace)["images"]]


def modules(trace):
    """Of the function that takes each lock."""
    return [call["stack"][-2].split("::fn_")[0] for call in calls(trace, "::pthread_mutex_lock")]


@pytest.mark.parametrize("typed", ["{}/server", "./server", "bin/../server"])
def test_a_link_names_the_program_and_its_module(typed, link, trace, tmp_path):
    record(trace, typed.format(tmp_path), cwd=tmp_path)
    assert (programs(trace), modules(trace)) == ([str(link)], ["server"] * 2)
    assert "nothing to add" in heddle("symbolize", trace).stderr


def test_one_file_has_each_name_that_it_is_started_by(link, target, trace):
    record(trace, "sh", "-c", f"{target}; {link}")
    assert modules(trace) == ["layered"] * 2 + ["server"] * 2


def test_an_attached_program_has_its_name_even_after_an_upgrade(link, target, trace, program):
    with subject(link, "wait") as process:
        target.unlink()
        put(program(LAYERED, "-O1"), target)
        with attaching(process.pid, trace) as attached:
            assert step(process, "\n") == "done"
            assert stop(attached) == 0
    assert (programs(trace), modules(trace)) == ([str(link)], ["server"] * 2)


def test_a_script_is_named_after_the_interpreter_that_it_asks_for(link, trace, tmp_path):
    (tmp_path / "shell").symlink_to(shutil.which("sh"))
    script = tmp_path / "start"
    script.write_text(f"#!{tmp_path}/shell\nexec {link}\n")
    script.chmod(0o755)
    record(trace, script)
    assert programs(trace) == [str(tmp_path / "shell"), str(link)]


def test_a_name_that_does_not_lead_to_the_program_is_not_used(target, trace):
    record(trace, "bash", "-c", f"exec 9<{target}; exec -a /bin/true /dev/fd/9")
    assert programs(trace)[1:] == [str(target)]


def test_debug_files_are_still_sought_by_the_files_own_name(link, program, trace, tmp_path):
    put(program(LAYERED), tmp_path / "bin/layered.debug")
    record(trace, link)
    assert graphsh_json(trace, "describe handle")[0][0]["module"] == "server"


def test_a_saved_alias_follows_its_build_under_another_name(link, target, trace, tmp_path):
    record(trace, target)
    unnamed = calls(trace, "::pthread_mutex_lock")[0]["stack"][-2]
    graphsh(trace, "-e", f"alias {unnamed} handler; aliases --save {tmp_path}/mine.gsh")
    record(trace, link)
    (found,), = graphsh_json(trace, f"source {tmp_path}/mine.gsh; describe handler")
    assert found["original"] == unnamed.replace("layered", "server")
