"""Real programs, under load, do their work as ever, and their traces are whole and exact."""

import json
import os
import pwd
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

import pytest

import harness
import servers

WORKLOADS = Path(__file__).parent / "workloads"
CLIENTS = 4
NOBODY = pwd.getpwnam("nobody")
IS_ROOT = os.geteuid() == 0
AS_ORDINARY_USER = (dict(user=NOBODY.pw_uid, group=NOBODY.pw_gid, extra_groups=[])
                    if IS_ROOT else {})


class Stage:
    """A copy of Heddle in a folder that the ordinary user may use."""

    def __init__(self, folder, verifies):
        self.folder, self.verifies = folder, verifies
        self.trace = folder / "real.heddle"
        self.rounds = 25 if verifies else 1000
        for file in harness.HEDDLE, harness.SHIM:
            (folder / file.parent.name).mkdir()
            shutil.copy(file, folder / file.parent.name)
        if IS_ROOT:
            os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)
        folder.chmod(0o755)
        self.heddle = (folder / "bin/heddle", "record", "-o", self.trace,
                       *["--verify-stacks"] * verifies, "--")

    def copy(self, file):
        return shutil.copy(file, self.folder)

    def serve(self, starter, user=AS_ORDINARY_USER):
        return starter(self.folder, under=self.heddle, stderr=PIPE, **user)

    def run(self, *command, **options):
        # Each verified call waits for the collector's turn on a processor, and a JVM makes 30,000.
        return harness.run(*self.heddle, *command, cwd=self.folder, timeout=3 * harness.TIMEOUT_S,
                           **AS_ORDINARY_USER, **options)

    def stop(self, server):
        server.process.terminate()
        _, said = server.process.communicate(timeout=harness.TIMEOUT_S)
        assert server.process.returncode == 0, said
        # Mosquitto 2.1 says this before it heeds its settings.
        return self.check(re.sub(r"\A\d+: Info: running mosquitto as user: .*\n", "", said))

    def check(self, said, may_be_cut_at=None, advice=()):
        """Returns the trace's summary. `advice` is given only if stacks are not verified."""
        advice = [] if self.verifies else list(advice)
        if self.verifies:
            assert re.match(r"heddle: verified [1-9]\d* stacks against libunwind: 0 differed\n",
                            said), said
        else:
            assert said.splitlines() == [f"heddle: {text}" for text in advice]
        summary = harness.info(self.trace)
        assert summary["complete"] and summary["lost"] == 0
        assert [note["text"] for note in summary["notes"]] == advice
        if summary["cut_stacks"]:
            lines = harness.heddle("info", "--calls", "--json", self.trace).stdout.splitlines()
            cut = (json.loads(line)["stack"] for line in lines if '"cut":true' in line)
            assert not {tuple(stack) for stack in cut if stack[1] != may_be_cut_at}
        return summary

    def check_sum(self, result, **options):
        assert result.stdout == f"{4 * sum(range(self.rounds))}\n"
        summary = self.check(result.stderr, **options)
        assert summary["threads"] >= 5
        return summary


@pytest.fixture(params=["loaded", "verified"])
def stage(request):
    umask = os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="heddle-test-") as folder:
        yield Stage(Path(folder), request.param == "verified")
    os.umask(umask)


def in_parallel(client):
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))


def test_redis(stage):
    def count(number):
        with servers.RedisClient(server.port) as client:
            for turn in range(1, stage.rounds + 1):
                assert client.call("INCR", f"key{number}") == turn

    with stage.serve(servers.redis) as server:
        in_parallel(count)
        with servers.RedisClient(server.port) as client:
            assert "jemalloc" in client.call("INFO", "memory")
            client.call("BGSAVE")
            harness.wait_for(lambda: "rdb_bgsave_in_progress:0" in client.call("INFO"))
        summary = stage.stop(server)
    assert b"key3" in (stage.folder / "dump.rdb").read_bytes()
    assert summary["processes"] == 2
    assert summary["boundaries"]["::write"] >= CLIENTS * stage.rounds


