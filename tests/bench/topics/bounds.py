"""Bounds on seeded programs against their runs, and the share of real functions proved."""

import shutil

import harness
from bench.measure import print_table
from bounds import judging

SEEDS, FUNCTIONS = 10, 20
LEAST_RESOLVED = 0.8
METRICS = "locks", "sends", "threads", "instructions"
# The program to scan, and the module whose functions count.
SERVERS = {"Redis": ("redis-server", "redis-*"), "nginx": ("/usr/sbin/nginx", "nginx"),
           "memcached": ("memcached", "memcached"),
           "omniORB": (harness.BUILD / "samples/hello-server", "libomniORB4*")}


def judge_seeds(folder):
    by_seed = [judging.judge_seed(folder, seed, FUNCTIONS) for seed in range(SEEDS)]
    scores = {" ".join(build): sum((one[build] for one in by_seed), judging.Score())
              for build in judging.BUILDS}
    total = scores["all"] = sum(scores.values(), judging.Score())
    print_table(("build", "loops", "% resolved", "% functions proved", "calls", "exceeded"),
                *((name, score.loops, 100 * score.resolved / score.loops,
                   100 * score.proved / score.functions, score.calls, len(score.excesses))
                  for name, score in scores.items()))
    print(*total.excesses, sep="\n")
    return not total.excesses and total.resolved >= LEAST_RESOLVED * total.loops


def proved_shares(folder, program, module):
    scanned = folder / "server.scan"
    harness.heddle("scan", "-o", scanned, shutil.which(program))
    tables = harness.graphsh_json(
        scanned, "; ".join(f"bound {metric} *@{module} --each" for metric in METRICS))
    above_zero = sum(row["proved"] and row["formula"] != "0" for row in tables[0])
    return (len(tables[0]), *(100 * sum(row["proved"] for row in table) / len(table)
                              for table in tables), above_zero)


def run(folder):
    has_met = judge_seeds(folder)
    print_table(("", "functions", *(f"% {metric}" for metric in METRICS), "proved, with locks"),
                *((name, *proved_shares(folder, *server)) for name, server in SERVERS.items()))
    return has_met
