"""undo, save, redirection and CSV."""

import csv
import io
import json
import os
import random
import resource
import signal
import subprocess

import pytest

import harness
from tests.graphsh.inputs import EXAMPLE, members
from tests.graphsh.terminal import terminal

STATE = "vars; aliases; list G; list A; list B"


def run(folder, commands, **options):
    return harness.graphsh(EXAMPLE, "-e", commands, cwd=folder, **options)


def state_after(folder, commands):
    return harness.graphsh_json(EXAMPLE, f"{commands}; {STATE}", cwd=folder)[-5:]


def test_undo_goes_back_one_change_at_a_time(tmp_path):
    changes = ["put recv A", "put send B", "source threads", "alias recv take", "backward A G",
               "unalias take", "absPatern send G", "remove nothing G", "unset GlobalGraph"]
    for kept in range(2, len(changes)):
        undone = "; count G; undo" * (len(changes) - kept)
        assert (state_after(tmp_path, "; ".join(changes) + undone)
                == state_after(tmp_path, "; ".join(changes[:kept])))


def test_undo_says_where_it_stops(tmp_path):
    assert "nothing to undo" in run(tmp_path, "count G; undo", status=2).stderr
    assert members(EXAMPLE, "put recv D" + "; put send D" * 100 + "; undo" * 100) == [9, 10]
    assert "last 100" in run(tmp_path, "put a D;" * 101 + "undo;" * 101, status=2).stderr
    (tmp_path / "back.gsh").write_text("undo\n")
    assert "script file" in run(tmp_path, "put a D; source back", status=2).stderr


def test_a_saved_session_gives_the_same_result_without_the_scripts_that_it_ran(tmp_path):
    (tmp_path / "only.gsh").write_text(
        "local A G\ncopy GlobalGraph G\nsource threads G\nput $1 G A\nbackward A G\ncount\n"
        "copy A $2\nlocal A\nput send A\nadd A $2\n")
    (tmp_path / "broken.gsh").write_text("remove * G\nalias send lost\nmistake\n")
    with terminal(tmp_path, EXAMPLE) as shell:
        for line in ["put main A; source only recv B", "source broken", "put x NOWHERE A",
                     "remove send G", "count G", "undo", "source threads", "help put",
                     r'alias recv "Outer$1 \"q\"; #x"', "put Outer$1* A", "tree A > a.txt",
                     f"{STATE} > b.csv", "save out.gsh"]:
            shell.enter(line)
        expected = shell.enter(STATE)
    assert "Outer$1" in "".join(expected) and "lost" not in "".join(expected)
    written = {name: (tmp_path / name).read_text() for name in ["a.txt", "b.csv"]}
    for name in ["only.gsh", "broken.gsh", *written]:
        (tmp_path / name).unlink()
    replayed = harness.graphsh(EXAMPLE, "-f", "out.gsh", "-e", STATE, cwd=tmp_path).stdout
    assert replayed.splitlines()[0] == "10"
    assert replayed.splitlines()[-len(expected):] == expected
    assert {name: (tmp_path / name).read_text() for name in written} == written
    assert "\nsource threads\n" in (tmp_path / "out.gsh").read_text()


def test_any_name_survives_saving(tmp_path):
    chance = random.Random(7)
    pieces = [*'$1{}"\\ ;#>é\xa0', "$$", "//", "--", "~/"]
    for _ in range(40):
        name = "".join(chance.choices(pieces, k=chance.randint(1, 6))) + chance.choice("x\\$")
        bare = name.rstrip("\\")
        typed = '"' + bare.replace('"', '\\"') + '"' + name[len(bare):]
        run(tmp_path, f"alias recv {typed} ; save s.gsh")
        [alias], = harness.graphsh_json(EXAMPLE, "source s; aliases", cwd=tmp_path)
        assert alias["name"] == name


