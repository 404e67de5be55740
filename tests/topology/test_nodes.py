"""Which threads are one node, and what it is called."""

import csv
import shutil

import pytest

import harness
from topology.maps import SCENES, topology
from viz.pictures import Svg, gdb_log

WRAPPED_WAIT = """
#include <poll.h>
#include <pthread.h>
__attribute__((noipa)) int wrapped_wait(void) { return poll(0, 0, 1); }
static void *work(void *none) { wrapped_wait(); return none; }
int main(void) { pthread_t thread; pthread_create(&thread, 0, work, 0); pthread_join(thread, 0); }
"""


def test_the_sample_gives_one_one_and_n_with_n_messages(fan_in):
    found = topology(fan_in(8))
    assert found.instances == {"fan-in": 1, "collector": 1, "dispatcher": 1, "worker": 8}
    assert found.traffic == {("worker", "collector"): (8, 8 * 16)}
    assert found.created == {("fan-in", "collector"): 1, ("fan-in", "dispatcher"): 1,
                             ("dispatcher", "worker"): 8}
    assert found.nodes["worker"]["most_alive"] == 8
    assert {node["process"] for node in found.nodes.values()} == {"fan-in"}


def test_a_thousand_workers_are_one_box(fan_in, tmp_path):
    harness.graphsh(fan_in(1000), "-e", f"render G {tmp_path}/map.svg --view topology")
    picture = Svg(tmp_path / "map.svg")
    assert picture.labels == ["fan-in", "collector", "dispatcher", "worker"]
    assert "×1000" in picture.boxes[3].texts
    arrows = {(a.label, b.label): arrow for a, b, arrow in picture.arrows}
    talk, creation = arrows["worker", "collector"], arrows["dispatcher", "worker"]
    assert talk.texts == ["1000 pipe messages", "16.0 kB"]
    assert float(talk.attributes["stroke-width"]) > 3 * float(creation.attributes["stroke-width"])
    assert "stroke-dasharray" in creation.attributes


def test_a_nodes_times_and_weight_are_the_sums_of_its_threads(fan_in):
    found = topology(fan_in(8), options="--by bytes")
    threads, = harness.graphsh_json(fan_in(8), "threads")
    for field in "cpu_ns", "wait_ns":
        assert found.nodes["worker"][field] == sum(
            thread[field] for thread in threads if thread["entry"] == "::worker") > 0
    assert all(node["cpu_complete"] for node in found.nodes.values())
    assert {name: node["weight"] for name, node in found.nodes.items()} == {
        "fan-in": 0, "collector": 128, "dispatcher": 0, "worker": 128}


def test_a_thread_that_makes_no_call_is_named_by_its_start_routine(scene):
    assert topology(scene("silent", 1)).instances == {"scenes": 1, "dreamer": 2, "idler": 2}
    threads, = harness.graphsh_json(scene("silent", 1), "threads")
    assert [thread["entry"] for thread in threads] == ["::main", *["::dreamer", "::idler"] * 2]


def test_the_order_of_nodes_does_not_depend_on_which_started_first(scene):
    for n in 1, 2:
        assert list(topology(scene("silent", n)).nodes) == ["scenes", "dreamer", "idler"]


def test_the_main_thread_has_its_cpu_time_to_the_end(scene):
    main = topology(scene("busy", 30)).nodes["scenes"]
    assert main["cpu_ns"] >= 30_000_000 and main["cpu_complete"]
    harness.graphsh(scene("busy", 30), "-e", f"check cpu G == {main['cpu_ns']}")
    assert not topology(scene("children", 3)).nodes["true"]["cpu_complete"]


def test_a_shared_routine_is_told_apart_by_its_creator(scene):
    found = topology(scene("shared", 4))
    assert found.instances == {"scenes": 1, "worker from make_readers": 4,
                               "worker from make_writers": 9, "janitor": 2}
    assert {node["most_alive"] for node in found.nodes.values()} == {1}


@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["symbols", "stripped"])
@pytest.mark.parametrize("depth, counts", [(0, [1, 2, 5]), (1, [1, 1, 1, 5]), (2, [1, 1, 1, 1, 4])])
def test_depth_decides_how_many_creators_count(scene, flags, depth, counts):
    found = topology(scene("teams", 4, *flags), options=f"--depth {depth}")
    assert sorted(found.instances.values()) == counts
    assert not any("#" in name for name in found.nodes)


def test_threads_that_create_each_other_make_no_more_nodes_than_the_depth_allows(scene):
    found = topology(scene("chain", 20))
    assert list(found.instances.values()) == [1, 1, 1, 18]
    last = list(found.nodes)[-1]
    assert found.created[last, last] == 17
    assert found.nodes[last]["most_alive"] == 18


def test_recursion_in_the_creator_makes_one_node(scene):
    assert topology(scene("recursion", 4)).instances == {"scenes": 1, "worker": 4}


def test_one_call_that_starts_two_routines_makes_two_nodes(scene):
    assert topology(scene("table", 4)).instances == {"scenes": 1, "worker": 4, "janitor": 4}


def test_a_fork_and_its_exec_are_one_process_even_if_it_makes_no_call(scene):
    found = topology(scene("children", 3))
    assert found.instances == {"scenes": 1, "scenes from children": 3, "true": 3}
    assert found.created == {("scenes", "scenes from children"): 3, ("scenes", "true"): 3}
    assert {node["most_alive"] for node in found.nodes.values()} == {1}


