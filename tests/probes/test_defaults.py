"""The probes that are on by default need no privilege, say nothing, and change no answer."""

import os
import signal
import tempfile
from pathlib import Path
from subprocess import PIPE

import pytest

import harness
import servers
from record.test_real_programs import AS_ORDINARY_USER, Stage

PAGE = "0123456789" * 5000
PYTHON = """
import sys, ssl, urllib.request
assert "TracerPid:\\t0" in open("/proc/self/status").read()
page = urllib.request.urlopen(sys.argv[1], context=ssl._create_unverified_context())
sys.stdout.buffer.write(page.read())
"""
NODE = """require("https").get(process.argv[1], {rejectUnauthorized: false},
                               page => page.pipe(process.stdout))"""
NODE_ADVICE = ("to name JavaScript functions, start node with --perf-basic-prof"
               " --interpreted-frames-native-stack")
NODE_RING = ("/usr/bin/node has set up io_uring, and what it reads, writes or waits for through"
             " that is not seen")
CLIENTS = {"curl": ("curl", "-sSk"), "python": ("/usr/bin/python3", "-I", "-c", PYTHON),
           "node": ("node", "-e", NODE)}


@pytest.fixture
def stage():
    with tempfile.TemporaryDirectory(prefix="heddle-test-") as folder:
        yield Stage(Path(folder), verifies=False)


def notes_on_node():
    """Newer releases of libuv make their changes to an epoll set through io_uring."""
    calls = harness.run("strace", "-f", "-z", "-e", "trace=io_uring_setup", "node", "-e", "0",
                        env={"PATH": os.defpath}).stderr
    return [NODE_RING] * ("io_uring_setup(" in calls) + [NODE_ADVICE]


@pytest.mark.parametrize("name", CLIENTS)
def test_a_client_fetches_the_same_page_and_its_request_is_seen(name, stage):
    with servers.nginx(stage.folder, tls=servers.certificate(stage.folder)) as server:
        (stage.folder / "www/page").write_text(PAGE)
        done = stage.run(*CLIENTS[name], f"https://127.0.0.1:{server.port}/page",
                         env={"PATH": os.defpath})
    notes = [note["text"] for note in harness.info(stage.trace)["notes"]]
    assert notes == (notes_on_node() if name == "node" else [])
    assert (done.stdout, done.stderr) == (PAGE, "".join(f"heddle: {note}\n" for note in notes))
    assert [message["operation"] or message["status"] for message in harness.messages(stage.trace)
            if message["kind"] != "control"] == ["GET", "200"]


def test_postgresql_answers_and_outlives_heddle(stage):
    def ask(query):
        return harness.run("psql", "-XAtc", query, f"host=127.0.0.1 port={server.port} "
                           "user=postgres sslmode=require").stdout

    with servers.postgresql(stage.folder, under=stage.heddle,
                            tls=servers.certificate(stage.folder)) as server:
        assert ask("INSERT INTO items (price) SELECT generate_series(1, 100)") == "INSERT 0 100\n"
        harness.stop(server.process, signal.SIGKILL)
        # The language's library is loaded only now.
        assert ask("DO 'BEGIN UPDATE items SET price = 2 * price; END'") == "DO\n"
        assert ask("SELECT sum(price) FROM items") == "10100\n"


def test_an_ordinary_user_attaches_with_probes_on_a_whole_server(stage):
    with servers.memcached(stage.folder, **AS_ORDINARY_USER) as server:
        with harness.started(stage.heddle[0], "attach", "-o", stage.trace, "--at", "*@memcached",
                             server.process.pid, stderr=PIPE, **AS_ORDINARY_USER) as heddle:
            assert any("heddle: attached" in line for line in heddle.stderr)
            with servers.MemcachedClient(server.port) as client:
                client.set("key", "value")
                assert harness.stop(heddle, signal.SIGINT) == 0
                assert client.get("key") == "value"
    calls = [call for call in harness.calls(stage.trace) if "probed" in call["flags"]]
    assert len({call["name"] for call in calls}) > 30


def test_libraries_load_while_heddle_is_stopped(stage):
    script = "print(flush=True); input(); import ssl, sqlite3; print(len(ssl.RAND_bytes(7)))"
    with harness.started(*stage.heddle, "/usr/bin/python3", "-I", "-c", script, stdin=PIPE,
                         stdout=PIPE, cwd=stage.folder, **AS_ORDINARY_USER) as heddle:
        heddle.stdout.readline()
        with harness.suspended(heddle):
            print(file=heddle.stdin, flush=True)
            assert heddle.stdout.readline() == "7\n"
        assert heddle.wait(harness.TIMEOUT_S) == 0
