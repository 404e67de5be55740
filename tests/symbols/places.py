"""Asks the collector's ELF reader about a file, and asks binutils the same."""

import json
import re
from pathlib import Path

from harness import BUILD, run

TOOL = BUILD / "tests/tools/places"
PROGRAMS = Path(__file__).parent / "programs"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
LIBC = LIBRARIES / "libc.so.6"
LOADER = LIBRARIES / "ld-linux-x86-64.so.2"


def describe(path):
    return json.loads(run(TOOL, path, "--rules").stdout)


def places(path, addresses, interrupted=True, flags=()):
    """The names at each address."""
    lines = "".join(f"{'!' * interrupted}{address:x}\n" for address in addresses)
    output = run(TOOL, path, *flags, input=lines).stdout
    found = json.loads(f"[{','.join(output.splitlines()[1:])}]")
    assert len(found) == len(addresses)
    return found


def rules(path, addresses, interrupted=True):
    return places(path, addresses, interrupted, ["--rules"])


def symbols(path, *flags):
    """(name, address, size) of each code symbol; the size is 0 where it has none."""
    listing = run("nm", "--defined-only", "--print-size", *flags, path).stdout
    return [(name, int(address, 16), int(size or "0", 16)) for address, size, name
            in re.findall(r"^(\w{16}) (?:(\w{16}) )?[TtW] ([^@\n]+)", listing, re.MULTILINE)]


def addresses(path, *flags):
    return {name: address for name, address, _ in symbols(path, *flags)}


def debug_file(path):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]
    return f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def sites(modules, return_addresses):
    """What naming makes of these sites of the first module, in a process that has them all."""
    lines = "".join(f"{address:x}\n" for address in return_addresses)
    output = run(BUILD / "tests/tools/sites", *modules, input=lines).stdout
    return dict(zip(return_addresses, map(json.loads, output.splitlines()), strict=True))
