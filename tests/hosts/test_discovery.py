"""Advertising and finding daemons, with a real avahi-daemon on each host."""

import json

from harness import HEDDLE, wait_for
from hosts.rig import SOCKET, await_line, await_recording, finish


def listed(desk):
    found = json.loads(desk.run(HEDDLE, "hosts", "--json").stdout)
    return [(host["host"], host["socket"]) for host in found]


def test_any_free_hosts_are_taken_and_are_not_listed_while_they_are_held(net):
    desk = net.host("desk", sshd=False, avahi=True)
    hosts = {f"{name}.local": net.host(name, avahi=True) for name in ("a", "b", "c")}
    for host in hosts.values():
        host.start_daemon("--advertise")
    everyone = [(name, SOCKET) for name in hosts]
    wait_for(lambda: listed(desk) == everyone, "the advertisements")

    gather = desk.start_gather("--hosts", 2, "--wait", 3600, "--duration", 3600, "-o", "out")
    await_recording(gather)
    [free] = [name for name, host in hosts.items() if not host.status()["holder"]]
    wait_for(lambda: desk.run(HEDDLE, "hosts").stdout.split()[::2] == [free], "the withdrawal")

    # Another client still finds those two, learns who has them, and takes its place in line.
    second = desk.start_gather("--hosts", 3, "--wait", 3600, "--duration", 0.01, "-o", "second")
    await_line(second, f"it is held by root@desk (pid {gather.pid})")
    wait_for(lambda: all(host.status()["waiting"] for host in hosts.values()), "its place")
    assert [finish(gather)[0], finish(second, None)[0]] == [0, 0]
    assert {path.stem for path in (desk.folder / "out").iterdir()} == set(hosts) - {free}
    wait_for(lambda: listed(desk) == everyone, "the advertisements to return")


def test_an_advertisement_is_only_a_hint(net):
    desk = net.host("desk", sshd=False, avahi=True)
    stranger = net.host("stranger", avahi=True, trusted=False)
    stranger.start_daemon("--advertise")
    for number, name in enumerate(["-oUser=x.local", "a$(id).local", "a b.local"], 200):
        stranger.start("avahi-publish", "--address", "--", name, f"10.77.9.{number}")
        stranger.start("avahi-publish", "--service", f"--host={name}", f"bad {number}",
                       "_heddle._tcp", 22, f"socket={SOCKET}")
    for number, text in enumerate(["socket=/run/a;b", "socket=/\x1b[2J\n", "other=1"]):
        stranger.start("avahi-publish", "--service", f"odd {number}", "_heddle._tcp", 22, text)

    def has_seen_all():
        result = desk.run(HEDDLE, "hosts")
        assert result.stdout.split()[::2] in ([], ["stranger.local"])
        return result.stdout and "malformed advertisements ignored: 6" in result.stderr

    wait_for(has_seen_all, "the advertisements")
    net.configure_ssh("StrictHostKeyChecking accept-new")
    gather = desk.start_gather("--hosts", 1, "--wait", 3600, "--duration", 1, "-o", "out")
    await_line(gather, "Host key verification failed")
    assert finish(gather)[0] == 125
    assert "Accepted" not in stranger.log("sshd")


def test_without_avahi_named_hosts_work_and_the_daemon_advertises_once_it_can(net):
    web = net.host("web")
    web.start_daemon("--advertise")
    wait_for(lambda: "cannot advertise _heddle._tcp" in web.log("daemon"), "the warning")
    for words in ("hosts",), ("gather", "--hosts", 1, "--duration", 1, "-o", "none"):
        assert "needs avahi-daemon" in web.run(HEDDLE, *words, status=125).stderr
    web.gather("--host", "web", "--duration", 0.01, "-o", "out")
    web.start_avahi()
    wait_for(lambda: listed(web) == [("web.local", SOCKET)], "the advertisement")
