"""Names of code, held against nm and against symbols whose meaning is known."""

import collections
import re

import pytest

from harness import graphsh, record, run
from symbols.places import LIBC, LIBRARIES, PROGRAMS, addresses, debug_file, places, sites, symbols

SHOWN = {
    "plain": "::plain",
    "work.isra.0": "::work",
    "work.part.1.constprop.0": "::work",
    "work.lto_priv.0": "::work",
    "main.partition": "main.partition",
    "net/http.(*conn).serve": "net/http.(*conn).serve",
    "runtime.goexit.abi0": "runtime.goexit",
    "main.(*List[go.shape.struct { a []int }]).Push.func1": "main.(*List[...]).Push.func1",
    "slices.Sort[go.shape.func(int) bool]": "slices.Sort[...]",
    "_Znot_mangled": "::_Znot_mangled",
    "_Z4freei": "::free",
    "_ZNK3Log5writeEPKc.cold": "Log::write",
    "_ZN3LogD2Ev": "Log::~Log",
    "_ZN3LogclEi": "Log::operator()",
    "_ZN3LogltERKS_": "Log::operator<",
    "_ZN3LogcvPFviEEv": "Log::operator void (*)(int)",
    "_Znwm": "::operator new",
    "_ZlsIN2ns1AEEvR1ST_": "::operator<< <ns::A>",
    "_ZN3Log4nameB5cxx11Ev": "Log::name",
    "_Z3maxIN2ns1AEET_S2_S2_": "::max<ns::A>",
    "_ZN4PoolIFviEE3getIlEEPT_v": "Pool<void (int)>::get<long>",
    "_ZN12_GLOBAL__N_14idleEv": "(anonymous namespace)::idle",
    "_ZZNK3Log5flushEiENKUlvE_clEv": "Log::flush::{lambda()#1}::operator()",
    "_ZZ3runIiEvT_ENKUlvE_clEv": "run<int>::{lambda()#1}::operator()",
    "_ZThn8_N3Log5writeEPKc": "non-virtual thunk to Log::write",
    "_ZN3std2rt10lang_start17h0123456789abcdefE.llvm.42": "std::rt::lang_start",
    "_ZN36_$LT$a..cold..B$u20$as$u20$c..Go$GT$2go17h0123456789abcdefE":
        "<a::cold::B as c::Go>::go",
    "_RNvNtCs1234_7mycrate3net5serve": "mycrate::net::serve",
    "_ZN3Log4nameB5cxx11IiEEvv": "Log::name<int>",
    "_ZN" + "4deep" * 300 + "Ev": "::".join(["deep"] * 300),
}


def assemble(folder, *sources):
    paths = [folder / f"{number}.s" for number in range(len(sources))]
    for path, source in zip(paths, sources):
        path.write_text(source)
    run("gcc", "-shared", "-nostdlib", "-Wl,-z,noexecstack", *paths, "-o", folder / "libtest.so")
    return folder / "libtest.so"


def function(name, body="nop"):
    return f'.type "{name}", @function\n"{name}": {body}\n.size "{name}", . - "{name}"\n'


def names(path, where):
    return [place["name"] for place in places(path, where)]


def test_symbols_are_shown_as_bare_scoped_names(tmp_path):
    library = assemble(tmp_path, "".join(map(function, SHOWN)))
    where = addresses(library)
    assert dict(zip(SHOWN, names(library, [where[symbol] for symbol in SHOWN]))) == SHOWN


def test_symbol_names_only_what_its_size_covers(tmp_path):
    outer = function("outer", "nop\n" + function("inner") + "nop")
    library = assemble(tmp_path, outer + "unsized: .cfi_startproc\nnop\nnop\n.cfi_endproc\n")
    start = addresses(library)["outer"]
    assert names(library, range(start, start + 5)) == [
        "::outer", "::inner", "::outer"] + [f"libtest::fn_{start + 3:x}"] * 2


