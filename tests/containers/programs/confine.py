"""Runs a program as a container runtime or a service manager would."""

import argparse
import ctypes
import errno
import fcntl
import os
import socket
import struct
import subprocess

import seccomp

NEW_MOUNTS, NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x20000, 0x10000000, 0x20000000, 0x40000000
NEW_NAMESPACES = NEW_MOUNTS | NEW_USERS | NEW_PIDS | NEW_NETWORK
MS_BIND, MS_REC, MS_PRIVATE, MNT_DETACH = 1 << 12, 1 << 14, 1 << 18, 2
SIOCSIFFLAGS, IFF_UP, SIGCHLD = 0x8914, 1, 17
PROT_WRITE, PROT_EXEC, PR_SET_MDWE = 2, 4, 65
ID_MAP = "0 100000 65536"
KEPT_FROM_CONTAINERS = ("@clock @debug @keyring @module @mount @obsolete @raw-io @reboot @swap bpf "
                        "clone clone3 io_uring_setup kcmp process_vm_readv process_vm_writev setns "
                        "unshare userfaultfd").split()

libc = ctypes.CDLL(None, use_errno=True)


def call(name, *arguments):
    number = seccomp.resolve_syscall(seccomp.Arch.NATIVE, name)
    words = (word if isinstance(word, bytes) else ctypes.c_long(word) for word in arguments)
    result = libc.syscall(number, *words)
    assert result >= 0, f"{name}: {os.strerror(ctypes.get_errno())}"
    return result


def expand(*names):
    """The system calls in systemd's sets."""
    sets = [name for name in names if name.startswith("@")]
    calls = set(names) - set(sets)
    if not sets:
        return calls
    listing = subprocess.run(["systemd-analyze", "syscall-filter", *sets], check=True, text=True,
                             capture_output=True).stdout
    return calls | expand(*(line.split()[0] for line in listing.splitlines()
                            if line.startswith(" ") and "#" not in line))


def allowing(calls, otherwise):
    rules = seccomp.SyscallFilter(otherwise)
    for name in sorted(calls):
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:
            rules.add_rule(seccomp.ALLOW, name)
    return rules


def runtime_default():
    rules = allowing(expand("@known") - expand(*KEPT_FROM_CONTAINERS), seccomp.ERRNO(errno.EPERM))
    rules.add_rule(seccomp.ALLOW, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, NEW_NAMESPACES, 0))
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    return rules


def system_service():
    return allowing(expand("@system-service"), seccomp.KILL_PROCESS)


def killing(*cases):
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    for case in cases:
        rules.add_rule(seccomp.KILL_PROCESS, *case)
    return rules


def deny_write_execute():
    """systemd's answer is EPERM, under which an attempt would go unnoticed."""
    both = PROT_WRITE | PROT_EXEC
    executable = seccomp.Arg(2, seccomp.MASKED_EQ, PROT_EXEC, PROT_EXEC)
    return killing(("mmap", seccomp.Arg(2, seccomp.MASKED_EQ, both, both)),
                   ("mprotect", executable), ("pkey_mprotect", executable))


def no_unix_sockets():
    """As RestrictAddressFamilies."""
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    rules.add_rule(seccomp.ERRNO(errno.EAFNOSUPPORT), "socket",
                   seccomp.Arg(0, seccomp.EQ, socket.AF_UNIX))
    return rules


FILTERS = {make.__name__: make
           for make in (runtime_default, system_service, deny_write_execute, no_unix_sockets)}


def enter_container(root):
    """Returns in a child. The parent waits for it, in the same network namespace."""
    reading, writing = os.pipe()
    child = call("clone", NEW_NAMESPACES | SIGCHLD, 0, 0, 0, 0)
    if child:
        for kind in "uid", "gid":
            with open(f"/proc/{child}/{kind}_map", "w") as ids:
                ids.write(ID_MAP)
        call("setns", os.open(f"/proc/{child}/ns/net", os.O_RDONLY), 0)
        os.write(writing, b"!")
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.read(reading, 1)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    call("mount", 0, b"/", 0, MS_REC | MS_PRIVATE, 0)
    call("mount", root.encode(), root.encode(), 0, MS_BIND, 0)
    os.chdir(root)
    call("pivot_root", b".", b".")
    call("umount2", b".", MNT_DETACH)
    os.chdir("/")
    os.setgroups([])
    os.setresgid(0, 0, 0)
    os.setresuid(0, 0, 0)


parser = argparse.ArgumentParser()
parser.add_argument("--root", help="new mount, pid, user and network namespaces, with this root")
parser.add_argument("--filter", action="append", default=[], choices=FILTERS)
parser.add_argument("--kill", action="append", default=[], metavar="CALL")
parser.add_argument("--mdwe", action="store_true", help="by prctl")
parser.add_argument("command", nargs="+")
options = parser.parse_args()
filters = [FILTERS[name]() for name in options.filter] + [killing([name]) for name in options.kill]
if options.root:
    enter_container(options.root)
if options.mdwe:
    call("prctl", PR_SET_MDWE, 1, 0, 0, 0)
# An allow-list forbids loading more.
for rules in reversed(filters):
    rules.load()
os.execv(options.command[0], options.command)
