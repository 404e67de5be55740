#include "collector/attach/remote_call.h"

#include "collector/os/message.h"
#include "collector/ptrace/open_file.h"
#include "collector/ptrace/seccomp.h"
#include "common/fail.h"
#include "preload/layout.h"
#include "signal_frame.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CALL_LIMIT_S = 10 };
enum { STACK_BYTES = 128 << 10, MAX_PRESERVED = 2, BCOPY_STACK_BYTES = 1024 };

/* The kernel kills a thread that faults with the signal blocked. */
static const uint64_t held_signals =
    ~(1UL << (SIGSEGV - 1) | 1UL << (SIGBUS - 1) | 1UL << (SIGILL - 1) | 1UL << (SIGFPE - 1) |
      1UL << (SIGTRAP - 1) | 1UL << (SIGSYS - 1));

typedef struct {
    uint64_t address, value;
    size_t bytes;
} Preserved;

struct Caller {
    Seized *seized;
    SeizedThread *thread;
    Registers registers;
    SavedState resumption;
    uint64_t restorer, stack, scratch;
    uint64_t context; /* the first signal frame that the thread would return through */
    uint64_t spare;   /* the place in the main stack that holds a frame just now, or 0 */
    Preserved preserved[MAX_PRESERVED];
    unsigned preserved_count;
    long last_result;
    bool is_substituting; /* the call that the thread is in is skipped, and returns `substitute` */
    long substitute;
    const char *offered_path; /* opening this gives `offered_number`, once */
    int offered_number;
    bool broken;
};

static uint64_t find_restorer(const Remote *remote)
{
    const RemoteModule *libc = remote_module(remote, LIBC_SONAME);
    const RemoteTable text =
        remote_mapping(remote, libc ? remote_symbol(remote, libc, "sigaction") : 0);
    g_autofree char *code = g_malloc(text.bytes);
    const char *found = code && remote_read(remote, text.address, code, text.bytes)
                            ? memmem(code, text.bytes, RESTORER_CODE, sizeof RESTORER_CODE - 1)
                            : NULL;
    return found ? text.address + (uint64_t)(found - code) : 0;
}

/* These lead straight to rt_sigreturn. A thread that is entering a system call must make one;
 * getpid is safer under seccomp than -1. */
static Registers parked_registers(const Caller *caller)
{
    Registers registers = caller->registers;
    machine_divert(&registers, caller->restorer, caller->context);
    machine_set_syscall(&registers, SYS_getpid, NULL, 0);
    return registers;
}

static int64_t call_deadline_us(void)
{
    return g_get_monotonic_time() + CALL_LIMIT_S * G_TIME_SPAN_SECOND;
}

static bool opens_offered_path(const Caller *caller, const struct __ptrace_syscall_info *call)
{
    char path[PATH_MAX];
    return caller->offered_path && call->entry.nr == SYS_openat &&
           g_str_equal(remote_text(caller->seized->remote, call->entry.args[1], path, sizeof path),
                       caller->offered_path);
}

/* A function that is called may make any system call, as the program's own malloc may. The kernel
 * runs the filters only after this stop, so one that they forbid can still be left out. */
static void screen_entry(Caller *caller, const struct __ptrace_syscall_info *call)
{
    SeizedThread *thread = caller->thread;
    if (opens_offered_path(caller, call)) {
        caller->substitute = caller->offered_number;
        caller->offered_path = NULL;
    } else if (!seccomp_allows(thread->tid, (long)call->entry.nr, call->entry.args)) {
        caller->substitute = -EPERM;
    } else {
        return;
    }
    caller->is_substituting = true;
    machine_set_syscall(&thread->registers, SYS_getpid, NULL, 0);
    caller->broken |= !machine_set(thread->tid, &thread->registers);
}

static void finish_exit(Caller *caller, const struct __ptrace_syscall_info *call)
{
    SeizedThread *thread = caller->thread;
    caller->last_result = call->exit.rval;
    if (!caller->is_substituting)
        return;
    caller->is_substituting = false;
    machine_set_result(&thread->registers, caller->substitute);
    caller->broken |= !machine_set(thread->tid, &thread->registers);
}

