/* The one table of the functions that the shim wraps. The wrappers, the exported symbols and the
 * boundaries of a trace all follow from it.
 *
 * A user of the table defines ROW(id, symbol, name, groups, role, form, traits, detail):
 *   symbol  what is exported, with a version where libc's versions differ or an older libc lacks it
 *   name    what a trace calls it
 *   role    a Role of the trace, less its prefix
 *   form    a CallForm, less its prefix: how its arguments are laid out, and so how it is recorded
 *   detail  what its form leaves open
 */
#pragma once

#include "elf_abi.h"

enum {
    WATCH_LOCK = 1 << 0,
    WATCH_THREAD = 1 << 1,
    WATCH_SOCKET = 1 << 2,
    WATCH_MEMORY = 1 << 3,
    WATCH_FILE = 1 << 4,
    WATCH_VERIFY = 1 << 30,                 /* no group: each stack is to be verified */
    WATCH_HOLDING = 1 << 29,                /* nor this: locks wait for one of Region.start_rows */
    WATCH_BYTES = 1 << 28,                  /* nor this: the bytes of stream sockets are copied */
    WATCH_PYTHON = 1 << 27,                 /* nor this: Python's frames and GIL are followed */
    WATCH_IO = WATCH_SOCKET | WATCH_FILE,   /* whichever the descriptor belongs to */
    WATCH_SYNC = WATCH_THREAD | WATCH_FILE, /* either one */
    WATCH_NONE = 0,
};

/* decode.h reads the arguments of each form, and the shim's record_FORM makes and records the call.
 * A comment says what `detail` is. Positions of arguments count from 0. */
// clang-format off
typedef enum {
    /* The first argument is the object. */
    FORM_acquire, /* the row that only tries */
    FORM_wait,    /* a BusyTest */
    FORM_attempt, FORM_release, FORM_release_void, FORM_cond_wait, FORM_set_name,
    /* These act on a descriptor. */
    FORM_use,                  /* the position of an argument to record, or 0 */
    FORM_transfer,             /* FLAGS_AT_MASK, PEER_, MOVES_ and TAKES_ bits */
    FORM_relay, FORM_vmsplice, /* DESCRIPTOR_AT and RECEIVES_AS */
    FORM_bind, FORM_connect, FORM_derive, FORM_dup_onto, FORM_close,
    /* The position of the size, the start routine, the status, the pair and the stream. */
    FORM_allocate, FORM_create, FORM_wait_child, FORM_open_pair, FORM_close_stream,
    FORM_exec, FORM_exec_list, FORM_spawn, /* LAUNCH_ bits */
    FORM_mapping,                          /* the row of the plain function, as mmap for mmap64 */
    FORM_protect,
    FORM_syscall, FORM_exit, FORM_fork, FORM_clone, FORM_wait_id, FORM_exec_descriptor,
    FORM_exec_at, FORM_shell, FORM_open, FORM_plain, FORM_lock_memory, FORM_prctl, FORM_set_option,
    FORM_dlclose, FORM_finalize, FORM_list_modules, FORM_close_directory, FORM_close_range,
    FORM_open_stream, FORM_find_module, FORM_none,
} CallForm;
// clang-format on

enum {
    RETURNS_CODE = 0, /* 0 or an error number */
    RETURNS_C11 = 1,  /* thrd_success, thrd_busy and so on */
    RETURNS_INT = 2,  /* -1 and errno */
    RETURNS_LONG = 3,
    RETURNS_MASK = 3,
    TRIES = 1 << 2,
    TIMED = 1 << 3,
    ALWAYS = 1 << 4,     /* it is handled even while its group is not watched */
    SLEEPS_C11 = 1 << 5, /* with RETURNS_C11: it returns -1 if it is interrupted */
};

typedef enum { BUSY_UNKNOWN, BUSY_MUTEX, BUSY_TO_READ, BUSY_TO_WRITE, BUSY_SEMAPHORE } BusyTest;

/* Where a transfer keeps its flags (an argument's position) and its peer's address. */
enum {
    FLAGS_AT_MASK = 7,
    PEER_AFTER_FLAGS = 1 << 3,
    PEER_IN_MESSAGE = 2 << 3,
    PEER_IN_MESSAGES = 3 << 3,
    PEER_MASK = 3 << 3,
    MOVES_COUNTER = 1 << 5, /* eventfd_read and eventfd_write return 0 for their 8 bytes */
    ONLY_PEEKS = 1 << 6,    /* tee leaves the bytes in the pipe that it reads */
    TAKES_VECTOR = 1 << 7,  /* its second and third arguments are those of writev */
    DESCRIPTOR_SHIFT = 8,
    RECEIVER_SHIFT = 16,
};

