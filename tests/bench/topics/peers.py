"""Heddle beside other tracers, each watching one memcached's lock and socket calls under one load.

Each records as much of that as it can. The server's libc is a copy, so that bpftrace's probes in it
touch no other process.
"""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import harness
import servers
from bench.measure import check_lossless, print_table

REPEATS, BURST_S, LEAST_REQUESTS = 3, 1.0, 3
LOCK_CALLS = "pthread_mutex_lock", "pthread_mutex_trylock", "pthread_mutex_unlock"
SOCKET_CALLS = "read", "sendmsg", "epoll_wait"
CALLS = *LOCK_CALLS, *SOCKET_CALLS
LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")


def bpftrace(output, libc):
    """It takes its command as one word, which the shell makes."""
    probes = ", ".join(f"uprobe:{libc}:{call}" for call in CALLS)
    program = probes + ' { printf("%d %llu %lx%s", tid, nsecs, arg0, ustack); }'
    return "sh", "-c", 'p=$1; shift; exec bpftrace -q -o "$0" -e "$p" -c "$*"', output, program


def tracers(output, libc):
    """By name: what it records, and the words to put before the server's command."""
    tracepoints = ",".join(f"syscalls:sys_enter_{call}" for call in SOCKET_CALLS)
    return {
        "none": ("", ()),
        "heddle": ("locks and sockets, with stacks", harness.recorder(output)),
        "strace -k": ("sockets, with stacks",
                      ("strace", "-f", "-k", "--seccomp-bpf", "-o", output,
                       "-e", "trace=" + ",".join(SOCKET_CALLS))),
        "ltrace": ("locks and sockets", ("ltrace", "-f", "-o", output, "-e", "+".join(CALLS))),
        "uftrace": ("locks and sockets",
                    ("uftrace", "record", "--force", "--no-event", "-d", output,
                     *(word for call in CALLS for word in ("-F", call)))),
        "perf": ("sockets, with stacks",
                 ("perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "-o", output,
                  "-e", tracepoints, "--call-graph", "dwarf")),
        "bpftrace": ("locks and sockets, with frame pointers' stacks", bpftrace(output, libc))}


def send_burst(client):
    """The requests that were answered, and the microseconds for each."""
    start, requests = time.monotonic(), 0
    while requests < LEAST_REQUESTS or time.monotonic() - start < BURST_S:
        client.set("key", "value")
        requests += 1
    return requests, 1e6 * (time.monotonic() - start) / requests


def size_of(output):
    return sum(path.stat().st_size for path in (output, *output.glob("*")) if path.is_file())


def measure(folder, name):
    """The microseconds and the bytes of output for each request."""
    output, libc = folder / "output", folder / LIBC.name
    under = *tracers(output, libc)[name][1], shutil.which("env"), f"LD_LIBRARY_PATH={folder}"
    with servers.memcached(folder, "-t", 2, "--enable-shutdown", under=under,
                           stderr=subprocess.DEVNULL) as server:
        with servers.MemcachedClient(server.port) as client:
            client.set("key", "value")
            requests, each_us = send_burst(client)
            client.socket.sendall(b"shutdown\r\n")
        server.process.wait(harness.TIMEOUT_S)
    if name == "heddle":
        check_lossless(output, 2 * requests)
    size = size_of(output)
    assert size > requests or name == "none", f"{name} recorded nothing"
    harness.run("rm", "-rf", output)
    return each_us, size / requests


def run(folder):
    os.chmod(folder, 0o777)  # Started by root, memcached becomes nobody.
    shutil.copy(LIBC, folder)
    recorded = {name: what for name, (what, _) in tracers(folder, LIBC).items()}
    rounds = [[measure(folder, name) for name in recorded] for _ in range(REPEATS)]
    figures = {name: [statistics.median(column) for column in zip(*runs)]
               for name, runs in zip(recorded, zip(*rounds))}
    print_table(("", "µs a request", "times as long", "bytes a request", "records"),
                *((name, each_us, each_us / figures["none"][0], round(size), recorded[name])
                  for name, (each_us, size) in figures.items()))
    return True
