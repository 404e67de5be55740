"""The filters that go by names, on stacks that are spelt out."""

import collections
import random

import pytest

import harness
from tests.graphsh.inputs import EXAMPLE, folded, gdb_log, outline, spell_trace

FILTERS = sorted(path.stem for path in (harness.ROOT / "filters").glob("*.gsh"))


def log_of(tmp_path, *stacks):
    """Each stack is names between semicolons, on thread 1."""
    return gdb_log(tmp_path / "log", [(1, [(name, 1) for name in stack.split(";")])
                                      for stack in stacks])


def test_filters_lists_each_shipped_filter_with_its_usage():
    rows, = harness.graphsh_json(EXAMPLE, "filters")
    assert [row["name"] for row in rows] == FILTERS
    manual = (harness.ROOT / "doc/reference/language.md").read_text()
    for row in rows:
        assert row["usage"] in (f"source {row['name']} [GRAPH]",
                                f"source {row['name']} PATTERN [GRAPH]")
        assert row["help"].endswith(".") and f"| `{row['name']}" in manual
    assert "source only PATTERN [GRAPH]" in harness.graphsh("-e", "filters").stdout


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_changes_only_the_graph_that_it_is_given(name):
    source = f"source {name} recv" if name in ("only", "drop") else f"source {name}"
    before, after, given, empty = harness.graphsh_json(
        EXAMPLE, f"copy G PLAIN; put nothing FOUND; vars; {source} PLAIN; {source} FOUND; vars;"
                 "list PLAIN; list FOUND")
    assert [row["name"] for row in after] == [row["name"] for row in before]
    assert [row for row in after if "G" in row["name"]] == [
        row for row in before if "G" in row["name"]]
    assert empty == []
    assert harness.graphsh_json(EXAMPLE, f"remove * GlobalGraph; {source}; list") == [given]


@pytest.mark.parametrize("seed", range(12))
def test_only_and_drop_part_the_stacks_between_them(tmp_path, seed):
    rng = random.Random(seed)
    stacks = [["main", *rng.choices("abcd", k=rng.randint(0, 4)), rng.choice(["send", "recv"])]
              for _ in range(40)]
    log = log_of(tmp_path, *map(";".join, stacks))
    pattern, hidden = rng.sample(["a", "b", "c", "send", "recv"], 2)
    for name, is_kept in (("only", True), ("drop", False)):
        kept = [[frame for frame in stack if frame != hidden]
                for stack in stacks if (pattern in stack) == is_kept]
        commands = f"absPatern {hidden} G; source {name} {pattern}"
        assert folded(log, commands) == collections.Counter(map(";".join, kept))
        names = {row["name"][2:] for row in harness.graphsh_json(log, f"{commands}; list")[0]}
        assert names == {frame for stack in kept for frame in stack}


def test_drop_keeps_a_caller_that_has_samples_of_its_own(tmp_path):
    trace = spell_trace(tmp_path / "trace", """
        0 1 enter sample 10 main@0 busy@1
        0 2 enter sample 5 main@0 busy@1 log@1
        0 3 enter sample 7 main@0 idle@2 log@1""")
    assert outline(trace, commands="source drop log; tree") == ["::main", "  ::busy"]
    assert folded(trace, "source drop log") == {"main;busy": 10}


def test_stacks_follow_links_until_the_graph_is_unfused():
    def threads(commands):
        return {row["thread"] for row in harness.graphsh_json(EXAMPLE, f"{commands}; list")[0]}

    assert threads("source threads; source only recv") == {1, 2}
    assert threads("source threads; unfuse G; source only recv") == {2}


def test_nostd_hides_the_library_and_keeps_what_it_calls(tmp_path):
    log = log_of(
        tmp_path, "main;std::mutex::lock;__gthread_mutex_lock;pthread_mutex_lock",
        "main;std::function<void ()>::operator();std::__invoke_impl<void>;Job::run;send",
        "main;Pool<std::string>::take;__gnu_cxx::__mutex::lock;mystd::wait;sem_wait")
    assert folded(log, "source nostd") == {
        "main;pthread_mutex_lock": 1, "main;Job::run;send": 1,
        "main;Pool<std::string>::take;mystd::wait;sem_wait": 1}