/* The position of a transfer's descriptor, if that is not its first argument. */
#define DESCRIPTOR_AT(position) ((position) << DESCRIPTOR_SHIFT)
/* For a send that is also a receive, or may be one instead: the row that records the receive. */
#define RECEIVES_AS(id) (ID_##id << RECEIVER_SHIFT)

enum { LAUNCH_SEARCHES = 1 << 0, LAUNCH_TAKES_ENVIRONMENT = 1 << 1, LAUNCH_GIVES_PIDFD = 1 << 2 };

// clang-format off
#define CALL(name, ...) ROW(name, #name, #name, __VA_ARGS__)
#define ALIAS(symbol, name, ...) ROW(symbol, #symbol, #name, __VA_ARGS__)
#define TWO_VERSIONS(name, current, ...) \
    ROW(name, #name "@@GLIBC_" current, #name, __VA_ARGS__) \
    ROW(old_##name, #name "@" FIRST_GLIBC_VERSION, #name, __VA_ARGS__)
/* Newer than the oldest libc that the shim runs on; exports.c says how it is exported. */
#define SINCE(name, version, ...) ROW(name, #name "@GLIBC_" version, #name, __VA_ARGS__)

#define LOCK_CALLS \
    CALL(pthread_mutex_lock, LOCK, LOCK, acquire, 0, ID_pthread_mutex_trylock) \
    CALL(pthread_mutex_trylock, LOCK, LOCK, attempt, TRIES, 0) \
    CALL(pthread_mutex_timedlock, LOCK, LOCK, wait, TIMED, BUSY_MUTEX) \
    CALL(pthread_mutex_clocklock, LOCK, LOCK, wait, TIMED, BUSY_MUTEX) \
    CALL(pthread_mutex_unlock, LOCK, UNLOCK, release, 0, 0) \
    CALL(pthread_mutex_init, LOCK, LOCK_INIT, attempt, 0, 0) \
    CALL(pthread_mutex_destroy, LOCK, LOCK_DESTROY, release, 0, 0) \
    CALL(pthread_rwlock_rdlock, LOCK, LOCK_SHARED, acquire, 0, ID_pthread_rwlock_tryrdlock) \
    CALL(pthread_rwlock_tryrdlock, LOCK, LOCK_SHARED, attempt, TRIES, 0) \
    CALL(pthread_rwlock_timedrdlock, LOCK, LOCK_SHARED, wait, TIMED, BUSY_TO_READ) \
    CALL(pthread_rwlock_clockrdlock, LOCK, LOCK_SHARED, wait, TIMED, BUSY_TO_READ) \
    CALL(pthread_rwlock_wrlock, LOCK, LOCK, acquire, 0, ID_pthread_rwlock_trywrlock) \
    CALL(pthread_rwlock_trywrlock, LOCK, LOCK, attempt, TRIES, 0) \
    CALL(pthread_rwlock_timedwrlock, LOCK, LOCK, wait, TIMED, BUSY_TO_WRITE) \
    CALL(pthread_rwlock_clockwrlock, LOCK, LOCK, wait, TIMED, BUSY_TO_WRITE) \
    CALL(pthread_rwlock_unlock, LOCK, UNLOCK, release, 0, 0) \
    CALL(pthread_rwlock_init, LOCK, LOCK_INIT, attempt, 0, 0) \
    CALL(pthread_rwlock_destroy, LOCK, LOCK_DESTROY, release, 0, 0) \
    CALL(pthread_spin_lock, LOCK, LOCK, acquire, 0, ID_pthread_spin_trylock) \
    CALL(pthread_spin_trylock, LOCK, LOCK, attempt, TRIES, 0) \
    CALL(pthread_spin_unlock, LOCK, UNLOCK, release, 0, 0) \
    CALL(pthread_spin_init, LOCK, LOCK_INIT, attempt, 0, 0) \
    CALL(pthread_spin_destroy, LOCK, LOCK_DESTROY, release, 0, 0) \
    TWO_VERSIONS(pthread_cond_wait, "2.3.2", LOCK, COND_WAIT, cond_wait, 0, 0) \
    TWO_VERSIONS(pthread_cond_timedwait, "2.3.2", LOCK, COND_WAIT, cond_wait, TIMED, 0) \
    CALL(pthread_cond_clockwait, LOCK, COND_WAIT, cond_wait, TIMED, 0) \
    TWO_VERSIONS(pthread_cond_signal, "2.3.2", LOCK, COND_SIGNAL, release, ALWAYS, 0) \
    TWO_VERSIONS(pthread_cond_broadcast, "2.3.2", LOCK, COND_BROADCAST, release, 0, 0) \
    CALL(pthread_barrier_wait, LOCK, BARRIER, wait, 0, BUSY_UNKNOWN) \
    CALL(sem_wait, LOCK, SEM_WAIT, wait, RETURNS_INT, BUSY_SEMAPHORE) \
    CALL(sem_trywait, LOCK, SEM_WAIT, attempt, RETURNS_INT | TRIES, 0) \
    CALL(sem_timedwait, LOCK, SEM_WAIT, wait, RETURNS_INT | TIMED, BUSY_SEMAPHORE) \
    CALL(sem_clockwait, LOCK, SEM_WAIT, wait, RETURNS_INT | TIMED, BUSY_SEMAPHORE) \
    CALL(sem_post, LOCK, SEM_POST, release, RETURNS_INT, 0) \
    CALL(mtx_lock, LOCK, LOCK, acquire, RETURNS_C11, ID_mtx_trylock) \
    CALL(mtx_trylock, LOCK, LOCK, attempt, RETURNS_C11 | TRIES, 0) \
    CALL(mtx_timedlock, LOCK, LOCK, wait, RETURNS_C11 | TIMED, BUSY_MUTEX) \
    CALL(mtx_unlock, LOCK, UNLOCK, release, RETURNS_C11, 0) \
    CALL(mtx_init, LOCK, LOCK_INIT, attempt, RETURNS_C11, 0) \
    CALL(mtx_destroy, LOCK, LOCK_DESTROY, release_void, 0, 0) \
    CALL(cnd_wait, LOCK, COND_WAIT, cond_wait, RETURNS_C11, 0) \
    CALL(cnd_timedwait, LOCK, COND_WAIT, cond_wait, RETURNS_C11 | TIMED, 0) \
    CALL(cnd_signal, LOCK, COND_SIGNAL, release, RETURNS_C11, 0) \
    CALL(cnd_broadcast, LOCK, COND_BROADCAST, release, RETURNS_C11, 0) \
    ALIAS(syscall, futex, LOCK, FUTEX_WAIT, syscall, RETURNS_LONG | ALWAYS, 0)

#define THREAD_CALLS \
    CALL(pthread_create, THREAD, THREAD_CREATE, create, 0, 2) \
    CALL(pthread_exit, THREAD, THREAD_EXIT, exit, 0, 0) \
    CALL(pthread_join, THREAD, THREAD_JOIN, wait, 0, BUSY_UNKNOWN) \
    CALL(pthread_tryjoin_np, THREAD, THREAD_JOIN, attempt, TRIES, 0) \
    CALL(pthread_timedjoin_np, THREAD, THREAD_JOIN, wait, TIMED, BUSY_UNKNOWN) \
    CALL(pthread_clockjoin_np, THREAD, THREAD_JOIN, wait, TIMED, BUSY_UNKNOWN) \
    CALL(pthread_detach, THREAD, THREAD_DETACH, release, 0, 0) \
    CALL(pthread_setname_np, THREAD, THREAD_NAME, set_name, 0, 0) \
    CALL(thrd_create, THREAD, THREAD_CREATE, create, RETURNS_C11, 1) \
    CALL(thrd_exit, THREAD, THREAD_EXIT, exit, 0, 0) \
    CALL(thrd_join, THREAD, THREAD_JOIN, wait, RETURNS_C11, BUSY_UNKNOWN) \
    CALL(thrd_detach, THREAD, THREAD_DETACH, release, RETURNS_C11, 0) \
    CALL(fork, THREAD, FORK, fork, RETURNS_INT, 0) \
    CALL(_Fork, THREAD, FORK, fork, RETURNS_INT, 0) \
    CALL(forkpty, THREAD, FORK, fork, RETURNS_INT, 0) \
    CALL(daemon, THREAD, FORK, fork, RETURNS_INT, 0) \
    CALL(execve, THREAD, EXEC, exec, RETURNS_INT | ALWAYS, LAUNCH_TAKES_ENVIRONMENT) \
    CALL(execv, THREAD, EXEC, exec, RETURNS_INT | ALWAYS, 0) \
    CALL(execvp, THREAD, EXEC, exec, RETURNS_INT | ALWAYS, LAUNCH_SEARCHES) \
    CALL(execvpe, THREAD, EXEC, exec, RETURNS_INT | ALWAYS, \
         LAUNCH_SEARCHES | LAUNCH_TAKES_ENVIRONMENT) \
    CALL(execl, THREAD, EXEC, exec_list, RETURNS_INT | ALWAYS, 0) \
    CALL(execlp, THREAD, EXEC, exec_list, RETURNS_INT | ALWAYS, LAUNCH_SEARCHES) \
    CALL(execle, THREAD, EXEC, exec_list, RETURNS_INT | ALWAYS, LAUNCH_TAKES_ENVIRONMENT) \
    CALL(fexecve, THREAD, EXEC, exec_descriptor, RETURNS_INT | ALWAYS, 0) \
    CALL(execveat, THREAD, EXEC, exec_at, RETURNS_INT | ALWAYS, 0) \
    TWO_VERSIONS(posix_spawn, "2.15", THREAD, SPAWN, spawn, ALWAYS, 0) \
    TWO_VERSIONS(posix_spawnp, "2.15", THREAD, SPAWN, spawn, ALWAYS, LAUNCH_SEARCHES) \
    CALL(system, THREAD, SPAWN, shell, RETURNS_INT | ALWAYS, 0) \
    CALL(popen, THREAD, SPAWN, shell, ALWAYS, 0) \
    CALL(wait, THREAD, WAIT_CHILD, wait_child, RETURNS_INT, 0) \
    CALL(wait3, THREAD, WAIT_CHILD, wait_child, RETURNS_INT, 0) \
    CALL(waitpid, THREAD, WAIT_CHILD, wait_child, RETURNS_INT, 1) \
    CALL(wait4, THREAD, WAIT_CHILD, wait_child, RETURNS_INT, 1) \
    CALL(waitid, THREAD, WAIT_CHILD, wait_id, RETURNS_INT, 0) \
    CALL(nanosleep, THREAD, SLEEP, plain, RETURNS_INT, 0) \
    CALL(clock_nanosleep, THREAD, SLEEP, plain, 0, 0) \
    CALL(usleep, THREAD, SLEEP, plain, RETURNS_INT, 0) \
    CALL(sleep, THREAD, SLEEP, plain, RETURNS_INT, 0) \
    CALL(thrd_sleep, THREAD, SLEEP, plain, RETURNS_C11 | SLEEPS_C11, 0)

#define SOCKET_CALLS \
    CALL(socket, SOCKET, OPEN, open, RETURNS_INT, 0) \
    CALL(eventfd, SOCKET, OPEN, open, RETURNS_INT, 0) \
    CALL(epoll_create, SOCKET, OPEN, open, RETURNS_INT, 0) \
    CALL(epoll_create1, SOCKET, OPEN, open, RETURNS_INT, 0) \
    CALL(socketpair, SOCKET, OPEN_PAIR, open_pair, RETURNS_INT, 3) \
    CALL(pipe, SOCKET, OPEN_PAIR, open_pair, RETURNS_INT, 0) \
    CALL(pipe2, SOCKET, OPEN_PAIR, open_pair, RETURNS_INT, 0) \
    CALL(bind, SOCKET, BIND, bind, RETURNS_INT, 0) \
    CALL(listen, SOCKET, LISTEN, bind, RETURNS_INT, 0) \
    CALL(accept, SOCKET, ACCEPT, derive, RETURNS_INT, 0) \
    CALL(accept4, SOCKET, ACCEPT, derive, RETURNS_INT, 0) \
    CALL(connect, SOCKET, CONNECT, connect, RETURNS_INT, 0) \
    CALL(shutdown, SOCKET, SHUTDOWN, use, RETURNS_INT, 1) \
    CALL(close, IO, CLOSE, close, RETURNS_INT | ALWAYS, 0) \
    CALL(dup, IO, DUP, derive, RETURNS_INT, 0) \
    CALL(dup2, IO, DUP, dup_onto, RETURNS_INT | ALWAYS, 0) \
    CALL(dup3, IO, DUP, dup_onto, RETURNS_INT | ALWAYS, 0) \
    CALL(send, SOCKET, SEND, transfer, RETURNS_LONG, 3) \
    CALL(sendto, SOCKET, SEND, transfer, RETURNS_LONG, 3 | PEER_AFTER_FLAGS) \
    CALL(sendmsg, SOCKET, SEND, transfer, RETURNS_LONG, 2 | PEER_IN_MESSAGE) \
    CALL(sendmmsg, SOCKET, SEND, transfer, RETURNS_INT, 3 | PEER_IN_MESSAGES) \
    CALL(sendfile, IO, SEND, relay, RETURNS_LONG, RECEIVES_AS(sendfile_in)) \
    ALIAS(sendfile64, sendfile, IO, SEND, relay, RETURNS_LONG, RECEIVES_AS(sendfile_in)) \
    CALL(splice, IO, SEND, relay, RETURNS_LONG, DESCRIPTOR_AT(2) | RECEIVES_AS(splice_in)) \
    CALL(tee, SOCKET, SEND, relay, RETURNS_LONG, DESCRIPTOR_AT(1) | RECEIVES_AS(tee_in)) \
    CALL(vmsplice, SOCKET, SEND, vmsplice, RETURNS_LONG, RECEIVES_AS(vmsplice_in)) \
    CALL(write, IO, SEND, transfer, RETURNS_LONG, 0) \
    CALL(writev, IO, SEND, transfer, RETURNS_LONG, TAKES_VECTOR) \
    CALL(pwritev2, IO, SEND, transfer, RETURNS_LONG, TAKES_VECTOR) \
    ALIAS(pwritev64v2, pwritev2, IO, SEND, transfer, RETURNS_LONG, TAKES_VECTOR) \
    CALL(eventfd_write, SOCKET, SEND, transfer, RETURNS_INT, MOVES_COUNTER) \
    CALL(recv, SOCKET, RECEIVE, transfer, RETURNS_LONG, 3) \
    ALIAS(__recv_chk, recv, SOCKET, RECEIVE, transfer, RETURNS_LONG, 4) \
    CALL(recvfrom, SOCKET, RECEIVE, transfer, RETURNS_LONG, 3 | PEER_AFTER_FLAGS) \
    ALIAS(__recvfrom_chk, recvfrom, SOCKET, RECEIVE, transfer, RETURNS_LONG | ALWAYS, \
          4 | PEER_AFTER_FLAGS) \
    CALL(recvmsg, SOCKET, RECEIVE, transfer, RETURNS_LONG, 2 | PEER_IN_MESSAGE) \
    CALL(recvmmsg, SOCKET, RECEIVE, transfer, RETURNS_INT, 3 | PEER_IN_MESSAGES) \
    CALL(read, IO, RECEIVE, transfer, RETURNS_LONG, 0) \
    ALIAS(__read_chk, read, IO, RECEIVE, transfer, RETURNS_LONG, 0) \
    CALL(readv, IO, RECEIVE, transfer, RETURNS_LONG, TAKES_VECTOR) \
    CALL(preadv2, IO, RECEIVE, transfer, RETURNS_LONG, TAKES_VECTOR) \
    ALIAS(preadv64v2, preadv2, IO, RECEIVE, transfer, RETURNS_LONG, TAKES_VECTOR) \
    CALL(eventfd_read, SOCKET, RECEIVE, transfer, RETURNS_INT, MOVES_COUNTER) \
    CALL(poll, SOCKET, POLL, plain, RETURNS_INT, 0) \
    ALIAS(__poll_chk, poll, SOCKET, POLL, plain, RETURNS_INT, 0) \
    CALL(ppoll, SOCKET, POLL, plain, RETURNS_INT, 0) \
    ALIAS(__ppoll_chk, ppoll, SOCKET, POLL, plain, RETURNS_INT, 0) \
    CALL(select, SOCKET, POLL, plain, RETURNS_INT, 0) \
    CALL(pselect, SOCKET, POLL, plain, RETURNS_INT, 0) \
    CALL(epoll_wait, SOCKET, POLL, use, RETURNS_INT, 0) \
    CALL(epoll_pwait, SOCKET, POLL, use, RETURNS_INT, 0) \
    CALL(epoll_pwait2, SOCKET, POLL, use, RETURNS_INT, 0)

#define FILE_CALLS \
    CALL(open, FILE, OPEN, open, RETURNS_INT, 0) \
    ALIAS(open64, open, FILE, OPEN, open, RETURNS_INT, 0) \
    ALIAS(__open_2, open, FILE, OPEN, open, RETURNS_INT, 0) \
    ALIAS(__open64_2, open, FILE, OPEN, open, RETURNS_INT, 0) \
    CALL(openat, FILE, OPEN, open, RETURNS_INT, 0) \
    ALIAS(openat64, openat, FILE, OPEN, open, RETURNS_INT, 0) \
    ALIAS(__openat_2, openat, FILE, OPEN, open, RETURNS_INT, 0) \
    ALIAS(__openat64_2, openat, FILE, OPEN, open, RETURNS_INT, 0) \
    CALL(creat, FILE, OPEN, open, RETURNS_INT, 0) \
    ALIAS(creat64, creat, FILE, OPEN, open, RETURNS_INT, 0) \
    CALL(pread, FILE, RECEIVE, transfer, RETURNS_LONG, 0) \
    ALIAS(pread64, pread, FILE, RECEIVE, transfer, RETURNS_LONG, 0) \
    ALIAS(__pread_chk, pread, FILE, RECEIVE, transfer, RETURNS_LONG, 0) \
    ALIAS(__pread64_chk, pread, FILE, RECEIVE, transfer, RETURNS_LONG, 0) \
    CALL(preadv, FILE, RECEIVE, transfer, RETURNS_LONG, 0) \
    ALIAS(preadv64, preadv, FILE, RECEIVE, transfer, RETURNS_LONG, 0) \
    CALL(pwrite, FILE, SEND, transfer, RETURNS_LONG, 0) \
    ALIAS(pwrite64, pwrite, FILE, SEND, transfer, RETURNS_LONG, 0) \
    CALL(pwritev, FILE, SEND, transfer, RETURNS_LONG, 0) \
    ALIAS(pwritev64, pwritev, FILE, SEND, transfer, RETURNS_LONG, 0) \
    CALL(copy_file_range, FILE, SEND, relay, RETURNS_LONG, \
         DESCRIPTOR_AT(2) | RECEIVES_AS(copy_file_range_in)) \
    CALL(fsync, SYNC, SYNC, use, RETURNS_INT, 0) \
    CALL(fdatasync, SYNC, SYNC, use, RETURNS_INT, 0) \
    CALL(sync_file_range, SYNC, SYNC, use, RETURNS_INT, 0) \
    CALL(syncfs, SYNC, SYNC, use, RETURNS_INT, 0) \
    CALL(msync, SYNC, SYNC, plain, RETURNS_INT, 0) \
    CALL(sync, SYNC, SYNC, plain, RETURNS_INT, 0)

#define MEMORY_CALLS \
    CALL(malloc, MEMORY, ALLOCATE, allocate, 0, 0) \
    CALL(calloc, MEMORY, ALLOCATE, allocate, 0, 0) \
    CALL(realloc, MEMORY, ALLOCATE, allocate, 0, 1) \
    CALL(valloc, MEMORY, ALLOCATE, allocate, 0, 0) \
    CALL(pvalloc, MEMORY, ALLOCATE, allocate, 0, 0) \
    CALL(memalign, MEMORY, ALLOCATE, allocate, 0, 1) \
    CALL(aligned_alloc, MEMORY, ALLOCATE, allocate, 0, 1) \
    CALL(posix_memalign, MEMORY, ALLOCATE, allocate, 0, 2) \
    CALL(free, MEMORY, FREE, release_void, 0, 0)

#define NEWER_CALLS \
    SINCE(pidfd_spawn, "2.39", THREAD, SPAWN, spawn, ALWAYS, LAUNCH_GIVES_PIDFD) \
    SINCE(pidfd_spawnp, "2.39", THREAD, SPAWN, spawn, ALWAYS, \
          LAUNCH_GIVES_PIDFD | LAUNCH_SEARCHES) \
    SINCE(openat2, "2.43", FILE, OPEN, open, RETURNS_INT, 0)

/* Boundaries that no generated wrapper stands for: a row above, or vfork's stub, records them. */
#define UNWRAPPED_CALLS \
    CALL(pthread_start_thread, THREAD, THREAD_START, none, 0, 0) \
    CALL(vfork, THREAD, FORK, fork, RETURNS_LONG, 0) \
    ALIAS(futex_wake, futex, LOCK, FUTEX_WAKE, syscall, RETURNS_LONG, 0) \
    CALL(take_gil, LOCK, LOCK, none, 0, 0) \
    CALL(yield_gil, LOCK, LOCK, none, TRIES, 0) \
    CALL(drop_gil, LOCK, UNLOCK, none, 0, 0) \
    ALIAS(sendfile_in, sendfile, IO, RECEIVE, relay, RETURNS_LONG, DESCRIPTOR_AT(1)) \
    ALIAS(splice_in, splice, IO, RECEIVE, relay, RETURNS_LONG, 0) \
    ALIAS(tee_in, tee, SOCKET, RECEIVE, relay, RETURNS_LONG, ONLY_PEEKS) \
    ALIAS(vmsplice_in, vmsplice, SOCKET, RECEIVE, relay, RETURNS_LONG, 0) \
    ALIAS(copy_file_range_in, copy_file_range, FILE, RECEIVE, relay, RETURNS_LONG, 0)

/* No boundaries, but each changes something that the shim relies on. */
#define HOOKS \
    CALL(dlclose, NONE, OTHER, dlclose, ALWAYS, 0) \
    CALL(__cxa_finalize, NONE, OTHER, finalize, ALWAYS, 0) \
    CALL(dl_iterate_phdr, NONE, OTHER, list_modules, ALWAYS, 0) \
    CALL(_dl_find_object, NONE, OTHER, find_module, ALWAYS, 0) \
    CALL(clone, NONE, OTHER, clone, ALWAYS, 0) \
    CALL(mlockall, NONE, OTHER, lock_memory, ALWAYS, 0) \
    CALL(prctl, NONE, OTHER, prctl, ALWAYS, 0) \
    CALL(mmap, NONE, OTHER, mapping, ALWAYS, ID_mmap) \
    CALL(mmap64, NONE, OTHER, mapping, ALWAYS, ID_mmap) \
    CALL(munmap, NONE, OTHER, mapping, ALWAYS, ID_munmap) \
    CALL(mremap, NONE, OTHER, mapping, ALWAYS, ID_mremap) \
    CALL(mprotect, NONE, OTHER, protect, ALWAYS, 0) \
    CALL(pkey_mprotect, NONE, OTHER, protect, ALWAYS, 0) \
    CALL(shmat, NONE, OTHER, mapping, ALWAYS, ID_shmat) \
    CALL(shmdt, NONE, OTHER, mapping, ALWAYS, ID_shmdt) \
    CALL(sem_open, NONE, OTHER, mapping, ALWAYS, ID_sem_open) \
    CALL(sem_close, NONE, OTHER, mapping, ALWAYS, ID_sem_close) \
    CALL(setsockopt, NONE, OTHER, set_option, ALWAYS, 0) \
    CALL(fdopen, NONE, OTHER, open_stream, ALWAYS, 0) \
    CALL(fclose, NONE, OTHER, close_stream, ALWAYS, 0) \
    CALL(pclose, NONE, OTHER, close_stream, ALWAYS, 0) \
    CALL(freopen, NONE, OTHER, close_stream, ALWAYS, 2) \
    CALL(freopen64, NONE, OTHER, close_stream, ALWAYS, 2) \
    CALL(closedir, NONE, OTHER, close_directory, ALWAYS, 0) \
    CALL(closefrom, NONE, OTHER, close_range, ALWAYS, 0) \
    CALL(close_range, NONE, OTHER, close_range, ALWAYS, 0)

#define WRAPPED_CALLS LOCK_CALLS THREAD_CALLS SOCKET_CALLS FILE_CALLS MEMORY_CALLS NEWER_CALLS
#define BOUNDARIES WRAPPED_CALLS UNWRAPPED_CALLS

#define ROW(id, ...) ID_##id,
typedef enum { BOUNDARIES HOOKS ROW_COUNT } RowId;
#undef ROW
// clang-format on

enum { BOUNDARY_COUNT = ID_dlclose };
