"""Hosts made of namespaces, each with its own sshd, and if asked its own D-Bus and avahi-daemon.

    with network(tmp_path) as net:
        web = net.host("web")
        web.start_daemon()
        web.start("nginx", ..., env=web.traced)
        net.host("desk", sshd=False).gather("--host", "web", "--duration", 1, "-o", folder)

All of it is in one user namespace, so it needs no privilege and has none. A host has its own
network, name, boot id, /run and /etc/ssh, and the rig's users and table of hosts. The machine's
other files are shared. The hosts' eth0 are on one bridge, which leads nowhere else.
"""

import contextlib
import json
import os
import signal
import subprocess
import uuid
from pathlib import Path

import harness
from harness import HEDDLE, SHIM, wait_for

SOCKET = "/run/heddle.sock"
PATH = f"{HEDDLE.parent}:/usr/sbin:/usr/bin:/sbin:/bin"
# An sshd that is root changes to other users, which a user namespace of one user lacks.
LOGIN, LOGIN_ID, SSH_PORT = "tester", 1000, 2222

SSH_CONFIG = f"""\
Host *
    User {LOGIN}
    Port {SSH_PORT}
    KexAlgorithms curve25519-sha256
"""

SSHD_CONFIG = """\
HostKey {key}
Port {port}
PidFile none
UsePAM no
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
MaxStartups 100
SetEnv PATH={path}
"""

DBUS_CONFIG = """\
<busconfig>
  <type>system</type>
  <listen>unix:path=/run/dbus/system_bus_socket</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow user="*"/> <allow own="*"/> <allow send_destination="*"/> <allow receive_sender="*"/>
  </policy>
</busconfig>
"""

AVAHI_CONFIG = """\
[server]
use-ipv6=no
allow-interfaces=eth0
[wide-area]
enable-wide-area=no
[publish]
publish-aaaa-on-ipv4=no
publish-hinfo=no
publish-workstation=no
"""

HOST_SETUP = """
hostname "$1"
mount --bind "$2/boot_id" /proc/sys/kernel/random/boot_id
for name in passwd group hosts nsswitch.conf; do mount --bind "$3/$name" "/etc/$name"; done
for folder in /run /etc/ssh /etc/avahi; do mount -t tmpfs none "$folder"; done
mkdir /run/dbus
"""


