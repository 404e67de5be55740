"""Programs in other namespaces than Heddle's."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import harness
from attach.attached import attached, attaching, is_free, step, subject, under
from containers import confined

UNSHARE = "unshare", "--map-root-user", "--net"
ORDINARY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def test_an_ordinary_user_follows_an_exec_into_another_network(tenant):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for file, place in (harness.HEDDLE, "bin"), (harness.SHIM, "lib"), (tenant, "bin"):
            (folder / place).mkdir(exist_ok=True)
            shutil.copy(file, folder / place)
        trace = folder / "test.heddle"
        harness.run(folder / "bin/heddle", "record", "-o", trace, "--", *UNSHARE, "sh", "-c",
                    "bin/tenant unix_pair; exit", cwd=folder, **ORDINARY)
        assert harness.info(trace)["notes"] == []
        [sent], [taken] = (under(harness.calls(trace), name)
                           for name in ("send_first", "take_first"))
    assert taken["descriptor"]["peer_identity"] == sent["descriptor"]["identity"]


@pytest.mark.parametrize("protocol", ["tcp", "udp"])
@confined.each_way
def test_equal_loopback_addresses_are_paired_within_their_namespaces(tenant, trace, protocol, way):
    harness.record(trace, *UNSHARE, tenant, "twins", protocol, flags=way)
    [reasons] = harness.graphsh_json(trace, "why *")
    first, second = sorted((row for row in reasons if row["channel"]),
                           key=lambda row: row["cause_ns"])
    assert second["effect_ns"] < first["effect_ns"]
    assert not first["inferred"] and not second["inferred"]


def test_heddle_does_not_keep_an_empty_namespace_alive(trace):
    def sockets():
        links = harness.run("ls", "-l", f"/proc/{heddle.pid}/fd", status=None).stdout
        return links.count(f"socket:[{inode}]")

    listening = "grep 00010000.*@heddle- /proc/net/unix"
    script = f"{' '.join(UNSHARE)} sh -fc '{listening}; read x'; read x"
    with harness.started(*harness.recorder(trace), "sh", "-c", script, stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE) as heddle:
        inode = heddle.stdout.readline().split()[6]
        assert sockets()
        print(file=heddle.stdin, flush=True)
        harness.wait_for(lambda: not sockets(), "the listener to be closed")


@confined.needs_root
def test_a_library_that_a_container_loads_later_gets_probes(tenant, plugin, trace, tmp_path):
    root = confined.make_root(tmp_path, tenant, plugin)
    with subject(*confined.container(root), "/opt/tenant", "loading", "/opt/plugin") as process:
        pid = confined.first_process(process)
        with attaching(pid, trace, "--at", "plugin_step") as heddle:
            assert step(process, "l") == "done" and is_free(pid)
            assert harness.stop(heddle, signal.SIGINT) == 0
    [call] = under(harness.calls(trace), "plugin_step")
    assert "returned" in call["flags"]


@confined.needs_root
def test_names_come_from_the_containers_own_debug_files(tenant, trace, tmp_path):
    root = confined.make_root(tmp_path, tenant)
    debug = root / "usr/lib/debug/opt/tenant.debug"
    debug.parent.mkdir(parents=True)
    harness.run("objcopy", "--only-keep-debug", tenant, debug)
    harness.run("strip", root / "opt/tenant")
    with subject(*confined.container(root), "/opt/tenant", "locking") as process:
        with attached(confined.first_process(process), trace) as calls:
            assert step(process, "l") == "done"
    assert under(calls, "private_step", "::pthread_mutex_lock")
