"""Holds bounds against what the calls of a program with programs/driver.c really did."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import harness
from bounds import assembly, generator
from scan import scanning

PROGRAMS = Path(__file__).parent / "programs"
MOST_ASSEMBLY_STEPS = 3000
BUILDS = [(compiler, f"-O{level}") for compiler in ("gcc", "clang") for level in range(4)]


def compile_object(source, output, compiler, *flags):
    harness.run(compiler, *flags, "-w", "-c", f"-I{PROGRAMS}", source, "-o", output)
    return output


def link_and_scan(program, *objects, scan=scanning.scan):
    harness.run("gcc", "-O1", "-pthread", PROGRAMS / "driver.c", *objects, "-o", program)
    return scan(program, program.parent)


def find_bounds(scanned, metric, names):
    output = harness.graphsh(scanned, "--json",
                             input="".join(f"bound {metric} {name}\n" for name in names)).stdout
    return dict(zip(names, map(json.loads, output.splitlines()), strict=True))


def as_read(value, meaning):
    bits = int(re.search(r"(\d+)-bit", meaning)[1])
    value %= 1 << bits
    return value - (1 << bits) if "a signed" in meaning and value >> bits - 1 else value


def evaluate(bound, arguments):
    """Each argument is read as the bound says. None where it says that it does not hold."""
    text, values = bound["formula"], {}
    for index, variable in enumerate(sorted(bound["arguments"], key=lambda v: -len(v["name"]))):
        read = {f"arg{position}": as_read(value, variable["meaning"])
                for position, value in enumerate(arguments, 1)}
        values[f"v{index}"] = max(0, eval(re.sub(r"u?int\d+", "", variable["name"]), read))
        text = text.replace(variable["name"], f"v{index}")
    if bound["condition"] and max(values.values()) > int(bound["condition"].split()[-1]):
        return None
    return eval(text, values)


def call_lines(program, calls):
    """`calls` has a function's name with its two arguments."""
    symbols = re.findall(r"^(\w+) T ([\w:]+)", harness.run("nm", "-C", program).stdout, re.M)
    addresses = {name: int(address, 16) for address, name in symbols}
    return "".join(f"{addresses[name]} {first} {second}\n" for name, (first, second) in calls)


def count_steps(program, calls):
    return [int(line) for line in
            harness.run(program, "steps", input=call_lines(program, calls)).stdout.split()]


def count_locks(program, calls):
    trace, counts = program.with_suffix(".heddle"), [0]
    harness.record(trace, program, "locks", input=call_lines(program, calls))
    assert harness.info(trace)["lost"] == 0
    for call in harness.calls(trace):
        if call["role"] == "sem_post":
            counts.append(0)
        counts[-1] += call["role"] == "lock"
    return counts[:-1]


MEASURES = (True, "locks", count_locks), (False, "instructions", count_steps)


@dataclass
class Score:
    loops: int = 0
    resolved: int = 0
    functions: int = 0
    proved: int = 0
    calls: int = 0  # that were held to a proved bound
    excesses: list = field(default_factory=list)

    def __add__(self, other):
        return Score(*(mine + theirs for mine, theirs
                       in zip(vars(self).values(), vars(other).values())))


def count_unresolved(function, bound):
    """Each compiled copy of a loop counts, and irreducible code counts as all of them."""
    places = [unknown["place"] for unknown in bound["unknowns"]]
    kinds = [unknown["kind"] for unknown in bound["unknowns"]]
    if f"::{function.name}" in places or "any of them" in places:
        return function.loops
    return min(function.loops, sum(kind == "loop" and place.startswith(f"::{function.name}+")
                                   for kind, place in zip(kinds, places)))


def judge(program, bounds, arguments, measure):
    """`bounds` and `arguments` are by name. Only the proved ones are called."""
    calls = [(name, pair) for name in bounds if bounds[name]["proved"] for pair in arguments[name]]
    score = Score(functions=len(bounds), proved=sum(bound["proved"] for bound in bounds.values()))
    for (name, pair), measured in zip(calls, measure(program, calls), strict=True):
        most = evaluate(bounds[name], pair)
        score.calls += most is not None
        if most is not None and measured > most + 1e-9:
            score.excesses.append(f"{name}{pair} took {measured}, above {bounds[name]['formula']}")
    return score


def judge_seed(folder, seed, count):
    """A Score for each of BUILDS, which each get `count` functions of their own."""
    program, functions, objects = folder / f"seed-{seed}", {}, []
    for index, build in enumerate(BUILDS):
        prefix = f"{build[0]}_{build[1][1:]}_seed{seed}"
        source, functions[build] = generator.generate(seed * len(BUILDS) + index, count, prefix)
        (folder / f"{prefix}.c").write_text(source)
        objects.append(compile_object(folder / f"{prefix}.c", folder / f"{prefix}.o", *build))
    scanned, scores = link_and_scan(program, *objects), dict.fromkeys(BUILDS, Score())
    for takes_locks, metric, measure in MEASURES:
        chosen = {build: [one for one in functions[build] if one.takes_locks == takes_locks]
                  for build in BUILDS}
        bounds = find_bounds(scanned, metric,
                             [one.name for some in chosen.values() for one in some])
        for build, some in chosen.items():
            scores[build] += judge(program, {one.name: bounds[one.name] for one in some},
                                   {one.name: generator.arguments_for(one, seed) for one in some},
                                   measure)
            for one in some:
                unresolved = count_unresolved(one, bounds[one.name])
                scores[build] += Score(one.loops, one.loops - unresolved)
    return scores


def judge_assembly(folder, seed, count):
    """Only calls with a small bound are made, since stepping is slow."""
    source, names = assembly.generate(seed, count)
    program = folder / f"assembly-{seed}"
    program.with_suffix(".s").write_text(source)
    scanned = link_and_scan(program, program.with_suffix(".s"), scan=scanning.scan_alone)
    bounds = find_bounds(scanned, "instructions", names)
    arguments = {name: [pair for pair in assembly.arguments_for(name, 8)
                        if 0 < (evaluate(bound, pair) or 0) < MOST_ASSEMBLY_STEPS]
                 for name, bound in bounds.items() if bound["proved"]}
    return judge(program, bounds, arguments, count_steps)
