#include "steer/functions.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <threads.h>

#define ROW(name, action, convention, patience, partner) \
    {#name, ACTION_##action, RETURNS_##convention, patience, ID_##partner, NULL},
Function functions[FUNCTION_COUNT] = {STEERED_FUNCTIONS};
#undef ROW

long (*real_syscall)(long number, ...);

void functions_find_reals(void)
{
    /* Before glibc 2.36, dlsym gives the oldest version, which has another layout of conditions. */
    for (Function *function = functions; function < functions + FUNCTION_COUNT; function++) {
        const bool has_two = strstr(function->name, "pthread_cond_") &&
                             function != &functions[ID_pthread_cond_clockwait];
        function->real = has_two ? dlvsym(RTLD_NEXT, function->name, "GLIBC_2.3.2")
                                 : dlsym(RTLD_NEXT, function->name);
    }
    real_syscall = dlsym(RTLD_NEXT, "syscall");
}

Outcome call_outcome(const Call *call, long returned)
{
    const int code = (int)returned;
    if (call->function->convention == RETURNS_C11)
        return code == thrd_success                         ? OUTCOME_SUCCEEDS
               : code == thrd_busy || code == thrd_timedout ? OUTCOME_GIVES_UP
                                                            : OUTCOME_FAILS;
    const int cause = call->function->convention == RETURNS_CODE ? code : code < 0 ? errno : 0;
    return outcome_of(call->function->action, cause);
}

long call_give_up(const Call *call)
{
    const bool tries = call->function->patience == TRIES;
    if (call->function->convention == RETURNS_C11)
        return tries ? thrd_busy : thrd_timedout;
    if (call->function->convention == RETURNS_CODE)
        return tries ? EBUSY : ETIMEDOUT;
    errno = tries ? EAGAIN : ETIMEDOUT;
    return -1;
}

uint64_t call_time_left_ns(const Call *call)
{
    const Patience patience = call->function->patience;
    const struct timespec *deadline =
        patience == BLOCKS || patience == TRIES ? NULL : (void *)call->arguments[patience];
    if (!deadline)
        return 0;
    /* A condition keeps its clock to itself, but the two that it may have are decades apart. */
    struct timespec calendar, uptime;
    clock_gettime(CLOCK_REALTIME, &calendar);
    clock_gettime(CLOCK_MONOTONIC, &uptime);
    const struct timespec *now =
        deadline->tv_sec > (calendar.tv_sec + uptime.tv_sec) / 2 ? &calendar : &uptime;
    if (deadline->tv_sec < now->tv_sec)
        return 0;
    if (deadline->tv_sec - now->tv_sec > INT32_MAX)
        return UINT64_MAX;
    const int64_t left =
        (deadline->tv_sec - now->tv_sec) * 1000000000 + deadline->tv_nsec - now->tv_nsec;
    return left > 0 ? (uint64_t)left : 0;
}
