import random

import pytest

import harness
from tests.graphsh.inputs import gdb_log, outline, spell_trace, tree


def random_stacks(rng, count):
    stacks, last = [], {}
    for _ in range(count):
        thread = rng.randint(1, 3)
        frames = last.get(thread, [])[:rng.randint(0, 6)]
        for _ in range(rng.randint(0 if frames else 1, 3)):
            frames.append((rng.choice("abc"), rng.randint(1, 2) if frames else 0))
        last[thread] = frames
        stacks.append((thread, list(frames)))
    return stacks


def naive_tree(stacks, returns):
    """[(name, thread, caller)], by comparing whole stacks from the outside in."""
    rows, open_paths = [], {}
    for thread, frames in stacks:
        path = []
        for frame, (old_frame, invocation) in zip(frames[:-1], open_paths.get(thread, [])):
            if frame != old_frame:
                break
            path.append((frame, invocation))
        for frame in frames[len(path):]:
            rows.append(("::" + frame[0], thread, path[-1][1] if path else None))
            path.append((frame, len(rows) - 1))
        open_paths[thread] = path[:-1] if returns else path
    return rows


def rows_of(path):
    return [(row["name"], row["thread"], row["caller"])
            for row in harness.graphsh_json(path, "list G")[0]]


@pytest.mark.parametrize("seed", range(15))
def test_a_log_gives_the_smallest_tree(tmp_path, seed):
    stacks = random_stacks(random.Random(seed), 150)
    assert rows_of(gdb_log(tmp_path / "log", stacks)) == naive_tree(stacks, returns=False)


@pytest.mark.parametrize("seed", range(15))
def test_a_trace_gives_the_smallest_tree(trace, seed):
    stacks = [(n, [("a", 0)]) for n in (1, 2, 3)] + random_stacks(random.Random(seed), 150)
    events = [" ".join([f"{thread - 1} {time} whole {frames[-1][0]} 0"] + [
        f"{caller[0]}@{callee[1]}" for caller, callee in zip(frames, frames[1:])])
        for time, (thread, frames) in enumerate(stacks)]
    assert rows_of(spell_trace(trace, "\n".join(events))) == naive_tree(stacks, returns=True)


@pytest.mark.parametrize("seed", range(10))
def test_every_stack_is_a_path_and_no_neighbours_could_merge(tmp_path, seed):
    stacks = [(thread, frames + [(f"leaf{n}", 1)])
              for n, (thread, frames) in enumerate(random_stacks(random.Random(seed), 150))]
    rows = rows_of(gdb_log(tmp_path / "log", stacks))
    ids = {name: id for id, (name, _, _) in enumerate(rows)}
    frame_of = {}
    for thread, frames in stacks:
        id = ids["::" + frames[-1][0]]
        for frame in reversed(frames):
            assert rows[id][:2] == ("::" + frame[0], thread)
            assert frame_of.setdefault(id, frame) == frame
            id = rows[id][2]
        assert id is None
    assert len(frame_of) == len(rows)
    last_child = {}
    for id, (_, thread, caller) in enumerate(rows):
        assert last_child.get((thread, caller)) != frame_of[id]
        last_child[thread, caller] = frame_of[id]


def test_a_call_that_has_returned_is_closed(trace):
    spell_trace(trace, """
        0 1 enter recv 0 main@1
        0 2 exit recv 0
        0 3 whole write 0 main@1 recv@1 handler@1""")
    assert outline(trace) == ["::main", "  ::recv", "  ::recv", "    ::handler", "      ::write"]


@pytest.mark.parametrize("own_frame", ["recv@1 ", ""])
def test_calls_between_entry_and_exit_lie_inside(trace, own_frame):
    spell_trace(trace, f"""
        0 1 enter recv 0 main@1 f@1
        0 2 whole write 0 main@1 f@1 {own_frame}handler@1
        0 3 whole write 0 main@1 f@1 {own_frame}handler@2
        0 4 exit recv 0
        0 5 whole send 0 main@1 f@2""")
    assert outline(trace) == ["::main", "  ::f", "    ::recv", "      ::handler",
                              "        ::write", "        ::write", "    ::send"]


def test_a_handler_on_another_stack_does_not_end_the_callers_of_a_pending_call(trace):
    spell_trace(trace, """
        0 1 enter recv 0 main@1 f@1
        0 2 whole write 0 handler@1
        0 3 exit recv 0
        0 4 whole send 0 main@1 f@2""")
    assert outline(trace) == ["::main", "  ::f", "    ::recv", "    ::send",
                              "::handler", "  ::write"]


def test_a_call_that_never_returned_does_not_swallow_what_follows(trace):
    spell_trace(trace, """
        0 1 enter recv 0 main@1 f@1
        0 2 whole send 0 main@2""")
    assert outline(trace) == ["::main", "  ::f", "    ::recv", "  ::send"]


