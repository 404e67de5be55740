"""What graphsh does differently on large input. Its speed is in tests/bench/topics/scale.py."""

import fnmatch
import json
import re

import harness
from tests.graphsh.inputs import gdb_log


def test_a_pattern_sees_every_digit_of_a_label_that_it_asks_about(tmp_path):
    """Labels that a pattern cannot tell apart are matched once."""
    stacks = [(1 + i % 12, [(("get", "sha256", "put")[i // 7 % 3], 0)]) for i in range(2500)]
    labels = [f"::{frames[0][0]}'t{thread}-{i}" for i, (thread, frames) in enumerate(stacks)]
    regexes = (r".*(get|put).*", r".*sha256.*", r".*'t1\d-.*", r".*-\d\d\d", r".*-\d{4}",
               r".*[3-6]", r".*[^5]0", r".*(\d)\1", r".*-(?P<n>.).*(?P=n)", r".*\x37\070",
               r".*-10.*")
    expected = {f"/{regex}/": [i for i, label in enumerate(labels) if re.fullmatch(regex, label)]
                for regex in regexes}
    expected |= {glob: [i for i, label in enumerate(labels) if fnmatch.fnmatchcase(label, glob)]
                 for glob in ("*'t*-*07", "*'t1?-1???", "::get't*-?", "*'t*-2000")}
    script = "".join(f"put {pattern} D; list D; unset D;" for pattern in expected)
    found = harness.graphsh_json(gdb_log(tmp_path / "log", stacks), script)
    assert all(expected.values())
    assert dict(zip(expected, ([row["id"] for row in rows] for rows in found))) == expected


def test_threads_past_sixteen_bits_keep_their_own_invocations(tmp_path):
    threads = [*range(1, 65_541), 2, 65_538]
    log = gdb_log(tmp_path / "log", [(thread, [("work", 0)]) for thread in threads])
    rows, = harness.graphsh_json(log, "put *'t2 D; put *'t65538 D; list D")
    assert [(row["id"], row["thread"]) for row in rows] == [
        (i, thread) for i, thread in enumerate(threads) if thread in (2, 65_538)]


def test_nothing_recurses_on_the_depth_of_a_stack(tmp_path):
    depth = 30_000
    (tmp_path / "deep.folded").write_text("main;" + "odd;even;" * (depth // 2) + "leaf 1\n")
    script = """put main F; forward F G; count F; put leaf B; backward B G; count B
                put leaf L; keepStacks L G; absPatern odd G; count G
                top G; callers leaf; callees main; threads; diff G F; simplify F
                export G /dev/null --format folded; export G /dev/null --format pprof
                compact B 1; boxes B; dropStacks L G; count G"""
    output = harness.run("prlimit", f"--stack={256 << 10}", harness.GRAPHSH, "deep.folded",
                         "--json", "-e", script, cwd=tmp_path).stdout
    counts = [value for value in map(json.loads, output.splitlines()) if isinstance(value, int)]
    assert counts == [depth + 2, depth + 2, depth // 2 + 2, 0]
