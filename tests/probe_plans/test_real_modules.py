"""Plans for whole modules that nobody here wrote."""

import glob
import random

import pytest

from harness import run
from probe_plans.applying import PLAN_PROBES, counts, figures, run_probed

PYTHON = "/usr/bin/python3"
WORK = """
import hashlib, json, lzma, random, re, sqlite3, sys, zlib
chance = random.Random(int(sys.argv[1]))
words = ["".join(chance.choices("abcde", k=chance.randrange(1, 9))) for _ in range(1500)]
text = json.dumps({word: chance.random() for word in words}).encode()
base = sqlite3.connect(":memory:")
base.execute("create table t(word primary key on conflict ignore, n)")
base.executemany("insert into t values (?, ?)", zip(words, range(9999)))
print(base.execute("select substr(word, 1, 2), avg(n), group_concat(upper(word)) from t"
                   " where word like '%a%' group by 1 order by 2").fetchall())
for codec in lzma, zlib:
    packed = codec.compress(text)
    print(hashlib.sha256(packed).hexdigest(), codec.decompress(packed) == text)
print(sorted(re.findall(rb"a+b*c|\\d{3}e", text))[:50], 7 ** chance.randrange(999))
"""
LOAD = "import hashlib, lzma, sqlite3, zlib"


def library(pattern):
    return glob.glob(f"/usr/lib/*/{pattern}")[0]


@pytest.mark.parametrize("module", ["", "libc.so", "libsqlite3", "liblzma", "libz.so", "libcrypto"])
def test_a_probed_module_computes_the_same_and_pairs_its_calls(module, helpers, tmp_path):
    script = f"{LOAD}\nimport ctypes\ngetattr(ctypes.CDLL(None), 'apply_plan', int)()\n{WORK}"
    command = PYTHON, "-I", "-c", script, "16"
    probed = run_probed(helpers, tmp_path, *command, module=module, later=True)
    assert probed == run(*command).stdout
    seen = counts(tmp_path).values()
    assert sum(own.entries for own in seen) > 100
    # Strays come from calls that were under way when the probes came, and from functions that are
    # entered in the middle, as memmove is by mempcpy. The last calls have no exits.
    assert sum(own.strays > 0 for own in seen) < 30
    assert sum(own.entries - own.returns - own.tail_jumps + own.strays for own in seen) < 10


@pytest.mark.parametrize("path", ["/usr/bin/memcached", "/usr/bin/redis-server", "/usr/sbin/nginx",
                                  "libomniORB4.so.?", "libIce.so.??"])
def test_nearly_every_function_of_a_server_takes_probes(path):
    output = run(PLAN_PROBES, path if path.startswith("/") else library(path)).stdout
    totals = figures(output.splitlines()[-1])
    assert totals["refusals"] <= 0.03 * totals["functions"]
    assert totals["patches"] > 1.5 * totals["functions"]


def test_a_damaged_file_is_refused_or_planned_but_never_a_crash(tmp_path):
    with open(library("libz.so.1"), "rb") as file:
        whole = file.read()
    chance, damaged, refused = random.Random(16), tmp_path / "damaged", 0
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(chance.choice([3, 30, 1000])):
            data[chance.randrange(64, chance.choice([1024, len(data)]))] = chance.randrange(256)
        damaged.write_bytes(data[:chance.choice([None, None, None, len(data) // 2])])
        result = run(PLAN_PROBES, damaged, status=None)
        assert result.returncode in (0, 2)
        refused += "refused" in result.stdout
    assert refused > 5
