"""Only the arch/ folders know the processor, so that a port would add folders and edit no file."""

import re

import pytest

from harness import ROOT

# What gives the processor away, and a line of code that each pattern must catch.
SIGNS = {
    "a register": (r"\b(orig_rax|[re](?:[abcd]x|[sd]i|[sbi]p)|r(?:[89]|1[0-5])|[xy]mm\d+|eflags"
                   r"|[fg]s_base|gregs|user_regs_struct|u_debugreg"
                   r"|\w+_R(?:[ABCD]X|[SD]I|[SBI]P))\b",
                   "return registers->rip;"),
    "the disassembler": (r"(?i)zydis|zyan", "ZydisDecoder decoder;"),
    "an x86 constant": (r"(?i)x86|ia32|cpuid|xsave|mmintrin|force_align_arg",
                        "if (type == R_X86_64_COPY)"),
    # A compiler barrier, a symbol's alias and an embedded file hold no instruction.
    "inline assembly": (r'\b(?:__)?asm(?:__)?\b[\w\s]*\((?!"" *:|"\.globl \\"|"\.\w+ \.rodata)',
                        '__asm__ volatile("pause");'),
    "a page size": (r"(?i)\bpage_?(?:bytes|size|shift|mask)\b *=? *\(?\d"
                    r"|[&%] *~?(?:\(\w+\))?(?:409[56]|0xfff|0x1000)[ul]*\b",
                    "enum { PAGE_BYTES = 4096 };"),
}
PARTS = "common", "trace", "preload", "steer", "collector", "graphsh", "viz"
# These parse what other tools wrote, on whichever processor they ran.
IMPORTERS = ROOT / "graphsh/import"


def sources():
    return [path for part in PARTS for path in (ROOT / part).rglob("*.[ch]")]


def is_in_arch(path):
    return "arch" in path.relative_to(ROOT).parts


def without_comments(path):
    return re.sub(r'("(?:\\.|[^"\\\n])*")|/\*.*?\*/', r"\1", path.read_text(), flags=re.DOTALL)


@pytest.mark.parametrize("sign", SIGNS)
def test_no_code_outside_arch_names(sign):
    pattern, example = SIGNS[sign]
    assert re.search(pattern, example)
    assert [(str(path.relative_to(ROOT)), found[0]) for path in sources()
            if not is_in_arch(path) and path.parent != IMPORTERS
            for found in re.finditer(pattern, without_comments(path))] == []


def test_only_the_makefile_chooses_among_the_arch_folders():
    assert [path for path in sources() if re.search(r'#include ".*arch/', path.read_text())] == []


def test_no_header_on_the_include_path_hides_another():
    for processor in (ROOT / "collector/arch").iterdir():
        names = [path.name for path in ROOT.glob(f"*/arch/{processor.name}/*.h")]
        assert len(names) == len(set(names)) > 0
