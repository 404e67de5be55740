"""usage: made_up.py FOLDER

Writes a tiny program with each version of Go's tables, for tests that have only one Go, and for
fuzzing. In each, main.outer has a frame of 24 bytes from its byte 4 on. Its bytes 8 to 15 are line
30 of main.inner, in b.go, which is inlined at line 10 of a.go."""

import struct
import sys
from pathlib import Path

MAGICS = {"1.16": 0xfffffffa, "1.18": 0xfffffff0, "1.20": 0xfffffff1}
BASE, OUTER, OUTER_BYTES = 0x400000, 0x400100, 32
CALLS, HEADER, MODULE_DATA = BASE + 0x140, BASE + 0x180, BASE + 0x400
NAMES, FILES = b"\0main.outer\0main.inner\0", b"a.go\0b.go\0"


def values(*runs):
    """Each run is a value, and the number of bytes for which it holds."""
    table, last = b"", -1
    for value, length in runs:
        change, last = value - last, value
        table += bytes([2 * change if change >= 0 else -2 * change - 1, length])
    return table + b"\0"


def functions(version, sizes, files, lines, calls):
    word, first, none, funcdata = (("Q", OUTER, 0, CALLS) if version == "1.16"
                                   else ("I", 0, 0xffffffff, 0))
    entries = struct.pack(f"<4{word}", first, 4 * struct.calcsize(word), first + OUTER_BYTES, 0)
    record = struct.pack(f"<{word}8I", first, NAMES.index(b"main.outer"), 0, 0, sizes, files, lines,
                         3, 0)
    record += struct.pack("<I", 9) * (version == "1.20") + struct.pack("<4B3I", 0, 0, 0, 4, 0, 0,
                                                                       calls)
    return entries + record + struct.pack(f"<4{word}", none, none, none, funcdata)


def program(version):
    runs = [values((0, 4), (24, 28)), values((0, 8), (1, 8), (0, 16)),
            values((10, 8), (30, 8), (11, 16)), values((-1, 8), (0, 8), (-1, 16))]
    offsets = [1 + sum(map(len, runs[:index])) for index in range(len(runs))]
    tables = [NAMES, struct.pack("<2I", 0, 5), FILES, b"\0" + b"".join(runs),
              functions(version, *offsets)]
    parts = {HEADER: struct.pack("<I4BQ", MAGICS[version], 0, 0, 1, 8, 1),
             BASE + 0xc0: b"\xff Go buildinf:"}
    words, at = [HEADER], HEADER + 72
    for table in tables:
        parts[at] = table
        words += at, len(table), len(table)
        at += len(table) + -len(table) % 8
    words += words[-3], 2, 2, 0, OUTER, OUTER + OUTER_BYTES, OUTER, OUTER + OUTER_BYTES
    words += [0] * (16 if version == "1.20" else 14) + [CALLS] + [0] * 16
    parts[MODULE_DATA] = struct.pack(f"<{len(words)}Q", *words)
    inner = NAMES.index(b"main.inner")
    parts[CALLS] = (struct.pack("<4i", 0, inner, 4, 29) if version == "1.20"
                    else struct.pack("<2h4i", -1, 0, 0, 10, inner, 4))
    size = MODULE_DATA - BASE + len(parts[MODULE_DATA])
    parts[BASE] = (b"\x7fELF\2\1\1".ljust(16, b"\0")
                   + struct.pack("<2HI3QI6H", 2, 62, 1, OUTER, 64, 0, 0, 64, 56, 1, 0, 0, 0)
                   + struct.pack("<2I6Q", 1, 7, 0, BASE, BASE, size, size, 4096))
    image = bytearray(size)
    for address, part in parts.items():
        image[address - BASE:address - BASE + len(part)] = part
    return bytes(image)


if __name__ == "__main__":
    for name in MAGICS:
        (Path(sys.argv[1]) / f"go-{name}").write_bytes(program(name))
