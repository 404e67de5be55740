"""How many functions take probes, and the processor time that planning them takes."""

import glob

import harness
from bench.measure import print_table
from probe_plans.applying import PLAN_PROBES, figures

MARIADB = "/usr/sbin/mariadbd"
POSTGRES = "/usr/lib/postgresql/*/bin/postgres"
WHOLE = ("/usr/bin/memcached", "/usr/bin/redis-server", "/usr/sbin/nginx",
         "/usr/lib/*/libomniORB4.so.?", "/usr/lib/*/libIce.so.??", POSTGRES, MARIADB)
FEW = (("/usr/lib/*/libssl.so.3", "SSL_read", "SSL_write"),
       (POSTGRES, "LWLockAcquire", "LWLockRelease"), (MARIADB, "my_malloc", "my_free"))
LEAST_SHARE = 0.97


def measure(pattern, *symbols):
    path = glob.glob(pattern)[0]
    totals = figures(harness.run(PLAN_PROBES, path, *symbols).stdout.splitlines()[-1])
    return (path.rsplit("/", 1)[1], totals["functions"], totals["refusals"],
            totals["microseconds"] / 1000)


def run(_folder):
    rows = [*map(measure, WHOLE), *(measure(*choice) for choice in FEW)]
    print_table(("module", "functions", "need a breakpoint", "ms to plan"), *rows)
    return all(refused <= (1 - LEAST_SHARE) * count for _, count, refused, _ in rows)
