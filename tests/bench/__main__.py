"""Runs the benchmarks: make bench [TOPIC="NAME..."].

A topic is a module in topics/ with a docstring and a function run(folder). It prints its figures,
keeps its files in `folder`, and returns whether its targets were met.
"""

import importlib
import sys
import tempfile
from pathlib import Path


def main(wanted):
    topics = sorted(path.stem for path in (Path(__file__).parent / "topics").glob("*.py"))
    for name in set(wanted) - set(topics):
        return f"bench: no topic '{name}'; there are: {', '.join(topics)}"
    missed = []
    for name in wanted or topics:
        topic = importlib.import_module(f"bench.topics.{name}")
        print(f"\n{name}: {topic.__doc__.splitlines()[0]}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="heddle-bench-") as folder:
            if not topic.run(Path(folder)):
                missed.append(name)
    return f"bench: a target was missed in: {', '.join(missed)}" if missed else 0


sys.exit(main(sys.argv[1:]))