def test_cut_stacks_neither_join_nor_split_whole_ones(trace):
    spell_trace(trace, """
        0 1 whole lock 0 main@1 f@1
        0 2 whole send 0 cut main@1 f@2
        0 3 whole unlock 0 main@1 f@3
        0 4 whole send 0 cut main@1 f@2""")
    cut = ["::[cut]", "  ::main", "    ::f", "      ::send"]
    assert outline(trace) == ["::main", "  ::f", "    ::lock", "    ::unlock"] + cut + cut
    [stats] = harness.graphsh_json(trace, "stats")
    assert (stats["traces"], stats["cut_traces"], stats["frames"]) == (4, 2, 12)


def test_a_sample_continues_the_invocation_that_it_finds(trace):
    spell_trace(trace, """
        0 1 whole sample 0 main@1 f@1
        0 2 whole sample 0 main@1 f@2
        0 3 whole send 0 main@1 f@3""")
    assert outline(trace) == ["::main", "  ::f", "    ::send"]


def test_traces_loaded_together_are_merged_by_time(tmp_path):
    late = spell_trace(tmp_path / "a", "0 1 whole a 0 main@1\n0 9 whole a 0 main@1", 1000, pid=7)
    early = spell_trace(tmp_path / "b", "0 1 whole b 0 main@1\n0 55 whole b 0 main@1", 950, pid=8)
    assert tree(late, early) == ["::main't1-0", "  ::b't1-1", "  ::b't1-4",
                                 "::main't2-2", "  ::a't2-3", "  ::a't2-5"]
    assert [row["pid"] for row in harness.graphsh_json(late, "list G")[0]] == [7, 7, 7]


THREADS_START_OUT_OF_ORDER = """
    0 1 enter pthread_create 11 main@1 first@1
    0 2 exit pthread_create 0
    0 3 enter pthread_create 12 main@2 second@1
    0 4 exit pthread_create 0
    1 5 enter pthread_start_thread 12
    2 6 enter pthread_start_thread 11
    1 7 whole send 0 pthread_start_thread@1 two@1
    2 8 whole send 0 pthread_start_thread@1 one@1"""


def test_fuse_follows_the_recorded_creator_rather_than_the_order(trace):
    spell_trace(trace, THREADS_START_OUT_OF_ORDER)
    assert outline(trace, commands="source threads G; tree G") == [
        "::main", "  ::first", "    ::one", "      ::send", "  ::second", "    ::two",
        "      ::send"]


def test_fuse_never_guesses_where_causes_are_recorded(trace):
    spell_trace(trace, THREADS_START_OUT_OF_ORDER)
    result = harness.graphsh(trace, "-e", "fuse pthread_create't1-2 pthread_start_thread G")
    assert "1 linked, 1 unpaired" in result.stderr


def test_fuse_skips_a_link_that_would_close_a_cycle(trace):
    spell_trace(trace, """
        0 1 enter pthread_start_thread 11
        1 2 enter pthread_start_thread 12
        0 3 enter pthread_create 12 pthread_start_thread@1
        1 4 enter pthread_create 11 pthread_start_thread@1""")
    assert tree(trace, commands="fuse pthread_create pthread_start_thread G;"
                "put *'t2-1 G D; forward D G; tree D") == [
        "::pthread_start_thread't2-1", "  ::pthread_create't2-3",
        "    ::pthread_start_thread't1-0", "      ::pthread_create't1-2"]


def test_lost_events_and_a_missing_end_are_reported(trace):
    spell_trace(trace, "0 1 whole send 0 main@1\n0 2 lost send 37")
    assert "37 events were lost" in harness.graphsh(trace, "-e", "count G").stderr
    trace.write_bytes(trace.read_bytes()[:-3])
    assert "is incomplete" in harness.graphsh(trace, "-e", "count G").stderr


def test_a_picture_says_what_its_trace_lacks(trace):
    def drawn():
        harness.graphsh(trace, "-e", f"render G {trace}.svg")
        return trace.with_name(f"{trace.name}.svg").read_text()

    spell_trace(trace, "0 1 whole send 0 main@1")
    assert "recording" not in drawn()
    trace.write_bytes(trace.read_bytes() + b"\1")
    assert "The recording is incomplete." in drawn()
    spell_trace(trace, "0 1 whole send 0 main@1\n0 2 lost send 37")
    assert "37 events were lost" in drawn()


def test_a_very_deep_stack_needs_no_recursion(tmp_path):
    log = gdb_log(tmp_path / "log", [(1, [("main", 0)] + [("f", 1)] * 100000 + [("send", 1)])])
    assert harness.graphsh_json(
        log, "put send D; backward D G; count D; absPatern f G; put main M; forward M G; count M"
    ) == [100002, 2]
