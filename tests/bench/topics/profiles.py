"""Compaction beside the load, and the page of a large profile beside that of a tiny one."""

import random
import statistics
import time

import harness
from bench.measure import build, check_lossless, medians, print_table, usage
from browser import browser

COMMANDS = ("boxes G", "expand * G", "collapse * G --whole", "tree G")
MOST_OF_LOAD, MOST_GROWTH, MOST_BYTES = 1, 13, 8
# The size of the profile in the study that compaction comes from.
NODES, METHODS, CLASSES, PACKAGES, THREADS = 55_550, 1_861, 724, 182, 32
# A reply within this feels immediate.
MOST_MS = 100
ACTIONS = {"level 1": "1", "functions": "0", "collapse": "-", "expand": "+", "move": "ArrowDown",
           "flame graph": "f", "tree": "t"}


def measure_compaction(folder):
    storm = build("lock-storm.c", folder)
    inputs = {"wide": (5_000_000, 8, 1, 1), "wide/10": (500_000, 8, 1, 1),
              "deep": (2000, 1000, 4096, 1)}
    traces = {name: folder / f"{index}.heddle" for index, name in enumerate(inputs)}
    for name, arguments in inputs.items():
        harness.record(traces[name], storm, *arguments)
        check_lossless(traces[name], 2 * arguments[0])
    traces["siblings"] = folder / "siblings.folded"
    traces["siblings"].write_text(
        "".join(f"app.main;p{i % 1000}.C{i}.f 1\n" for i in range(100_000)))

    scripts = ["stats", *(f"compact G 2; {command}" for command in COMMANDS)]
    seconds = {name: medians(*(lambda script=script: usage(trace, script)[0] for script in scripts),
                             repeats=3) for name, trace in traces.items()}
    small = seconds.pop("wide/10")
    invocations, = harness.graphsh_json(traces["wide"], "count G")
    loaded = usage(traces["wide"], "stats")[1]
    rows, met = [], True
    for index, command in enumerate(COMMANDS, 1):
        shares = [figures[index] / figures[0] - 1 for figures in seconds.values()]
        growth = seconds["wide"][index] / small[index]
        extra = max(usage(traces["wide"], scripts[index])[1] - loaded, 0) / invocations
        rows.append((command, *(f"{share:.2f}" for share in shares), growth, extra))
        met &= shares[0] <= MOST_OF_LOAD and growth <= MOST_GROWTH and extra <= MOST_BYTES
    print_table(("of the load", *seconds, "10× the input", "bytes an invocation"), *rows)
    return met


def write_study(path, nodes):
    """Folded stacks with that many call paths. Callees are mostly of their caller's package."""
    chance = random.Random(1)
    packages = [f"org{i % 4}.lib{i % 23}.p{i}" for i in range(PACKAGES)]
    methods = [f"{packages[i % CLASSES % PACKAGES]}.C{i % CLASSES}.m{i}" for i in range(METHODS)]
    paths = [(f"java.lang.Thread{i}.run", 0) for i in range(THREADS)]
    known = set(paths)
    while len(paths) < nodes:
        stack, caller = chance.choice(paths[-20:] if chance.random() < 0.9 else paths)
        callee = (caller + PACKAGES * chance.randrange(4) if chance.random() < 0.7
                  else chance.randrange(METHODS)) % METHODS
        new = (f"{stack};{methods[callee]}", callee)
        if new not in known:
            known.add(new)
            paths.append(new)
    path.write_text("".join(f"{stack} {int(chance.paretovariate(1))}\n" for stack, _ in paths))
    return path


def time_page(tab, page):
    """For each action, milliseconds until it is drawn, and the elements that there are then."""
    def timed(action, *arguments):
        start = time.monotonic()
        action(*arguments)
        tab.settle()
        return 1000 * (time.monotonic() - start), tab.evaluate("document.all.length")

    rounds = []
    for _ in range(5):
        figures = {"open": timed(tab.open, page)}
        figures |= {name: timed(tab.press, key) for name, key in ACTIONS.items()}
        figures["scroll"] = timed(tab.evaluate, "document.getElementById('table').scrollBy(0, 9e3)")
        figures["search"] = timed(tab.press, "/", "7")
        rounds.append(figures)
    return {name: [statistics.median(each) for each in zip(*(one[name] for one in rounds))]
            for name in rounds[0]}


def measure_page(folder):
    results = []
    with browser(folder / "browser") as tab:
        for nodes in (NODES, NODES // 100):
            page = folder / f"{nodes}.html"
            harness.graphsh(write_study(folder / "study.folded", nodes), "-e", f"render G {page}")
            results.append(time_page(tab, page))
    large, small = results
    print_table((f"{NODES:,} places", "ms", "ms at 1/100", "ratio", "elements", "at 1/100"),
                *((name, ms, small[name][0], ms / small[name][0], elements, small[name][1])
                  for name, (ms, elements) in large.items()))
    return all(ms <= MOST_MS for name, (ms, _) in large.items() if name != "open")


def run(folder):
    return all([measure_compaction(folder), measure_page(folder)])
