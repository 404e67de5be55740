"""A function has one name, whichever tool has spelled its symbol."""

import re
import string

import pytest

from harness import BUILD, run
from servers import ICE_LIBRARY
from symbols.places import LIBRARIES, PROGRAMS, places, symbols
from symbols.test_names import function
from tests.graphsh.inputs import outline, spell_trace

SPELLINGS = {
    "ns::constant<(char)97>": ["_ZN2ns8constantILc97EEEiv", "_ZN2ns8constantITnDaLc97EEEiv"],
    "Log::name": ["_ZNK3Log4nameB5cxx11Ev", "Log::name[abi:cxx11]() const", "Log::name[abi:cxx11]",
                  "Log::name() const [clone .isra.0] [clone .cold]", "Log::name()@@LOG_1"],
    "Log::name@plt": ["_ZN3Log4nameEv@plt", "Log::name()@plt"],
    "Log::flush::{lambda()#1}::operator()": [
        "_ZZNK3Log5flushEiENKUlvE_clEv", "Log::flush(int) const::{lambda()#1}::operator()() const",
        "Log::flush(int) const::{lambda()#1}::operator()"],
    "ns::handler<int>": ["void (*ns::handler<int>(int))(long)"],
    "ns::put<A<int> const*, unsigned long, f::{lambda(short const&)}>": [
        "ns::put<const A<int>*, long unsigned int, f(int)::<lambda(const short int&)> >"],
    "std::ostream::flush": [
        "_ZNSo5flushEv", "std::basic_ostream<char, std::char_traits<char> >::flush()"],
    "<shop::Basket as core::clone::Clone>::clone": [
        "_$LT$shop..Basket$u20$as$u20$core..clone..Clone$GT$::clone::h0123456789abcdef",
        "_$LT$shop..Basket$u20$as$u20$core..clone..Clone$GT$::clone",
        "<shop::Basket as core::clone::Clone>::clone::h0123456789abcdef",
        "<shop[1f2e3d4c5b6a7988]::Basket as core[f2e3d4c5b6a7988]::clone::Clone>::clone"],
    "shop::sum::<[u8; 4]>": ["shop::sum::<[u8; 4: usize]>", "shop::sum::<[u8: 4]>"],
    "shop::größe": ["_ZN4shop13gr$uf6$$udf$e17h0123456789abcdefE"],
    "::nl_send": ["nl_send@libnl_3", "nl_send.part.0"],
}
KEPT = ["main.(*Server).Serve", "net/http.(*conn).serve", "shop.A$C$D.run", "::user@host",
        "::work (server.py:12)", "Log::operator char const*", "Log::operator void (*)(int)"]


def names(texts, *flags):
    lines = "".join(f"{text}\n" for text in texts)
    return run(BUILD / "tests/tools/function_names", *flags, input=lines).stdout.splitlines()


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_name(name):
    assert set(names(SPELLINGS[name])) == {name}


def test_names_that_only_look_like_cplusplus_or_rust_are_kept():
    assert names(name.removeprefix("::") for name in KEPT) == KEPT


def test_llvms_spellings_give_the_name_of_the_symbol():
    printed = {
        "_Z1fI1AIS0_IiEEEvv": "void f<A<A<int>>>()",
        "_ZZ1fiENKUlPFviEE0_clES0_":
            "f(int)::'lambda0'(void (*)(int))::operator()(void (*)(int)) const",
        "_ZN1AltIiEEbT_": "bool A::operator<<int>(int)",
        "_ZN1AlsIiEEbT_": "bool A::operator<<<int>(int)",
        "_ZN1ArsEi.isra.0": "A::operator>>(int) (.isra.0)",
        "_RINvCs1234_1a1fINtB2_1BhEE": "a::f::<a::B<u8>>",
    }
    assert names(printed.values(), "--llvm") == names(printed)


def test_names_in_a_trace_are_respelled_to_match_imported_ones(trace):
    spell_trace(trace, "0 1 whole write 0 main.main@1 shop::gr$uf6$$udf$e@1")
    assert outline(trace) == ["main.main", "  shop::größe", "    ::write"]


def doubling(depth):
    """P<P<int, int>, P<int, int> > and so on, mangled as a symbol's second substitution."""
    digits = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:depth]
    return "1PI" + "S0_I" * depth + "iiE" + "".join(f"S{digit}_E" for digit in digits)


@pytest.mark.parametrize("symbol", [
    f"_Z1fI{doubling(35)}Evv",
    f"_ZZ1fIJiEEvDp{doubling(35)}E1g",
    "_ZN1Acv" + "T_I" * 40 + "i" + "E" * 40 + "Ev"], ids=["arguments", "pack", "conversion"])
