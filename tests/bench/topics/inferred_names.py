"""How many of the names and files that are inferred for stripped programs are true.

It links each of some of Debian's static libraries into a program. NAMES_PROGRAMS may list further
programs and libraries that have symbols, separated by spaces.
"""

import os
from collections import Counter
from pathlib import Path

from bench.measure import print_table
from symbols.inferred import EVIDENCE, Truth, infer, judge, link_whole

ARCHIVES = ("crypto", "ssl", "gnutls", "glib-2.0", "gobject-2.0", "gio-2.0", "sepol", "dw",
            "nghttp2", "readline", "zmq", "Ice", "grpc", "omniORB4")
# No limit of the rules was chosen on these.
OTHER_ARCHIVES = ("tcl8.6", "xml2", "gcrypt", "nl-route-3", "xmlsec1", "xmlsec1-openssl", "blkid",
                  "hwloc", "pgm", "event", "tirpc", "re2", "nettle")
TARGET_PERCENT = 99


def true_percents(counts):
    return [100 - 100 * counts[kind, "wrong"] / max(counts[kind], 1) for kind in EVIDENCE]


def measure(title, truths, folder):
    """Prints a table, and returns its totals."""
    rows, total = [], Counter()
    for truth in truths:
        before = os.times().children_user
        functions = infer(truth, folder)
        seconds = os.times().children_user - before
        counts, _ = judge(truth, functions)
        total.update(counts)
        rows.append((truth.program.name, counts["nameless"], counts["hint"],
                     *(f"{counts[kind]} ({counts[kind, 'wrong']})" for kind in EVIDENCE), seconds))
    print_table((f"{title}: given (wrong)", "nameless", "hints", *EVIDENCE, "seconds"), *rows,
                ("all", total["nameless"], total["hint"], *(total[kind] for kind in EVIDENCE), ""),
                ("% true", "", "", *true_percents(total), ""))
    return total


def run(folder):
    groups = {title: [Truth(*link_whole(archive, folder)) for archive in archives]
              for title, archives in (("tuned on", ARCHIVES), ("not tuned on", OTHER_ARCHIVES))}
    groups["further"] = [Truth(Path(path)) for path in os.environ.get("NAMES_PROGRAMS", "").split()]
    totals = [measure(title, truths, folder) for title, truths in groups.items() if truths]
    return min(true_percents(sum(totals, Counter()))) >= TARGET_PERCENT
