"""Records tests/fixtures/format-N.*, for the format version N that this build writes.

    PYTHONPATH=tests /usr/bin/python3 -m releases.remake

Once a version is released its files stay as they are. The recording is made in namespaces of its
own, under a made-up host name and boot id and in /opt, so that it says nothing about this machine.
It needs root, to watch a Go program.
"""

import json
import os
import re
import shutil
import socket
import sys
from pathlib import Path
from subprocess import PIPE

from golang.building import PROGRAMS as GO_PROGRAMS
from harness import (HEDDLE, ROOT, SHIM, TIMEOUT_S, info, run, server, started, stop, suspended,
                     wait_for)
from tests.trace import second_reader

FIXTURES = ROOT / "tests/fixtures"
PROGRAMS = Path(__file__).parent / "programs"
SHOP = Path("/opt/shop")
HOST = "shop.example"
MARK = "before the rush"
CARRIED_CALL = 62

# What programs/shop.c does: how many calls have a stack that ends so, and what each returns.
MADE = [
    {"stack": ["::clerk", "::book", "::pthread_mutex_lock"], "results": [0] * 3, "inlined": [-2]},
    {"stack": ["::trade", "::quote"], "results": [None] * 4, "inlined": []},
    {"stack": ["::haggle", "::discount"], "results": [None], "inlined": []},
    {"stack": ["::send_datagram", "::recvfrom"], "results": [7], "inlined": []},
    {"stack": ["::main", "::deliver", "::write"], "results": [6], "inlined": []},
    {"stack": ["::customer", "::read"], "results": [38, 45, 3, 3], "inlined": []},
    {"stack": ["::call_courier", "::read"], "results": [6], "inlined": []},
]
REQUESTS = [
    {"protocol": "http/1", "operation": "GET", "status": "200", "bytes_in": 22, "bytes_out": 38},
    {"protocol": "http/1", "operation": "PUT", "status": "403", "bytes_in": 22, "bytes_out": 45},
]
ANSWERS = {
    "put ::deliver D; count D": 1,
    "put ::compute C; count C": 1,
    "put ::clerk C; fuse ::pthread_create ::pthread_start_thread G; backward C G; "
    "put ::trade C T; count T": 1,
}


def hide_host():
    socket.sethostname(HOST)
    Path("boot_id").write_text("00000000-0000-4000-8000-000000000000\n")
    run("mount", "--bind", "boot_id", "/proc/sys/kernel/random/boot_id")


def hide_machine():
    files = {path.name: path.read_bytes() for path in (HEDDLE, SHIM, *PROGRAMS.iterdir(),
                                                       GO_PROGRAMS / "small.go")}
    run("mount", "-t", "tmpfs", "none", "/opt")
    for folder in ("bin", "lib", "debug"):
        (SHOP / folder).mkdir(parents=True)
    os.chdir(SHOP)
    for name, content in files.items():
        path = Path({HEDDLE.name: "bin", SHIM.name: "lib"}.get(name, "."), name)
        path.write_bytes(content)
        path.chmod(0o755)
    hide_host()


def build():
    """Returns the name that the plugin's function has without symbols."""
    run("gcc", "-O2", "-g", "-pthread", "-rdynamic", "shop.c", "-o", "shop")
    run("gcc", "-O2", "-g", "-shared", "-fPIC", "plugin.c", "-o", "debug/libplugin.so")
    run("strip", "debug/libplugin.so", "-o", "libplugin.so")
    address = re.search(r"0*(\w+) t discount", run("nm", "debug/libplugin.so").stdout)[1]
    return f"libplugin::fn_{address}"


def ctl(*words, **options):
    return run("bin/heddle", "ctl", "--socket", SHOP / "socket", *words, **options)


def carries_a_call(trace):
    return any(kind == CARRIED_CALL
               for _, chunk in second_reader.kinds_and_chunks(trace.read_bytes())
               for kind, _ in second_reader.records(chunk))