def test_memcached(stage):
    def store(number):
        with servers.MemcachedClient(server.port) as client:
            for turn in range(stage.rounds // 2):
                client.set(f"key{number}", "x" * turn)
                assert client.get(f"key{number}") == "x" * turn

    with stage.serve(servers.memcached) as server:
        in_parallel(store)
        summary = stage.stop(server)
    assert summary["threads"] > CLIENTS
    assert summary["boundaries"]["::sendmsg"] >= CLIENTS * (stage.rounds - 1)


def test_nginx_whose_workers_drop_any_privileges(stage):
    page = bytes(range(256)) * 64
    requests = stage.rounds // 4

    def fetch(_):
        for _ in range(requests):
            assert servers.http_get(server.port, "/page") == page

    with stage.serve(servers.nginx, user={}) as server:
        (stage.folder / "www/page").write_bytes(page)
        in_parallel(fetch)
        master = (stage.folder / "nginx.pid").read_text().strip()
        for worker in Path(f"/proc/{master}/task/{master}/children").read_text().split():
            status = Path(f"/proc/{worker}/status")
            harness.wait_for(lambda: "\nUid:\t0\t" not in status.read_text())
        summary = stage.stop(server)
    assert summary["processes"] == 3
    assert sum(calls for name, calls in summary["boundaries"].items()
               if name.startswith("::sendfile")) >= CLIENTS * requests


def test_mosquitto(stage):
    messages = "".join(f"message {number}\n" for number in range(stage.rounds))
    with stage.serve(servers.mosquitto) as server:
        topic = "-h", "127.0.0.1", "-p", server.port, "-t", "news", "-q", 1
        # A lasting session keeps the messages until its subscriber is back.
        subscribe = "mosquitto_sub", *topic, "-c", "-i", "reader"
        harness.run(*subscribe, "-E")
        # At the end of its input, mosquitto_pub 2.1 may quit with messages still unsent.
        with harness.started("mosquitto_pub", *topic, "-l", stdin=PIPE) as publisher:
            print(messages, end="", file=publisher.stdin, flush=True)
            assert harness.run(*subscribe, "-C", stage.rounds).stdout == messages
        summary = stage.stop(server)
    # Which of the two calls it makes depends on its release.
    assert max(summary["boundaries"].get(call, 0) for call in ("::write", "::send")) >= (
        2 * stage.rounds)


def test_threaded_python(stage):
    result = stage.run("/usr/bin/python3", stage.copy(WORKLOADS / "pipeline.py"), stage.rounds)
    summary = stage.check_sum(result)
    assert summary["boundaries"]["::send"] == summary["boundaries"]["::recv"] == 4 * stage.rounds
    assert summary["processes"] == 2


@pytest.fixture(scope="module")
def java_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    harness.run("/usr/bin/javac", "-d", folder, WORKLOADS / "Pipeline.java")
    return list(folder.iterdir())


def test_jvm(stage, java_classes):
    for file in java_classes:
        stage.copy(file)
    result = stage.run("/usr/bin/java", "-XX:-UsePerfData", "-cp", ".", "Pipeline", stage.rounds)
    advice = "to see Java methods, start java with -XX:+PreserveFramePointer"
    summary = stage.check_sum(result, may_be_cut_at="::[generated]", advice=[advice])
    assert 0 < summary["cut_stacks"] < summary["events"]


def test_rust(stage, program):
    built = stage.copy(program(WORKLOADS / "pipeline.rs"))
    summary = stage.check_sum(stage.run(built, stage.rounds))
    assert sum(calls for name, calls in summary["boundaries"].items()
               if "futex" in name or name == "::syscall") >= stage.rounds


@pytest.mark.parametrize("set_by", ["the user", "a script"])
def test_a_program_with_its_own_preload(stage, program, set_by):
    puppet = stage.copy(program(WORKLOADS / "puppet.c", *harness.SHIM_INCLUDES))
    library = stage.copy(program(WORKLOADS / "own-preload.c"))
    orders = f"threads {stage.rounds}\n"
    if set_by == "the user":
        result = stage.run(puppet, input=orders, env={"LD_PRELOAD": library})
    else:
        result = stage.run("env", f"LD_PRELOAD={library}", puppet, input=orders)
    assert result.stdout.startswith(f"ok\nown preload saw {4 * stage.rounds}\n")
    assert stage.check(result.stderr)["boundaries"]["::pthread_mutex_unlock"] == 4 * stage.rounds
