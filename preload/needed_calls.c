#include "preload/needed_calls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/udp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

// clang-format off
#define CALL(needs, name, ...) {#name, needs, SYS_##name, {__VA_ARGS__}}
#define RECORD(...) CALL(NEEDED_TO_RECORD, __VA_ARGS__)
#define START(...) CALL(NEEDED_TO_START, __VA_ARGS__)
#define ATTACH(...) CALL(NEEDED_TO_ATTACH, __VA_ARGS__)
#define LOAD(...) CALL(NEEDED_TO_START | NEEDED_TO_ATTACH, __VA_ARGS__)
// clang-format on

const NeededCall needed_calls[] = {
    RECORD(recvmsg, 0, 0, MSG_CMSG_CLOEXEC),
    RECORD(close, 0),
    RECORD(mmap, 0, 0, PROT_READ | PROT_WRITE, MAP_SHARED),
    RECORD(mmap, 0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1),
    RECORD(mremap, 0, 0, 0, MREMAP_MAYMOVE),
    RECORD(munmap, 0),
    RECORD(madvise, 0, 0, MADV_WIPEONFORK),
    RECORD(madvise, 0, 0, MADV_DONTDUMP),
    RECORD(futex, 0, FUTEX_WAIT),
    RECORD(futex, 0, FUTEX_WAKE),
    RECORD(rt_sigprocmask, SIG_BLOCK),
    RECORD(rt_sigprocmask, SIG_SETMASK),
    RECORD(rt_sigprocmask, -1),
    RECORD(getpid, 0),
    RECORD(getppid, 0),
    RECORD(gettid, 0),
    RECORD(clock_gettime, 0),
    RECORD(fstat, 0),
    RECORD(fstatfs, 0),
    RECORD(getsockname, 0),
    RECORD(getpeername, 0),
    RECORD(getsockopt, 0, SOL_SOCKET, SO_TYPE),

    LOAD(openat, AT_FDCWD, 0, O_RDONLY | O_CLOEXEC),
    LOAD(newfstatat, 0),

    ATTACH(rt_sigreturn, 0),
    ATTACH(mmap, 0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1),
    ATTACH(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK),
    ATTACH(read, 0),
    ATTACH(mmap, 0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE),
    ATTACH(mprotect, 0, 0, PROT_READ),

    START(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC),
    START(connect, 0),
    START(sendto, 0),
    START(setsockopt, 0, SOL_SOCKET, SO_RCVTIMEO),
    START(getsockopt, 0, SOL_SOCKET, SO_PEERCRED),
    START(getsockopt, 0, SOL_SOCKET, SO_NETNS_COOKIE),
    START(getsockopt, 0, SOL_UDP, UDP_SEGMENT),
    START(getuid, 0),
    START(geteuid, 0),
    START(getgid, 0),
    START(getegid, 0),
    START(prctl, PR_GET_NAME),
    START(prctl, PR_GET_SECUREBITS),
    START(prctl, PR_CAPBSET_READ),
    START(futex, 0, FUTEX_WAKE_OP_PRIVATE),
    START(brk, 0),
    START(pread64, 0),
    START(faccessat, 0),
    START(prlimit64, 0),
    START(tgkill, 0),
    START(madvise, 0, 0, MADV_DONTNEED),
    START(madvise, 0, 0, MADV_REMOVE),
    START(fgetxattr, 0),
    START(getcwd, 0),
    START(mprotect, 0, 0, PROT_READ | PROT_WRITE),
    START(fcntl, 0, F_GETFL),
    {.name = NULL},
};
