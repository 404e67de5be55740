"""Strips a program, and compares what Heddle infers of its functions with its symbols."""

import bisect
import re
import struct
from collections import Counter, defaultdict
from pathlib import Path

from harness import run
from symbols.places import LIBRARIES, sites

EVIDENCE = ("__func__", "table", "__FILE__", "neighbours")
SYMBOL = re.compile(r"^ *\d+: (\w+) +(\w+) (FUNC|OBJECT|FILE) +(\w+) +\w+ +(\w+) (\S*)", re.M)
RELOCATION = re.compile(r"^(\w+) +\w+ R_X86_64_(?:RELATIVE|64) +(\w+)", re.M)
INPUT_SECTION = re.compile(r"^ \.text\S*\s+0x(\w+) +0x(\w+) \S*\((\S+)\)$", re.M)


def stem(path):
    """The same for crypto/x.c, libcrypto-lib-x.o and x.c.o."""
    return re.split(r"[-_.]", re.sub(r"(\.(c|cc|cpp|cxx|o))+$", "", Path(path).name.lower()))


def same_file(source, truth):
    return stem(truth)[-len(stem(source)):] == stem(source)


def bare(name):
    """Without parameters, template arguments, ABI tags and the suffixes of clones."""
    name = re.sub(r"\[abi:\w+\]|\(anonymous namespace\)::|^::", "", name)
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    return re.split(r"[(.@]", name)[0].split(" ")[-1].strip("_")


class Truth:
    """Files come from the linker's map, or from DWARF, or else from the symbol table's own."""

    def __init__(self, program, link_map=None):
        self.program = program
        self.names, self.files, self.objects = defaultdict(set), defaultdict(set), {}
        rows = SYMBOL.findall(run("readelf", "-sW", program).stdout)
        mangled = "".join(f"{row[-1]}\n" for row in rows)
        plain = run("c++filt", "-p", input=mangled).stdout.splitlines()
        file = None
        for (address, size, kind, binding, section, symbol), name in zip(rows, plain, strict=True):
            if kind == "FILE":
                file = symbol if re.search(r"\.c(c|pp|xx)?$", symbol) else None
            elif kind == "OBJECT":
                self.objects[int(address, 16)] = int(size, 0)
            elif section != "UND" and int(size, 0) > 1 and ".cold" not in symbol:
                self.names[int(address, 16)].add(bare(name))
                if file and binding == "LOCAL" and not link_map:
                    self.files[int(address, 16)].add(file)
        if link_map:
            self._read_map(link_map)
        elif ".debug_line" in run("readelf", "-SW", program).stdout:
            self._read_dwarf()

    def _read_map(self, link_map):
        starts = sorted(self.names)
        for start, size, member in INPUT_SECTION.findall(link_map.read_text()):
            first, end = (bisect.bisect_left(starts, int(start, 16) + offset)
                          for offset in (0, int(size, 16)))
            for address in starts[first:end]:
                self.files[address].add(member)

    def _read_dwarf(self):
        listing = run("eu-addr2line", "-a", "-i", "-e", self.program,
                      input="".join(f"{address:#x}\n" for address in self.names),
                      status=None).stdout  # It is 1 if any address has no line.
        for address, lines in re.findall(r"^0x(\w+)\n((?:(?!0x).*\n)+)", listing, re.M):
            outermost = lines.splitlines()[-1].split(":")[0]
            if re.search(r"\.c(c|pp|xx)?$", outermost):
                self.files[int(address, 16)].add(outermost)


class Tables:
    """Reads a program's arrays by their symbols, which give the true start of each row."""

    def __init__(self, truth):
        self._truth, self._holders = truth, defaultdict(list)
        self._image, file = bytearray(), Path(truth.program).read_bytes()
        listing = run("readelf", "-lrW", truth.program).stdout
        for row in re.findall(r"LOAD +0x(\w+) 0x(\w+) \w+ 0x(\w+)", listing):
            offset, address, size = (int(field, 16) for field in row)
            self._image += bytes(address - len(self._image)) + file[offset:offset + size]
        for at, target in RELOCATION.findall(listing):
            struct.pack_into("Q", self._image, int(at, 16), int(target, 16))
        for start, size in truth.objects.items():
            if start + size <= len(self._image):
                words = struct.unpack_from(f"{size // 8}Q", self._image, start)
                for index, word in enumerate(words):
                    if word in truth.names:
                        self._holders[word].append((words, index))

    def _row(self, words, index):
        """The shortest that makes a column of functions."""
        for length in range(2, len(words) + 1):
            if len(words) % length == 0 and all(not word or word in self._truth.names
                                                for word in words[index % length::length]):
                return words[index - index % length:][:length]
        return ()

    def pairs(self, word, function):
        return any(self._image.startswith(word.encode() + b"\0", cell)
                   for holder in self._holders[function] for cell in self._row(*holder)
                   if cell < len(self._image))


def link_whole(archive, folder):
    """Makes a program of a static library, which is never run. Returns it and its map."""
    program, link_map = folder / archive, folder / f"{archive}.map"
    run("gcc", "-o", program, "-Wl,--whole-archive", LIBRARIES / f"lib{archive}.a",
        f"-Wl,--no-whole-archive,--unresolved-symbols=ignore-all,-z,muldefs,-Map={link_map}",
        "-lstdc++", "-lm")
    return program, link_map


def infer(truth, folder):
    """What Heddle makes of each function of a stripped copy, by address."""
    stripped = folder / f"{truth.program.name}.stripped"
    run("strip", "--strip-all", "-o", stripped, truth.program)
    found = sites([stripped], [address + 1 for address in truth.names])
    return {address: found[address + 1]["function"] for address in truth.names}


def judge(truth, functions):
    """Counts by kind of evidence, and the mistakes."""
    counts, mistakes, tables = Counter(), [], Tables(truth)

    def count(kind, is_right, *details):
        counts[kind] += 1
        counts[kind, "wrong"] += not is_right
        if not is_right:
            mistakes.append((kind, *details))

    for address, function in functions.items():
        names, source = truth.names[address], function["source"]
        counts["nameless"] += source not in ("symbol", "merged")
        counts["hint"] += function["hint"] is not None
        if source == "__func__":
            count(source, bare(function["name"]) in names, function["name"], names)
        if source == "table":
            word = function["name"].split('"')[1]
            count(source, tables.pairs(word, address), word, names)
        if function["file"] and truth.files.get(address):
            count(function["file_by"],
                  any(same_file(function["file"], file) for file in truth.files[address]),
                  function["file"], truth.files[address], names)
    return counts, mistakes
