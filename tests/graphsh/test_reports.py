"""top, callers, callees, threads, select and diff against a naive model, and at the extremes."""

import random
from collections import Counter

import pytest

import harness
from tests.graphsh.inputs import gdb_log, spell_trace
from tests.graphsh.test_operators import Graph, Model


def random_stacks(rng):
    """Few names, so that most stacks recurse."""
    return [(rng.randint(1, 3), [(rng.choice("abcde"[:depth + 2]), 1)
                                 for depth in range(rng.randint(1, 7))]) for _ in range(30)]


def innermost_ids(stacks):
    paths, count, ids = {}, 0, set()
    for thread, frames in stacks:
        path, kept = paths.get(thread, []), 0
        while kept < min(len(path), len(frames) - 1) and path[kept] == frames[kept]:
            kept += 1
        paths[thread] = frames
        count += len(frames) - kept
        ids.add(count - 1)
    return ids


class Weighed:
    """A graph of the model, as one stack of members for each recorded call that it holds."""

    def __init__(self, model, graph, calls):
        self.model, self.graph = model, graph
        owners = {id: id if id in graph.members else model.caller(graph, id)
                  for id in calls & (graph.members | graph.hidden)}
        self.stacks = {id: self.stack(owner) for id, owner in owners.items() if owner is not None}

    def stack(self, id):
        return [] if id is None else [*self.stack(self.model.caller(self.graph, id)), id]

    def name(self, id):
        return self.model.rows[id]["name"]

    def rank(self, keys):
        """{name: (self, total, invocations)}, where `keys` has a name for the members to count."""
        return {name: (sum(keys.get(stack[-1]) == name for stack in self.stacks.values()),
                       sum(name in map(keys.get, stack) for stack in self.stacks.values()), count)
                for name, count in Counter(keys.values()).items()}

    def top(self):
        ranks = self.rank({id: self.name(id) for id in self.graph.members})
        return {name: figures for name, figures in ranks.items() if figures[1]}

    def calls(self):
        return [(caller, id) for id in self.graph.members
                if (caller := self.model.caller(self.graph, id)) is not None]

    def callers(self, chosen):
        return self.rank({id: self.name(caller) for caller, id in self.calls() if id in chosen})

    def callees(self, chosen):
        return self.rank({id: self.name(id) for caller, id in self.calls() if caller in chosen})

    def paths(self):
        return Counter(";".join(map(self.name, stack)) for stack in self.stacks.values())


def figures(rows):
    return {row["name"]: (row["self"], row["total"], row["invocations"]) for row in rows}


@pytest.mark.parametrize("seed", range(20))
def test_reports_agree_with_the_model_after_any_operators(tmp_path, seed):
    rng = random.Random(seed)
    log = gdb_log(tmp_path / "log", stacks := random_stacks(rng))
    model, calls = Model(harness.graphsh_json(log, "list G")[0]), innermost_ids(stacks)
    whole = Weighed(model, Graph(range(len(model.rows))), calls).paths()
    script, expected = [], []
    for _ in range(25):
        command, name = model.step(rng, [])
        graph = model.graphs[name]
        pattern = rng.choice("abc*") + rng.choice(["", "'t1-*", "'t*-*3"])
        weighed, chosen = Weighed(model, graph, calls), model.matching(pattern, graph)
        thread, paths = rng.choice(stacks)[0], weighed.paths()
        script.append(f"{command}; top {name}; callers {pattern} {name}; callees {pattern} {name};"
                      f"threads {name}; diff GlobalGraph {name};"
                      f"select {name} Part --thread {thread}; list Part")
        expected.append((
            weighed.top(), weighed.callers(chosen), weighed.callees(chosen),
            Counter(model.rows[id]["thread"] for id in weighed.stacks),
            {path: (whole[path], paths[path]) for path in whole | paths
             if whole[path] != paths[path]},
            sorted(id for id in graph.members if model.rows[id]["thread"] == thread)))
    values = iter(harness.graphsh_json(log, "\n".join(script)))
    for line, wanted in zip(script, expected):
        top, callers, callees, threads, changes, part = (next(values) for _ in wanted)
        assert (figures(top), figures(callers), figures(callees),
                {row["thread"]: row["calls"] for row in threads if row["calls"]},
                {row["path"]: (row["before"], row["after"]) for row in changes},
                [row["id"] for row in part]) == wanted, line
        for order in ([row["self"] for row in top], [row["total"] for row in callers],
                      [abs(row["change"]) for row in changes]):
            assert order == sorted(order, reverse=True)