@pytest.mark.parametrize("name", ["view", "threads"])
def test_a_session_can_be_resumed_and_saved_over_its_own_script(tmp_path, name):
    run(tmp_path, f"source threads; put recv A; save {name}.gsh")
    run(tmp_path, f"source {name}; put send B; save {name}.gsh")
    (tmp_path / "other").mkdir()
    assert (state_after(tmp_path, f"source {name}")
            == state_after(tmp_path / "other", "source threads; put recv A; put send B"))


def test_output_goes_to_a_file_in_the_format_of_its_name(tmp_path):
    result = run(tmp_path, 'count G >"a b"; put recv R; count R >> "a b"; list R > r.JSON; '
                           "put operator> R; count R > ~/home; stats > s.csv; count R",
                 env={"HOME": str(tmp_path)})
    assert result.stdout == (tmp_path / "home").read_text() == "2\n"
    assert (tmp_path / "a b").read_text() == "16\n2\n"
    assert [row["id"] for row in json.loads((tmp_path / "r.JSON").read_text())] == [9, 10]
    stats, = csv.DictReader(io.StringIO((tmp_path / "s.csv").read_text()))
    assert (stats["threads"], stats["invocations"]) == ("3", "16")


@pytest.mark.parametrize("name, cell", [
    ("=1+1", "'=1+1"), ("+x", "'+x"), ("-x", "'-x"), ("@SUM(A1)", "'@SUM(A1)"), (" =x", "' =x"),
    ("＝x", "'＝x"), ("\t=x", "\\x09=x"), ('f<a, "b">', 'f<a, "b">'), ("a=b", "a=b")])
def test_csv_keeps_names_as_text(name, cell):
    typed = name.replace('"', '\\"')
    for report in ["list R", "tree R", 'describe * R']:
        text = harness.graphsh(EXAMPLE, "--csv", "-e",
                               f'put recv R; alias recv "{typed}"; {report}').stdout
        assert {row["name"] for row in csv.DictReader(io.StringIO(text))} == {cell}


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_a_failure_leaves_the_old_file_and_nothing_beside_it(tmp_path, end):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (tmp_path / "out").write_text("old")
    (tmp_path / "half.gsh").write_text("tree G\nmistake\n")
    run(tmp_path, "source half > out", status=2)
    assert "too large" in run(tmp_path, "tree G > out", status=2, preexec_fn=limit_file_size).stderr
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "stuck.gsh").write_text("tree G\ncount > /dev/stderr\ntree G > pipe\n")
    with harness.started(harness.GRAPHSH, EXAMPLE, "-e", "source stuck > out",
                         cwd=tmp_path, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline() == "16\n"
        assert harness.stop(process, end) == -end
    assert (tmp_path / "out").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["half.gsh", "out", "pipe", "stuck.gsh"]


def test_links_permissions_pipes_and_stdout_are_kept(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    (tmp_path / "dangling").symlink_to("new")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with open(tmp_path / "log", "w") as log:
        run(tmp_path, "count > link; count > dangling; count > pipe; put recv R; count R; "
                      "count > /dev/stdout; count R", stdout=log)
    assert os.read(reader, 100) == b"16\n"
    os.close(reader)
    assert (tmp_path / "private").read_text() == (tmp_path / "new").read_text() == "16\n"
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "log").read_text() == "2\n16\n2\n"


def test_a_dash_is_stdout_wherever_that_goes(tmp_path):
    export = "export G - --format folded"
    result = run(tmp_path, f"export G a.folded; {export}; {export} > b")
    assert result.stdout == (tmp_path / "a.folded").read_text() == (tmp_path / "b").read_text()
    assert sorted(os.listdir(tmp_path)) == ["a.folded", "b"]


@pytest.mark.parametrize("command", ["tree G >", "tree G >>", "save"])
def test_an_input_is_never_written_over(tmp_path, command):
    (tmp_path / "log").write_bytes(EXAMPLE.read_bytes())
    result = harness.graphsh("log", "-e", f"{command} ./log", cwd=tmp_path, status=2)
    assert "is an input" in result.stderr
    assert (tmp_path / "log").read_bytes() == EXAMPLE.read_bytes()
