"""--help, the man pages and bash's completion say the same."""

import functools
import os
import re

import pytest

from harness import BUILD, ROOT, run

PATH = f"{BUILD / 'bin'}:{os.environ['PATH']}"
PAGES = ["heddle.1", "graphsh.1", "heddle-viz.1", "heddle-trace.5", "graphsh-language.7",
         "graphsh-commands.7"]
SUBCOMMANDS = {"explain", "record", "attach", "daemon", "ctl", "info", "symbolize", "scan",
               "replay", "confirm", "hosts", "gather", "relay"}
COMMANDS = ["heddle", "graphsh", *(f"heddle {name}" for name in sorted(SUBCOMMANDS))]

# As bash would on Tab at the end of the line $2, which it also splits at = and ::.
COMPLETE = r"""
    source /usr/share/bash-completion/bash_completion
    for file in "$1"/*.bash; do source "$file"; done
    COMP_LINE=$2 COMP_POINT=${#2}
    spaced=${2//=/ = }
    read -ra COMP_WORDS <<<"${spaced//::/ :: }"
    [[ $2 != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    compopt() { :; }
    other() { COMPREPLY=("other:${COMP_LINE# }"); }
    complete -F other other
    handler=$(complete -p "$COMP_WORDS" | cut -d' ' -f3)
    $handler "$COMP_WORDS" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    printf '%s\n' "${COMPREPLY[@]}"
"""


def completions(line, folder=None):
    result = run("bash", "-c", COMPLETE, "bash", ROOT / "packaging/completion", line, cwd=folder,
                 env={"PATH": PATH})
    assert result.stderr == ""
    return set(result.stdout.splitlines()) - {""}


@functools.cache
def man(page):
    result = run("man", "--warnings", "-l", BUILD / f"share/man/man{page[-1]}" / page,
                 env={"PATH": PATH, "MANWIDTH": "100", "LC_ALL": "C.UTF-8"})
    assert result.stderr == ""
    return result.stdout


def help_of(command):
    return run(*command.split(), "--help", env={"PATH": PATH}).stdout


def options_in(text):
    """Those that begin a line, in their long form if they have one."""
    return set(re.findall(r"^ +(?:-\w, )?(--?[a-z][a-z-]*)", text, re.MULTILINE))


@pytest.mark.parametrize("command", [*COMMANDS, "heddle-viz"])
def test_help_man_page_and_completion_have_the_same_options(command):
    options = options_in(help_of(command))
    assert options and options >= set(re.findall(r"--[a-z-]+", help_of(command).split("\n")[0]))
    heading = f"   {command}" if " " in command else "SYNOPSIS"
    section = re.search(rf"^{heading}\n(.*?)^ {{0,3}}\S", man(f"{command.split()[0]}.1"),
                        re.MULTILINE | re.DOTALL)[1]
    assert options_in(section) == options
    if command in COMMANDS:
        assert completions(f"{command} -") == options


@pytest.mark.parametrize("page, source", [
    ("heddle.1", "recording"), ("heddle.1", "reference/recording"), ("heddle.1", "reference/names"),
    ("graphsh.1", "reference/shell"), ("heddle-trace.5", "trace-format"),
    ("graphsh-language.7", "reference/language"), ("graphsh-commands.7", "reference/commands")])
def test_a_man_page_has_all_the_words_and_code_of_its_page_of_the_manual(page, source):
    text = (ROOT / f"doc/{source}.md").read_text()
    code = re.findall(r"^    (\S.*)|`([^`]+)`", text, re.MULTILINE)
    shown = "".join(man(page).split())
    assert [line for line in map("".join, code)
            if "".join(line.replace("\\|", "|").split()) not in shown] == []
    # Less the title, the targets of links, and the headings of tables.
    prose = re.sub(r"\A.*|\]\(\S+\)|.*\n\| --- .*", " ", text)
    assert set(re.findall(r"\w+", prose.lower())) <= set(re.findall(r"\w+", man(page).lower()))


@pytest.mark.parametrize("page", PAGES)
def test_a_man_page_has_a_name_line_and_no_markdown_left(page):
    assert re.search(rf"^NAME\n +{page[:-2]} - ", man(page), re.MULTILINE)
    assert not re.search(r"\]\(|^ *\| |^ *: |^ *##? [A-Z]|^ *@(doc|help)", man(page), re.MULTILINE)


@pytest.mark.parametrize("line, expected", [
    ("heddle ", SUBCOMMANDS),
    ("heddle ctl --socket s s", {"status", "start", "stop", "snapshot"}),
    ("heddle ctl --socket s snapshot n", {"notes"}),
    ("heddle ctl --socket s mark ", set()),
    ("heddle info ", {"a b.heddle", "folder"}),
    ("heddle record -o n", {"notes"}),
    ("heddle record --debug-dir ", {"folder"}),
    ("heddle record --watch=lock,s", {"lock,socket"}),
    ("heddle record --at ", set()),
    ("heddle record --sample=9 -- other --x", {"other:other --x"}),
    ("heddle record --at A::f other -", {"other:other -"}),
    ("heddle explain --port 80 -o n", {"notes"}),
    ("heddle explain --slowest -- other --x", {"other:other --x"}),
    ("heddle daemon --allow-user roo", {"root"}),
    ("heddle gather --hosts 2 -o ", {"folder"}),
    ("heddle nonsense -", set()),
    ("graphsh a", {"a b.heddle"}),
    ("graphsh -f ", {"mine.gsh", "folder"}),
    ("graphsh -e expl", {"explain"}),
    ("graphsh --format ", {"gdb", "lldb", "eu-stack", "coredumpctl", "sanitizer", "perf",
                           "bpftrace", "strace", "jstack", "jcmd-json", "go", "folded", "pprof"}),
])
def test_completion(tmp_path, line, expected):
    for name in ("a b.heddle", "notes", "mine.gsh"):
        (tmp_path / name).touch()
    (tmp_path / "folder").mkdir()
    assert completions(line, tmp_path) == expected


def test_completion_offers_processes_to_attach_to():
    assert str(os.getpid()) in completions(f"heddle attach --duration 5 {os.getpid()}")


def test_completion_has_the_groups_that_help_names():
    named = re.search(r"--watch \S+ +of (.*) \(", help_of("heddle record"))[1]
    assert completions("heddle record --watch ") == {*re.split(", | and ", named), "none"}
