"""What graphsh does on a terminal, and only there."""

import os
import re
import select
import signal
from pathlib import Path

import pytest

import harness
from tests.graphsh.inputs import EXAMPLE, gdb_log
from tests.graphsh.terminal import PROMPT, descendants, terminal

LONG_NAME = "store::Table<" + ", ".join(f"Column{i}" for i in range(9)) + ">::insert"
STYLE = re.compile(r"\x1b\[[0-9;]*m")
# It backtracks on every member of busy_log, and never looks out for Ctrl-C.
ENDLESS = "put /.*a.*a.*a.*[bc]{20}/ X"


@pytest.fixture
def names_log(tmp_path):
    names = ["Log::write", "Log::flush", "Pool::operator new", "Pool::operator delete", "receive"]
    return gdb_log(tmp_path / "names.txt", [(1, [("main", 0), (name, 1)]) for name in names])


@pytest.fixture
def busy_log(tmp_path):
    return gdb_log(tmp_path / "busy.txt", [(1, [("main", 0), ("a" * 90, 1)])] * 5000)


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().split()[2]


def test_tab_completes_each_kind_of_word(tmp_path, names_log):
    (tmp_path / "my notes").mkdir()
    (tmp_path / "my notes/first view.gsh").touch()
    cases = {
        "backw\t": "backward ",
        "count G; FORWA\t": "count G; forward ",
        "help und\t": "help undo ",
        "count Gl\t": "count GlobalGraph ",
        "put x Gl\tMi\t": "put x GlobalGraph Mine ",
        "render G x.svg --vi\tcla\t": "render G x.svg --view classes ",
        "render --view=seq\tMi\t": "render --view=sequence Mine ",
        "top --by cont\t": "top --by contention ",
        "diff nam\tMi\t": "diff names.txt Mine ",
        "source threa\t": "source threads ",
        "source my\tf\t": 'source "my notes/first view.gsh" ',
        "tree G >na\t": "tree G >names.txt ",
        "put rece\t": "put receive ",
        "put ::rece\t": "put ::receive ",
        "put L\tw\t": "put Log::write ",
        "put flu\t": "put Log::flush ",
        "put P\tn\t": 'put "Pool::operator new" ',
        'put "Pool::operator d\t': 'put "Pool::operator delete" ',
        "put Wh\t": r'put "Why \"not\"; now" ',
        "put Log::*@l\t": "put Log::*@libdemo ",
        "put nothing\t": "put nothing",
        "count G # Gl\t": "count G # Gl",
    }
    with terminal(tmp_path, names_log) as shell:
        shell.enter(r'put main Mine; alias main "Why \"not\"; now"')
        for keys in cases:
            shell.finish(keys + "\x01#\n")  # as a comment, it only enters the history
        listed = shell.press("put Log::\t", until="write")
        assert "Log::flush" in listed and "Pool" not in listed
        assert shell.finish('\x15put "Pool::operator n\tNew\n')[-1] == "New: 1 member"
    history = (tmp_path / ".local/state/heddle/graphsh_history").read_text().splitlines()
    assert history[1:-1] == ["#" + line for line in cases.values()]


def test_history_outlives_a_killed_shell_and_is_private(tmp_path):
    with terminal(tmp_path, EXAMPLE) as shell:
        shell.enter("put recv R; count R")
    with terminal(tmp_path, EXAMPLE) as shell:
        assert shell.enter("\x1b[A")[-1] == "2"
    history = tmp_path / ".local/state/heddle/graphsh_history"
    assert history.read_text() == "put recv R; count R\n"
    assert history.stat().st_mode & 0o077 == 0


def test_operators_and_undo_say_how_large_the_result_is(tmp_path):
    with terminal(tmp_path, EXAMPLE) as shell:
        assert shell.enter("put recv R") == ["R: 2 members"]
        assert shell.enter("put send R") == ["R: 4 members (+2)"]
        assert shell.enter("remove nothing R") == ["R: 4 members, as before"]
        assert shell.enter("absPatern recv G") == ["G: 14 members (-2), 2 hidden"]
        assert shell.enter("undo") == ["undone: absPatern recv G", "G: 16 members (+2)"]
        assert re.fullmatch(r"G: 10 members \(-6\).*, 2 links", shell.enter("source threads")[-1])
        assert "unknown variable 'NOWHERE'" in shell.enter("copy NOWHERE NEW")[0]
        assert "unknown variable 'NEW'" in shell.enter("count NEW")[0]
        os.write(shell.descriptor, b"\x04")
        assert shell.process.wait(harness.TIMEOUT_S) == 0
    result = harness.graphsh(EXAMPLE, "--json", "-e", "put recv R; count R")
    assert (result.stdout, result.stderr) == ("2\n", "")


