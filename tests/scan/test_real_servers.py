"""Every call that real servers make under load is in their scans, or at an unresolved call."""

import pytest

from harness import BUILD
from real.recording import record
from real.rigs import RIGS
from scan.edges import judge, modules_on_stacks
from scan.scanning import ask, scan_alone

PROGRAMS = {"redis": "redis-server", "nginx-pipeline": "/usr/sbin/nginx", "memcached": "memcached",
            "omniorb-pool": BUILD / "samples/hello-server"}


@pytest.mark.parametrize("rig", PROGRAMS)
def test_no_call_is_missed(rig, tmp_path):
    record(RIGS[rig], tmp_path, clients=2, rounds=2)
    traces = list(tmp_path.glob("*.heddle"))
    scanned = scan_alone(PROGRAMS[rig], tmp_path, *modules_on_stacks(traces))
    verdicts = judge(scanned, traces)
    assert verdicts["missed"] == []
    assert len(verdicts["in the graph"]) > max(50, 2 * len(verdicts["unresolved"]))
    counts, = ask([scanned, *traces], "scanned")
    assert counts["seen_and_missed"] == 0 and counts["seen_in_scan"] > 50
