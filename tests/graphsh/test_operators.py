"""The operators against a naive model, written from their definitions."""

import fnmatch
import random

import pytest

import harness
from tests.graphsh.inputs import EXAMPLE, gdb_log, members


class Graph:
    def __init__(self, members=(), hidden=(), links=()):
        self.members, self.hidden, self.links = set(members), set(hidden), dict(links)


class Model:
    def __init__(self, rows):
        self.rows = rows
        self.graphs = {name: Graph(range(len(rows))) for name in ("G", "GlobalGraph")}

    def up(self, graph, id):
        return graph.links.get(id, self.rows[id]["caller"])

    def caller(self, graph, id):
        id = self.up(graph, id)
        while id in graph.hidden:
            id = self.up(graph, id)
        return id if id in graph.members else None

    def matching(self, pattern, graph):
        whole = pattern if "'" in pattern else pattern + "'*"
        return {id for id in graph.members if fnmatch.fnmatchcase(
            "{name}'t{thread}-{id}".format(**self.rows[id])[2:], whole)}

    def gain(self, target, source, gained):
        target.members |= gained
        target.hidden = (target.hidden | source.hidden) - target.members
        target.links = {**source.links, **target.links}

    def extend(self, target, source, steps, forward):
        reached = target.members & source.members
        edges = [(self.caller(source, id), id) for id in source.members]
        for _ in range(steps):
            reached |= {callee if forward else caller for caller, callee in edges
                        if caller is not None and (caller if forward else callee) in reached}
        self.gain(target, source, reached)

    def hide(self, graph, ids):
        graph.hidden |= ids & graph.members
        graph.members -= ids

    def fuse(self, origin, to, graph):
        unused, targets = sorted(self.matching(origin, graph)), self.matching(to, graph)
        taken = [id for id in sorted(targets)
                 if id not in graph.links and self.caller(graph, id) not in targets]
        for id in taken:
            for cause in unused:
                if cause < id and self.rows[cause]["thread"] != self.rows[id]["thread"]:
                    graph.links[id] = cause
                    unused.remove(cause)
                    break
        return sum(id not in graph.links for id in taken)

    def step(self, rng, unpaired):
        """Applies a random command. Returns it, and the graph that it changes."""
        def pattern():
            return rng.choice("abcde*") + rng.choice(["", "", "'t1-*", "'t?-*3", "'t2-1?"])

        command = rng.choice(
            "put put forward backward forwN backN add exclude keep remove abstract absPatern "
            "fuse fuse copy".split())
        s = rng.choice(sorted(self.graphs))
        d = rng.choice("ABCG" if command in ("put", "add", "copy") else
                       sorted(set(self.graphs) - {"GlobalGraph"}))
        source, target = self.graphs[s], self.graphs.setdefault(d, Graph())
        p, q, n = pattern(), pattern(), rng.randint(0, 3)
        words = f"{s} {d}"
        if command == "put":
            self.gain(target, source, self.matching(p, source))
            words = f"{p} {d}" if s == "GlobalGraph" else f"{p} {s} {d}"
        elif command in ("forward", "backward"):
            self.extend(target, source, len(self.rows), command == "forward")
            words = f"{d} {s}"
        elif command in ("forwN", "backN"):
            self.extend(target, source, n, command == "forwN")
            words = f"{n} {d} {s}"
        elif command == "add":
            self.gain(target, source, source.members)
        elif command == "exclude":
            target.members = target.members - source.members
        elif command == "keep":
            target.members &= source.members
        elif command == "abstract":
            self.hide(target, set(source.members))
        elif command == "copy":
            self.graphs[d] = Graph(source.members, source.hidden, source.links)
        elif command == "fuse":
            unpaired.append(self.fuse(p, q, target))
            words = f"{p} {q} {d}"
        else:
            matches = self.matching(p, target)
            if command == "absPatern":
                self.hide(target, matches)
            target.members -= matches
            words = f"{p} {d}"
        return f"{command} {words}", d


@pytest.mark.parametrize("seed", range(40))
def test_operators_agree_with_the_model(tmp_path, seed):
    rng = random.Random(seed)
    log = gdb_log(tmp_path / "log", [
        (rng.randint(1, 3), [(rng.choice("abcde"[:depth + 2]), 1)
                             for depth in range(rng.randint(1, 6))]) for _ in range(30)])
    model = Model(harness.graphsh_json(log, "list G")[0])
    script, expected, unpaired = [], [], []
    for _ in range(40):
        command, name = model.step(rng, unpaired)
        graph = model.graphs[name]
        script.append(f"{command}; list {name}")
        expected.append([(id, model.caller(graph, id)) for id in sorted(graph.members)])
    for line, want, rows in zip(script, expected, harness.graphsh_json(log, "\n".join(script)),
                                strict=True):
        assert [(row["id"], row["caller"]) for row in rows] == want, line
    notes = harness.graphsh(log, "-e", "\n".join(script)).stderr.splitlines()
    assert [int(note.split()[-2]) for note in notes] == unpaired


@pytest.mark.parametrize("pattern, ids", [
    ("recv", [9, 10]),
    ("::recv", [9, 10]),
    ("re*", [8, 9, 10]),
    ("rec", []),
    ("Recv", []),
    ("write", []),
    ("::*'t3-*", [5, 7, 12, 13, 15]),
    ("Log::*", [11, 14]),
    ("????'t3-1?", [13, 15]),
    ("'t2", [4, 8, 9, 10]),
    ("*'t*-10", [10]),
    ("*'t1-99999", []),
    ("recv@libdemo", [9, 10]),
    ("recv't2-9@lib*", [9]),
    ("recv@libc", []),
    ("recv@libdemo.sock", []),
    ("recv\N{RIGHT SINGLE QUOTATION MARK}t2-9", [9]),
    (r"/::(send|recv)'t\d-1[05]/", [10, 15]),
    ("/.*-1[01]/", [10, 11]),
    ("/recv/", []),
    ('"/(?x) ::recv .*/"', [9, 10]),
])
def test_patterns(pattern, ids):
    assert members(EXAMPLE, f"put {pattern} D") == ids
