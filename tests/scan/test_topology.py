"""The threads and processes that a program can make."""

import pytest

import harness
from scan.scanning import PROGRAMS, ask, scan, scan_alone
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


def escaping(folder, *flags, use=0, pointer=0):
    harness.run(*flags, f"-DUSE={use}", f"-DPOINTER={pointer}", PROGRAMS / "escaping.c",
                "-o", folder / "escaping")
    return folder / "escaping"


@pytest.mark.parametrize("build", ["gcc -O0 -g", "gcc -O2 -fno-pie -no-pie", "clang -O2"])
@pytest.mark.parametrize("use", range(4), ids=["none", "handler", "stored", "argument"])
def test_what_a_start_routine_makes_is_proved_only_if_its_address_has_no_other_use(
        tmp_path, build, use):
    report, = ask([scan_alone(escaping(tmp_path, *build.split(), use=use), tmp_path)],
                  "topology --static")
    nested, = (node for node in report["nodes"] if node["routine"] == "::nested")
    assert (nested["instances"], nested["proved"]) == (("3+?", False) if use else ("3", True))
    assert all(node["proved"] for node in report["nodes"] if node is not nested)


@pytest.mark.parametrize("scanner", [scan, scan_alone])
def test_threads_that_are_made_through_a_pointer_are_a_node_without_a_bound(tmp_path, scanner):
    scanned = scanner(escaping(tmp_path, "gcc", "-O2", pointer=1), tmp_path)
    node = nodes_of([scanned])["::pthread_create"]
    assert (node["instances"], node["proved"], node["is_process"]) == ("?", False, False)
    harness.graphsh(scanned, "-e", f"topology --picture {tmp_path}/map.svg")
    assert "from a pointer" in Page(tmp_path / "map.svg").text


def test_a_trace_shows_the_threads_of_a_pointer_from_dlsym(tmp_path):
    program = escaping(tmp_path, "gcc", "-O2", pointer=2)
    harness.record(tmp_path / "t.heddle", program)
    node = nodes_of([scan_alone(program, tmp_path), tmp_path / "t.heddle"])["::pthread_create"]
    assert (node["instances"], node["proved"], node["ran"]) == ("?", False, True)
