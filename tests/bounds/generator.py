"""Seeded C programs with random nests of counted loops, branches and calls, and no undefined
behaviour. A function either takes locks, or calls nothing of libc."""

import random
from dataclasses import dataclass

TYPES = "int", "int", "long", "unsigned", "unsigned long"
MOST_LEVELS = 3
CELLS = 4096
HEAD = f"""#include "subject.h"
__attribute__((weak)) int cells[{CELLS}], other_cells[{CELLS}];
"""


def is_signed(kind):
    return not kind.startswith("unsigned")


@dataclass
class Function:
    name: str
    kind: str  # the type of both arguments, and of its counters
    takes_locks: bool
    levels: int = 0  # how deeply loops are nested in it and beneath it
    loops: int = 0


class Writer:
    """Writes the body of one function."""

    def __init__(self, chance, function, callees):
        self.chance, self.function, self.callees = chance, function, callees

    def limit(self, counters):
        """An expression that is never negative if its type is unsigned."""
        pick, number = self.chance.choice, self.chance.randint
        one = pick("ab")
        forms = [one] * 5 + [f"{number(1, 24)}", f"{number(1, 24)}", f"{one} + {number(1, 5)}",
                             f"2 * {one}", "a + b", f"{one} / 2", f"({one} & 15)",
                             f"({one} < 9 ? {one} : 9)"]
        if is_signed(self.function.kind):
            forms.append(f"{one} - {number(1, 4)}")
        return pick(forms + counters[-1:] * 2)

    def work(self):
        return "LOCK();" if self.function.takes_locks else self.chance.choice(
            ["sink++;", "sink = sink * 3 + 1;", "sink ^= (unsigned)a;"])

    def condition(self, counters):
        name = self.chance.choice(["a", "b", *counters])
        return self.chance.choice(
            ["noise++ & 1", "noise++ % 3", f"{name} & 1", f"{name} > {self.chance.randint(1, 9)}"])

    def loop(self, counters, levels):
        kind, i, limit = self.function.kind, f"i{self.function.loops}", self.limit(counters)
        self.function.loops += 1
        self.function.levels = max(self.function.levels, levels + 1)
        up = f"for ({kind} {i} = 0; {i} < {limit}; {i}++)"
        if not self.function.takes_locks and self.chance.random() < 0.25:  # it can be vectorised
            return f"{up} cells[{i}] += other_cells[{i}] ^ 5;"
        start = self.chance.choice(["1", "2", "a", *counters])
        heads = [up] * 4 + [
            f"for ({kind} {i} = {start}; {i} < {limit}; {i}++)",
            f"for ({kind} {i} = 1; {i} <= {limit}; {i}++)",
            f"for ({kind} {i} = 0; {i} < {limit}; {i} += {self.chance.randint(2, 4)})",
            f"for ({kind} {i} = {limit}; {i} > 0; {i}--)",
            f"for ({kind} {i} = {limit}; {i}-- > 0;)",
            f"for ({kind} {i} = {limit}; {i} >= 0; {i}--)" if is_signed(kind)
            else f"for ({kind} {i} = 0; {i} != {limit}; {i}++)",
            None]
        head = self.chance.choice(heads)
        body = self.block([*counters, i], levels + 1)
        if self.chance.random() < 0.15:
            body = f"if (noise++ % 7 == 6) {self.chance.choice(['break', 'continue'])}; {body}"
        if head:
            return f"{head} {{ {body} }}"
        return f"{{ {kind} {i} = 0; do {{ {body} }} while (++{i} < {limit}); }}"

    def call(self, counters, levels):
        function = self.function
        callees = [callee for callee in self.callees
                   if callee.levels + levels <= MOST_LEVELS
                   and callee.takes_locks == function.takes_locks
                   and (is_signed(callee.kind) or not is_signed(function.kind))]
        if not callees:
            return self.work()
        callee = self.chance.choice(callees)
        function.levels = max(function.levels, levels + callee.levels)
        return f"{callee.name}({self.limit(counters)}, {self.limit(counters)});"

    def statement(self, counters, levels, may_branch):
        draw = self.chance.random()
        if draw < 0.55 - 0.15 * levels and levels < MOST_LEVELS:
            return self.loop(counters, levels)
        if draw < 0.65 and may_branch:
            one, other = (self.statement(counters, levels, False) for _ in range(2))
            otherwise = f" else {{ {other} }}"
            return f"if ({self.condition(counters)}) {{ {one} }}{otherwise}"
        return self.call(counters, levels) if draw < 0.82 else self.work()

    def block(self, counters, levels):
        return "\n".join(self.statement(counters, levels, True)
                         for _ in range(self.chance.randint(1, 2)))


def generate(seed, count, prefix):
    """The source, and its Functions, whose names begin with `prefix`."""
    chance, functions, parts = random.Random(seed), [], [HEAD]
    for index in range(count):
        function = Function(f"{prefix}_{index}", chance.choice(TYPES), index % 2 == 0)
        body = Writer(chance, function, functions).block([], 0)
        parts.append(f"SUBJECT void {function.name}({function.kind} a, {function.kind} b)\n"
                     f"{{\n{body}\n}}\n")
        functions.append(function)
    return "".join(parts), functions


def arguments_for(function, seed):
    """Pairs that meet the edges of loops, and are large enough for their vectorised parts."""
    chance, most = random.Random(seed), (70, 70, 19, 6)[function.levels]
    least = -3 if is_signed(function.kind) else 0
    return [(0, 0), (1, 1), (least, 2), (2, least), (most, most - 1),
            (chance.randint(least, most), chance.randint(least, most))]
