#include "collector/attach/loan.h"

#include "collector/message.h"
#include "common/fail.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { DIRECTION_FLAG = 1 << 10, CALL_LIMIT_S = 10 };
enum { MAX_XSAVE_BYTES = 16384, XSAVE_SOFTWARE_AT = 464, XSAVE_HEADER_AT = 512, XSAVE_LEAST = 576 };

/* mov $SYS_rt_sigreturn, %rax; syscall. Every signal handler returns to these bytes in libc. */
static const char restorer_code[] = {'\x48', '\xc7', '\xc0', 15, 0, 0, 0, '\x0f', '\x05'};

struct Loan {
    Seizure *seizure;
    SeizedThread *thread;
    Registers registers;
    uint64_t mask;
    size_t xsave_bytes;
    char xsave[MAX_XSAVE_BYTES];
    uint64_t restorer, scratch, context;
    long last_result;
    bool broken;
};

static uint64_t find_restorer(const Remote *remote)
{
    const RemoteModule *libc = remote_module(remote, LIBC_SONAME);
    bool grows = false;
    const RemoteTable text =
        remote_mapping(remote, libc ? remote_symbol(remote, libc, "sigaction") : 0, &grows);
    g_autofree char *code = g_malloc(text.bytes);
    const char *found = code && remote_read(remote, text.address, code, text.bytes)
                            ? memmem(code, text.bytes, restorer_code, sizeof restorer_code)
                            : NULL;
    return found ? text.address + (uint64_t)(found - code) : 0;
}

/* Writes the extended state below `top` as rt_sigreturn takes it, and returns where; or 0. The
 * kernel refuses more than the thread may use, so it ends with the last part that is in use. */
static uint64_t push_extended_state(const Loan *loan, uint64_t top)
{
    enum { XSAVE_LEAF = 13, FIRST_EXTENSION = 2, ALIGNMENT = 64 };
    uint64_t in_use = 0;
    memcpy(&in_use, loan->xsave + XSAVE_HEADER_AT, sizeof in_use);
    uint32_t bytes = XSAVE_LEAST;
    for (uint32_t part = FIRST_EXTENSION, size, offset, unused; part < 64; part++)
        if (in_use >> part & 1 &&
            __get_cpuid_count(XSAVE_LEAF, part, &size, &offset, &unused, &unused))
            bytes = MAX(bytes, offset + size);
    const uint32_t end_mark = FP_XSTATE_MAGIC2;
    const struct _fpx_sw_bytes software = {.magic1 = FP_XSTATE_MAGIC1,
                                           .extended_size = bytes + (uint32_t)sizeof end_mark,
                                           .xstate_bv = in_use,
                                           .xstate_size = bytes};
    const Remote *remote = loan->seizure->remote;
    const uint64_t at = (top - software.extended_size) & ~(uint64_t)(ALIGNMENT - 1);
    return bytes <= loan->xsave_bytes && remote_write(remote, at, loan->xsave, bytes) &&
                   remote_write(remote, at + XSAVE_SOFTWARE_AT, &software, sizeof software) &&
                   remote_write(remote, at + bytes, &end_mark, sizeof end_mark)
               ? at
               : 0;
}

static bool push_signal_frame(Loan *loan)
{
    enum { HAS_XSTATE_AND_SS = 7 };
    const uint64_t extended = push_extended_state(loan, loan->registers.rsp - RED_ZONE);
    const Registers resumption = thread_resumption(loan->thread);
    /* Flags that make no sense leave the alternate signal stack as it is. */
    ucontext_t context = {.uc_flags = HAS_XSTATE_AND_SS,
                          .uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
                          .uc_mcontext = machine_context(&resumption)};
    context.uc_mcontext.fpregs = (void *)extended;
    memcpy(&context.uc_sigmask, &loan->mask, sizeof loan->mask);
    loan->scratch = extended - LOAN_SCRATCH_BYTES;
    loan->context = (loan->scratch - sizeof context) & ~(uint64_t)15;
    return extended && remote_write(loan->seizure->remote, loan->context, &context, sizeof context);
}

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

Loan *loan_begin(Seizure *seizure, SeizedThread *thread, GError **error)
{
    /* The kernel kills a thread that faults with the signal blocked. */
    static const uint64_t held =
        ~(1UL << (SIGSEGV - 1) | 1UL << (SIGBUS - 1) | 1UL << (SIGILL - 1) | 1UL << (SIGFPE - 1) |
          1UL << (SIGTRAP - 1) | 1UL << (SIGSYS - 1));
    g_autofree Loan *loan = g_new(Loan, 1);
    *loan = (Loan){.seizure = seizure,
                   .thread = thread,
                   .registers = thread->registers,
                   .restorer = find_restorer(seizure->remote)};
    struct iovec xsave = {loan->xsave, sizeof loan->xsave};
    const bool saved = ptrace(PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, &xsave) == 0 &&
                       ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof loan->mask, &loan->mask) == 0;
    loan->xsave_bytes = xsave.iov_len;
    if (!saved || !loan->restorer || !push_signal_frame(loan)) {
        fail(error, "the state of its thread %d cannot be saved", thread->tid);
        return NULL;
    }
    /* In this order, so that the mask is never changed with nothing to change it back. */
    const Registers parked = parked_registers(loan);
    ptrace(PTRACE_SETREGS, thread->tid, 0, &parked);
    ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof held, &held);
    thread->borrowed = true;
    thread->wanted = false;
    if (run(loan, &parked, error))
        return g_steal_pointer(&loan);
    loan_end(g_steal_pointer(&loan));
    return NULL;
}

void loan_end(Loan *loan)
{
    /* Only from a stop for signals does the kernel begin an interrupted system call again. */
    SeizedThread *thread = loan->thread;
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
               &(struct iovec){loan->xsave, loan->xsave_bytes});
        ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof loan->mask, &loan->mask);
        ptrace(PTRACE_SETREGS, thread->tid, 0, &loan->registers);
        thread->registers = loan->registers;
    }
    thread->borrowed = false;
    thread->fault = 0;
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

/* Returns minus the error number on failure. */
static long system_call(Loan *loan, long number, const uint64_t arguments[4])
{
    Registers registers = parked_registers(loan);
    registers.orig_rax = (uint64_t)number;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.r10 = arguments[3];
    return run(loan, &registers, NULL) ? loan->last_result : -ESRCH;
}

void loan_close_descriptor(Loan *loan, int number)
{
    system_call(loan, SYS_close, (uint64_t[4]){(uint64_t)number});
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
    long result = system_call(
        loan, SYS_socketpair,
        (uint64_t[4]){AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, loan->scratch});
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
        system_call(loan, SYS_recvmsg,
                    (uint64_t[4]){(uint64_t)socket, loan->scratch, MSG_CMSG_CLOEXEC}) >= 0)
        remote_read(remote, loan->scratch, &message, sizeof message);
    loan_close_descriptor(loan, socket);
    if (message.fd < 0)
        fail(error, "it cannot be given a descriptor");
    return message.fd;
}
