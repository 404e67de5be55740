import pytest

import harness
from tests.graphsh.inputs import DATA, EXAMPLE, members, tree

AFTER = (DATA / "two-threads.after.txt").read_text().splitlines()


def variables(commands, **options):
    return {row["name"]: row["members"]
            for row in harness.graphsh_json(EXAMPLE, f"{commands}; vars", **options)[-1]}


def one_error(*arguments, **options):
    result = harness.graphsh(*arguments, status=2, **options)
    [line] = result.stderr.splitlines()
    return line


def test_the_spellings_of_published_scripts_parse():
    script = """
        // [keep the messages]
        put ::send* GlobalGraph R
        put      ::recv't2-9 R  \t
        backward R GlobalGraph
        put ::writer't3-7 W
        forwn 1 W R
        put Log::Inner::* W
        abstract W R
        abstract W GlobalGraph
        absPatern ::reader't2-* R # a remark; not a command
        absPattern ::nothing R; REMOVE ::send't3-15 R
        tree R"""
    assert harness.graphsh(EXAMPLE, input=script).stdout.splitlines() == [
        "::pthread_start_thread't2-4", "  ::recv't2-9",
        "::pthread_start_thread't3-5", "  ::send't3-13"]


def test_threads_works_on_any_graph_and_leaves_no_variables():
    assert tree(EXAMPLE, commands="source threads; tree G") == AFTER
    assert tree(EXAMPLE, commands="copy G X; source threads X; tree X") == AFTER
    assert variables("copy G X; source threads X") == {"G": 16, "GlobalGraph": 16, "X": 10}


def test_a_filters_locals_are_apart_from_variables_of_the_same_name():
    assert variables("put recv INSIDE; source threads G") == {
        "G": 10, "GlobalGraph": 16, "INSIDE": 2}
    assert tree(EXAMPLE, commands="copy G INSIDE; source threads INSIDE; tree INSIDE") == AFTER


def test_a_local_can_be_passed_to_a_script_with_the_same_local(tmp_path):
    (tmp_path / "outer.gsh").write_text(
        "local INSIDE\ncopy G INSIDE\nsource threads INSIDE\ncopy INSIDE $1\n")
    assert variables("source outer OUT", cwd=tmp_path) == {"G": 16, "GlobalGraph": 16, "OUT": 10}


