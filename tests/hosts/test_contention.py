"""Eight clients contend for five hosts, while clients are killed and links are cut.

The seed decides what each client wants and which faults happen. When they strike is up to the
scheduler, so the claims are those that hold for any timing. `make soak` runs many seeds.
"""

import os
import random
import re
import time
from dataclasses import dataclass
from subprocess import Popen

import pytest

from harness import info, wait_for
from hosts.rig import Host, finish

ROUNDS = int(os.environ.get("HEDDLE_ROUNDS", 1))
LEASE_S, DURATION_S = 1, 0.3
CLOCK_MARGIN_NS = DURATION_S * 1e8  # for the recorder's estimate of its clock's rate
FAULTS = "kill the holder", "cut a host", "kill any client", "cut the holder"


@dataclass
class Client:
    desk: Host
    folder: str
    wanted: int
    process: Popen
    was_killed: bool = False


def start_client(rng, number, desks, hosts):
    """One in four takes any hosts. The others name theirs, in any order."""
    desk, folder, wanted = desks[number % len(desks)], f"out{number}", rng.randint(2, 4)
    choice = (("--hosts", wanted) if number % 4 == 3
              else ("--host", *(host.name for host in rng.sample(hosts, wanted))))
    return Client(desk, folder, wanted, desk.start_gather(
        *choice, "--wait", 3600, "--duration", DURATION_S, "--keep", "-o", folder))


def changes_of_hands(host):
    return re.findall(r"^heddle: (reserved|released) by \S+ \(pid (\d+)\)", host.log("daemon"),
                      re.MULTILINE)


def await_holding(hosts, clients):
    """A host and the living client that its log says holds it, or None once all have ended."""
    def holding():
        living = {str(client.process.pid): client for client in clients
                  if client.process.poll() is None}
        held = [(host, living[pid]) for host in hosts for change, pid in changes_of_hands(host)[-1:]
                if change == "reserved" and pid in living]
        return held if living else [None]

    return wait_for(holding, "a reservation", timeout=240)[0]


def strike(fault, rng, hosts, clients):
    anyone = rng.choice(clients)
    if not (holding := await_holding(hosts, clients)):
        return
    host, holder = holding
    if fault.startswith("kill"):
        victim = holder if fault == "kill the holder" else anyone
        victim.was_killed = True
        victim.process.kill()
        victim.process.wait()
        return
    cut_off = host if fault == "cut a host" else holder.desk
    cut_off.cut()
    time.sleep(1.5 * LEASE_S)  # the length of the fault, which nothing below relies on
    cut_off.mend()


def assert_held_by_one_at_a_time(host):
    changes = changes_of_hands(host)
    assert changes == [(change, pid) for _, pid in changes[::2]
                       for change in ("reserved", "released")]
    traces = [info(trace) for trace in host.traces.iterdir()]
    assert all(trace["complete"] for trace in traces)
    spans = sorted((trace["realtime_ns"], trace["realtime_ns"] + trace["duration_ns"])
                   for trace in traces)
    assert all(end <= start + CLOCK_MARGIN_NS for (_, end), (start, _) in zip(spans, spans[1:]))


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_no_host_is_held_twice_and_every_surviving_client_finishes(net, seed):
    rng = random.Random(seed)
    hosts = [net.host(f"host{number}", avahi=True) for number in range(5)]
    desks = [net.host(f"desk{number}", sshd=False, avahi=number == 3) for number in range(4)]
    for host in hosts:
        host.start_daemon("--advertise", "--lease", LEASE_S)
    clients = [start_client(rng, number, desks, hosts) for number in range(8)]
    for fault in rng.sample(FAULTS, len(FAULTS)) + rng.choices(FAULTS, k=seed % 4):
        strike(fault, rng, hosts, clients)

    delivered = []
    for client in (client for client in clients if not client.was_killed):
        status, _, said = finish(client.process, None)
        traces = list(client.desk.folder.glob(f"{client.folder}/*"))
        lost = re.findall(r"^heddle: lost (\S+): ", said, re.MULTILINE)
        assert len({trace.stem for trace in traces} | set(lost)) == client.wanted, said
        assert status == (125 if not traces else 1 if lost else 0), said
        assert all(info(trace)["duration_ns"] + CLOCK_MARGIN_NS > DURATION_S * 1e9
                   for trace in traces), "another client stopped its recording"
        delivered += [trace.read_bytes() for trace in traces]

    for host in hosts:
        wait_for(host.is_free, "the last release")
        assert_held_by_one_at_a_time(host)
    originals = {trace.read_bytes() for host in hosts for trace in host.traces.iterdir()}
    assert len(set(delivered)) == len(delivered) and set(delivered) <= originals
