"""Seeded functions in assembly, which do what no compiler would: mix widths and signs, wrap around,
and overwrite parts of counters. Many never end, and those must have no bound."""

import random

# Each place, at 8, 16, 32 and 64 bits. The slots overlap.
REGISTERS = [("dil", "di", "edi", "rdi"), ("sil", "si", "esi", "rsi"), ("al", "ax", "eax", "rax"),
             ("cl", "cx", "ecx", "rcx"), ("bl", "bx", "ebx", "rbx")]
SLOTS = [tuple(f"{size} ptr [rsp+{offset}]" for size in ("byte", "word", "dword", "qword"))
         for offset in (0, 4, 16)]
CONDITIONS = "e ne ne ne l l le g ge b b be a ae s ns".split()
EDGES = 127, -128, 255, 0x7fff, 0x7ffffffe, 0x7fffffff, -0x80000000, -0x7ffffffe
ARGUMENTS = (0, 1, 2, 3, 5, 8, 13, 40, -1, -2, -9, 254, 2**31 - 1, 2**31, -2**31 + 1, 2**32 - 1,
             2**32 + 3, 2**63 - 1, -2**63, -2**63 + 2)


class Writer:
    def __init__(self, chance, name, callees):
        self.chance, self.name, self.callees, self.labels = chance, name, callees, 0
        self.usual_width = chance.choice((2, 2, 3))

    def label(self):
        self.labels += 1
        return f".L{self.name}_{self.labels}"

    def width(self):
        return self.usual_width if self.chance.random() < 0.85 else self.chance.randrange(4)

    def constant(self, width):
        fitting = [edge for edge in EDGES if abs(edge) < 256 << 8 * width or width > 1]
        return self.chance.choice(fitting) if self.chance.random() < 0.08 else \
            self.chance.choice((-4, -2, -1, 0, 0, 1, 1, 2, 3, 4, 7, 12))

    def register(self):
        return self.chance.choice(REGISTERS + REGISTERS[:2])

    def place(self):
        return self.chance.choice(SLOTS) if self.chance.random() < 0.15 else self.register()

    def source(self, width):
        return self.constant(width) if self.chance.random() < 0.5 else self.register()[width]

    def test(self, place, target):
        width = self.width()
        return [f"cmp {place[width]}, {self.source(width)}",
                f"j{self.chance.choice(CONDITIONS)} {target}"]

    def operation(self):
        pick, width = self.chance.choice, self.width()
        to, one, other, wide = self.place()[width], self.register(), self.register(), max(width, 2)
        return pick([
            f"mov {to}, {self.source(width)}", f"mov {one[width]}, {self.place()[width]}",
            f"{pick(['add', 'sub'])} {to}, {self.source(width)}",
            f"and {to}, {pick([1, 3, 5, 7, 12, 15, -2, -4, -8])}",
            f"{pick(['shl', 'shr', 'sar'])} {to}, {pick([1, 2, 3, (8 << width) - 1])}",
            f"{pick(['neg', 'not', 'inc', 'dec'])} {to}",
            f"lea {one[wide]}, [{other[3]}+{self.register()[3]}*{pick([1, 2, 4])}"
            f"+{self.constant(2)}]",
            f"imul {one[wide]}, {other[wide]}, {self.constant(2)}",
            pick([f"movsxd {one[3]}, {other[2]}", f"movzx {one[2]}, {other[0]}",
                  f"movsx {one[wide]}, {other[1]}", f"xchg {one[width]}, {other[width]}"]),
            f"cmp {one[wide]}, {self.source(wide)}; "
            f"cmov{pick(CONDITIONS)} {one[wide]}, {other[wide]}"])

    def loop(self, depth):
        pick, counter, width = self.chance.choice, self.place(), self.width()
        head, end = self.label(), self.label()
        start = [f"mov {counter[width]}, {self.source(width)}"] * pick((0, 1, 1))
        step = pick([f"inc {counter[width]}", f"dec {counter[width]}"] + 3 * [
            f"{pick(['add', 'sub'])} {counter[width]}, {pick([1, 1, 1, -1, 2, 3, 4])}"])
        body = self.block(depth + 1, pick((0, 0, 1, 2)))
        if self.chance.random() < 0.3:
            return [*start, f"{head}:", *self.test(counter, end), *body, step, f"jmp {head}",
                    f"{end}:"]
        test = self.test(counter, head)[pick((0, 0, 0, 1)):]
        return [*start, *self.test(counter, end) * pick((0, 1)), f"{head}:", *body, step, *test,
                f"{end}:"]

    def statement(self, depth):
        draw = self.chance.random()
        if draw < 0.25 and depth < 2:
            return self.loop(depth)
        if draw < 0.4 and depth < 3:
            end = self.label()
            return [*self.test(self.place(), end), *self.block(depth + 1, 2), f"{end}:"]
        if draw < 0.5:
            return self.test(self.register(), f".L{self.name}_end")
        if draw < 0.6 and self.callees:
            return [f"call {self.chance.choice(self.callees)}"]
        return [self.operation()]

    def block(self, depth, length):
        return [line for _ in range(length) for line in self.statement(depth)]

    def function(self):
        """It begins with nothing unknown, and ends with a loop or a call."""
        places = [place[3] for place in REGISTERS[2:] + SLOTS]
        start = [f"mov {place}, {self.chance.choice(['rdi', 'rsi', 0, 6])}" for place in places]
        last = [f"call {self.chance.choice(self.callees)}"] \
            if self.callees and self.chance.random() < 0.3 else self.loop(0)
        return [f".globl {self.name}", f".type {self.name}, @function", f"{self.name}:",
                ".cfi_startproc", "push rbx", "sub rsp, 32", *start,
                *self.block(0, self.chance.randint(0, 4)), *last, f".L{self.name}_end:",
                "add rsp, 32", "pop rbx", "ret", ".cfi_endproc",
                f".size {self.name}, .-{self.name}"]


# Callees whose bounds are in each reading of an argument, and in the difference of two.
COUNTERS = (("xor eax, eax", "eax", "edi"), ("nop", "edi", "esi"), ("xor eax, eax", "rax", "rsi"),
            ("nop", "rsi", "rdi"))
CALLEES = {f"count_{counter}_{end}":
           f"{start}; 1: cmp {counter}, {limit}; j{end} 2f; inc {counter}; jmp 1b; 2: ret"
           for end in ("ge", "ae") for start, counter, limit in COUNTERS}


def generate(seed, count):
    """The source, and the names of its functions."""
    chance, names = random.Random(seed), [f"random_{seed}_{index}" for index in range(count)]
    lines = [".intel_syntax noprefix", '.section .note.GNU-stack, "", @progbits', ".text"]
    for name, body in CALLEES.items():
        lines += [f"{name}: .cfi_startproc", body, ".cfi_endproc"]
    for name in names:
        lines += Writer(chance, name, list(CALLEES)).function()
    return "\n".join(lines) + "\n", names


def arguments_for(name, count):
    chance = random.Random(name)
    return [(chance.choice(ARGUMENTS), chance.choice(ARGUMENTS)) for _ in range(count)]
