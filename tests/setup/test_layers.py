"""Each part uses only what doc/architecture.md allows it."""

import re

import pytest

from harness import BUILD, GRAPHSH, ROOT, SHIM, VIZ, run

# The paths that each folder's files may include.
MAY_INCLUDE = {
    "common": r"common/",
    "preload": r"preload/",
    "collector": r"common/|trace/|collector/|preload/",
    "trace": r"common/|trace/",
    "graphsh": r"common/|graphsh/|trace/(trace|vocabulary)\.h",
    "graphsh/model": r"common/|graphsh/model/|trace/",
    "viz": r"common/|viz/",
}
PARTS = "common", "trace", "collector", "graphsh", "viz"
TALKERS = "graphsh/shell/", "graphsh/commands/"
# Each has a process of its own, made by fork, which must not return into its parent's code.
FORKERS = {"collector/attach/helper.c", "collector/cli/program.c", "collector/sampling/refusal.c",
           "collector/symbols/downloads.c", "collector/cli/signal_probe.c",
           "graphsh/shell/standby.c"}


def sources(folder, pattern="*.[ch]"):
    found = {str(path.relative_to(ROOT)): path for path in (ROOT / folder).rglob(pattern)}
    assert found
    return found


def includes(folder):
    return [(name, header) for name, path in sources(folder).items()
            for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)]


def users(symbols, *folders):
    """The sources whose compiled code refers to any of `symbols`."""
    objects = [name[:-1] + "o" for folder in folders for name in sources(folder, "*.c")]
    listing = run("nm", "--undefined-only", "--print-file-name", *objects, cwd=BUILD / "obj").stdout
    return {f"{stem}.c" for stem in re.findall(rf"^(.*)\.o: +U (?:{symbols})$", listing, re.M)}


def libraries(program):
    return re.findall(r"\(NEEDED\).*\[(.*?)\.so", run("readelf", "--dynamic", program).stdout)


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_a_part_includes_only_the_parts_that_it_may_use(folder):
    assert [(name, header) for name, header in includes(folder)
            if not re.match(MAY_INCLUDE[folder], header)] == []


def test_nothing_below_the_shell_and_its_commands_includes_them():
    assert [(name, header) for name, header in includes("graphsh")
            if header.startswith(TALKERS) and not name.startswith(TALKERS)] == []


def test_only_the_shell_and_its_commands_print():
    printers = users(r"stdout|stderr|v?printf|__v?printf_chk|puts|putchar|perror"
                     r"|g_print|g_printerr",
                     "graphsh", "trace")
    assert printers and [name for name in printers if not name.startswith(TALKERS)] == []


def test_only_the_prompt_knows_readline():
    assert users(r"readline|rl_\w+|\w+_history", *PARTS) == {"graphsh/shell/prompt.c"}


def test_only_main_and_forked_children_exit():
    assert users(r"exit|quick_exit|v?errx?|error", *PARTS) == set()
    assert users(r"_exit|_Exit", *PARTS) <= FORKERS


def test_the_shim_needs_libc_alone():
    assert {name for name in libraries(SHIM) if not name.startswith("ld-linux")} == {"libc"}


def test_readline_and_graphviz_are_never_linked_together():
    wanted = {"libreadline", "libgvc"}
    assert wanted & set(libraries(GRAPHSH)) == {"libreadline"}
    assert wanted & set(libraries(VIZ)) == {"libgvc"}
