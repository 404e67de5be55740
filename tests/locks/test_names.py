"""The names of locks and sockets."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import harness
import servers
from causes.made_up import Trace

NAMED = Path(__file__).parent / "programs/named.cpp"
PLUGIN = Path(__file__).parent / "programs/plugin.c"
STATICS = ["plain_lock", "server.queues[1][2].mutex", "use_statics::inner.mutex",
           "server.queues[0][1].filled", "server.table_lock", "server.slots", "store::wrapped"]


def objects(trace):
    return harness.graphsh_json(trace, "objects")[0]


def names(rows, naming):
    return [row["name"] for row in rows if row["named_by"] == naming]


@pytest.fixture(scope="module")
def named(program, tmp_path_factory):
    trace = tmp_path_factory.mktemp("named") / "named.heddle"
    harness.record(trace, program(NAMED), program(PLUGIN))
    return objects(trace)


def test_a_static_object_is_named_by_its_symbol_and_member(named):
    assert names(named, "symbol") == [*STATICS, "plugin_lock"]


def test_a_global_pointer_names_a_lock_unless_it_moves_on(named):
    assert names(named, "pointer") == ["pointed_lock", "pointed_queue->mutex"]
    assert names(named, "function")[:2] == ["lock in move_cursor", "lock in move_cursor #2"]


def test_an_address_that_is_used_again_holds_another_lock(named):
    lives = [row for row in named if "reuse_address" in row["name"]]
    assert [(row["name"], row["calls"]) for row in lives] == [
        (f"lock in reuse_address{number}", 4) for number in ("", " #2", " #3")]
    assert len({row["address"] for row in lives}) == 1
    plugins, successor = named[-2:]
    assert successor["name"] == "lock in outlive_plugin"
    assert successor["address"] == plugins["address"]


def test_without_debug_information_a_member_is_an_offset(program, tmp_path, trace):
    rwlock_bytes, queue_bytes, length_bytes = 56, 96, 8
    harness.run("strip", "--strip-debug", "-o", tmp_path / "named", program(NAMED))
    harness.record(trace, tmp_path / "named")
    assert names(objects(trace), "symbol")[:2] == [
        "plain_lock", f"server+{rwlock_bytes + 5 * queue_bytes + length_bytes:#x}"]


def test_symbolize_names_the_locks_of_a_stripped_program(program, tmp_path, trace):
    harness.run("strip", "-o", tmp_path / "named", program(NAMED))
    harness.record(trace, tmp_path / "named")
    unnamed = [re.match(r"\w+ in named::fn_", row["name"]) for row in objects(trace)[:len(STATICS)]]
    assert len(unnamed) == len(STATICS) and all(unnamed)
    build_id = re.search(r"Build ID: (\w+)", harness.run("readelf", "-n", program(NAMED)).stdout)[1]
    folder = tmp_path / "debug/.build-id" / build_id[:2]
    folder.mkdir(parents=True)
    shutil.copy(program(NAMED), folder / f"{build_id[2:]}.debug")
    harness.heddle("symbolize", trace, "--debug-dir", tmp_path / "debug")
    assert names(objects(trace), "symbol") == STATICS
    assert "lock in reuse_address #3" in names(objects(trace), "function")


def test_sockets_are_named_by_their_endpoints(tmp_path, trace):
    with servers.redis(tmp_path, under=harness.recorder(trace)) as server:
        with servers.RedisClient(server.port) as client:
            assert client.call("ping") == "PONG"
            port = client.socket.getsockname()[1]
        harness.stop(server.process)
    address = f"tcp 127.0.0.1:{server.port}"
    assert {address, f"{address} to 127.0.0.1:{port}"} <= set(names(objects(trace), "endpoints"))
    assert harness.graphsh_json(trace, "deadlocks") == [[]]


def test_the_lock_in_a_condition_variable_any_is_named_after_its_user(program, trace):
    harness.record(trace, program(NAMED.with_name("any_condition.cpp")))
    locks = [name for name in names(objects(trace), "function") if name.startswith("lock")]
    assert locks == ["lock in rest", "lock in rest #2"]


def test_a_lock_is_named_by_the_class_that_holds_it_and_never_after_an_allocator(program, tmp_path):
    trace = tmp_path / "t.heddle"
    with harness.started(*harness.recorder(trace), program(NAMED.with_name("members.cpp")),
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        harness.wait_for(lambda: len(names(objects(trace), "class")) >= 2, "the classes")
        process.communicate()
    assert [row["name"] for row in objects(trace) if row["kind"] == "lock"] == [
        "lock in open_table", "shop::Basket+0x18", "shop::Plain+0x8"]


@pytest.mark.parametrize("maker", ["mutex_new", "LckNew"])
def test_a_lock_is_never_named_after_a_function_that_makes_locks_for_several_callers(trace, maker):
    made_up = Trace()
    for time, user in ((100, "open_pool"), (200, "open_session")):
        made_up.call(("main", user, maker, "count_it"), "sync", time, time + 1, 0)
        made_up.call(("main", user, maker), "init", time + 10, time + 10, 0x1000 + time)
        made_up.call(("main", "serve"), "lock", time + 20, time + 20, 0x1000 + time)
        made_up.call(("main", "serve"), "unlock", time + 30, time + 30, 0x1000 + time)
    assert names(objects(made_up.save(trace)), "function") == ["lock in open_pool",
                                                               "lock in open_session"]
