/* The exported functions, one for each row of the table. */
#include "steer/cycle.h"
#include "steer/replay.h"
#include "steer/stacks.h"

static bool has_started;
static long (*steer_call)(const Call *call); /* NULL if this process is not steered */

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
    if (plan)
        steer_call = plan->edges.count > 0 ? cycle_call : replay_start() ? replay_call : NULL;
    errno = saved;
}

static long steer(const Call *call)
{
    if (!has_started)
        start();
    return steer_call && is_steering() ? steer_call(call) : call_real(call);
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
