"""Reads a scan as doc/trace-format.md describes it, and shares nothing with Heddle's own reader."""

import sys
from pathlib import Path
from types import SimpleNamespace

import zstandard

from tests.trace.second_reader import Fields

HEADER = b"\x89HEDSCN\n\x01"
DIRECT, CHOSEN, VIRTUAL, POINTER, UNKNOWN = range(5)


def unpack(path):
    data = path.read_bytes()
    assert data.startswith(HEADER)
    return zstandard.decompress(data[len(HEADER):])


def read(path):
    fields = Fields(unpack(path))

    def rows(layout):
        return [fields.read(layout) for _ in range(fields.number())]

    scan = SimpleNamespace(modules=rows("sssn"), boundaries=rows("snn"), notes=rows("s"))
    count, scan.main = fields.read("no")
    sets = [[target for target, in rows("n")] for _ in range(fields.number())]
    scan.functions = []
    for _ in range(count):
        module, address, name, flags, boundary = fields.read("nnsno")
        fields.span()
        calls, at = [], 0
        for step, size, kind, is_tail, targets, called, passed, _ in rows("nnnnnoos"):
            at += step
            calls.append(SimpleNamespace(last_byte=at + size - 1, kind=kind, is_tail=is_tail,
                                         targets=sets[targets], boundary=called, passed=passed))
        scan.functions.append(SimpleNamespace(module=module, address=address, name=name,
                                              flags=flags, boundary=boundary, calls=calls))
    assert not fields
    return scan


if __name__ == "__main__":
    sys.stdout.buffer.write(unpack(Path(sys.argv[1])))