def test_ctrl_c_ends_long_work_and_leaves_all_as_before(tmp_path, busy_log):
    (tmp_path / "slow.gsh").write_text(f"remove main G\nalias main other\ncount G\n{ENDLESS}\n")
    (tmp_path / "out").write_text("old")
    with terminal(tmp_path, busy_log) as shell:
        assert re.search(r"source slow.* \(\d+\.\d s\)$",
                         shell.press("put main M; source slow > out; unset M\n", until=" s)"))
        assert shell.finish("\x03") == ["graphsh: interrupted; the variables are as before"]
        assert shell.enter("count G; tree M; save s.gsh") == ["5001", "::main't1-0"]
        assert (tmp_path / "s.gsh").read_text().splitlines()[1:] == [
            "put main M", "count G", "tree M"]
        assert shell.enter("undo") == ["undone: put main M"]
        assert list(descendants(shell.process).values()) == ["graphsh"]
        os.write(shell.descriptor, b"quit\n")
        assert shell.process.wait(harness.TIMEOUT_S) == 0
    assert (tmp_path / "out").read_text() == "old"
    assert not list(tmp_path.glob(".graphsh*"))


def test_ctrl_c_abandons_a_half_typed_line(tmp_path):
    with terminal(tmp_path, EXAMPLE) as shell:
        shell.press("unset G", until="unset G")
        worker, = descendants(shell.process)
        harness.wait_for(lambda: state(worker) == "S")
        shell.finish("\x03")
        assert shell.enter("count G") == ["16"]


def test_a_crash_ends_only_the_command_and_a_kill_ends_everything(tmp_path, busy_log):
    def start_work():
        shell.press(ENDLESS + "\n", until="\n")
        harness.wait_for(lambda: len(descendants(shell.process)) == 2)
        return list(descendants(shell.process))

    with terminal(tmp_path, busy_log) as shell:
        shell.enter("put main M")
        worker, _ = start_work()
        harness.wait_for(lambda: len(os.listdir(f"/proc/{worker}/task")) == 2)
        os.kill(worker, signal.SIGKILL)
        assert "ended early (Killed)" in shell.finish("")[-1]
        assert shell.enter("count M") == ["1"]
        handles = [os.pidfd_open(pid) for pid in start_work()]
        shell.process.kill()
        for handle in handles:
            assert select.select([handle], [], [], harness.TIMEOUT_S)[0]
            os.close(handle)


def test_ctrl_c_works_where_no_thread_or_process_can_be_started(tmp_path, busy_log, program,
                                                                monkeypatch):
    def start_work(shell):
        (tmp_path / "slow.gsh").write_text(f"callers none\n{ENDLESS}\n")
        shell.press("source slow > out\n", until="matches none")

    source = Path(__file__).parent / "programs/refuse.c"
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0", prepend=":")
    with terminal(tmp_path, busy_log, LD_PRELOAD=str(program(source))) as shell:
        start_work(shell)
        assert "interrupted" in shell.finish("\x03")[-1]
    with terminal(tmp_path, busy_log, LD_PRELOAD=str(program(source, "-DNO_FORK"))) as shell:
        assert "Ctrl-C during a command would end graphsh" in shell.raw
        start_work(shell)
        os.write(shell.descriptor, b"\x03")
        assert shell.process.wait(harness.TIMEOUT_S) == -signal.SIGINT
    assert not (tmp_path / "out").exists()


def test_ctrl_z_stops_graphsh_as_a_whole(tmp_path):
    with terminal(tmp_path, EXAMPLE) as shell:
        # With no job control above it, the kernel would discard SIGTSTP.
        worker, = descendants(shell.process)
        os.kill(worker, signal.SIGSTOP)
        harness.wait_for(lambda: state(shell.process.pid) == "T")
        shell.process.send_signal(signal.SIGCONT)
        assert shell.enter("count G")[-1] == "16"


def test_slow_loading_shows_progress_and_ctrl_c_ends_it(tmp_path):
    os.mkfifo(tmp_path / "input")
    with terminal(tmp_path, "input", until="loading") as shell:
        shell.stop_echo()
        os.write(shell.descriptor, b"\x03")
        assert shell.process.wait(harness.TIMEOUT_S) == -signal.SIGINT
        assert shell.read_rest().endswith(b"\r\x1b[K")


