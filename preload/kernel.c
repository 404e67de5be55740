#include "preload/kernel.h"

#include "preload/machine.h"
#include "preload/own_memory.h"
#include "preload/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

long kernel_call(long number, const long *arguments)
{
    if (!sandbox_allows(number, arguments))
        return -EPERM;
    return machine_syscall(number, arguments);
}

SignalHold signals_hold(void)
{
    /* The kernel kills a thread that faults with the signal blocked, where a handler would run. */
    static const uint64_t held = ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
                                   SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS));
    SignalHold hold = {0};
    hold.held = KERNEL(rt_sigprocmask, SIG_BLOCK, &held, &hold.former, sizeof held) == 0;
    return hold;
}

void signals_release(const SignalHold *hold)
{
    if (hold->held)
        KERNEL(rt_sigprocmask, SIG_SETMASK, &hold->former, NULL, sizeof hold->former);
}

void *kernel_map(size_t bytes)
{
    long address = KERNEL(mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (address < 0)
        return NULL;
    own_memory_unlock((void *)address, bytes);
    return (void *)address;
}

long kernel_probe(uintptr_t address)
{
    /* The kernel copies the new mask before it rejects the operation. */
    const uintptr_t word = address & ~(uintptr_t)7;
    return word ? KERNEL(rt_sigprocmask, -1, word, NULL, sizeof(uint64_t)) : -EFAULT;
}

bool kernel_can_read(uintptr_t address)
{
    return kernel_probe(address) == -EINVAL;
}