def folded(path, text):
    path.write_text(text)
    return path


def test_samples_are_the_default_and_recursion_counts_once(tmp_path):
    profile = folded(tmp_path / "p", "main;f;g;f;f 70\nmain;f;g 20\nmain 10\n")
    by_self, by_total = harness.graphsh_json(profile, "top; top --sort total --limit 2")
    assert [(row["name"], row["self"], row["total"], row["total_pct"]) for row in by_self] == [
        ("::f", 70, 90, 90), ("::g", 20, 90, 90), ("::main", 10, 100, 100)]
    assert [row["name"] for row in by_total] == ["::main", "::f"]


def test_abstract_moves_weight_up_and_remove_drops_it(tmp_path):
    profile = folded(tmp_path / "p", "main;f;g 70\nmain;f 20\nmain 10\n")
    hidden, removed = harness.graphsh_json(profile, "absPattern g G; top; remove f G; top")
    assert figures(hidden) == {"::f": (90, 90, 1), "::main": (10, 100, 1)}
    assert figures(removed) == {"::main": (10, 10, 1)}


def test_text_is_cut_to_twenty_rows_and_says_so_but_json_and_csv_are_whole(tmp_path):
    profile = folded(tmp_path / "p", "".join(f"f{i} {i}\n" for i in range(1, 31)))
    result = harness.graphsh(profile, "-e", f"top; top > {tmp_path}/top.csv")
    assert len(result.stdout.splitlines()) == 21 and "20 of 30 rows" in result.stderr
    assert len((tmp_path / "top.csv").read_text().splitlines()) == 31
    assert len(harness.graphsh_json(profile, "top")[0]) == 30


@pytest.mark.parametrize("command, message", [
    ("top --by wait", "cannot be weighed by wait: that needs a trace"),
    ("top --by count", "there are only samples"),
    ("threads --by bytes", "cannot be weighed by bytes"),
    ("callers f --by size", "no metric 'size'; choose from count, samples"),
    ("top --limit some", "--limit takes a whole number"),
    ("top --sort name", "--sort takes self|total"),
    ("select D", "needs a condition"),
    ("select D --from 1s", "needs a recording"),
    ("select D --thread 9", "no thread '9'"),
    ("select D --process nginx", "no process 'nginx'"),
    ("select D --mark warm", "no mark 'warm'"),
    ("select D --lock queue", "no lock 'queue'"),
    ("select D --connection 80", "no connection has the address '80'"),
    ("diff Gx", "did you mean 'G'"),
    ("diff G --per request", "has no request"),
    ('diff G --filter "tpo"', "in --filter, on G: unknown command"),
    ('diff G --filter "diff G --filter top"', "a filter cannot have a filter"),
])
def test_what_cannot_be_answered_is_an_error(tmp_path, command, message):
    result = harness.graphsh(folded(tmp_path / "p", "main;f 1\n"), "-e", command, status=2)
    assert message in result.stderr and not result.stdout


def test_a_cut_stack_says_nothing_of_a_threads_entry(trace):
    spell_trace(trace, "0 1 whole lock 0 early@1\n"
                       + "0 2 whole lock 0 main@1\n" * 2 + "0 3 whole lock 0 cut deep@1\n" * 5
                       + "1 4 whole lock 0 cut deep@1\n")
    assert [row["entry"] for row in harness.graphsh_json(trace, "threads")[0]] == ["::main", None]


def test_deep_wide_and_many_threaded_inputs(tmp_path):
    deep = [(1, [(f"f{depth % 2}", 1) for depth in range(5000)])]
    wide = [(2, [("main", 1), (f"g{index}", 1)]) for index in range(10_000)]
    many = [(thread, [("start", 1), ("work", 1)]) for thread in range(3, 10_003)]
    log = gdb_log(tmp_path / "log", deep + wide + many)
    top, callees, threads, changes = harness.graphsh_json(
        log, "top --sort total; callees main; threads; select D --thread 2; diff G D")
    assert figures(top)["::f0"] == (0, 1, 2500) and figures(top)["::work"] == (10_000,) * 3
    assert (len(callees), len(threads)) == (10_000, 10_002)
    assert [(row["change"], row["path"].count(";")) for row in changes] == [
        (-10_000, 1), (-1, 4999)]