def test_scripts_are_found_beside_their_caller_then_here_then_shipped(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/outer.gsh").write_text("source pick\nsource other\nsource threads\n")
    (tmp_path / "lib/pick.gsh").write_text("put recv BESIDE\n")
    (tmp_path / "pick.gsh").write_text("put recv WRONG\n")
    (tmp_path / "other").write_text("put send HERE\n")
    (tmp_path / "threads").write_bytes(b"\x7fELF\0")
    assert variables("source lib/outer.gsh", cwd=tmp_path) == {
        "BESIDE": 2, "HERE": 2, "G": 10, "GlobalGraph": 16}


def test_an_argument_stays_one_word(tmp_path):
    script = tmp_path / "pick.gsh"
    script.write_text("put ::$1* ${2:-D}  # $3 is not needed\nput Outer$$1 D\n")
    assert members(EXAMPLE, f"source {script} rec") == [9, 10]
    assert members(EXAMPLE, f'source {script} "a b; quit"') == []


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_an_error_stops_a_script_and_names_its_file_and_line(tmp_path, ending):
    (tmp_path / "outer.gsh").write_text("source inner\ncount G\n")
    (tmp_path / "inner.gsh").write_bytes(
        ending.join(["\ufeffcount G", "", "count $1", "count G"]).encode())
    result = harness.graphsh(EXAMPLE, "-f", "outer.gsh", status=2, cwd=tmp_path)
    assert result.stdout == "16\n"
    assert result.stderr.startswith("graphsh: inner.gsh:3: the script needs argument $1")


@pytest.mark.parametrize("commands, cause", [
    ("fowrard G G", "did you mean 'forward'"),
    ("count Globalgraph", "did you mean 'GlobalGraph'"),
    ("forward NEW G", "unknown variable 'NEW'"),
    ("put recv", "missing D; usage: put PATTERN [S] D"),
    ("count G G", "too many"),
    ("top 10", "(usage: top [G] [--by METRIC] [--limit N]"),
    ("nostd", "nostd is a filter; usage: source nostd [GRAPH]"),
    ("source only", "(usage: source only PATTERN [GRAPH])"),
    ("peek recv", "try callers PATTERN"),
    ("help tpo", "did you mean 'top'"),
    ("forwN -1 G G", "whole number"),
    ("put G recv*", "cannot name a variable"),
    ("put /(/ D", "regular expression"),
    ('put "a D', "quote"),
    ("tree G --wide", "unknown option --wide"),
    ("source nowhere", "no script 'nowhere'"),
    ("put @libdemo.so.1 X", "without its folder or .so"),
    ("remove recv@libdemo.so G", "without its folder or .so"),
    ("put @*.so* X", "without its folder or .so"),
    ("put @/usr/bin/demo X", "without its folder or .so"),
    ("local X", "only in a script"),
    ("tree G >", "before one file name"),
    ("> out", "after a command"),
    ("tree > my file", "needs double quotes"),
    ("tree G > /dev/full", "No space left"),
    ("tree G > /", "Is a directory"),
])
def test_a_mistake_gets_one_line_that_names_the_cause(commands, cause):
    assert cause in one_error(EXAMPLE, "-e", commands)


@pytest.mark.parametrize("contents, cause", [
    (b"", "is empty"),
    (b"hello\n", "is not a Heddle trace"),
    (bytes(range(256)), "is not a Heddle trace"),
])
def test_a_file_that_is_no_trace_is_refused(tmp_path, contents, cause):
    (tmp_path / "input").write_bytes(contents)
    assert cause in one_error(tmp_path / "input", "-e", "stats")


def test_bad_paths_and_options_are_refused(tmp_path):
    assert "No such file" in one_error(tmp_path / "absent")
    assert "is a directory with no .heddle file" in one_error(tmp_path)
    assert "No such file" in one_error(EXAMPLE, "-f", tmp_path / "absent")
    assert "--jsno" in one_error(EXAMPLE, "--jsno")
    assert "-e needs a value" in one_error(EXAMPLE, "-e")


def test_a_script_that_sources_itself_is_stopped(tmp_path):
    (tmp_path / "loop.gsh").write_text("source loop\n")
    assert "nested" in one_error("-f", tmp_path / "loop.gsh")


def test_lines_and_nesting_work_up_to_their_limits_and_no_further(tmp_path):
    line = "count G #".ljust(1 << 20, "x")
    assert harness.graphsh(EXAMPLE, input=line).stdout == "16\n"
    assert "longer than 1048576" in one_error(EXAMPLE, input=line + "x")
    for depth in range(65):
        (tmp_path / f"{depth}.gsh").write_text(f"source {depth - 1}" if depth else "count G")
    assert harness.graphsh(EXAMPLE, "-e", "source 63", cwd=tmp_path).stdout == "16\n"
    assert "more than 64 deep" in one_error(EXAMPLE, "-e", "source 64", cwd=tmp_path)
    (tmp_path / "double.gsh").write_text("source double $1$1$1$1")
    assert "longer than 1048576" in one_error("-e", "source double x", cwd=tmp_path)


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        assert "No space left" in one_error(EXAMPLE, "-e", "tree G", stdout=full)


def test_json_is_one_value_for_each_report_and_nothing_else():
    count, rows, nested, stats, names, commands = harness.graphsh_json(
        EXAMPLE, "source threads; count G; list G; tree G; stats; vars; help")
    assert count == len(rows) == 10
    assert [f"{row['name']}'t{row['thread']}-{row['id']}" for row in nested] == [
        line.strip() for line in AFTER]
    assert (stats["threads"], stats["traces"], stats["invocations"]) == (3, 13, 16)
    assert len(names) == 2
    assert "put PATTERN [S] D" in [command["usage"] for command in commands]


def test_an_argument_that_a_script_ignores_gets_a_warning():
    assert "warning" not in harness.graphsh(EXAMPLE, "-e", "source threads G").stderr
    result = harness.graphsh(EXAMPLE, "-e", "source threads G GlobalGraph")
    assert "did not use its argument $2, GlobalGraph" in result.stderr
