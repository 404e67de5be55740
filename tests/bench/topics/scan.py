"""The time and memory of `heddle scan`, and how many of real servers' calls a scan has."""

import harness
from bench.measure import command_usage, print_table
from real.recording import record
from real.rigs import RIGS
from scan import second_reader
from scan.edges import judge
from scan.scanning import scan_alone
from scan.test_real_servers import PROGRAMS

MOST_SECONDS, MOST_BYTES, MOST_GROWTH = 30, 2 << 30, 12
SERVERS = {**PROGRAMS, "mariadb": "/usr/sbin/mariadbd"}


def servers(folder):
    rows, met = [], True
    for rig, program in SERVERS.items():
        output = folder / f"{rig}.scan"
        said = harness.run("/usr/bin/time", "--format=%U %S %M", harness.HEDDLE, "scan", "-o",
                           output, program, timeout=600).stderr
        user, system, kilobytes = map(float, said.splitlines()[-1].split())
        seconds, size = user + system, int(kilobytes) << 10
        record(RIGS[rig], folder / rig, rounds=5)
        verdicts = judge(output, list((folder / rig).glob("*.heddle")))
        functions = second_reader.read(output).functions
        calls = [call.kind for function in functions for call in function.calls]
        unresolved = sum(kind >= second_reader.POINTER for kind in calls) / len(calls)
        rows.append((rig, len(functions), f"{unresolved:.1%}", seconds, size >> 20,
                     *(len(verdicts[key]) for key in ("in the graph", "unresolved", "missed"))))
        met &= seconds < MOST_SECONDS and size < MOST_BYTES and not verdicts["missed"]
    print_table(("", "functions", "unresolved", "CPU s", "MB", "edges in the graph",
                 "at unresolved calls", "missed"), *rows)
    return met


def generated(folder, count):
    """A program of `count` functions, each with a loop, a call and a call through a pointer."""
    source = "".join(f"""
        .type f{i}, @function
        f{i}: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; mov %edi, %ebx
        1: call f{i // 2}; call *%rax; dec %ebx; jg 1b; pop %rbx; .cfi_def_cfa_offset 8; ret
        .cfi_endproc; .size f{i}, . - f{i}""" for i in range(count))
    program = folder / f"functions-{count}"
    harness.run("gcc", "-shared", "-nostdlib", "-xassembler", "-", "-o", program,
                input=source + "\n")
    return program


def growth(folder):
    def seconds(count):
        program = generated(folder, count)
        output = scan_alone(program, folder)
        return min(command_usage(harness.HEDDLE, "scan", "-o", output, program)[0]
                   for _ in range(2))

    small, large = seconds(20_000), seconds(200_000)
    print_table(("functions", "CPU s"), ("20,000", small), ("200,000", large),
                (f"ratio, at most {MOST_GROWTH}", large / small))
    return large / small <= MOST_GROWTH


def run(folder):
    return all([servers(folder), growth(folder)])