/* Runs the thread until it enters our rt_sigreturn. */
static bool run(Caller *caller, const Registers *registers, GError **error)
{
    SeizedThread *thread = caller->thread;
    const int64_t deadline_us = call_deadline_us();
    caller->broken = caller->broken || !machine_set(thread->tid, registers);
    while (!caller->broken) {
        struct __ptrace_syscall_info call = {0};
        thread->stopped = false;
        ptrace(PTRACE_SYSCALL, thread->tid, 0, 0);
        caller->broken = !seized_await(caller->seized, thread, deadline_us) || thread->fault;
        ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof call, &call);
        if (call.op == PTRACE_SYSCALL_INFO_EXIT)
            finish_exit(caller, &call);
        if (call.op != PTRACE_SYSCALL_INFO_ENTRY)
            continue;
        if (call.entry.nr == SYS_rt_sigreturn && call.stack_pointer == caller->context)
            return true;
        screen_entry(caller, &call);
    }
    if (thread->fault)
        return fail(error, "a call that Heddle made in it was abandoned after SIG%s",
                    sigabbrev_np(thread->fault));
    if (thread->gone || thread->stopped)
        return fail(error, "it has exited, or executed another program");
    return fail(
        error,
        "a call that Heddle made in it was abandoned after %d s, and may have left a lock taken",
        CALL_LIMIT_S);
}

/* Returns minus the error number on failure. */
static long system_call(Caller *caller, long number, const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    if (!seccomp_allows(caller->thread->tid, number, arguments))
        return -EPERM;
    Registers registers = parked_registers(caller);
    machine_set_syscall(&registers, number, arguments, SYSCALL_ARGUMENTS);
    return run(caller, &registers, NULL) ? caller->last_result : -ESRCH;
}

#define SYSTEM_CALL(caller, name, ...) \
    system_call(caller, SYS_##name, (uint64_t[SYSCALL_ARGUMENTS]){__VA_ARGS__})

/* From now on the thread would recover through the frame at `context`, which is 0 after a failure
 * to write it. */
static bool park(Caller *caller, uint64_t context)
{
    if (!context)
        return false;
    caller->context = context;
    const Registers parked = parked_registers(caller);
    return machine_set(caller->thread->tid, &parked);
}

static const char zeros[MAX_SIGNAL_FRAME_BYTES];

static bool is_blank(const Remote *remote, uint64_t address)
{
    char found[sizeof zeros];
    return remote_read(remote, address, found, sizeof found) &&
           memcmp(found, zeros, sizeof zeros) == 0;
}

/* While the caller's stack is being mapped or unmapped, the frame needs another place. That is the
 * far end of the main stack, which grows if it has been used so far down. No thread may run until
 * the place is blank again. */
static bool park_on_main_stack(Caller *caller)
{
    const Remote *remote = caller->seized->remote;
    const uint64_t end = remote_main_stack(remote).address;
    const uint64_t place = is_blank(remote, end) ? end : end - sizeof zeros;
    if (!end || !is_blank(remote, place))
        return false;
    caller->spare = place;
    return park(caller,
                signal_frame_push(remote->memory, &caller->resumption, place + sizeof zeros));
}

static void leave_main_stack(Caller *caller)
{
    if (caller->spare)
        remote_write(caller->seized->remote, caller->spare, zeros, sizeof zeros);
    caller->spare = 0;
}

static bool move_to_own_stack(Caller *caller, GError **error)
{
    const long stack = SYSTEM_CALL(caller, mmap, 0, STACK_BYTES, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, UINT64_MAX);
    if (stack < 0)
        return fail(error, "it cannot map a stack for Heddle's calls: %s", g_strerror((int)-stack));
    caller->stack = (uint64_t)stack;
    caller->scratch = caller->stack + STACK_BYTES - CALLER_SCRATCH_BYTES;
    SYSTEM_CALL(caller, mprotect, caller->stack, PAGE_BYTES, PROT_NONE);
    if (!park(caller, signal_frame_push(caller->seized->remote->memory, &caller->resumption,
                                        caller->scratch)))
        return fail(error, "it has exited");
    leave_main_stack(caller);
    return true;
}

Caller *caller_begin(Seized *seized, SeizedThread *thread, GError **error)
{
    const uint64_t none[SYSCALL_ARGUMENTS] = {0};
    if (!seccomp_allows(thread->tid, SYS_getpid, none) ||
        !seccomp_allows(thread->tid, SYS_rt_sigreturn, none)) {
        fail(error, "a seccomp filter forbids making calls in its thread %d", thread->tid);
        return NULL;
    }
    g_autofree Caller *caller = g_new(Caller, 1);
    *caller = (Caller){.seized = seized,
                       .thread = thread,
                       .registers = thread->registers,
                       .resumption.registers = machine_resumption(thread->registers),
                       .restorer = find_restorer(seized->remote)};
    if (!signal_frame_save(thread->tid, &caller->resumption) || !caller->restorer ||
        !park_on_main_stack(caller)) {
        leave_main_stack(caller);
        fail(error, "the state of its thread %d cannot be saved", thread->tid);
        return NULL;
    }
    /* The mask changes only after the signal frame that restores it is in place. */
    ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof held_signals, &held_signals);
    thread->borrowed = true;
    thread->wanted = false;
    const Registers parked = parked_registers(caller);
    if (run(caller, &parked, error) && move_to_own_stack(caller, error))
        return g_steal_pointer(&caller);
    caller_end(g_steal_pointer(&caller));
    return NULL;
}

