"""Builds the C++ programs, and asks the collector and binutils about them."""

import re
from collections import defaultdict
from pathlib import Path

from harness import BUILD, run

TOOL = BUILD / "tests/tools/targets"
PROGRAMS = Path(__file__).parent / "programs"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")

SECRET = "(anonymous namespace)::Secret"
SHAPES = {"Shape", "Circle", "Badge", "Left", "Right", "Diamond", "kit::Box<char>",
          "kit::Box<long>", SECRET}
VIRTUAL = {"area", "draw", "self"}

# The compiler's words, and whether the base classes are in a library.
BUILDS = {
    "pie": ("g++ -O2", False),
    "unoptimised": ("g++ -O0", False),
    "fixed": ("g++ -O2 -fno-pie -no-pie -fcf-protection", False),
    "static": ("g++ -O2 -static", False),
    "packed": ("g++ -O2 -Wl,-z,pack-relative-relocs -static-libstdc++", False),
    "library": ("g++ -O2 -fPIC -fno-plt -rdynamic", True),
    "copied": ("g++ -O2 -fno-pie -no-pie", True),
    "clang": ("clang++ -O2", True),
}


def stripped(path):
    """A copy with the same name, in a folder of its own."""
    copy = path.parent / "stripped" / path.name
    copy.parent.mkdir(exist_ok=True)
    run("strip", path, "-o", copy)
    return copy


def build_base(folder, compiler="g++"):
    library = folder / "libbase.so"
    run(compiler, "-O2", "-shared", "-fPIC", "-Wl,-soname,libbase.so", PROGRAMS / "base.cpp",
        "-o", library)
    return library


def build_zoo(folder, words, with_library=False):
    """The modules, the program first."""
    words = words.split()
    base = build_base(folder, words[0]) if with_library else PROGRAMS / "base.cpp"
    run(*words, PROGRAMS / "zoo.cpp", base, "-Wl,-rpath,$ORIGIN", "-o", folder / "zoo")
    return [folder / "zoo"] + [base] * with_library


def ask(word, *arguments):
    """The rest of each of the tool's lines that begin with `word`."""
    return re.findall(rf"^{word} (.*)$", run(TOOL, *arguments).stdout, re.MULTILINE)


def place(module, address):
    return int(module), int(address, 16)


def watched(*arguments):
    """A set of (module, address)."""
    places = [place(*line.split()) for line in ask("watch", *arguments)]
    assert len(places) == len(set(places))
    return set(places)


def symbols(*modules):
    """From (module, address) to the set of demangled names there, without parameters."""
    names = defaultdict(set)
    for index, module in enumerate(modules):
        listing = run("nm", "--defined-only", "--demangle", module).stdout
        for address, name in re.findall(r"^(\w{16}) [TtWi] (.*)$", listing, re.MULTILINE):
            names[place(index, address)].add(re.sub(r"\([^()]*\)( const)?( \[.*\])?$", "", name))
    return names


def watched_names(*arguments, truth):
    """What is watched, as the unstripped modules `truth` name it. A thunk's is its method's."""
    names = symbols(*truth)
    return {name.split(" thunk to ")[-1] for at in watched(*arguments) for name in names[at]}


def scope(name):
    return name.rpartition("::")[0]


def is_virtual(name):
    return name.rpartition("::")[2] in VIRTUAL