@pytest.mark.parametrize("frames", [
    "operator new;malloc;_int_malloc;pthread_mutex_lock", "operator delete[];free",
    "std::allocator_traits<std::allocator<int> >::allocate;helper", "posix_memalign;mmap",
    "je_mallocx;arena_choose", "tc_newarray", "mi_malloc_aligned", "__rust_alloc;calloc"])
def test_noalloc_gives_an_allocators_work_to_its_caller(tmp_path, frames):
    log = log_of(tmp_path, f"main;parse;{frames}", "main;free_list;Arena::free;send")
    assert folded(log, "source noalloc") == {"main;parse": 1, "main;free_list;Arena::free;send": 1}


def test_noalloc_keeps_a_signal_handler_that_interrupts_an_allocator(tmp_path):
    trace = spell_trace(tmp_path / "trace",
                        "0 1 whole write 0 main@0 malloc@1 [signal]@1 on_alarm@1")
    assert folded(trace, "source noalloc") == {"main;[signal];on_alarm;write": 1}


SERVER = """
    0 10 whole lock 0 main@0 configure@1
    0 20 whole malloc 0 main@0
    0 30 enter pthread_create 7 main@0 start_pool@2
    0 35 exit pthread_create 0
    1 40 enter pthread_start_thread 7
    1 50 whole lock 0 pthread_start_thread@0 worker@1 warm_up@1
    1 60 enter sem_wait 0 pthread_start_thread@0 worker@1
    0 70 whole listen 0 main@0 serve@3
    0 80 whole accept 0 main@0 serve@3
    1 90 exit sem_wait 0
    0 95 whole lock 0 main@0 serve@3 configure@1"""


def test_nostartup_drops_what_was_over_before_the_first_accept(tmp_path):
    kept = {"main;serve;accept": 1, "main;serve;configure;lock": 1,
            "pthread_start_thread": 1, "pthread_start_thread;worker;sem_wait": 1}
    trace = spell_trace(tmp_path / "trace", SERVER)
    assert folded(trace, "source nostartup") == kept
    assert folded(trace, "source noalloc; source nostartup") == kept
    assert outline(trace, commands="source threads; source nostartup; tree") == [
        "::main", "  ::start_pool", "    ::worker", "      ::sem_wait",
        "  ::serve", "    ::accept", "    ::configure", "      ::lock"]


def test_start_up_ends_for_each_process_by_itself(tmp_path):
    server = spell_trace(tmp_path / "server", SERVER)
    batch = spell_trace(tmp_path / "batch", "0 5 whole lock 0 compute@0", pid=200)
    assert "::compute" in outline(server, batch, commands="source nostartup; tree")
    logs = [gdb_log(tmp_path / call, [(1, [("first", 1)]), (1, [(call, 1)])])
            for call in ("fsync", "accept")]
    assert outline(*logs, commands="source nostartup; tree") == ["::first", "::fsync", "::accept"]


def test_in_samples_nostartup_drops_only_the_loader_and_constructors(tmp_path):
    trace = spell_trace(tmp_path / "trace", """
        0 1 enter sample 1 _dl_start_user@0 _dl_init@1 setup@1
        0 2 enter sample 2 start@0 _GLOBAL__sub_I_table@1 fill@1
        0 3 enter sample 3 start@0 main@2 compute@1
        0 4 enter sample 4 start@0 main@2 recv@2
        0 5 enter sample 5 start@0 main@2 dlopen@3 _dl_init@1""")
    assert folded(trace, "source nostartup") == {
        "start;main;compute": 3, "start;main;recv": 4, "start;main;dlopen;_dl_init": 5}


def test_structure_keeps_threads_and_their_waits_under_their_creators(tmp_path):
    trace = spell_trace(tmp_path / "trace", SERVER)
    assert outline(trace, commands="source structure; tree") == [
        "::main", "  ::start_pool", "    ::pthread_create", "      ::pthread_start_thread",
        "        ::worker", "          ::sem_wait", "  ::serve", "    ::accept"]
