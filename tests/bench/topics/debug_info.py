"""Names, lines and inlined calls in libc: quicker than elfutils, whose library Heddle uses."""

import time

import harness
from bench.measure import medians, print_table
from debug_info.builds import call_sites
from symbols.places import LIBC, TOOL, debug_file


def run(folder):
    addresses = [f"{address:x}\n" for address in call_sites(LIBC)[::5]]

    def milliseconds(*command, prefix="0x"):
        start = time.perf_counter()
        output = harness.run(*command, input="".join(prefix + line for line in addresses)).stdout
        elapsed = time.perf_counter() - start
        assert output.count("msort.c") > 0
        return 1000 * elapsed

    costs = medians(lambda: milliseconds(TOOL, LIBC, prefix="!"),
                    lambda: milliseconds("eu-addr2line", "-fie", LIBC),
                    lambda: milliseconds("addr2line", "-fie", debug_file(LIBC)), repeats=3)
    print_table(("", f"ms for {len(addresses)} addresses", "ratio"),
                *[(name, cost, cost / costs[0])
                  for name, cost in zip(("Heddle", "eu-addr2line", "addr2line"), costs)])
    return costs[0] < costs[1]