def test_separate_runs_of_one_program_are_instances_of_one_node(fan_in):
    assert topology(fan_in(2), fan_in(4)).instances == {
        "fan-in": 2, "collector": 2, "dispatcher": 2, "worker": 6}


def test_without_creations_threads_go_by_their_routines(fan_in):
    found = topology(fan_in(4, flags=("--watch", "lock")))
    assert found.instances["worker"] == 4 and not found.created
    assert "without --watch socket" in found.notes


def test_a_filtered_graph_has_its_own_threads_and_whom_they_talk_to(fan_in):
    threads, = harness.graphsh_json(fan_in(8), "threads")
    one = next(thread["thread"] for thread in threads if thread["entry"] == "::worker")
    found = topology(fan_in(8), before=f"put *'t{one}-* T; keep T G")
    assert found.instances == {"worker": 1, "collector": 1}
    assert [node["outside"] for node in found.nodes.values()] == [False, True]
    assert found.traffic == {("worker", "collector"): (1, 16)}

    readers = topology(fan_in(8), before="put read R; keep R G")
    assert readers.traffic == {("worker", "collector"): (8, 128)}
    assert not topology(fan_in(8), before="remove write G").edges
    assert topology(fan_in(8), before="absPattern write G").traffic == readers.traffic
    assert not topology(fan_in(8), before="remove * G").nodes


def test_imported_stacks_give_nodes_and_say_what_they_lack(tmp_path):
    log = gdb_log(tmp_path / "log", [(1, ["main", "poll"]), (2, ["serve", "recv"]),
                                     (3, ["serve", "send"])])
    found = topology(log)
    assert sorted(found.instances.values()) == [1, 2] and found.instances["serve"] == 2
    assert not found.edges and found.nodes["serve"]["cpu_ns"] is None
    assert "no creation, message or wake-up" in found.notes


def test_goroutines_go_by_their_functions_and_not_by_the_frame_beneath_them_all(tmp_path):
    log = gdb_log(tmp_path / "log", [(1, ["runtime.goexit", "main.readLoop", "read"]),
                                     (2, ["runtime.goexit", "main.readLoop", "read"]),
                                     (3, ["runtime.goexit", "main.writeLoop", "write"])])
    assert {"main.readLoop": 2, "main.writeLoop": 1}.items() <= topology(log).instances.items()


def test_an_alias_names_a_node(fan_in):
    assert topology(fan_in(2), before="alias worker reporter").instances["reporter"] == 2


def test_a_name_that_clues_have_made_long_loses_its_scope(scene):
    aliases = f"alias ::worker {'Long' * 4}::serve; alias ::make_readers {'far' * 10}"
    assert f"serve from {'far' * 10}" in topology(scene("shared", 4), before=aliases).nodes


def test_a_programs_name_stays_text(tmp_path, trace):
    name = '=<b>&"x\x1b'
    harness.record(trace, shutil.copy(harness.BUILD / "samples/fan-in", tmp_path / name), 2)
    shown = harness.graphsh(trace, "-e", f"topology --picture {tmp_path}/map.svg").stdout
    assert "\x1b" not in shown
    assert Svg(tmp_path / "map.svg").labels[0].startswith('=<b>&"x')
    table = harness.graphsh(trace, "--csv", "-e", "topology").stdout
    rows = list(csv.DictReader(table.split("\n")))
    assert [row["kind"] for row in rows] == ["node"] * 4 + ["edge"] + ["creation"] * 3
    assert not rows[0]["name"].startswith("=")


def test_a_vector_of_threads_is_one_node_and_an_exec_is_a_creation(program, recorded):
    found = topology(recorded(program(SCENES.with_name("pool.cpp"))))
    assert sorted(found.instances.values()) == [1, 1, 1, 5]
    assert found.created["replace", "true"] == 1


def test_at_depth_0_threads_of_one_routine_go_by_their_names(program, trace):
    harness.record(trace, program(SCENES.with_name("named_pools.c")))
    found = topology(trace, options="--depth 0")
    assert found.instances == {"named_pools": 1, "worker-*": 3, "timer": 2}


def test_forked_children_are_named_after_what_they_wait_in(scene):
    names = {name.partition(" ")[2] for name in topology(scene("roles", 50)).nodes}
    assert names == {"", "in flush_log", "in take_checkpoints"}


def test_threads_names_forked_children_as_the_topology_does(scene):
    trace = scene("roles", 50)
    [threads] = harness.graphsh_json(trace, "threads")
    assert {thread["node"] for thread in threads} == set(topology(trace).nodes)
    assert " in flush_log" in harness.graphsh(trace, "-e", "threads").stdout


def test_a_thread_is_not_named_after_a_wrapper_that_jumps_to_its_wait(tmp_path, trace):
    (source := tmp_path / "pool.c").write_text(WRAPPED_WAIT)
    flags = "-O2", "-pthread", "-s", "-Wl,--export-dynamic"
    harness.run("gcc", source, "-o", tmp_path / "pool", *flags)
    harness.record(trace, tmp_path / "pool")
    [rows] = harness.graphsh_json(trace, "put wrapped_wait W; list W")
    assert rows and all(row["recovered"] for row in rows)
    assert not [name for name in topology(trace).nodes if "wrapped_wait" in name]
