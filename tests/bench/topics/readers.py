"""Reading other tools' text, beside awk merely counting its distinct lines."""

import harness
from bench.measure import command_usage, medians, print_table, usage

FIXTURES = harness.ROOT / "tests/import/fixtures"
SEEDS = {name: FIXTURES / f"{name}.txt"
         for name in ("perf", "strace", "jstack", "eu-stack", "folded")}
SEEDS["gdb"] = harness.ROOT / "tests/data/gdb-breakpoints-one-request.txt"
SIZE = 100 << 20
MOST_OF_AWK, MOST_GROWTH, MOST_MEMORY_PER_BYTE = 6, 12, 0.5


def repeat(seed, path, size):
    content = seed.read_bytes()
    with path.open("wb") as file:
        for _ in range(size // len(content)):
            file.write(content)
    return path


def run(folder):
    rows, met = [], True
    for name, seed in SEEDS.items():
        large = repeat(seed, folder / "large.txt", SIZE)
        small = repeat(seed, folder / "small.txt", SIZE // 10)
        seconds, tenth, awk = medians(
            lambda: usage(large, "stats")[0], lambda: usage(small, "stats")[0],
            lambda: command_usage("mawk", "{ seen[$0]++ }", large)[0], repeats=3)
        memory = (usage(large, "stats")[1] - usage(small, "stats")[1]) / (SIZE * 0.9)
        rows.append((name, SIZE / 1e6 / seconds, seconds / awk, seconds / tenth, f"{memory:.2f}"))
        met &= (seconds / awk <= MOST_OF_AWK and seconds / tenth <= MOST_GROWTH and
                memory <= MOST_MEMORY_PER_BYTE)
    print_table(("format", "MB/s", "× awk", "10× the input", "memory a byte"), *rows)
    return met
