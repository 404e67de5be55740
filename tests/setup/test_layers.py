"""Each part uses only what doc/architecture.md allows it."""

import graphlib
import platform
import re
from pathlib import Path

import pytest

from harness import BUILD, GRAPHSH, ROOT, SHIM, VIZ, run

PARTS = "common", "trace", "collector", "graphsh", "viz"
INCLUDE_PATH = "", *(f"{part}/arch/{platform.machine()}/" for part in ("collector", "preload"))
# The other parts that each may include.
MAY_USE = {
    "graphsh": r"common/|trace/(trace|reader|vocabulary|process_names|scan|scan_file|summary)\.h",
    "collector": r"common/|trace/|preload/",
    "preload": r"preload/",
    "steer": r"common/(steering|ids)\.h",
    "viz": r"common/",
    "trace": r"common/",
    "common": r"common/",
}
TALKERS = "graphsh/shell/", "graphsh/commands/"
# Each has a process of its own, made by fork, which must not return into its parent's code.
FORKERS = {"collector/attach/helper.c", "collector/cli/program.c", "collector/os/own_filter.c",
           "collector/symbols/downloads.c", "collector/cli/signal_probe.c",
           "collector/hosts/child.c",
           "collector/probes/code_policy.c", "graphsh/shell/standby.c"}


def sources(folder, pattern="*.[ch]"):
    found = {str(path.relative_to(ROOT)): path for path in (ROOT / folder).rglob(pattern)}
    assert found
    return found


def folder_of(name):
    return str(Path(name).parent)


def order_of_folders():
    section = (ROOT / "doc/architecture.md").read_text().split("\n## The order of folders")[1]
    return re.findall(r"^\| `(\S+)/` \|", section.split("\n## ")[0], re.MULTILINE)


def includes(part):
    """Pairs of a file and a header that it includes, both as paths from the top."""
    for name, path in sources(part).items():
        for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
            found, = (folder + header for folder in INCLUDE_PATH
                      if (ROOT / folder / header).exists())
            yield name, found


def users(symbols, *folders):
    """The sources whose compiled code refers to any of `symbols`."""
    objects = [name[:-1] + "o" for folder in folders for name in sources(folder, "*.c")]
    listing = run("nm", "--undefined-only", "--print-file-name", *objects, cwd=BUILD / "obj").stdout
    return {f"{stem}.c" for stem in re.findall(rf"^(.*)\.o: +U (?:{symbols})$", listing, re.M)}


def libraries(program):
    return re.findall(r"\(NEEDED\).*\[(.*?)\.so", run("readelf", "--dynamic", program).stdout)


def test_every_folder_has_its_place_in_the_order():
    assert sorted(order_of_folders()) == sorted(
        {folder_of(name) for part in MAY_USE for name in sources(part)})


@pytest.mark.parametrize("part", MAY_USE)
def test_a_part_includes_only_the_parts_that_it_may_use(part):
    assert [(name, header) for name, header in includes(part)
            if not re.match(f"{part}/|{MAY_USE[part]}", header)] == []


@pytest.mark.parametrize("part", MAY_USE)
def test_a_folder_includes_only_folders_below_it(part):
    order = order_of_folders()
    assert [(name, header) for name, header in includes(part)
            if order.index(folder_of(header)) < order.index(folder_of(name))] == []


@pytest.mark.parametrize("part", MAY_USE)
def test_no_files_include_each_other_in_a_circle(part):
    """A source and its header count as one."""
    modules = graphlib.TopologicalSorter()
    for name, header in includes(part):
        if name[:-2] != header[:-2]:
            modules.add(name[:-2], header[:-2])
    assert list(modules.static_order())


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


@pytest.mark.parametrize("library", [SHIM, SHIM.with_name("libheddle-steer.so")])
def test_what_is_preloaded_needs_libc_alone(library):
    assert {name for name in libraries(library) if not name.startswith("ld-linux")} == {"libc"}


def test_readline_and_graphviz_are_never_linked_together():
    wanted = {"libreadline", "libgvc"}
    assert wanted & set(libraries(GRAPHSH)) == {"libreadline"}
    assert wanted & set(libraries(VIZ)) == {"libgvc"}
