"""Limits that are met only on an otherwise idle machine.

pytest does not collect this file by itself. CI runs it last, after its other stages have ended.
"""

import harness
from real.test_protocols import faults


def test_with_one_client_at_most_a_tenth_of_grpc_calls_are_in_doubt(tmp_path):
    """One recording has from 0 to 20% in doubt, by how its threads were scheduled."""
    requests = []
    for number in range(8):
        (folder := tmp_path / str(number)).mkdir()
        assert faults("grpc-handler", folder, rounds=50, most_doubted=1) == []
        requests += harness.graphsh_json(folder / "server.heddle", "requests")[0]
    assert len(requests) == 400
    assert sum(bool(request["doubts"]) for request in requests) <= len(requests) / 10
