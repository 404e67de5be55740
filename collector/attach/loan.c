#include "collector/attach/loan.h"

#include "collector/attach/signal_frame.h"
#include "collector/os/message.h"
#include "common/fail.h"
#include "preload/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { DIRECTION_FLAG = 1 << 10, CALL_LIMIT_S = 10 };
enum { STACK_BYTES = 128 << 10, MAX_PRESERVED = 2, BCOPY_STACK_BYTES = 1024 };

/* The kernel kills a thread that faults with the signal blocked. */
static const uint64_t held_signals =
    ~(1UL << (SIGSEGV - 1) | 1UL << (SIGBUS - 1) | 1UL << (SIGILL - 1) | 1UL << (SIGFPE - 1) |
      1UL << (SIGTRAP - 1) | 1UL << (SIGSYS - 1));

typedef struct {
    uint64_t address, value;
    size_t bytes;
} Preserved;

struct Loan {
    Seizure *seizure;
    SeizedThread *thread;
    Registers registers;
    ThreadState resumption;
    uint64_t restorer, stack, scratch;
    uint64_t context; /* the first signal frame that the thread would return through */
    uint64_t spare;   /* the place in the main stack that holds a frame just now, or 0 */
    Preserved preserved[MAX_PRESERVED];
    unsigned preserved_count;
    long last_result;
    bool broken;
};

/* To go straight to rt_sigreturn. A thread that is entering a system call must make one; getpid is
 * kinder to a seccomp filter than -1. */
static Registers parked_registers(const Loan *loan)
{
    Registers registers = loan->registers;
    registers.rip = loan->restorer;
    registers.rsp = loan->context;
    registers.rax = 0;
    registers.orig_rax = SYS_getpid;
    registers.eflags &= ~(uint64_t)DIRECTION_FLAG;
    return registers;
}

static int64_t call_deadline_us(void)
{
    return g_get_monotonic_time() + CALL_LIMIT_S * G_TIME_SPAN_SECOND;
}

/* From these registers until the thread enters our rt_sigreturn. */
static bool run(Loan *loan, const Registers *registers, GError **error)
{
    SeizedThread *thread = loan->thread;
    const int64_t deadline_us = call_deadline_us();
    loan->broken = loan->broken || ptrace(PTRACE_SETREGS, thread->tid, 0, registers) != 0;
    while (!loan->broken) {
        struct __ptrace_syscall_info call = {0};
        thread->stopped = false;
        ptrace(PTRACE_SYSCALL, thread->tid, 0, 0);
        loan->broken = !seizure_await(loan->seizure, thread, deadline_us) || thread->fault;
        ptrace(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof call, &call);
        if (call.op == PTRACE_SYSCALL_INFO_EXIT)
            loan->last_result = call.exit.rval;
        if (call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == SYS_rt_sigreturn &&
            call.stack_pointer == loan->context)
            return true;
    }
    if (thread->fault)
        return fail(error, "a call made in it was given up at SIG%s", sigabbrev_np(thread->fault));
    if (thread->gone || thread->stopped)
        return fail(error, "it has exited, or executed another program");
    return fail(error, "a call made in it was given up after %d s, and may have left a lock taken",
                CALL_LIMIT_S);
}

/* Returns minus the error number on failure. */
static long system_call(Loan *loan, long number, const uint64_t arguments[ARGUMENT_REGISTERS])
{
    Registers registers = parked_registers(loan);
    registers.orig_rax = (uint64_t)number;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.r10 = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    return run(loan, &registers, NULL) ? loan->last_result : -ESRCH;
}

