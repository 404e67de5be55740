"""Stacks go on through the JVM's and V8's generated code, which is named from their lists."""

import contextlib
import re
import shutil
import signal
from pathlib import Path

import pytest

import harness
import servers
from attach import attached
from real.web import HttpClient
from runtimes.pythons import PROGRAMS
from viz.pages import explain

NODE = "/usr/bin/node", "--interpreted-frames-native-stack"
# The handler is compiled at its first call, so that the test needs no warm-up.
JAVA = ("java", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=CompileThresholdScaling,Shop*::*,0.001", "-XX:-BackgroundCompilation")
FRAME_POINTERS = "-XX:+PreserveFramePointer"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    harness.run("javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, PROGRAMS / "Shop.java")
    return folder


def map_of(pid):
    return Path(f"/tmp/perf-{pid}.map")


def remove_maps(trace):
    for pid in {call["pid"] for call in harness.calls(trace)}:
        map_of(pid).unlink(missing_ok=True)


def visit(port, times=20):
    with contextlib.closing(HttpClient(port)) as client:
        for _ in range(times):
            client.get()


def notes(trace):
    return "\n".join(note["text"] for note in harness.info(trace)["notes"])


def functions(trace, commands=""):
    return {row["name"] for row in harness.graphsh_json(trace, f"{commands}\nlist G")[-1]}


def attach_and_visit(folder, trace, command, before=lambda pid: None, after=lambda pid: None):
    with servers.program(folder, command, cwd=folder) as server:
        pid = server.process.pid
        visit(server.port)
        before(pid)
        with attached.attaching(pid, trace) as heddle:
            visit(server.port)
            after(pid)
            assert harness.stop(heddle, signal.SIGINT) == 0
    map_of(pid).unlink(missing_ok=True)


def ask_for_map(pid):
    harness.run("jcmd", pid, "Compiler.perfmap")


def is_on_page(trace, name):
    return any(label.startswith(name)
               for label in explain([trace], trace.with_suffix(".svg")).labels)


def test_a_node_handler_is_on_its_page_and_outlasts_the_filter(tmp_path, trace):
    attach_and_visit(tmp_path, trace, [*NODE, "--perf-basic-prof", PROGRAMS / "shop.cjs"])
    assert is_on_page(trace, "shop.checkout")
    syncs = [call for call in harness.calls(trace) if call["name"] == "::fsync"]
    assert len(syncs) == 20 and not any(call["cut"] for call in syncs)
    kept = functions(trace, "source node")
    assert {"shop.checkout", "::fsync"} <= kept
    assert not any(re.match("v8::|node:|::Builtins_", name) for name in kept)


def test_a_map_that_an_earlier_process_left_is_not_believed(tmp_path, trace):
    def leave_map(pid):
        map_of(pid).write_text("".join(f"{start:x} 1000000 JS:*stale /stale.js:1:1\n"
                                       for start in generated_blocks(pid)))
        harness.run("touch", "-d", "1 hour ago", map_of(pid))

    attach_and_visit(tmp_path, trace, [*NODE, PROGRAMS / "shop.cjs"], before=leave_map)
    names = functions(trace)
    assert "::[generated]" in names and "stale.stale" not in names
    assert "--perf-basic-prof" in notes(trace)


def generated_blocks(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    return [int(start, 16) for start in re.findall(r"^(\w+)-\w+ r.xp 0+ 00:00 0 *$", maps, re.M)]


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_code_at_a_reused_address_never_gets_another_functions_name(tmp_path, trace, flag):
    harness.record(trace, *NODE, flag, "--expose-gc", "--no-flush-bytecode", PROGRAMS / "churn.cjs",
                   cwd=tmp_path, flags=["--watch", "socket"])
    remove_maps(trace)
    named = [(call["result"], int(number)) for call in harness.calls(trace)
             if call["name"] == "::write"
             for number in re.findall(r"made_(\d+)", " ".join(call["stack"]))]
    # Whether one of the others is named depends on when the list was read.
    assert {size for size, _ in named} >= set(range(70, 100))
    assert all(size == number for size, number in named)


def test_a_java_handler_is_on_its_page_and_outlasts_the_filter(tmp_path, trace, classes):
    # Else a typical request of some JDKs mostly waits for the JDK's own methods to be compiled.
    only_shop = "-XX:CompileCommand=compileonly,Shop*::*"
    attach_and_visit(tmp_path, trace, [*JAVA, only_shop, FRAME_POINTERS, "-cp", classes, "Shop"],
                     after=ask_for_map)
    assert is_on_page(trace, "Shop$Checkout.handle")
    kept = functions(trace, "source java")
    assert {"Shop$Checkout.handle", "::write"} <= kept
    assert not {"::[interpreted]", "JavaCalls::call_helper"} & kept


def test_a_jvms_map_from_before_the_recording_is_not_believed(tmp_path, trace, classes):
    attach_and_visit(tmp_path, trace, [*JAVA, FRAME_POINTERS, "-cp", classes, "Shop"],
                     before=ask_for_map)
    assert "Shop$Checkout.handle" not in functions(trace)
    assert re.search(r"jcmd \d+ Compiler.perfmap", notes(trace))


def test_a_jvm_without_frame_pointers_is_not_walked(tmp_path, trace, classes):
    attach_and_visit(tmp_path, trace, [*JAVA, "-cp", classes, "Shop"])
    writes = [call for call in harness.calls(trace) if call["name"] == "::write"]
    assert writes and all(call["stack"][:2] == ["::[cut]", "::[generated]"] for call in writes)
    assert FRAME_POINTERS in notes(trace)


def test_the_jemalloc_filter_drops_its_locks_and_keeps_the_servers_calls(tmp_path, trace):
    assert "libjemalloc" in harness.run("ldd", shutil.which("redis-server")).stdout
    with servers.redis(tmp_path, under=harness.recorder(trace)) as server:
        harness.run("redis-cli", "-p", server.port, "set", "key", "value")
        harness.stop(server.process)
    before, after = harness.graphsh_json(trace, "list G; source jemalloc; list G")
    assert any(row["module"] == "libjemalloc" for row in before)
    inside = {row["id"] for row in after if row["module"] == "libjemalloc"}
    assert not any(row["caller"] in inside and "mutex" in row["name"] for row in after)
    assert "::readQueryFromClient" in {row["name"] for row in after}