bool caller_preserve(Caller *caller, uint64_t address, size_t bytes)
{
    const Remote *remote = caller->seized->remote;
    Preserved kept = {.address = address, .bytes = bytes};
    g_assert(caller->preserved_count < MAX_PRESERVED && bytes <= sizeof kept.value);
    if (!remote_read(remote, address, &kept.value, bytes))
        return false;
    caller->preserved[caller->preserved_count++] = kept;
    /* One more frame, which calls bcopy and returns into the next. memcpy's symbol would give only
     * its resolver. */
    const uint64_t value_at = caller->context - BCOPY_STACK_BYTES;
    const RemoteModule *libc = remote_module(remote, LIBC_SONAME);
    g_autofree SavedState *call = g_new0(SavedState, 1);
    call->mask = held_signals;
    call->registers = parked_registers(caller);
    const uint64_t copy = libc ? remote_symbol(remote, libc, "bcopy") : 0;
    return copy &&
           machine_set_call(&call->registers, remote->memory, copy,
                            (uint64_t[]){value_at, address, bytes}, caller->restorer) &&
           remote_write(remote, value_at, &kept.value, bytes) &&
           park(caller, signal_frame_push(remote->memory, call, value_at));
}

/* False if the thread has gone, and is freed. */
static bool unmap_own_stack(Caller *caller)
{
    const pid_t tid = caller->thread->tid;
    if (!caller->stack || caller->broken)
        return true;
    const bool all_stopped = seized_stop(caller->seized, NULL);
    if (!g_hash_table_contains(caller->seized->by_tid, GINT_TO_POINTER(tid)))
        return false;
    caller->thread->wanted = false;
    if (all_stopped && park_on_main_stack(caller))
        SYSTEM_CALL(caller, munmap, caller->stack, STACK_BYTES);
    return true;
}

static void give_back(Caller *caller)
{
    /* The kernel restarts an interrupted system call only from a signal-delivery stop. */
    SeizedThread *thread = caller->thread;
    const Registers parked = parked_registers(caller);
    thread->wanted = true;
    ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    if (thread->stopped || seized_await(caller->seized, thread, call_deadline_us())) {
        machine_set(thread->tid, &parked);
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
        ptrace(PTRACE_CONT, thread->tid, 0, 0);
        thread->stopped = false;
    }
    if (seized_await(caller->seized, thread, call_deadline_us())) {
        signal_frame_restore(thread->tid, &caller->resumption);
        machine_set(thread->tid, &caller->registers);
        thread->registers = caller->registers;
        leave_main_stack(caller);
    }
    thread->borrowed = false;
    thread->fault = 0;
}