#define SYSTEM_CALL(loan, name, ...) \
    system_call(loan, SYS_##name, (uint64_t[ARGUMENT_REGISTERS]){__VA_ARGS__})

/* From now on the thread would recover through the frame at `context`, which is 0 after a failure
 * to write it. */
static bool park(Loan *loan, uint64_t context)
{
    if (!context)
        return false;
    loan->context = context;
    const Registers parked = parked_registers(loan);
    return ptrace(PTRACE_SETREGS, loan->thread->tid, 0, &parked) == 0;
}

static const char zeros[MAX_SIGNAL_FRAME_BYTES];

static bool is_blank(const Remote *remote, uint64_t address)
{
    char found[sizeof zeros];
    return remote_read(remote, address, found, sizeof found) &&
           memcmp(found, zeros, sizeof zeros) == 0;
}

/* While the loan's stack is being mapped or unmapped, the frame needs another place. That is the
 * far end of the main stack, which grows if it has been used so far down. No thread may run until
 * the place is blank again. */
static bool park_on_main_stack(Loan *loan)
{
    const Remote *remote = loan->seizure->remote;
    const uint64_t end = remote_main_stack(remote).address;
    const uint64_t place = is_blank(remote, end) ? end : end - sizeof zeros;
    if (!end || !is_blank(remote, place))
        return false;
    loan->spare = place;
    return park(loan, signal_frame_push(remote, &loan->resumption, place + sizeof zeros));
}

static void leave_main_stack(Loan *loan)
{
    if (loan->spare)
        remote_write(loan->seizure->remote, loan->spare, zeros, sizeof zeros);
    loan->spare = 0;
}

static bool move_to_own_stack(Loan *loan, GError **error)
{
    const long stack = SYSTEM_CALL(loan, mmap, 0, STACK_BYTES, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, UINT64_MAX);
    if (stack < 0)
        return fail(error, "it cannot map a stack for Heddle's calls: %s", g_strerror((int)-stack));
    loan->stack = (uint64_t)stack;
    loan->scratch = loan->stack + STACK_BYTES - LOAN_SCRATCH_BYTES;
    SYSTEM_CALL(loan, mprotect, loan->stack, PAGE_BYTES, PROT_NONE);
    if (!park(loan, signal_frame_push(loan->seizure->remote, &loan->resumption, loan->scratch)))
        return fail(error, "it has exited");
    leave_main_stack(loan);
    return true;
}

Loan *loan_begin(Seizure *seizure, SeizedThread *thread, GError **error)
{
    g_autofree Loan *loan = g_new(Loan, 1);
    *loan = (Loan){.seizure = seizure,
                   .thread = thread,
                   .registers = thread->registers,
                   .resumption.registers = thread_resumption(thread),
                   .restorer = signal_frame_find_restorer(seizure->remote)};
    ThreadState *state = &loan->resumption;
    struct iovec xsave = {state->xsave, sizeof state->xsave};
    const bool saved =
        ptrace(PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, &xsave) == 0 &&
        ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof state->mask, &state->mask) == 0;
    state->xsave_bytes = xsave.iov_len;
    if (!saved || !loan->restorer || !park_on_main_stack(loan)) {
        leave_main_stack(loan);
        fail(error, "the state of its thread %d cannot be saved", thread->tid);
        return NULL;
    }
    /* Only now, so that the mask is never changed with nothing to change it back. */
    ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof held_signals, &held_signals);
    thread->borrowed = true;
    thread->wanted = false;
    const Registers parked = parked_registers(loan);
    if (run(loan, &parked, error) && move_to_own_stack(loan, error))
        return g_steal_pointer(&loan);
    loan_end(g_steal_pointer(&loan));
    return NULL;
}

bool loan_preserve(Loan *loan, uint64_t address, size_t bytes)
{
    const Remote *remote = loan->seizure->remote;
    Preserved kept = {.address = address, .bytes = bytes};
    g_assert(loan->preserved_count < MAX_PRESERVED && bytes <= sizeof kept.value);
    if (!remote_read(remote, address, &kept.value, bytes))
        return false;
    loan->preserved[loan->preserved_count++] = kept;
    /* One more frame, which calls bcopy and returns into the next. memcpy's symbol would give only
     * its resolver. */
    const uint64_t return_at = loan->context - sizeof loan->restorer;
    const uint64_t value_at = return_at - BCOPY_STACK_BYTES;
    const RemoteModule *libc = remote_module(remote, LIBC_SONAME);
    g_autofree ThreadState *call = g_new0(ThreadState, 1);
    call->mask = held_signals;
    call->registers = parked_registers(loan);
    call->registers.rip = libc ? remote_symbol(remote, libc, "bcopy") : 0;
    call->registers.rsp = return_at;
    call->registers.rdi = value_at;
    call->registers.rsi = address;
    call->registers.rdx = bytes;
    return call->registers.rip &&
           remote_write(remote, return_at, &loan->restorer, sizeof loan->restorer) &&
           remote_write(remote, value_at, &kept.value, bytes) &&
           park(loan, signal_frame_push(remote, call, value_at));
}

/* False if the thread has gone, and is freed. */
static bool unmap_own_stack(Loan *loan)
{
    const pid_t tid = loan->thread->tid;
    if (!loan->stack || loan->broken)
        return true;
    const bool all_stopped = seizure_stop(loan->seizure, NULL);
    if (!g_hash_table_contains(loan->seizure->by_tid, GINT_TO_POINTER(tid)))
        return false;
    loan->thread->wanted = false;
    if (all_stopped && park_on_main_stack(loan))
        SYSTEM_CALL(loan, munmap, loan->stack, STACK_BYTES);
    return true;
}

