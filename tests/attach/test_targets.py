"""A TARGET is pids, ports, units and cgroups, with their descendants, in one trace.

Cgroups are folders that the tests make, and systemctl is a script, so the host's are left alone.
"""

import contextlib
import os
import signal
import subprocess

import pytest

import harness
from attach.attached import SUBJECT, attached, attaching, is_free, states
from tests.trace import second_reader

FAMILY = SUBJECT.with_name("family.c")


class Family:
    def __init__(self, process, size):
        self.output = process.stdout
        self.pids = {role: int(pid) for role, pid in
                     (self.output.readline().split() for _ in range(size))}
        self.parent = process.pid

    def lock(self):
        for pid in self.pids.values():
            os.kill(pid, signal.SIGUSR1)
            assert self.output.readline() == "locked\n"


@pytest.fixture
def family(program):
    with contextlib.ExitStack() as stack:
        def start(how, port=0):
            process = stack.enter_context(
                harness.started(program(FAMILY), port, how, stdout=subprocess.PIPE))
            return Family(process, 3 if how == "tree" else 1)
        yield start


def pids_in(trace):
    return {call["pid"] for call in harness.calls(trace)}


def pids_that_locked(calls):
    return {call["pid"] for call in calls if call["name"] == "::pthread_mutex_lock"}


def make_cgroup(folder, *pids):
    folder.mkdir(parents=True)
    (folder / "cgroup.procs").write_text("".join(f"{pid}\n" for pid in pids))
    return folder


def refusal(trace, *words, **options):
    said = harness.heddle("attach", "-o", trace, *words, status=125, **options).stderr
    assert not trace.exists()
    return said


def test_several_pids_bring_the_children_that_they_have_and_that_they_make(family, trace):
    tree, single, bystander = family("tree"), family("ipv4"), family("ipv4")
    with attached(tree.parent, trace, single.parent) as calls:
        for each in tree, single, bystander:
            each.lock()
    known = {*tree.pids.values(), single.parent}
    assert pids_that_locked(calls) == pids_in(trace) > known
    assert len(pids_in(trace) - known) == 1 and bystander.parent not in pids_in(trace)
    assert all(map(is_free, known))
    tree.lock()
    end = [second_reader.Fields(fields) for chunk in second_reader.chunks(trace.read_bytes())
           for _, fields in second_reader.records(chunk)][-1]
    end_ns, calls_end_ns = end.number(), end.number()
    assert max(call["start_ns"] for call in calls) < calls_end_ns < end_ns


def test_a_port_is_every_listener_on_it_in_either_family(family, trace):
    port = harness.free_port()
    tree, second, six = family("tree", port), family("ipv4", port), family("ipv6", port)
    family("ipv4")
    with attached(f"--port={port}", trace):
        pass
    assert pids_in(trace) == {*tree.pids.values(), second.parent, six.parent}


def test_a_cgroup_has_those_below_it_but_never_heddle_or_its_ancestors(family, trace, tmp_path):
    one, other = family("ipv4"), family("ipv4")
    group = make_cgroup(tmp_path / "group", one.parent)
    make_cgroup(group / "below", other.parent)
    # The shell is heddle's parent, and its subshell becomes heddle.
    script = ('echo $$ >> "$0/cgroup.procs"; (echo $BASHPID >> "$0/cgroup.procs"; exec "$@"); '
              '! grep heddle /proc/$$/maps')
    said = harness.run("bash", "-c", script, group, harness.HEDDLE, "attach", "-o", trace,
                       "--duration", 0.01, "--cgroup", group).stderr
    assert pids_in(trace) == {one.parent, other.parent}
    assert said.count("is left out, as heddle runs beneath it") == 1 and "cannot" not in said


@pytest.fixture
def systemctl(tmp_path):
    """The environment in which shop.service is the system's, and notes.service the user's."""
    script = tmp_path / "bin/systemctl"
    script.parent.mkdir()
    script.write_text(f"""#!/bin/sh
        show() {{ printf 'ControlGroup=%s\\nLoadState=%s\\nActiveState=%s\\n' "$@"; }}
        case "$1 $5" in
        "--system shop" | "--user notes") show '{tmp_path}/unit' loaded active ;;
        "--system stopped") show '' loaded inactive ;;
        *) show '' not-found inactive ;;
        esac""")
    script.chmod(0o755)
    return {**os.environ, "PATH": f"{script.parent}:{os.environ['PATH']}"}


@pytest.mark.parametrize("unit", ["shop", "notes"])
def test_a_unit_is_its_cgroup(family, trace, tmp_path, systemctl, unit):
    tree = family("tree")
    make_cgroup(tmp_path / "unit", *tree.pids.values())
    harness.heddle("attach", "-o", trace, "--duration", 0.01, "--unit", unit, env=systemctl)
    assert pids_in(trace) == set(tree.pids.values())


def test_a_target_without_a_process_is_refused_with_the_reason(trace, tmp_path, systemctl):
    port = harness.free_port()
    assert f"nothing listens on TCP port {port}" in refusal(trace, "--port", port)
    assert "from 1 to 65535" in refusal(trace, "--port", 65536)
    assert "it is inactive" in refusal(trace, "--unit", "stopped", env=systemctl)
    assert "no unit is called absent" in refusal(trace, "--unit", "absent", env=systemctl)
    assert "cannot ask systemd" in refusal(trace, "--unit", "shop", env={"PATH": str(tmp_path)})
    assert "no cgroup is called" in refusal(trace, "--cgroup", tmp_path)
    empty = make_cgroup(tmp_path / "empty")
    assert "has no process" in refusal(trace, "--cgroup", empty)
    (empty / "cgroup.controllers").touch()
    assert "is the whole machine" in refusal(trace, "--cgroup", empty)


def test_a_process_that_is_refused_is_named_and_the_rest_go_on(family, trace):
    single = family("ipv4")
    with harness.started("true") as zombie:
        harness.wait_for(lambda: states(zombie.pid) == {("Z", "0")})
        said = harness.heddle("attach", zombie.pid, single.parent, "-o", trace,
                              "--duration", 0.01).stderr
    note, = harness.info(trace)["notes"]
    assert f"pid {zombie.pid}, and goes on without it: it has exited" in note["text"]
    assert note["text"] in said and pids_in(trace) == {single.parent}


def test_every_process_is_let_go_when_heddle_is_killed(family, trace):
    tree = family("tree")
    with attaching(tree.parent, trace) as heddle:
        heddle.kill()
        assert heddle.stderr.read() == ""
    assert all(map(is_free, tree.pids.values()))
    with attached(tree.parent, trace) as calls:
        tree.lock()
    assert pids_that_locked(calls) > set(tree.pids.values())
