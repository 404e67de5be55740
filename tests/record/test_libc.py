"""The table of boundaries agrees with this machine's libc, and serves older and newer ones."""

import collections
import re

import pytest

import harness
from record.recorded import PROGRAMS, Recorded, newer_libc, table_rows

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"

# Names of the kinds that the table has. A new one must get a row, or a reason below.
KINDS = re.compile(
    r"(pthread_(mutex|rwlock|spin|cond|barrier)|sem|mtx|cnd)_\w*(lock|wait|signal|broadcast|post)"
    r"|pthread_\w*join\w*|thrd_.*|\w*[fF]ork(pty)?|f?exec[lv]\w*|\w*spawnp?|wait\w*|clone\d?"
    r"|(__)?(p?(read|write)v?(64)?(v?2)?|(send|recv)\w*|e?p?poll\w*|p?select)(_chk)?"
    r"|(__)?(open|creat)(at)?(64)?(_?2)?|close(_range|from)?|dup\d?|pipe\d?|accept\d?|socket\w*"
    r"|\w*splice|tee|copy_file\w*|eventfd\w*|f\w*sync|sync\w+"
    r"|(aligned_|[mcv]|pv|re)alloc(array)?|\w*memalign|c?free(_\w+)?")
LEFT_OUT = {
    "passes its work to a wrapped function": {"free_sized", "free_aligned_sized", "reallocarray"},
    "neither waits nor wakes": {"thrd_current", "thrd_equal", "epoll_ctl", "pthread_atfork",
                                "__register_atfork"},
    "waits for no other thread": {"thrd_sleep", "thrd_yield"},
    "is a second name that no header declares": {
        "__fork", "__vfork", "__libc_fork", "__read", "__write", "__pread64", "__pwrite64",
        "__send", "__poll", "__select", "__open", "__open64", "__libc_memalign", "cfree"},
}


def functions(library):
    """{name: {version: address}}, where a version is "" if there is none."""
    found = collections.defaultdict(dict)
    listing = harness.run("nm", "--dynamic", "--defined-only", library).stdout
    for address, name, version in re.findall(r"^(\w+) [TWi] (\w+)@*(\S*)$", listing, re.M):
        if version != "GLIBC_PRIVATE":
            found[name][version] = address
    return found


def release(version):
    return [int(number) for number in re.findall(r"\d+", version)]


@pytest.fixture(scope="module")
def libc():
    return functions(LIBC)


def test_every_function_of_a_watched_kind_is_wrapped_or_left_out_for_a_reason(libc):
    unwrapped = {name for name in libc if KINDS.fullmatch(name)} - set(functions(harness.SHIM))
    assert unwrapped - set().union(*LEFT_OUT.values()) == set()


def test_every_wrapper_stands_for_exactly_the_versions_that_libc_has(libc):
    newest = max(release(version) for versions in libc.values() for version in versions)
    shim = {name: versions for name, versions in functions(harness.SHIM).items()
            if not name.startswith("heddle_")}
    assert len(shim) > 150
    for name, versions in shim.items():
        own = libc.get(name, {})
        if "" in versions:
            assert len(set(own.values())) == 1, f"one wrapper cannot stand for {name}: {own}"
        else:
            assert {version for version in versions if release(version) <= newest} == set(own), name


def test_only_functions_of_the_oldest_supported_libc_are_exported_unconditionally(libc):
    plain = [symbol for symbol, _ in table_rows() if "@" not in symbol]
    assert [name for name in plain if min(map(release, libc[name])) > [2, 35]] == []


def test_a_function_is_present_only_if_libc_has_it(libc, program, trace):
    command = program(PROGRAMS / "pidfd-spawn.c"), "each_way"
    expected = ["present" if "pidfd_spawn" in libc else "absent"] * 3
    assert Recorded(trace, *command, env={}).stdout.split() == expected


@pytest.mark.parametrize("linked", [False, True], ids=["built before it", "built with it"])
def test_children_of_pidfd_spawn_are_followed_however_it_was_found(program, trace, linked):
    library = newer_libc(program)
    flags = ["-Wl,--no-as-needed", str(library)] if linked else []
    command = program(PROGRAMS / "pidfd-spawn.c", *flags), "each_way"
    env = {"LD_PRELOAD": str(library)}
    run = Recorded(trace, *command, env=env)
    assert run.stdout == harness.run(*command, env=env).stdout
    spawns = [call for call in run.calls if call["role"] == "spawn"]
    assert [(call["name"], call["result"], call["output"]) for call in spawns] == [
        (name, 0, 0) for name in ("pidfd_spawn", "pidfd_spawnp", "pidfd_spawn")]
    assert [call["pid"] for call in run.probes_under("child")] == [
        call["result"] for call in run.named("waitid")]
    (reasons,) = harness.graphsh_json(trace, "why *")
    assert sum("pidfd_spawn" in reason["cause_label"] for reason in reasons) == 3