def record(watched):
    joining = {"LD_PRELOAD": str(SHOP / "lib" / SHIM.name), "HEDDLE_SOCKET": str(SHOP / "socket")}
    with server("bin/heddle", "daemon", "--socket", SHOP / "socket", "--dir", "traces",
                "--sample", "997", "--last", "100", "--at", "quote", "--at", watched,
                "--lock-file", "shop.locks",
                ready=lambda: ctl("status", status=None).returncode == 0) as daemon, \
            started(SHOP / "shop", env=joining, stdin=PIPE, stdout=PIPE) as shop:
        def order(letter):
            print(letter, end="", file=shop.stdin, flush=True)
            assert shop.stdout.readline() == "done\n"

        trace, = Path("traces").iterdir()
        order("t")
        wait_for(lambda: second_reader.Reader(trace.read_bytes()).tables["pointer"], "a pointer")
        order("l")
        wait_for(lambda: carries_a_call(trace), "a section that begins while the door is locked")
        order("u")
        ctl("mark", MARK)
        with suspended(daemon):
            order("r")
        wait_for(lambda: info(trace)["lost"], "the gap")
        shop.stdin.close()
        assert shop.wait(TIMEOUT_S) == 0
        wait_for(lambda: json.loads(ctl("--json", "status").stdout)["processes"] == 0, "the exit")
        assert stop(daemon) == 0
    run("bin/heddle", "symbolize", trace, "--debug-dir", "debug")
    return trace


def record_to_a_limit():
    """Only a trace that was cut short has a stop record."""
    run("bin/heddle", "record", "-o", "limited", "--max-size", "4K", "--", "./shop", input="r")
    return Path("limited")


def record_goroutines():
    run("go", "build", "-trimpath", "small.go", env={**os.environ, "GOPROXY": "off"})
    run("bin/heddle", "record", "-o", "go", "--sample", "997", "--", "./small")
    return Path("go")


def check(traces):
    found = {kind for trace in traces
             for _, chunk in second_reader.kinds_and_chunks(trace.read_bytes())
             for kind, _ in second_reader.records(chunk)}
    missing, kind = [], 0
    for name, number in re.findall(r"^    RECORD_(\w+)(?: = (\d+))?,",
                                   (ROOT / "trace/format.h").read_text(), re.MULTILINE):
        kind = int(number or kind + 1)
        if kind not in found:
            missing.append(name)
    assert not missing, f"make programs/shop.c cause these records too: {missing}"
    assert_no_local_paths(traces)


def assert_no_local_paths(traces):
    content = b"".join(chunk for trace in traces
                       for chunk in second_reader.chunks(trace.read_bytes()))
    paths = re.findall(rb"/(?:home|root|tmp|var)/[\w./-]+", content)
    assert not paths and os.fsencode(ROOT) not in content, f"it has local paths: {paths}"


def expectations(trace):
    """Times and the like are the second reader's, so nothing here is from Heddle's own."""
    reader = second_reader.Reader(trace.read_bytes())
    calls = [[call.start_ns, call.end_ns, call.result, " ".join(reader.stack_names(call))]
             for call in reader.calls]
    lost = sum(gap[3] for gap in reader.tables["gap"])
    return {
        "summary": {"complete": True, "host": HOST, "processes": 2, "threads": 5, "lost": lost,
                    "events": len(calls)},
        "rush": 100000, "marks": [MARK], "made": MADE, "answers": ANSWERS,
        "locks": ["Shelf:milk", "door_lock", "ledger_lock", "rush_lock", "till_lock"],
        "requests": REQUESTS, "queued_ns": 50 * 10**6, "unrecorded_bytes": 3,
        "calls": [call for call in calls if not re.search(r"::rush|::\[cut]", call[3])],
        "samples": [[at, " ".join(names)] for _, _, at, names in reader.samples()],
    }


def as_json(expected):
    """With a row to a line."""
    def spell(value):
        if not isinstance(value, list):
            return json.dumps(value)
        return "[\n" + ",\n".join(f"    {json.dumps(row)}" for row in value) + "\n  ]"

    return "{\n" + ",\n".join(f'  "{key}": {spell(expected[key])}' for key in expected) + "\n}\n"


def main():
    if sys.argv[1:] != ["inside"]:
        os.execvp("unshare", ["unshare", "--mount", "--uts", sys.executable,
                              "-m", "releases.remake", "inside"])
    hide_machine()
    whole, limited, go = record(build()), record_to_a_limit(), record_goroutines()
    check([whole, limited, go])
    stem = FIXTURES / f"format-{info(whole)['version']}"
    shutil.copyfile(whole, f"{stem}.heddle")
    shutil.copyfile(limited, f"{stem}-limited.heddle")
    shutil.copyfile(go, f"{stem}-go.heddle")
    Path(f"{stem}.json").write_text(as_json(expectations(whole)))


if __name__ == "__main__":
    main()
