"""nginx, gunicorn and Redis on three hosts, with the kernel's address translation between them.

Each server logs its requests' paths, which Heddle does not record, so the logs say which request
was for which. To look at a page: PYTHONPATH=tests python3 -m hosts.tiers FOLDER [TRANSLATION]
"""

import argparse
import collections
import json
import os
from pathlib import Path
from typing import NamedTuple

import harness
from causes.translated import INFERRED
from hosts.rig import network
from real.recording import is_asleep
from servers import NGINX_TEMPORARY_PATHS

PROGRAMS = Path(__file__).parent / "programs"
APP_SERVICE, STORE_SERVICE = "10.96.0.1:80", "10.96.0.2:6000"
# What nftables does to a client's address, once it has changed the server's.
SOURCE_RULES = {"dnat": "", "snat": "snat to {}", "random": "snat to {} fully-random"}
TRANSLATIONS = "none", *SOURCE_RULES
OFFSETS_S = {"web": 0, "app": 3600, "store": -7}
RECORDED = "/r"


def route(client, service, server, translation):
    """As kube-proxy does on a node. Returns the address to dial."""
    if translation == "none":
        return server
    outer = client.address.replace("10.77.0.", "10.77.9.")
    client.ip(f"address add {outer}/16 dev eth0", "route add 10.96.0.0/24 dev eth0")
    address, port = service.split(":")
    client.run("nft", "-f", "-", input=f"""table ip nat {{
        chain output {{
            type nat hook output priority -100
            ip daddr {address} tcp dport {port} dnat to {server}
        }}
        chain postrouting {{
            type nat hook postrouting priority 100
            ct status dnat counter {SOURCE_RULES[translation].format(outer)}
        }}
    }}\n""")
    return service


def start_servers(web, app, store, translation):
    redis = route(app, STORE_SERVICE, f"{store.address}:6379", translation)
    gunicorn = route(web, APP_SERVICE, f"{app.address}:8000", translation)
    (web.folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; user root; pid nginx.pid; events {{}}
        http {{
            log_format paths '$remote_addr:$remote_port $uri'; access_log requests.log paths;
            {NGINX_TEMPORARY_PATHS}
            server {{ listen 80; location / {{ proxy_pass http://{gunicorn}; }} }}
        }}""")
    return [
        store.start_logged("redis", "redis-server", "--save", "", "--protected-mode", "no",
                           "--slowlog-log-slower-than", 0, "--slowlog-max-len", 10**6,
                           env=store.traced, ready=lambda: store.is_listening(6379)),
        app.start_logged("gunicorn", "gunicorn", "--bind", "0.0.0.0:8000", "--threads", 8,
                         "--timeout", 0, "--pythonpath", PROGRAMS.resolve(), "orders:app",
                         env=app.traced | {"STORE": redis, "PYTHONDONTWRITEBYTECODE": "1"},
                         ready=lambda: app.is_listening(8000)),
        web.start_logged("nginx", "nginx", "-p", web.folder, "-c", "nginx.conf", "-e", "stderr",
                         env=web.traced, ready=lambda: web.is_listening(80))]


def read_logs(web, app, store):
    """By program and client's address: the paths that were asked for while it was recorded."""
    lines = {program: [line.split() for line in (host.folder / "requests.log").open()]
             for program, host in (("nginx", web), ("gunicorn", app))}
    commands = json.loads(store.run("redis-cli", "-2", "--json", "slowlog", "get", -1).stdout)
    lines["redis-server"] = [(client, words[1]) for _, _, _, words, client, _ in reversed(commands)
                             if words[0] == "INCRBY"]
    logs = collections.defaultdict(list)
    for program, entries in lines.items():
        for client, path in entries:
            if path.startswith(RECORDED):
                logs[f"{program} {client}"].append(path)
    return logs


def gather(folder, translation, clients, rounds):
    """Leaves the traces in folder/traces, and the logs and the translations beside them. The pool
    of connections to Redis is open before the recording, and nginx opens one for each request."""
    wrong_clock = harness.compile_program(PROGRAMS / "wrong_clock.c", folder / "wrong_clock.so")
    with network(folder) as net:
        desk = net.host("desk", sshd=False)
        hosts = [net.host(name, clock_offset_s=abs(offset_s))
                 for name, offset_s in OFFSETS_S.items()]
        for host in hosts:
            host.environment = host.environment | {
                "LD_PRELOAD": str(wrong_clock), "WALL_CLOCK_OFFSET_S": str(OFFSETS_S[host.name])}
            host.start_daemon()
        servers = start_servers(*hosts, translation)

        def visit(rounds, prefix):
            desk.run("/usr/bin/python3", PROGRAMS.resolve() / "customers.py", "web", clients,
                     rounds, prefix)
            # A client may have its reply before the server's write has returned.
            harness.wait_for(lambda: all(is_asleep(server.pid) for server in servers),
                             "the servers to be idle")

        visit(2, "w")
        with desk.gathering(hosts, folder / "traces"):
            visit(rounds, RECORDED[1:])
        (folder / "conntrack.txt").write_text("".join(
            host.run("cat", "/proc/net/nf_conntrack").stdout for host in hosts))
        (folder / "logs.json").write_text(json.dumps(read_logs(*hosts)))


class Score(NamedTuple):
    """Of the requests that one tier served."""
    logged: int
    right: int  # whose parent is the request that had the same path
    wrong: int
    wrong_without_doubt: int  # but for the one that every inferred pair brings


def score(folder, *flags):
    """A Score for gunicorn and one for Redis, and the requests by their ids."""
    logs = json.loads((folder / "logs.json").read_text())
    said = harness.graphsh(folder / "traces", *flags, "--json", "-e", "requests").stdout
    requests = {request["id"]: request for request in json.loads(said)}
    by_client = collections.defaultdict(list)
    for request in sorted(requests.values(), key=lambda request: request["first_read"]):
        by_client[f"{request['program']} {request['client']}"].append(request)
    for client, served in by_client.items():
        assert len(served) == len(logs[client]), client
        for request, path in zip(served, logs[client]):
            request["path"] = path

    def score_tier(program):
        children = [request for request in requests.values()
                    if program in request["program"] and request["parent"] is not None]
        wrong = [request for request in children
                 if request["path"] != requests[request["parent"]]["path"]]
        return Score(sum(len(paths) for client, paths in logs.items() if program in client),
                     len(children) - len(wrong), len(wrong),
                     sum(set(request["doubts"]) <= {INFERRED} for request in wrong))

    return score_tier("gunicorn"), score_tier("redis"), requests


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("translation", choices=TRANSLATIONS, nargs="?", default="snat")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=50)
    given = parser.parse_args()
    os.makedirs(given.folder)
    gather(given.folder, given.translation, given.clients, given.rounds)
    print(*score(given.folder)[:2], sep="\n")
    print(harness.graphsh(given.folder / "traces", "-e",
                          f"explain {given.folder / 'request.svg'}").stdout)


if __name__ == "__main__":
    main()
