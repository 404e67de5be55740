"""What a trace says of each call is what the program did."""

import ctypes
import errno
import os
import re

import pytest

import harness
from record.recorded import PROGRAMS, Recorded, duration_ms, newer_libc, table_rows

EVERY_GROUP = ["--watch", "lock,thread,socket,memory,file"]

# Harmless arguments for each symbol: the first pattern that matches gives argument_for()'s letters.
ARGUMENTS = {
    r"pthread_cond_clockwait": "zc0z", r"(pthread_cond|cnd)_(timed)?wait.*": "zcz",
    r"pthread_.*clock(rd|wr)?lock": "z0z", r".*_init": "z0", r"pthread_spin.*": "k",
    r"pthread_barrier_wait": "b", r"sem_clockwait": "e0z", r"sem_.*": "ez", r"syscall": "Fz1",
    r"pthread_create": "z0r", r"thrd_create": "zr", r".*(join|detach).*": "t0",
    r"pthread_setname_np": "tx", r"(pthread|thrd|mtx|cnd)_.*": "zz", r"forkpty": "z",
    r"daemon": "11", r"execl.?": "p0v", r"execveat": "-pvv", r"fexecve": "svv", r"exec.*": "pvv",
    r".*_spawn.*": "zp00vv", r"system|popen": "xw", r"socketpair": "110z", r"pipe2?": "z",
    r"splice": "s0-", r"tee": "s-", r"copy_file_range": "s0-",
    r"p?select": "0000z", r"(__)?ppoll.*": "00z", r"(__)?poll.*|v?fork": "",
    r"(__)?openat.*": "-p", r"(__)?open.*|creat.*": "p", r"dup[23]": "s9", r"eventfd_read": "sz",
    r"posix_memalign": "z88", r"realloc|free": "08", r".*alloc|memalign": "88", r"wait.*": "",
    r".*": "s",
}


@pytest.fixture
def case(program, trace):
    return lambda *words, **options: Recorded(
        trace, program(PROGRAMS / "facts.c"), *words, cwd=trace.parent, **options)


def test_every_boundary_is_recorded_under_its_name(case, program):
    rows = [*table_rows(), ("vfork", "vfork")]
    words = [symbol + "=" + next(letters for pattern, letters in ARGUMENTS.items()
                                 if re.fullmatch(pattern, symbol)) for symbol, _ in rows]
    run = case("each_boundary", *words, flags=EVERY_GROUP,
               env={**os.environ, "LD_PRELOAD": str(newer_libc(program))})
    seen = {(call["pid"], call["name"]) for call in run.calls
            if call["stack"][-2:-1] == ["call_by_name"]}
    pids = [int(pid) for pid in run.stdout.split()]
    assert len(pids) == len(rows) > 150
    assert [symbol for pid, (symbol, name) in zip(pids, rows) if (pid, name) not in seen] == []


@pytest.mark.parametrize("way", ["lock", "try", "spin"])
def test_two_threads_never_seem_to_hold_one_lock_at_once(case, way):
    calls = [call for call in case("race", way, verify=False).calls
             if "take_turns" in call["stack"] and call["result"] == 0]
    calls.sort(key=lambda call: call["thread"])
    holds = sorted((lock["end_ns"], unlock["start_ns"])
                   for lock, unlock in zip(calls[::2], calls[1::2], strict=True))
    assert holds and [(a, b) for a, b in zip(holds, holds[1:]) if b[0] < a[1]] == []


def test_a_contended_lock_has_its_object_its_wait_and_its_times(case):
    run = case("contention")
    free, contended = [call for call in run.named("pthread_mutex_lock")
                       if call["object"] == run.facts["mutex"]]
    unlock = run.named("pthread_mutex_unlock")[0]
    assert "waited" not in free["flags"] and "waited" in contended["flags"]
    assert contended["start_ns"] < unlock["start_ns"] < contended["end_ns"]
    assert duration_ms(contended) >= 19.9


def test_threads_have_their_handles_names_and_creators(case, trace):
    run = case("contention")
    starts = run.named("pthread_start_thread")
    assert [call["thread_name"] for call in starts] == ["contender", "renamed"]
    assert starts[0]["object"] == run.named("pthread_join")[0]["object"] == run.facts["thread"]
    (members,) = harness.graphsh_json(
        trace, "fuse pthread_create pthread_start_thread G; list G")[-1:]
    creates = [node["id"] for node in members if node["name"] == "::pthread_create"]
    assert [node["caller"] for node in members
            if node["name"] == "::pthread_start_thread"] == creates


def test_recursive_error_checking_and_robust_locks_give_their_own_results(case):
    run = case("mutex_kinds")
    locks = [call for call in run.calls if call["role"] in ("lock", "lock_shared")]
    assert [-call["result"] for call in locks] == [
        0, 0, 0, errno.EDEADLK, 0, errno.EDEADLK, 0, errno.EOWNERDEAD, *[errno.ENOTRECOVERABLE] * 2]
    assert not any("waited" in call["flags"] for call in locks)
    assert [-call["result"] for call in run.named("pthread_mutex_unlock")] == [errno.EPERM, 0]


