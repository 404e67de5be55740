#include "preload/kernel.h"

#include "preload/sandbox.h"

#include <signal.h>

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

HOT long kernel_call(long number, const long *arguments)
{
    if (!sandbox_allows(number, arguments))
        return -EPERM;
    return cpu_syscall(number, arguments);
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

HOT long kernel_probe(uintptr_t address)
{
    /* The kernel copies the new mask before it rejects the operation. */
    const uintptr_t word = address & ~(uintptr_t)7;
    return word ? KERNEL(rt_sigprocmask, -1, word, NULL, sizeof(uint64_t)) : -EFAULT;
}

HOT bool kernel_can_read(uintptr_t address)
{
    return kernel_probe(address) == -EINVAL;
}
