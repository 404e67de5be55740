/* System calls, made directly: libc's would set errno, act on a cancellation, or come back into a
 * wrapper. */
#pragma once

#include "preload/state.h"

#include <sys/syscall.h>

#pragma GCC visibility push(hidden)

/* Returns minus the error number on failure, and -EPERM for what the program's sandbox forbids. */
long kernel_call(long number, const long *arguments);
#define KERNEL_ARGUMENTS(a, b, c, d, e, f, ...) \
    ((const long[]){(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)})
#define KERNEL(name, ...) kernel_call(SYS_##name, KERNEL_ARGUMENTS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))

/* Holds back every signal but those of a fault, and cancellation with them. */
typedef struct {
    uint64_t former;
    bool held;
} SignalHold;
SignalHold signals_hold(void);
void signals_release(const SignalHold *hold);
#define HOLD_SIGNALS __attribute__((cleanup(signals_release))) SignalHold hold = signals_hold()

/* -EFAULT if a load from this address would fail, -EINVAL if not, and else there is no telling. */
long kernel_probe(uintptr_t address);

/* Whether a load from this address is sure to succeed. */
bool kernel_can_read(uintptr_t address);

#pragma GCC visibility pop