def test_ctrl_c_ends_the_loading_of_a_second_input_and_not_the_shell(tmp_path):
    os.mkfifo(tmp_path / "other")
    with terminal(tmp_path, EXAMPLE) as shell:
        shell.enter(f'put recv R; diff "{EXAMPLE}" G --filter "source threads"')
        shell.press("diff ./other\n", until=" s)")
        assert "interrupted" in shell.finish("\x03")[-1]
        assert shell.enter("count R") == ["2"]


def test_only_what_fills_the_screen_goes_to_the_pager(tmp_path):
    whole = harness.graphsh(EXAMPLE, "-e", "tree G", env={"PAGER": "false"}).stdout
    with terminal(tmp_path, EXAMPLE, size=(10, 80), PAGER="cat > paged; echo left") as shell:
        assert shell.enter("count G") == ["16"]
        assert shell.enter("tree G > file") == []
        assert shell.enter("tree G") == ["left"]
    assert (tmp_path / "paged").read_text() == (tmp_path / "file").read_text() == whole


def test_less_can_be_interrupted_and_left_early(tmp_path, busy_log):
    with terminal(tmp_path, busy_log, PAGER=None) as shell:
        assert "'t1-30\n" not in shell.page("tree G; count G\n")
        assert shell.press("q", until=PROMPT).endswith("5001\n" + PROMPT)
        shell.page("tree G; count G\n")
        shell.page("\x03")
        assert "interrupted" in shell.press("q", until=PROMPT)
        assert shell.enter("count G") == ["5001"]


@pytest.mark.parametrize("pager", [None, "cat | less"])
def test_the_pager_does_not_outlive_a_crash_or_a_kill(tmp_path, busy_log, pager):
    with terminal(tmp_path, busy_log, PAGER=pager) as shell:
        shell.page("tree G\n")
        worker, *_ = descendants(shell.process)
        os.kill(worker, signal.SIGKILL)
        assert "ended early (Killed)" in shell.press("", until=PROMPT)
        assert list(descendants(shell.process).values()) == ["graphsh"]
        shell.page("tree G\n")
        started = descendants(shell.process)
        assert harness.stop(shell.process) == -signal.SIGTERM
        assert not [pid for pid in started if Path(f"/proc/{pid}").exists()]


def test_stacks_can_be_pasted(tmp_path):
    with terminal(tmp_path, "-", until="press Ctrl-D") as shell:
        assert "G has 2 invocations on 1 thread." in shell.finish("a;b 1\n\x04")[-1]
        assert shell.enter("count G") == ["2"]


def test_a_pager_that_is_missing_is_reported(tmp_path):
    with terminal(tmp_path, EXAMPLE, size=(10, 80), PAGER="./absent") as shell:
        assert "PAGER cannot be run" in shell.enter("tree G")[-1]


@pytest.mark.parametrize("environment, is_styled", [
    ({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_is_for_terminals_and_users_that_want_it(tmp_path, environment, is_styled):
    with terminal(tmp_path, EXAMPLE, **environment) as shell:
        for line in ["vars", "help put", "mistake"]:
            shell.enter(line)
            answer = shell.raw.partition("\n")[2].rpartition("\n")[0]
            assert bool(STYLE.search(answer)) == is_styled
        shell.enter("vars > file")
    assert "\x1b" not in (tmp_path / "file").read_text()


@pytest.mark.parametrize("width", [80, 100, 120])
def test_a_wide_table_wraps_within_its_columns(tmp_path, width):
    log = gdb_log(tmp_path / "log", [(1, [("main", 0), (LONG_NAME, 1)])])
    with terminal(tmp_path, log, size=(24, width)) as shell:
        heading, _, *rows = shell.enter("list G")
        assert max(map(len, [heading, *rows, *shell.enter("help")])) <= width
    column = slice(heading.index("name"), heading.index("thread"))
    assert "".join(row[column] for row in rows).replace(" ", "") == LONG_NAME.replace(" ", "")
    assert rows[0][heading.index("module"):] == "libdemo"


def test_columns_that_cannot_fit_go_under_their_row(tmp_path):
    with terminal(tmp_path, EXAMPLE, size=(24, 26)) as shell:
        shell.enter("put recv't*-9 R")
        lines = shell.enter("list R")
    assert [line.split() for line in lines] == [
        ["id", "thread", "pid", "caller"], ["9", "2", "-", "-"], ["name=::recv"],
        ["module=libdemo"]]
