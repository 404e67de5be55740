"""The threads and processes that a program can make."""

import harness
from scan.scanning import PROGRAMS, ask, scan
from viz.pages import Page


def nodes_of(files):
    report, = ask(files, "topology --static")
    return {node["name"].split(" from ")[0]: node for node in report["nodes"]}


def test_fan_in_has_one_collector_one_dispatcher_and_a_count_of_workers(tmp_path):
    scanned = scan(harness.BUILD / "samples/fan-in", tmp_path)
    nodes = nodes_of([scanned])
    assert {name: (node["instances"], node["proved"], len(node["sends"]), node["ran"])
            for name, node in nodes.items()} == {
        "fan-in": ("1", True, 0, None), "::collector": ("1", True, 0, None),
        "::dispatcher": ("1", True, 0, None), "::worker": ("arg1", True, 1, None)}
    assert nodes["::worker"]["creators"] == [nodes["::dispatcher"]["name"]]
    said = harness.graphsh(scanned, "-e", f"topology --picture {tmp_path}/map.svg")
    assert "arg1" in said.stdout and "of ::dispatcher" in said.stderr
    assert "write at ::worker" in Page(tmp_path / "map.svg").text


def test_nodes_that_never_ran_are_marked_and_pointers_leave_a_count_open(tmp_path):
    program = harness.compile_program(PROGRAMS / "making.c", tmp_path / "making")
    harness.record(tmp_path / "t.heddle", program)
    files = scan(program, tmp_path), tmp_path / "t.heddle"
    assert {name: (node["instances"], node["proved"], node["ran"])
            for name, node in nodes_of(files).items()} == {
        "making": ("1", True, True), "::pooled": ("7", True, True), "::nested": ("35", True, True),
        "::spare": ("1", True, False), "::early": ("?", False, True), "::fork": ("1", True, False)}
    harness.graphsh(*files, "-e", f"topology --static --picture {tmp_path}/map.svg")
    assert Page(tmp_path / "map.svg").text.count("never ran") == 2


def test_a_count_whose_counter_could_overflow_has_its_condition(tmp_path):
    (tmp_path / "p.c").write_text("""#include <pthread.h>
        void *work(void *unused) { return unused; }
        int main(int last, char **words) {
            static pthread_t thread;
            for (unsigned i = 0; i <= (unsigned)last; i++)
                pthread_create(&thread, NULL, work, words);
        }""")
    harness.run("gcc", "-O1", tmp_path / "p.c", "-o", tmp_path / "p")
    node = nodes_of([scan(tmp_path / "p", tmp_path)])["::work"]
    assert (node["instances"], node["condition"]) == ("arg1+1", f"arg1 <= {2**32 - 2}")
