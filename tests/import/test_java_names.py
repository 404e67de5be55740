"""A method has the name that jstack gives it, whichever tool has spelled it."""

import pytest

from tests.graphsh.reading import outline, report

SPELLINGS = {
    "shop.Basket.total": [
        "Lshop/Basket;::total", "Lshop/Basket;::total(IJ)V", "shop.Basket::total",  # perf-map-agent
        "int shop.Basket.total(int, java.lang.String)",  # jcmd Compiler.perfmap
        "java.lang.String[] shop.Basket.total()",
        "class java.lang.String shop.Basket.total(class java.lang.String)",  # perf's own agent
        "Lshop/Basket:::total", "shop/Basket:::total", "shop/Basket:.total",  # stackcollapse-perf
        "int shop.Basket.total",
        "shop/Basket.total", "shop/Basket.total(Ljava/lang/String|)I"],  # async-profiler
    "shop.Basket$Item.<init>": [
        "Lshop/Basket$Item;::<init>", "void shop.Basket$Item.<init>(int)",
        "shop/Basket$Item.<init>"],
    "shop.Till$$Lambda$1.run": [
        "void shop.Till$$Lambda$1/0x00007f6c00000a08.run()", "shop/Till$$Lambda$1/1831932724.run",
        "Lshop/Till$$Lambda$1.0x00007f6c00000a08;::run",
        "shop.Till$$Lambda$1.0x00007f6c00000a08.run"],
    "Ledger.post": ["LLedger:::post", "void Ledger.post()"],
}


def perf(*names, module="/tmp/perf-900.map"):
    frames = "".join(f"\t    7f000000{number}000 {name}+0x10 ({module})\n"
                     for number, name in enumerate(names))
    return f"java 900 10.000001:    1000000 cpu-clock:\n{frames}\n"


def names(content):
    return {row["name"] for row in report(content, "list G")}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_name(name):
    spellings = SPELLINGS[name]
    assert names(perf(*spellings)) == {name}
    for mark in "", "_[j]", "_[i]", "_[0]", "_[1]":
        assert names("".join(f"main;{text}{mark} 1\n" for text in spellings)) == {"::main", name}


@pytest.mark.parametrize("text", ["Lshop/Checkout;::handle->Lshop/Basket;::total",
                                  "Lshop/Basket;::total in Lshop/Checkout;::handle"])
def test_an_inlined_method_is_a_frame_beneath_its_caller(text):
    wanted = ["shop.Checkout.handle", "  shop.Basket.total [inlined]"]
    assert outline(perf(text)) == outline(f"{text} 1\n") == wanted


def test_the_files_that_perf_makes_of_a_jit_dump_are_one_module():
    samples = [perf("void a.B.c()", module=f"/tmp/jitted-900-{number}.so") for number in (1, 2)]
    assert [(row["name"], row["module"]) for row in report("".join(samples), "list G")] == [
        ("a.B.c", "jit")]


def test_names_of_other_languages_are_not_taken_for_java():
    kept = ["net/http.Serve", "github.com/Shop/Basket.total", "main.work.func1", "Loop::step"]
    assert names("".join(f"main;{name} 1\n" for name in kept)) == {"::main", *kept}
    assert outline("Loop;::recv 1\n") == ["::Loop", "  ::recv"]
