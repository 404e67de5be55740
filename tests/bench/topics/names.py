"""The share of stripped middleware's frames that have a name, without and with recovery."""

from collections import Counter

import harness
import servers
from bench.measure import check_lossless, print_table

REQUESTS = 1_000
SERVERS = {"omniORB": ("hello", "libomniORB4"), "Ice": ("ice", servers.ICE_LIBRARY),
           "libzmq": ("zeromq", "libzmq")}


def count_frames(trace, module):
    """In the stacks of all calls: by how they are named, with the restored ones apart."""
    invocations, = harness.graphsh_json(trace, "list G")
    names = {each["name"] for each in invocations if each["module"] == module}
    reports = harness.graphsh_json(trace, ";".join(f'describe "{name}@{module}"' for name in names))
    named_by = {each["name"]: each["named_by"] for report in reports for each in report}
    calls_beneath, frames = Counter(), Counter()
    for each in reversed(invocations):
        count = calls_beneath[each["id"]] or 1
        calls_beneath[each["caller"]] += count
        if each["module"] == module and not each["inlined"]:
            frames["restored" if each["recovered"] else named_by[each["name"]]] += count
    return frames


def run(folder):
    rows, gains = [], []
    for label, (sample, module) in SERVERS.items():
        trace = folder / f"{sample}.heddle"
        with servers.sample(sample, folder,
                            under=harness.recorder(trace)) as server:
            server.ask(REQUESTS, quit=True)
        check_lossless(trace, REQUESTS)
        frames = count_frames(trace, module)
        restored = frames.pop("restored", 0)
        by_symbol = frames["symbol"] + frames["merged"]
        counts = (by_symbol, by_symbol + frames["vtable"], restored)
        rows.append((label, frames.total(), *(100 * count / frames.total() for count in counts)))
        gains.append(frames["vtable"] + restored)
    print_table(("", "frames", "% named by symbols", "% with RTTI", "% more by tail calls"), *rows)
    return all(gains)