def test_old_condition_variables_reach_the_old_functions(case):
    run = case("old_conditions")
    wait = run.one("pthread_cond_timedwait")
    assert (wait["object"], wait["argument"], wait["result"]) == (
        run.facts["condition"], run.facts["mutex"], -errno.ETIMEDOUT)


def test_c11_threads_and_futexes(case):
    run = case("c11_and_futex")
    attempt = run.one("mtx_trylock")
    assert attempt["stack"] == ["pthread_start_thread", "c11_routine", "mtx_trylock"]
    assert attempt["result"] == -errno.EBUSY
    assert [(call["role"], call["object"], call["result"]) for call in run.named("futex")] == [
        ("futex_wait", run.facts["word"], -errno.ETIMEDOUT), ("futex_wake", run.facts["word"], 0)]


def ends(call):
    return tuple(call["descriptor"][key] for key in ("kind", "local", "remote"))


def addresses(run):
    return [f"127.0.0.1:{run.facts[side]}" for side in ("server", "client")]


def test_tcp_endpoints_and_byte_counts(case):
    run = case("tcp")
    server, client = addresses(run)
    assert ends(run.one("write")) == ("tcp", client, server)
    assert ends(run.one("recv")) == ("tcp", server, client)
    assert run.one("write")["result"] == run.one("recv")["result"] == 14
    assert run.one("accept")["output"] == run.one("recv")["object"]


def test_a_datagrams_peer_is_given_only_where_it_is_known(case):
    run = case("udp")
    server, client = addresses(run)
    assert [call["peer"] for call in run.named("sendto")] == [server] * 4
    whole, truncated = run.named("recvfrom")
    assert (ends(whole), whole["peer"], truncated["peer"]) == (("udp", server, ""), client, None)
    mixed = run.one("recvmmsg")
    assert (mixed["result"], mixed["messages"], mixed["peer"]) == (6, 2, None)


def test_channels_keep_their_identity_through_dup_and_fork(case):
    run = case("local_channels")
    reads, writes = ([call["descriptor"] for call in run.named(name)] for name in ("read", "write"))
    for side in (reads, writes):
        assert [end["kind"] for end in side] == ["unix_stream", "pipe", "eventfd"]
    assert reads[0]["local"] == writes[0]["remote"] == "door"
    assert reads[0]["peer_identity"] == writes[0]["identity"] != 0
    assert [end["identity"] for end in reads[1:]] == [end["identity"] for end in writes[1:]]
    assert reads[2]["identity"] != run.one("eventfd_write")["descriptor"]["identity"]


def test_the_memory_and_file_groups(case, tmp_path):
    run = case("memory_and_files", flags=["--watch", "memory,file"])
    grown = run.named("realloc")[0]
    assert (run.one("calloc")["argument"], run.one("calloc")["output"]) == (300, run.facts["block"])
    assert (grown["object"], grown["argument"], grown["output"]) == (
        run.facts["block"], 1 << 20, run.facts["moved"])
    assert run.facts["moved"] in [call["object"] for call in run.named("free")]
    for name, result in {"write": 14, "pread": 10, "fsync": 0, "close": 0}.items():
        assert ends(run.one(name)) == ("file", str(tmp_path / "data"), "")
        assert run.one(name)["result"] == result
    assert not run.named("pipe")


def test_a_file_that_takes_a_closed_pipes_number_has_only_its_sync_recorded_by_default(case):
    assert [call["name"] for call in case("memory_and_files").calls] == ["pipe", "fsync"]


def decompressed_chunks(data):
    zstd, size = ctypes.CDLL("libzstd.so.1"), ctypes.c_size_t
    room = ctypes.create_string_buffer(1 << 22)
    for frame in re.finditer(re.escape(b"\x28\xb5\x2f\xfd"), data):
        rest = data[frame.start():]
        packed = zstd.ZSTD_findFrameCompressedSize(rest, size(len(rest)))
        length = zstd.ZSTD_decompress(room, size(len(room)), rest, size(packed))
        assert length >= 0
        yield room[:length]


@pytest.mark.parametrize("name", ["tcp", "memory_and_files"])
def test_the_file_has_no_payload_environment_or_arguments(program, trace, name):
    Recorded(trace, "env", program(PROGRAMS / "facts.c"), name, "secret-argument",
             flags=EVERY_GROUP, env={"SECRET": "secret-value"}, cwd=trace.parent)
    data = trace.read_bytes()
    contents = data + b"".join(decompressed_chunks(data))
    assert b"pthread_mutex_lock" in contents and b"secret" not in contents.lower()
