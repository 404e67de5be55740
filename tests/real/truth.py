"""What the clients and backends of a rig say happened. Nothing here comes from a trace."""

import dataclasses
import json


@dataclasses.dataclass
class Call:
    """One request. Those of a connection are listed in the order in which they were sent."""
    server_port: int
    client_port: int | None  # None where the client's library does not tell
    protocol: str
    operation: str | None
    status: str | None
    least_ns: int | None = None  # the latency lies between these two, if it was measured
    most_ns: int | None = None
    one_way: bool = False
    name: str | None = None  # a request shares it with the one that a proxy sends on for it
    forwarded: bool = False  # whether a proxy sent it


@dataclasses.dataclass
class Truth:
    rig: str
    traces: list[str]
    calls: list[Call]
    attached: bool = False

    def save(self, folder):
        (folder / "truth.json").write_text(json.dumps(dataclasses.asdict(self), indent=1))

    @classmethod
    def load(cls, folder):
        fields = json.loads((folder / "truth.json").read_text())
        return cls(**{**fields, "calls": [Call(**call) for call in fields["calls"]]})