void caller_end(Caller *caller)
{
    for (const Preserved *kept = caller->preserved;
         kept < caller->preserved + caller->preserved_count; kept++)
        remote_write(caller->seized->remote, kept->address, &kept->value, kept->bytes);
    if (unmap_own_stack(caller))
        give_back(caller);
    g_free(caller);
}

uint64_t caller_scratch(const Caller *caller)
{
    return caller->scratch;
}

bool remote_call(Caller *caller, uint64_t function, uint64_t first, uint64_t second, GError **error)
{
    Registers registers = parked_registers(caller);
    caller->broken |= !machine_set_call(&registers, caller->seized->remote->memory, function,
                                        (uint64_t[]){first, second, 0}, caller->restorer);
    return run(caller, &registers, error);
}

bool caller_ask(Caller *caller, uint64_t function, void *request, size_t bytes, GError **error)
{
    const Remote *remote = caller->seized->remote;
    if (!remote_write(remote, caller->scratch, request, bytes))
        return fail(error, "it has exited");
    return remote_call(caller, function, caller->scratch, 0, error) &&
           (remote_read(remote, caller->scratch, request, bytes) || fail(error, "it has exited"));
}

uint64_t caller_map(Caller *caller, size_t bytes, GError **error)
{
    const long address = SYSTEM_CALL(caller, mmap, 0, bytes, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    if (address >= 0)
        return (uint64_t)address;
    fail(error, "it cannot map memory for Heddle: %s", g_strerror((int)-address));
    return 0;
}

void caller_offer_descriptor(Caller *caller, int number, const char *path)
{
    caller->offered_path = path;
    caller->offered_number = number;
}

void caller_withdraw_offer(Caller *caller)
{
    if (g_steal_pointer(&caller->offered_path))
        caller_close_descriptor(caller, caller->offered_number);
}

void caller_close_descriptor(Caller *caller, int number)
{
    SYSTEM_CALL(caller, close, (uint64_t)number);
}

/* A socket pair needs no address, and so crosses every namespace. */
int caller_post_descriptor(Caller *caller, int fd, GError **error)
{
    const Remote *remote = caller->seized->remote;
    int pair[2] = {-1, -1};
    long result = SYSTEM_CALL(caller, socketpair, AF_UNIX,
                              SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, caller->scratch);
    if (result == 0 && remote_read(remote, caller->scratch, pair, sizeof pair)) {
        const int own = file_copy(&(Target){remote->pid, remote->tid, -1}, pair[1]);
        result = own >= 0 && message_send(own, "", 1, fd) ? 0 : -errno;
        if (own >= 0)
            close(own);
        caller_close_descriptor(caller, pair[1]);
        if (result == 0)
            return pair[0];
        caller_close_descriptor(caller, pair[0]);
    }
    fail(error, "it cannot be given a descriptor: %s", g_strerror((int)-result));
    return -1;
}

int caller_give_descriptor(Caller *caller, int fd, GError **error)
{
    typedef struct {
        struct msghdr header;
        _Alignas(struct cmsghdr) char control[sizeof(struct cmsghdr)];
        int fd;
    } Message;
    const int socket = caller_post_descriptor(caller, fd, error);
    if (socket < 0)
        return -1;
    Message message = {
        .header = {.msg_control = (void *)(caller->scratch + offsetof(Message, control)),
                   .msg_controllen = CMSG_LEN(sizeof(int))},
        .fd = -1};
    const Remote *remote = caller->seized->remote;
    if (remote_write(remote, caller->scratch, &message, sizeof message) &&
        SYSTEM_CALL(caller, recvmsg, (uint64_t)socket, caller->scratch, MSG_CMSG_CLOEXEC) >= 0)
        remote_read(remote, caller->scratch, &message, sizeof message);
    caller_close_descriptor(caller, socket);
    if (message.fd < 0)
        fail(error, "it cannot be given a descriptor");
    return message.fd;
}