def test_cold_code_belongs_to_the_function_of_its_own_source_file(tmp_path):
    pair = function("work") + function("work.cold")
    library = assemble(tmp_path, '.file "a.c"\n' + pair, '.file "b.c"\n' + pair,
                       '.file "c.c"\n.globl work\n' + pair)
    starts = [address for name, address, _ in symbols(library) if name == "work"]
    assert len(starts) == 3
    found = places(library, [start + 1 for start in starts])
    assert [place["function_start"] for place in found] == starts


def test_stripped_function_is_named_after_its_unwind_entry(program, tmp_path):
    built = program(PROGRAMS / "frames.c")
    run("strip", built, "-o", tmp_path / "server")
    where = addresses(built)
    assert names(tmp_path / "server", [where["in_realigned"]]) == [
        f"server::fn_{where['realigned']:x}"]


@pytest.mark.parametrize("use", ["lea after(%rip), %rax", "mov after(%rip), %rax",
                                 "movq after(%rip), %xmm0", "vmovdqa after(%rip), %xmm0"])
def test_pointers_that_follow_a_virtual_table_are_no_methods(use, tmp_path):
    def unwindable(name, body):
        return function(name, f".cfi_startproc\n{body}\nret\n.cfi_endproc")

    library = assemble(tmp_path, unwindable("method", use) + unwindable("plain", "nop") + """
        .section .data.rel.ro
        name: .asciz "4Task"
        .balign 16
        type: .quad _ZTVN10__cxxabiv117__class_type_infoE + 16, name
        .quad 0, type, method
        after: .quad plain\n""")
    where = addresses(library)
    run("strip", library)
    found = sites([library], [where["method"] + 1, where["plain"] + 1])
    assert [site["function"]["name"] for site in found.values()] == [
        "Task::vfn_0", f"libtest::fn_{where['plain']:x}"]


def test_public_name_wins_among_aliases():
    public = "recv read open malloc free fopen fork pthread_mutex_lock __libc_start_main".split()
    where = addresses(LIBC, "--dynamic")
    assert names(LIBC, [where[name] for name in public]) == [f"::{name}" for name in public]


def test_a_name_that_may_be_another_functions_is_marked(program, trace):
    record(trace, program(PROGRAMS / "merged.cpp"))
    tree = graphsh(trace, "-e", "put pthread_mutex_lock L; backN 1 L G; tree L").stdout
    assert re.findall(r"^(\S+)'\S+(.*)", tree, re.MULTILINE) == [
        ("Udp::read", " [merged]"), ("Alone::Alone", ""), ("::put", " [merged]")]


def test_every_function_in_the_debug_file_of_libc_gets_one_of_its_names():
    aliases = collections.defaultdict(set)
    for name, address, size in symbols(debug_file(LIBC)):
        if size and ".cold" not in name:
            aliases[address + size - 1].add("::" + name.split(".")[0])
    assert {"::start_thread"} in aliases.values()
    for known, name in zip(aliases.values(), names(LIBC, list(aliases)), strict=True):
        assert name in known


@pytest.mark.parametrize("library", ["libstdc++.so.6", "libomniORB4.so"])
def test_cplusplus_names_are_what_nm_has_before_the_parameters(library):
    aliases = collections.defaultdict(list)
    for name, address, size in symbols(LIBRARIES / library, "--dynamic", "--demangle"):
        if size and name.startswith("_Z"):  # nm gives up on some `requires` clauses.
            name = run("c++filt", "--no-params", "--no-verbose", name).stdout.strip()
        if size:
            aliases[address].append(re.sub(r"\[abi:\w+\]", "", name) + "(")
    assert len(aliases) > 1000
    found = names(LIBRARIES / library, list(aliases))
    for known, name in zip(aliases.values(), found, strict=True):
        assert any(name.removeprefix("::") + "(" in alias for alias in known), (name, known)
