"""Reads what `topology` and `fit` report."""

import json
from pathlib import Path

import harness

SCENES = Path(__file__).parent / "programs/scenes.c"
FAN_IN = harness.BUILD / "samples/fan-in"


class Map:
    """Nodes by name, and edges and creations by pair of names."""

    def __init__(self, command, *files):
        result = harness.graphsh(*files, "--json", "-e", command)
        self.json, self.notes = json.loads(result.stdout), result.stderr
        self.nodes = {node["name"]: node for node in self.json["nodes"]}
        self.edges = {(edge["from"], edge["to"]): edge for edge in self.json["edges"]}
        self.created = {(each["from"], each["to"]): each["created"]
                        for each in self.json["creations"]}
        assert len(self.nodes) == len(self.json["nodes"]), "names are not unique"
        assert len(self.edges) == len(self.json["edges"]), "a pair has two edges"
        assert {end for pair in [*self.edges, *self.created] for end in pair} <= set(self.nodes)

    @property
    def instances(self):
        return {name: node["instances"] for name, node in self.nodes.items()}

    @property
    def traffic(self):
        return {pair: (edge["messages"], edge["bytes"]) for pair, edge in self.edges.items()}


def topology(*files, options="", before=""):
    return Map(f"{before}\ntopology G {options}", *files)


def fit(runs, options=""):
    """`runs` are pairs of n and a file."""
    return Map(f"fit {' '.join(f'n={n}:{path}' for n, path in runs)} {options}")


def recording(path):
    """The words that record a command."""
    return harness.HEDDLE, "record", "-o", path, "--"
