/* The exported functions, one for each row of the table. */
#include "steer/replay.h"
#include "steer/stacks.h"

static bool has_started, is_steered;

/* Another library's constructor may take a lock before this one has run. There is one thread then,
 * as making a second goes through here. */
__attribute__((constructor)) static void start(void)
{
    if (has_started)
        return;
    has_started = true;
    const int saved = errno;
    functions_find_reals();
    session_open();
    stacks_start();
    is_steered = plan && replay_start();
    errno = saved;
}

static long steer(const Call *call)
{
    if (!has_started)
        start();
    return is_steered && is_steering() ? replay_call(call) : call_real(call);
}

/* Each has a name of its own in C, so that it does not clash with its prototype. */
#define ROW(name, ...)                                                                             \
    __attribute__((used)) static long wrap_##name(long a, long b, long c, long d)                  \
    {                                                                                              \
        return steer(                                                                              \
            &(Call){&functions[ID_##name], {a, b, c, d}, (uintptr_t)__builtin_return_address(0)}); \
    }                                                                                              \
    __asm__(".globl \"" #name "\"\n"                                                               \
            ".set \"" #name "\", wrap_" #name);

STEERED_FUNCTIONS