class Namespaces:
    """Kept by a process that does nothing else. Whatever is started in them ends with close()."""

    def __init__(self, folder, environment, unshare, setup, *arguments):
        self.folder, self.environment = folder, environment
        self.cleanup = contextlib.ExitStack()
        keeper = self.cleanup.enter_context(harness.started(
            *unshare, "sh", "-ec", f"{setup}\necho ready; exec cat", "sh", *arguments,
            env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert keeper.stdout.readline() == "ready\n", "the namespaces could not be made"
        self.pid = keeper.pid
        self.enter = "nsenter", f"--target={self.pid}", "--preserve-credentials", "--user", "--net"

    def close(self):
        self.cleanup.close()

    def command(self, *words, env=None):
        """The words that run a command inside, in the same process and in `folder`.

        The environment is set once inside, since the shim looks for its daemon as it is loaded.
        """
        variables = [f"{name}={value}" for name, value in (env or self.environment).items()]
        return *self.enter, "env", "-i", "-C", self.folder, *variables, *words

    def run(self, *words, env=None, **options):
        """As harness.run()."""
        return harness.run(*self.command(*words, env=env), **options)

    def start(self, *words, env=None, ready=lambda: True, **options):
        """As harness.server(), and returns the Popen."""
        return self.cleanup.enter_context(harness.server(
            *self.command(*words, env=env), ready=ready, **options))

    def ip(self, *lines):
        self.run("ip", "-batch", "-", input="\n".join(lines) + "\n")


class Host(Namespaces):
    def __init__(self, net, name, number, clock_offset_s):
        folder = net.folder / name
        folder.mkdir()
        (folder / "boot_id").write_text(f"{uuid.uuid5(uuid.NAMESPACE_DNS, name)}\n")
        clock = ("--time", f"--monotonic={clock_offset_s}") if clock_offset_s else ()
        super().__init__(folder, net.environment,
                         (*net.enter, "unshare", "--net", "--mount", "--uts", *clock),
                         HOST_SETUP, name, folder, net.folder)
        self.enter += "--mount", "--uts"
        if clock:
            self.enter += (f"--time=/proc/{self.pid}/ns/time_for_children",)
        self.net, self.name, self.port = net, name, f"port{number}"
        self.address = f"10.77.{number // 250}.{number % 250 + 1}"
        self.traces = folder / "traces"
        self.traced = {**self.environment, "LD_PRELOAD": str(SHIM), "HEDDLE_SOCKET": SOCKET}

    def start_logged(self, name, *words, **options):
        with open(self.folder / f"{name}.log", "a") as log:
            return self.start(*words, stdout=log, stderr=log, **options)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def is_listening(self, port):
        return any(row[1].endswith(f":{port:04X}") and row[3] == "0A"
                   for row in harness.tcp_sockets(self.pid))

    def start_sshd(self):
        """Its sessions leave its process group, so a pid namespace makes them end with it."""
        config = self.folder / "sshd_config"
        config.write_text(SSHD_CONFIG.format(key=self.net.folder / "host_key", port=SSH_PORT,
                                             path=PATH))
        self.sshd = self.start_logged(
            "sshd", "unshare", "--pid", "--fork", "unshare", f"--map-user={LOGIN_ID}",
            f"--map-group={LOGIN_ID}", "/usr/sbin/sshd", "-D", "-e", "-f", config,
            ready=lambda: self.is_listening(SSH_PORT))

    def start_avahi(self):
        """Returns at once. Avahi takes about a second to claim the host's name."""
        (self.folder / "dbus.conf").write_text(DBUS_CONFIG)
        (self.folder / "avahi.conf").write_text(AVAHI_CONFIG)
        self.start_logged("dbus", "dbus-daemon", "--config-file=dbus.conf", "--nofork",
                          "--nosyslog", "--print-address",
                          ready=lambda: "unix:" in self.log("dbus"))
        self.avahi = self.start_logged(
            "avahi", "avahi-daemon", "--no-drop-root", "--no-chroot", "--no-rlimits", "-f",
            self.folder / "avahi.conf", ready=lambda: "Network interface enum" in self.log("avahi"))

    def start_daemon(self, *flags, socket=SOCKET):
        """A stopped `heddle daemon`. What is started with `env=host.traced` joins it."""
        def answers():
            return self.ctl("status", socket=socket, status=None).returncode == 0

        self.daemon = self.start_logged("daemon", HEDDLE, "daemon", "--socket", socket, "--dir",
                                        self.traces, "--stopped", *flags, ready=answers)
        return self.daemon

    def ctl(self, *words, socket=SOCKET, **options):
        return self.run(HEDDLE, "ctl", "--socket", socket, *words, **options)

    def status(self):
        return json.loads(self.ctl("--json", "status").stdout)

    def is_free(self):
        status = self.status()
        return not status["holder"] and not status["waiting"] and not status["recording"]

    def gather(self, *arguments, **options):
        return self.run(HEDDLE, "gather", *arguments, **options)

    def start_gather(self, *arguments, **options):
        return self.start(HEDDLE, "gather", *arguments, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, **options)

    @contextlib.contextmanager
    def gathering(self, hosts, folder, *flags):
        """Records `hosts` while the block runs, and afterwards their traces are in `folder`."""
        gather = self.start_gather("--host", *(host.name for host in hosts), "--duration", 3600,
                                   "-o", folder, *flags)
        await_recording(gather)
        yield gather
        status, _, said = finish(gather)
        assert status == 0, said

    def cut(self):
        """Its packets vanish, and neither end is told."""
        self.net.ip(f"link set {self.port} nomaster")

    def mend(self):
        self.net.ip(f"link set {self.port} master bridge0")


class Network(Namespaces):
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        home = folder / "home"
        environment = {"PATH": PATH, "HOME": str(home)}
        environment.update({name: value for name, value in os.environ.items() if "SAN_" in name})
        super().__init__(folder, environment, ("unshare", "--map-root-user", "--net"),
                         "ip link add bridge0 type bridge mcast_snooping 0; ip link set bridge0 up")
        self.hosts = []
        self.ssh = home / ".ssh"
        self.ssh.mkdir(parents=True)
        for key in (folder / "host_key", self.ssh / "id_ed25519"):
            self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)
        (self.ssh / "authorized_keys").write_text((self.ssh / "id_ed25519.pub").read_text())
        self.configure_ssh("")
        users = {"root": 0, "avahi": 0, LOGIN: LOGIN_ID, "nobody": 65534}
        (folder / "passwd").write_text("".join(f"{name}:*:{id}:{id}::{home}:/bin/sh\n"
                                               for name, id in users.items()))
        (folder / "group").write_text("".join(f"{name}:*:{id}:\n" for name, id in users.items()))
        (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        (folder / "hosts").write_text("127.0.0.1 localhost\n")

    def configure_ssh(self, text):
        """Puts `text` at the top of the user's ssh configuration, in place of any before."""
        (self.ssh / "config").write_text(f"{text}\n{SSH_CONFIG}")
        (self.ssh / "config").chmod(0o600)

    def host(self, name, sshd=True, avahi=False, trusted=True, clock_offset_s=0):
        """It is known as NAME and NAME.local. The offset is that of its monotonic clock."""
        host = Host(self, name, len(self.hosts), clock_offset_s)
        self.cleanup.callback(host.close)
        self.hosts.append(host)
        self.ip(f"link add {host.port} type veth peer name eth0 netns {host.pid}",
                f"link set {host.port} master bridge0 up")
        host.ip("link set lo up", f"address add {host.address}/16 dev eth0", "link set eth0 up")
        with open(self.folder / "hosts", "a") as table:
            print(host.address, name, f"{name}.local", file=table)
        if trusted:
            with open(self.ssh / "known_hosts", "a") as known:
                print(f"[{name}]:{SSH_PORT},[{name}.local]:{SSH_PORT}",
                      (self.folder / "host_key.pub").read_text().strip(), file=known)
        if sshd:
            host.start_sshd()
        if avahi:
            host.start_avahi()
        wait_for(lambda: "state forwarding" in self.run("bridge", "link", "show", "dev",
                                                        host.port).stdout, "the link")
        return host


def network(folder):
    return contextlib.closing(Network(Path(folder) / "net"))


def await_line(process, text):
    """Reads a started gather's stderr up to the line that has `text`, and returns all of that."""
    said = ""
    while text not in said:
        line = process.stderr.readline()
        assert line, f"gather ended without saying '{text}':\n{said}"
        said += line
    return said


def await_recording(gather):
    return await_line(gather, "heddle: recording ")


def finish(gather, signal_number=signal.SIGINT):
    """Ends a started gather, or with None lets it end. Gives its status, stdout and stderr."""
    if signal_number:
        gather.send_signal(signal_number)
    said = gather.stderr.read()
    return gather.wait(harness.TIMEOUT_S), gather.stdout.read(), said