def test_a_symbol_that_would_take_hours_to_demangle_stays_mangled(symbol):
    assert names([symbol]) == ["::" + symbol]


def rust_doubling(first, depth):
    """A function whose arguments are the type `first`, a pair of that, and so on."""
    digits = string.digits + string.ascii_letters
    text, previous = "INvC1a1f" + first, len("INvC1a1f")
    for _ in range(depth):
        place = "".join(digits[(previous - 1) // 62**power % 62] for power in (2, 1, 0))
        text, previous = f"{text}TB{place}_B{place}_E", len(text)
    return f"_R{text}E"


@pytest.mark.parametrize("symbol", [
    "_RNvMINvC1a1fFGzzzzzzzzzz_EuEh1f", "_RNvMINvC1a1fDGzzzzzzzzzz_EL_Eh1f",
    "_RNvC1a1fINvC1a1fFGzzzzzzzzzz_EuE",
    rust_doubling("MINvC1a1f" + "FGZ_Eu" * 5000 + "Eh", 30),
], ids=["function", "dyn", "instantiating crate", "short binders"])
def test_a_rust_symbol_with_endless_unprinted_lifetimes_stays_mangled(symbol):
    assert names([symbol]) == ["::" + symbol]


def test_a_rust_hash_or_name_that_looks_like_a_binder_is_demangled():
    assert names(["_RNvCs1FGzzzzzzzz_4shop10DGram_sendB1_", "_RNvMINvC1a1fFG0_EuENtC1a1S1g"]) == [
        "shop::DGram_send", "<a::S>::g"]


def printed_by_tools(mangled, folder):
    """eu-nm prints as eu-stack does, and `c++filt -p` as perf does."""
    (folder / "all.s").write_text("".join(map(function, mangled)))
    run("gcc", "-c", folder / "all.s", "-o", folder / "all.o")
    listing = run("eu-nm", "--format=bsd", "--numeric-sort", "--demangle", folder / "all.o").stdout
    yield re.findall(r"^\w{16} t (.+)", listing, re.MULTILINE)
    for flags in [], ["--no-params"], ["--no-params", "--no-verbose"]:
        yield run("c++filt", *flags, input="\n".join(mangled)).stdout.splitlines()
    listing = run("gdb", "-batch", "-ex", "maint print msymbols", folder / "all.o").stdout
    known = dict(re.findall(r" (\S+) section \.text  (.+)", listing))
    yield [known.get(symbol, symbol) for symbol in mangled]


def assert_one_name_each(path, folder, *flags):
    mangled = sorted({name for name, _, _ in symbols(path, *flags) if name[:2] in ("_Z", "_R")})
    wanted = names(mangled)
    assert len(wanted) > 30 and not [name for name in wanted if name.startswith(("::_Z", "::_R"))]
    for texts in printed_by_tools(mangled, folder):
        assert names(texts) == wanted
    assert names(name.removeprefix("::") for name in wanted) == wanted


@pytest.mark.parametrize("library", ["libstdc++.so.6", "libomniORB4.so", f"{ICE_LIBRARY}.so"])
def test_tools_agree_on_every_function_of_a_library(library, tmp_path):
    assert_one_name_each(LIBRARIES / library, tmp_path, "--dynamic")


@pytest.mark.parametrize("command", [
    ["g++", "-std=c++17", "-w", PROGRAMS / "spellings.cpp"],
    ["clang++", "-std=c++17", "-w", PROGRAMS / "spellings.cpp"],
    ["rustc", PROGRAMS / "spellings.rs"],
    ["rustc", "-Csymbol-mangling-version=v0", PROGRAMS / "spellings.rs"]])
def test_tools_agree_on_every_function_of_a_program(command, tmp_path):
    run(*command, "-o", tmp_path / "program")
    assert_one_name_each(tmp_path / "program", tmp_path)


def test_an_inlined_copy_of_a_local_function_has_the_name_of_its_symbol(tmp_path):
    run("g++", "-O2", "-g", PROGRAMS / "copies.cpp", "-o", tmp_path / "program")
    found = symbols(tmp_path / "program")
    copies = names(name for name, _, _ in found if name.startswith("_Z"))
    start, size = next((start, size) for name, start, size in found if name == "main")
    inlined = {name for place in places(tmp_path / "program", range(start, start + size))
               for name, _, _ in place["frames"][1:]}
    assert len(copies) == 2 and inlined == set(copies)
