/* The exported functions, one for each row of the table. */
#include "preload/record.h"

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
        Call call = {.id = ID_##row,                                                             \
                     .groups = WATCH_##group,                                                    \
                     .traits = (row_traits),                                                     \
                     .detail = (row_detail),                                                     \
                     .frame = __builtin_frame_address(0),                                        \
                     .arguments = {a, b, c, d, e, f}};                                           \
        call_decode(&call, FORM_##form);                                                         \
        return record_##form(&call);                                                             \
    }                                                                                            \
    __asm__(".globl \"" symbol "\"\n"                                                            \
            ".set \"" symbol "\", wrap_" #row);

WRAPPED_CALLS
HOOKS
