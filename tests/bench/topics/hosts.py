"""Gathering and joining many hosts' traces, through address translation and with wrong clocks."""

import json
import math
import random
import time
from pathlib import Path

import harness
from bench.measure import instructions_of, print_table
from causes.made_up import Trace
from causes.translated import HOUR, Scene
from hosts import rig, tiers
from real.recording import family

FLEETS, LARGE_FLEET = (10, 50), 1000
REQUESTS = 1000  # from each host of a fleet
RECORDING_S = 60
HOURS_PER_FAILURE = {"a day": 24, "a month": 730, "a year": 8760}
MOST_GROWTH = 12  # of the instructions to join a fleet that is ten times as large


def judge_tiers(folder):
    rows, is_true = [], True
    for translation in tiers.TRANSLATIONS:
        (folder / translation).mkdir()
        tiers.gather(folder / translation, translation, clients=8, rounds=100)
        maps = {translation: ()}
        if translation == "random":
            maps["random, with conntrack's table"] = (
                "--address-map", folder / "random/conntrack.txt")
        for name, flags in maps.items():
            app, store, _ = tiers.score(folder / translation, *flags)
            rows.append((name, app.logged, app.right, store.right, app.wrong + store.wrong))
            is_true &= app.wrong_without_doubt + store.wrong_without_doubt == 0
    print_table(("translation", "requests", "right in gunicorn", "right in Redis", "wrong"), *rows)
    return is_true


def megabytes_of(pid):
    """A process and its descendants, with each shared page counted once."""
    return sum(int(line.split()[1]) for member in family(pid)
               for line in Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()
               if line.startswith("Pss:")) / 1024


def gather_ring(folder, count):
    """Each host has a Redis, and a client of the next host's. Returns the seconds until all record
    and those to collect, and the megabytes of gather with its ssh processes."""
    with rig.network(folder) as net:
        desk = net.host("desk", sshd=False)
        hosts = [net.host(f"h{number}") for number in range(count)]
        for host, following in zip(hosts, hosts[1:] + hosts):
            host.start_daemon()
            tiers.route(host, tiers.STORE_SERVICE, f"{following.address}:6379", "snat")
            host.start_logged("redis", "redis-server", "--save", "", "--protected-mode", "no",
                              env=host.traced, ready=lambda host=host: host.is_listening(6379))
        address, port = tiers.STORE_SERVICE.split(":")
        began = time.monotonic()
        with desk.gathering(hosts, folder / "traces") as gather:
            start_s, megabytes = time.monotonic() - began, megabytes_of(gather.pid)
            for host in hosts:
                host.run("redis-benchmark", "-h", address, "-p", port, "-c", 8, "-n", REQUESTS,
                         "-t", "incr", "-q", env=host.traced)
            began = time.monotonic()
        return start_s, time.monotonic() - began, megabytes


def measure_join(traces):
    """CPU seconds and peak megabytes. As a child of Python, its peak would be at least Python's."""
    said = harness.run("/usr/bin/time", "--format=%U %S %M", harness.GRAPHSH, traces, "-e",
                       "requests", timeout=None).stderr
    user_s, system_s, kilobytes = map(float, said.splitlines()[-1].split())
    return user_s + system_s, kilobytes / 1024


def count_joined(traces):
    said = harness.graphsh(traces, "--json", "-e", "topology", timeout=None).stdout
    return sum(edge["inferred"] for edge in json.loads(said)["edges"] if edge["channels"] == "tcp")


def measure_fleets(folder):
    """Returns the seconds for which a gather of the large fleet would need its hosts."""
    figures = []
    for count in FLEETS:
        (folder / str(count)).mkdir()
        gathering = gather_ring(folder / str(count), count)
        traces = folder / f"{count}/traces"
        figures.append((*gathering, sum(path.stat().st_size for path in traces.iterdir()) / 2**20,
                        *measure_join(traces), count_joined(traces) // 2))
    scale = (LARGE_FLEET - FLEETS[0]) / (FLEETS[1] - FLEETS[0])
    projected = [few + (many - few) * scale for few, many in zip(*figures)]
    print_table(("hosts", "start, s", "collect, s", "gather, MB", "traces, MB", "join, CPU s",
                 "join, MB", "requests joined"),
                *((count, *row) for count, row in zip(FLEETS, figures)),
                (f"{LARGE_FLEET}, projected", *map(round, projected)))
    return projected[0] + RECORDING_S + projected[1]


def print_chances(needed_s):
    """Hosts fail independently, and one that fails costs only its own trace."""
    lost = {period: -math.expm1(-needed_s / 3600 / hours)
            for period, hours in HOURS_PER_FAILURE.items()}
    print_table((f"a host fails once in ({needed_s:.0f} s needed)", "all come home, %",
                 "traces lost"),
                *((period, 100 * (1 - share)**LARGE_FLEET, f"{share * LARGE_FLEET:.3f}")
                  for period, share in lost.items()))


def made_up_ring(folder, count, source):
    """As gather_ring(), with short connections, and each clock an hour from the last.
    Returns the number of requests."""
    folder.mkdir()
    hosts = [Trace(f"h{number}", number * HOUR, pid=number + 1) for number in range(count)]
    seeded, requests = random.Random(1), 0
    seeded.shuffle(hosts)
    for seed, ends in enumerate(zip(hosts, hosts[1:] + hosts)):
        requests += len(Scene(seed).load(lambda: ends, seeded.randrange(20, 80), clients=2,
                                         first_thread=seed % 2 * 2, source=source))
    for host in hosts:
        host.save(folder / f"{host.host}.heddle")
    return requests


def measure_growth(folder):
    rows, counts = [], (LARGE_FLEET // 10, LARGE_FLEET)
    for source, name in ("port", "ports kept"), ("random", "random ports"):
        for count in counts:
            traces = folder / f"{source}{count}"
            requests = made_up_ring(traces, count, source)
            join_s, megabytes = measure_join(traces)
            rows.append((f"{count}, {name}", f"{join_s:.2f}", megabytes,
                         100 * count_joined(traces) / 2 / requests))
    print_table(("made-up hosts", "join, CPU s", "join, MB", "joined, %"), *rows)
    few, many = (instructions_of(folder / f"port{count}", "requests") for count in counts)
    print(f"\nten times the hosts take {many / few:.1f} times the instructions "
          f"(target {MOST_GROWTH})")
    return many <= few * MOST_GROWTH


def run(folder):
    is_true = judge_tiers(folder)
    print()
    needed_s = measure_fleets(folder)
    print()
    print_chances(needed_s)
    print()
    return measure_growth(folder) and is_true
