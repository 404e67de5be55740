/* The exported functions, one for each row of the table. */
#include "preload/record.h"

/* The calls that may have context pointers. The futex's row is that of its waits and its wakes. */
#define IS(role, name) (__builtin_strcmp(#role, #name) == 0)
#define TAKES_POINTERS(role)                                                              \
    (IS(role, SEND) || IS(role, RECEIVE) || IS(role, CONNECT) || IS(role, COND_SIGNAL) || \
     IS(role, COND_BROADCAST) || IS(role, SEM_POST) || IS(role, FUTEX_WAIT))

/* The wrappers that servers call most. */
HOT static RealFunction wrap_pthread_mutex_lock, wrap_pthread_mutex_trylock,
    wrap_pthread_mutex_unlock, wrap_pthread_cond_signal, wrap_malloc, wrap_calloc, wrap_realloc,
    wrap_free, wrap_read, wrap_readv, wrap_recv, wrap_recvmsg, wrap_write, wrap_writev, wrap_send,
    wrap_sendmsg, wrap_epoll_wait, wrap_poll, wrap_close;

/* A wrapper takes all six argument registers, whatever its function's prototype, and has a name of
 * its own in C so that the two do not clash. Taking the frame's address gives it a frame pointer,
 * which is where a walk starts. */
#define ROW(row, symbol, name, group, role, form, row_traits, row_detail)                        \
    __attribute__((used)) static long wrap_##row(long a, long b, long c, long d, long e, long f) \
    {                                                                                            \
        if ((row_traits)&ALWAYS) {                                                               \
            if (UNLIKELY(!shim.started))                                                         \
                shim_start();                                                                    \
        } else if (!watching(WATCH_##group)) {                                                   \
            return reals[ID_##row].function(a, b, c, d, e, f);                                   \
        }                                                                                        \
        if (TAKES_POINTERS(role))                                                                \
            cpu_push_registers();                                                                \
        Call call = {.id = ID_##row,                                                             \
                     .groups = WATCH_##group,                                                    \
                     .traits = (row_traits),                                                     \
                     .detail = (row_detail),                                                     \
                     .frame = __builtin_frame_address(0),                                        \
                     .takes_pointers = TAKES_POINTERS(role),                                     \
                     .receives = IS(role, RECEIVE),                                              \
                     .arguments = {a, b, c, d, e, f}};                                           \
        call_decode(&call, FORM_##form);                                                         \
        return record_##form(&call);                                                             \
    }                                                                                            \
    __asm__(".globl \"" symbol "\"\n"                                                            \
            ".set \"" symbol "\", wrap_" #row);

WRAPPED_CALLS
HOOKS