static void give_back(Loan *loan)
{
    /* Only from a stop for signals does the kernel begin an interrupted system call again. */
    SeizedThread *thread = loan->thread;
    ThreadState *state = &loan->resumption;
    const Registers parked = parked_registers(loan);
    thread->wanted = true;
    ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    if (thread->stopped || seizure_await(loan->seizure, thread, call_deadline_us())) {
        ptrace(PTRACE_SETREGS, thread->tid, 0, &parked);
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
        ptrace(PTRACE_CONT, thread->tid, 0, 0);
        thread->stopped = false;
    }
    if (seizure_await(loan->seizure, thread, call_deadline_us())) {
        ptrace(PTRACE_SETREGSET, thread->tid, NT_X86_XSTATE,
               &(struct iovec){state->xsave, state->xsave_bytes});
        ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof state->mask, &state->mask);
        ptrace(PTRACE_SETREGS, thread->tid, 0, &loan->registers);
        thread->registers = loan->registers;
        leave_main_stack(loan);
    }
    thread->borrowed = false;
    thread->fault = 0;
}

void loan_end(Loan *loan)
{
    for (const Preserved *kept = loan->preserved; kept < loan->preserved + loan->preserved_count;
         kept++)
        remote_write(loan->seizure->remote, kept->address, &kept->value, kept->bytes);
    if (unmap_own_stack(loan))
        give_back(loan);
    g_free(loan);
}

uint64_t loan_scratch(const Loan *loan)
{
    return loan->scratch;
}

bool loan_call(Loan *loan, uint64_t function, uint64_t first, uint64_t second, GError **error)
{
    Registers registers = parked_registers(loan);
    registers.rip = function;
    registers.rdi = first;
    registers.rsi = second;
    registers.rsp -= sizeof loan->restorer;
    loan->broken |=
        !remote_write(loan->seizure->remote, registers.rsp, &loan->restorer, sizeof loan->restorer);
    return run(loan, &registers, error);
}

void loan_close_descriptor(Loan *loan, int number)
{
    SYSTEM_CALL(loan, close, (uint64_t)number);
}

/* Returns minus the error number on failure. */
static int copy_descriptor(const Loan *loan, int number)
{
    enum { OF_THREAD = O_EXCL };
    const Remote *remote = loan->seizure->remote;
    const long owner =
        syscall(SYS_pidfd_open, remote->tid, remote->tid == remote->pid ? 0 : OF_THREAD);
    const long copy = owner < 0 ? -1 : syscall(SYS_pidfd_getfd, owner, number, 0);
    const int result = copy < 0 ? -errno : (int)copy;
    if (owner >= 0)
        close((int)owner);
    return result;
}

/* A pair of its own making needs no address, and so crosses every namespace. */
int loan_post_descriptor(Loan *loan, int fd, GError **error)
{
    int pair[2] = {-1, -1};
    long result = SYSTEM_CALL(loan, socketpair, AF_UNIX,
                              SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, loan->scratch);
    if (result == 0 && remote_read(loan->seizure->remote, loan->scratch, pair, sizeof pair)) {
        const int own = copy_descriptor(loan, pair[1]);
        result = own < 0 ? own : message_send(own, "", 1, fd) ? 0 : -errno;
        if (own >= 0)
            close(own);
        loan_close_descriptor(loan, pair[1]);
        if (result == 0)
            return pair[0];
        loan_close_descriptor(loan, pair[0]);
    }
    fail(error, "it cannot be given a descriptor: %s", g_strerror((int)-result));
    return -1;
}

int loan_give_descriptor(Loan *loan, int fd, GError **error)
{
    typedef struct {
        struct msghdr header;
        _Alignas(struct cmsghdr) char control[sizeof(struct cmsghdr)];
        int fd;
    } Message;
    const int socket = loan_post_descriptor(loan, fd, error);
    if (socket < 0)
        return -1;
    Message message = {
        .header = {.msg_control = (void *)(loan->scratch + offsetof(Message, control)),
                   .msg_controllen = CMSG_LEN(sizeof(int))},
        .fd = -1};
    const Remote *remote = loan->seizure->remote;
    if (remote_write(remote, loan->scratch, &message, sizeof message) &&
        SYSTEM_CALL(loan, recvmsg, (uint64_t)socket, loan->scratch, MSG_CMSG_CLOEXEC) >= 0)
        remote_read(remote, loan->scratch, &message, sizeof message);
    loan_close_descriptor(loan, socket);
    if (message.fd < 0)
        fail(error, "it cannot be given a descriptor");
    return message.fd;
}
