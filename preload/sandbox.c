#include "preload/sandbox.h"

#include "preload/state.h"
#include "preload/text.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* A filter binds one thread and its descendants. Holding all threads to it errs on the safe side.
 */
static _Atomic(BpfFilter *) filters;

/* The shim can do without these, so a program that inherits a filter is told which it forbids. */
static const long optional_calls[][7] = {
    {SYS_process_vm_readv}, {SYS_getrandom}, {SYS_getsockopt, 0, IPPROTO_TCP, TCP_INFO}};
enum { OPTIONAL_CALLS = sizeof optional_calls / sizeof *optional_calls };
_Static_assert(1 << OPTIONAL_CALLS <= 10, "a set of them is passed on as one digit");

static unsigned inherited_bans;

static uint32_t compute(uint32_t operation, uint32_t a, uint32_t operand)
{
    switch (operation) {
    case BPF_ADD:
        return a + operand;
    case BPF_SUB:
        return a - operand;
    case BPF_MUL:
        return a * operand;
    case BPF_DIV:
        return operand ? a / operand : 0;
    case BPF_AND:
        return a & operand;
    case BPF_OR:
        return a | operand;
    case BPF_XOR:
        return a ^ operand;
    case BPF_LSH:
        return a << (operand & 31);
    case BPF_RSH:
        return a >> (operand & 31);
    default:
        return -a;
    }
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t a, uint32_t operand)
{
    switch (BPF_OP(step->code)) {
    case BPF_JEQ:
        return a == operand ? step->jt : step->jf;
    case BPF_JGT:
        return a > operand ? step->jt : step->jf;
    case BPF_JGE:
        return a >= operand ? step->jt : step->jf;
    case BPF_JSET:
        return a & operand ? step->jt : step->jf;
    default:
        return step->k;
    }
}

typedef union {
    struct seccomp_data call;
    uint32_t words[sizeof(struct seccomp_data) / 4];
} BpfInput;

static uint32_t load(const struct sock_filter *step, const BpfInput *input, const uint32_t *memory)
{
    switch (BPF_MODE(step->code)) {
    case BPF_ABS:
        return input->words[step->k % sizeof *input / 4];
    case BPF_MEM:
        return memory[step->k % BPF_MEMWORDS];
    case BPF_LEN:
        return sizeof *input;
    default:
        return step->k;
    }
}

static uint32_t run(const BpfFilter *filter, const BpfInput *input)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (uint64_t at = 0; at < filter->length; at++) {
        const struct sock_filter *step = &filter->code[at];
        const uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            a = load(step, input, memory);
            break;
        case BPF_LDX:
            x = load(step, input, memory);
            break;
        case BPF_ST:
        case BPF_STX:
            memory[step->k % BPF_MEMWORDS] = BPF_CLASS(step->code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            a = compute(BPF_OP(step->code), a, operand);
            break;
        case BPF_JMP:
            at += jump_distance(step, a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step->code) == BPF_A ? a : step->k;
        default:
            a = x = BPF_MISCOP(step->code) == BPF_TAX ? a : x;
        }
    }
    /* The kernel refuses a filter that can run off its end. */
    return SECCOMP_RET_ALLOW;
}

/* Not inlined, so that its locals take no stack in a program that has no filter. */
__attribute__((noinline)) static bool filters_allow(long number, const long *arguments)
{
    BpfInput input = {.call = {.nr = (int)number, .arch = SECCOMP_ARCHITECTURE}};
    bytes_copy(input.call.args, arguments, sizeof input.call.args);
    for (const BpfFilter *filter = filters; filter; filter = filter->next) {
        const uint32_t action = run(filter, &input) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
    return true;
}

static bool is_banned(long number, const long *arguments)
{
    for (unsigned i = 0; i < OPTIONAL_CALLS; i++) {
        const long *call = optional_calls[i];
        if (inherited_bans >> i & 1 && number == call[0] &&
            (number != SYS_getsockopt || (arguments[1] == call[2] && arguments[2] == call[3])))
            return true;
    }
    return false;
}

bool sandbox_allows(long number, const long *arguments)
{
    return (!inherited_bans || !is_banned(number, arguments)) &&
           (!RELAXED(filters) || filters_allow(number, arguments));
}

unsigned sandbox_bans(void)
{
    unsigned bans = 0;
    for (unsigned i = 0; i < OPTIONAL_CALLS; i++)
        bans |= (unsigned)!sandbox_allows(optional_calls[i][0], optional_calls[i] + 1) << i;
    return bans;
}

void sandbox_inherit_bans(unsigned bans)
{
    inherited_bans |= bans;
}

bool sandbox_allows_start(void)
{
    /* Each system call that the shim needs, with the arguments that filters commonly look at. */
    // clang-format off
    static const long calls[][7] = {
        {SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC}, {SYS_connect}, {SYS_sendto},
        {SYS_recvmsg}, {SYS_setsockopt, 0, SOL_SOCKET, SO_RCVTIMEO}, {SYS_getsockname},
        {SYS_getsockopt, 0, SOL_SOCKET, SO_PEERCRED}, {SYS_getpeername}, {SYS_close},
        {SYS_mmap, 0, 0, PROT_READ | PROT_WRITE, MAP_SHARED}, {SYS_mremap, 0, 0, 0, MREMAP_MAYMOVE},
        {SYS_munmap}, {SYS_madvise, 0, 0, MADV_WIPEONFORK}, {SYS_madvise, 0, 0, MADV_DONTDUMP},
        {SYS_futex, 0, FUTEX_WAIT}, {SYS_futex, 0, FUTEX_WAKE}, {SYS_rt_sigprocmask, -1},
        {SYS_getpid}, {SYS_getppid}, {SYS_gettid}, {SYS_getuid}, {SYS_geteuid}, {SYS_getgid},
        {SYS_getegid}, {SYS_prctl, PR_GET_NAME}, {SYS_clock_gettime}, {SYS_brk},
        {SYS_fstat}, {SYS_fstatfs}, {SYS_newfstatat}, {SYS_openat}, {SYS_pread64}, {SYS_faccessat},
        {SYS_prlimit64}, {SYS_tgkill}, {SYS_madvise, 0, 0, MADV_DONTNEED},
        {SYS_madvise, 0, 0, MADV_REMOVE}, {SYS_fgetxattr}, {SYS_getcwd},
        {SYS_prctl, PR_GET_SECUREBITS}, {SYS_prctl, PR_CAPBSET_READ},
        {SYS_mprotect, 0, 0, PROT_READ | PROT_WRITE},
        {SYS_fcntl, 0, F_GETFL}, {SYS_getsockopt, 0, SOL_UDP, UDP_SEGMENT},
    };
    // clang-format on
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (!sandbox_allows(calls[i][0], calls[i] + 1))
            return false;
    return true;
}

unsigned sandbox_filter_count(void)
{
    unsigned count = 0;
    for (const BpfFilter *filter = filters; filter; filter = filter->next)
        count++;
    return count;
}

void sandbox_add_filter(BpfFilter *filter)
{
    filter->next = filters;
    while (!atomic_compare_exchange_weak(&filters, &filter->next, filter))
        continue;
}
