"""Recording named hosts through ssh, and bringing their traces home."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from daemon.driving import SOURCE, locks
from harness import HEDDLE, heddle, info, stop, wait_for
from hosts.rig import await_recording, finish

BRIEFLY = "--duration", 0.01


@pytest.fixture
def desk(net):
    return net.host("desk", sshd=False)


def daemon_host(net, name, *flags):
    host = net.host(name)
    host.start_daemon(*flags)
    return host


def locker(host, program):
    """A function that has a traced program on that host take so many locks."""
    process = host.start(program(SOURCE), env=host.traced, stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE)

    def take_locks(count):
        print("lock", count, file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"

    take_locks(1)
    return take_locks


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_each_hosts_trace_comes_home_and_the_last_line_loads_them(net, desk, program):
    hosts = [daemon_host(net, name) for name in ("web", "db")]
    take_locks = [locker(host, program) for host in hosts]
    gather = desk.start_gather("--host", "web", "--host", "tester@db:/run/heddle.sock",
                               "--duration", 3600, "-o", "my traces")
    assert await_recording(gather) == "heddle: recording 2 hosts for 3600 s\n"
    take_locks[0](3)
    take_locks[1](5)
    status, command, said = finish(gather)

    assert (status, said) == (0, "heddle: gathered 2 traces\n")
    folder = desk.folder / "my traces"
    assert names_in(folder) == ["db.heddle", "web.heddle"]
    assert [len(locks(folder / f"{host.name}.heddle")) for host in hosts] == [3, 5]
    assert [(names_in(host.traces), host.is_free()) for host in hosts] == [([], True)] * 2
    threads = desk.run("sh", "-c", f"{command.strip()} --json -e threads").stdout
    assert threads.count('"pid"') == 2


def test_a_large_trace_arrives_unchanged_and_keep_leaves_the_original(net, desk, program):
    web = daemon_host(net, "web")
    take_locks = locker(web, program)
    with desk.gathering([web], "out", "--keep"):
        wait_for(lambda: take_locks(100000) or web.status()["bytes"] > 300000, "many parts")
    [original] = web.traces.iterdir()
    assert (desk.folder / "out/web.heddle").read_bytes() == original.read_bytes()


def test_two_daemons_of_one_host_are_two_traces_but_one_daemon_cannot_be_named_twice(net, desk):
    web = daemon_host(net, "web")
    web.start_daemon(socket="/run/other; true")
    desk.gather("--host", "web", "web:/run/other; true", *BRIEFLY, "-o", "out")
    assert names_in(desk.folder / "out") == ["web-2.heddle", "web.heddle"]
    said = desk.gather("--host", "web", "web.local", "--wait", 3600, *BRIEFLY, "-o", "twice",
                       status=125).stderr
    assert "web and web.local are the same daemon" in said


def test_a_refusal_names_the_holder_and_ctl_stops_its_recording_only_by_force(net, desk):
    web, db = daemon_host(net, "web"), daemon_host(net, "db")
    holder = desk.start_gather("--host", "web", "--duration", 3600, "-o", "first")
    await_recording(holder)
    name = f"root@desk (pid {holder.pid})"

    said = desk.gather("--host", "db", "web", *BRIEFLY, "-o", "second", status=125).stderr
    assert f"web: it is held by {name} since " in said and "--wait" in said
    assert db.is_free() and names_in(db.traces) == []
    assert not (desk.folder / "second").exists()
    assert [name in web.ctl(verb, status=125).stderr for verb in ("stop", "start")] == [True] * 2
    web.ctl("mark", "allowed")
    assert f"held by    {name}" in web.ctl("status").stdout and web.status()["recording"]

    trace = web.ctl("stop", "--force").stdout.strip()
    status, command, said = finish(holder, None)
    assert (status, command) == (125, "")
    assert f"--force ended the reservation; its trace stays there, in {trace}" in said
    assert info(trace)["complete"] and web.is_free()


def test_a_recording_that_ctl_began_is_left_alone(net, desk):
    web = daemon_host(net, "web")
    trace = web.ctl("start").stdout.strip()
    said = desk.gather("--host", "web", *BRIEFLY, "-o", "out", status=125).stderr
    assert f"web: it is already recording, to {trace}" in said
    assert web.status()["trace"] == trace


def test_waiting_clients_hold_nothing_and_a_later_one_does_not_get_ahead(net, desk):
    web, db = daemon_host(net, "web"), daemon_host(net, "db")

    def waiting(folder, *names):
        return desk.start_gather("--host", *names, "--wait", 3600, *BRIEFLY, "-o", folder)

    with desk.gathering([web], "holder"):
        clients = []
        for place, names in enumerate([("web", "db"), ("db",), ("db", "web")], 1):
            clients.append(waiting(f"out{place}", *names))
            wait_for(lambda: db.status()["waiting"] == place, "a place in line")
        assert "reserved by" not in db.log("daemon")
    assert [finish(client, None)[0] for client in clients] == [0] * 3
    assert [line for line in db.log("daemon").splitlines() if "reserved by" in line] == [
        f"heddle: reserved by root@desk (pid {client.pid})" for client in clients]


def test_a_client_that_waits_for_an_absent_host_keeps_nobody_from_its_others(net, desk):
    daemon_host(net, "web")
    db = net.host("db")
    patient = desk.start_gather("--host", "web", "db", "--wait", 3600, *BRIEFLY, "-o", "patient")
    assert "waiting for db: cannot reach a daemon at /run/heddle.sock" in patient.stderr.readline()
    desk.gather("--host", "web", *BRIEFLY, "-o", "other")
    db.start_daemon()
    assert finish(patient, None)[0] == 0


def test_the_host_of_a_killed_client_is_freed_and_keeps_the_trace(net, desk):
    web = daemon_host(net, "web", "--lease", 3600)
    gather = desk.start_gather("--host", "web", "--duration", 3600, "-o", "out")
    await_recording(gather)
    gather.kill()
    wait_for(web.is_free, "the release")
    assert [info(trace)["complete"] for trace in web.traces.iterdir()] == [True]


def test_heartbeats_keep_a_reservation_for_longer_than_its_lease(net, desk):
    daemon_host(net, "web", "--lease", 1)
    # A stall of the machine may rightly end a lease this short, so one success is enough.
    wait_for(lambda: desk.gather("--host", "web", "--duration", 1.6, "-o", "out",
                                 status=None).returncode == 0, "a whole recording")


def kill_sshd(host):
    os.killpg(host.sshd.pid, signal.SIGKILL)
    wait_for(host.is_free, "its sessions to die with it")


@pytest.mark.parametrize("fate, flags", [
    (lambda host: host.cut(), ("--lease", 2)),
    (lambda host: stop(host.daemon, signal.SIGKILL), ()),
    (kill_sshd, ()),
], ids=["cut off", "daemon killed", "sshd killed"])
def test_a_lost_host_costs_only_its_own_trace_and_is_named(net, desk, program, fate, flags):
    web, db = daemon_host(net, "web"), daemon_host(net, "db", *flags)
    take_locks = locker(web, program)
    gather = desk.start_gather("--host", "db", "web", "--wait", 3600, "--duration", 3600,
                               "-o", "out")
    said = await_recording(gather)
    fate(db)
    take_locks(4)
    status, command, rest = finish(gather)

    assert (status, command) == (1, "graphsh out\n")
    assert "lost db: " in said + rest and "1 of 2 traces; missing or incomplete: db\n" in rest
    assert names_in(desk.folder / "out") == ["web.heddle"]
    assert len(locks(desk.folder / "out/web.heddle")) == 4
    if db.daemon.poll() is None:
        wait_for(db.is_free, "the release")


def test_a_damaged_trace_is_reported_and_stays_on_its_host(net, desk):
    web = daemon_host(net, "web")
    gather = desk.start_gather("--host", "web", "--duration", 3600, "-o", "out")
    await_recording(gather)
    [original] = web.traces.iterdir()
    wait_for(lambda: original.stat().st_size > 60, "the first chunk")
    with open(original, "r+b") as file:
        file.seek(50)
        file.write(b"damage")
    status, _, said = finish(gather)
    assert status == 1 and "out/web.heddle is incomplete: " in said
    assert original.exists()


def test_a_trace_stays_on_its_host_if_there_is_no_room_at_home(net, desk):
    web = daemon_host(net, "web")
    desk.run("sh", "-c", "mkdir out; mount -t tmpfs -o size=4k none out; fallocate -l 4k out/full")
    said = desk.gather("--host", "web", *BRIEFLY, "-o", "out", status=125).stderr
    [original] = web.traces.iterdir()
    assert f"No space left on device; its trace stays there, in {original}" in said
    assert desk.run("ls", "-A", "out").stdout == "full\n"


def test_a_trace_that_the_daemons_own_limit_ended_comes_home_with_a_warning(net, desk, program):
    web = daemon_host(net, "web", "--max-size", "8K")
    take_locks = locker(web, program)
    gather = desk.start_gather("--host", "web", "--duration", 3600, "-o", "out")
    await_recording(gather)
    wait_for(lambda: take_locks(100000) or not web.status()["recording"], "the limit")
    assert web.status()["holder"]
    status, _, said = finish(gather)
    assert status == 1 and "web: its trace ended early: " in said
    assert names_in(desk.folder / "out") == ["web.heddle"]


def test_the_ssh_configuration_applies_with_a_jump_host_and_a_talkative_login(net, desk):
    web = daemon_host(net, "web")
    net.host("gate")
    desk.ip(f"route add blackhole {web.address}")
    net.configure_ssh("Host shop\n HostName web\n ProxyJump gate\n LocalForward 8000 web:80")
    gather = desk.start_gather("--host", "shop", "--duration", 3600, "-o", "out",
                               "--remote-heddle", "echo '{}'; printf welcome; exec heddle")
    await_recording(gather)
    assert not desk.is_listening(8000)
    assert finish(gather)[0] == 0
    assert names_in(desk.folder / "out") == ["shop.heddle"]


def test_as_a_job_step_it_leaves_stdin_alone_and_collects_when_all_are_told_to_end(net, desk):
    """A scheduler gives no terminal, and at the time limit signals every process of the step."""
    web = daemon_host(net, "web")
    (desk.folder / "script").write_text("the rest of the job\n")
    with open(desk.folder / "script") as script:
        gather = desk.start_gather("--host", "web", "--duration", 3600, "-o", "out", stdin=script,
                                   env={**desk.environment, "SLURM_JOB_ID": "4711"})
        await_recording(gather)
        assert "Slurm job 4711" in web.status()["holder"]
        [ssh] = Path(f"/proc/{gather.pid}/task/{gather.pid}/children").read_text().split()
        os.kill(int(ssh), signal.SIGTERM)
        assert finish(gather, signal.SIGTERM)[0] == 0
        assert script.read() == "the rest of the job\n"


def test_every_host_that_cannot_be_had_is_named_with_its_reason(net, desk):
    net.host("stranger", trusted=False)
    net.host("bare")
    net.host("closed", sshd=False)
    said = desk.gather("--host", "stranger", "bare", "closed", "--fanout", 1, *BRIEFLY, "-o", "out",
                       status=125).stderr.splitlines()
    reasons = ("stranger: Host key verification failed", "bare: cannot reach a daemon at",
               "closed: ssh: connect to host closed", "could not reserve 3 hosts")
    assert [reason in line for reason, line in zip(reasons, said, strict=True)] == [True] * 4, said
    said = desk.gather("--host", "bare", "--remote-heddle", "absent", *BRIEFLY, "-o", "out",
                       status=125).stderr
    assert "absent: not found" in said


def test_bad_command_lines_are_refused_before_any_connection(desk):
    (desk.folder / "used").mkdir()
    (desk.folder / "used/old.heddle").touch()
    for words, complaint in {
        "--duration 1 -o out": "either --host",
        "--host a --hosts 2 --duration 1 -o out": "either --host",
        "--hosts 2 a --duration 1 -o out": "either --host",
        "--host a -o out": "needs --duration",
        "--hosts 0 --duration 1 -o out": "--hosts needs a whole number",
        "--host a --duration soon -o out": "--duration needs a number",
        "--host a --wait -1 --duration 1 -o out": "--wait needs a number",
        "--host=-oUser=x --duration 1 -o out": "is not a host name",
        "--host a,b --duration 1 -o out": "is not a host name",
        "--host a:22 --duration 1 -o out": "a port belongs in your ssh configuration",
        "--host a -F absent --duration 1 -o out": "cannot read absent",
        "--host a --duration 1 -o used": "already has traces",
    }.items():
        assert complaint in desk.gather(*words.split(), status=125).stderr, words
    assert not (desk.folder / "out").exists()
    assert "from 1 to 3600" in heddle("daemon", "--lease", 0.5, status=125).stderr


def test_the_daemon_refuses_requests_that_are_out_of_turn(net):
    web = net.host("web", sshd=False)
    web.start_daemon()
    for request, complaint in {
        '"command": "start"': "only the holder",
        '"command": "stop"': "only the client that started",
        '"command": "reserve"': "has queued",
        '"command": "queue", "ticket": -1, "id": ""': "needs a ticket",
        '"command": 7': "does not know that request",
    }.items():
        relay = web.start(HEDDLE, "relay", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        answers = (line for line in relay.stdout if line.strip())
        print('{"command": "hello", "protocol": 1, "client": "x"}', file=relay.stdin, flush=True)
        assert "lease_ms" in next(answers)
        print(f"{{{request}}}", file=relay.stdin, flush=True)
        assert [complaint in answer for answer in answers] == [True]
    assert web.is_free()
