/* What a trace has of a call's arguments and result, by its row of the table. The shim, breakpoints
 * and attaching all go by this. In a wrapper the row is constant, so it compiles to a few moves. */
#pragma once

#include "cpu.h"
#include "preload/boundaries.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <threads.h>

/* As trace/vocabulary.h has them, except that the caller adds tokens and handles. */
typedef struct {
    uint64_t object, argument;
    int fd; /* if its form has a descriptor, whose handle is then the object */
} CallEntry;

INLINE bool form_has_descriptor(CallForm form)
{
    return form >= FORM_use && form <= FORM_close;
}

INLINE CallEntry decode_entry(RowId id, CallForm form, uint32_t detail, const uint64_t *arguments)
{
    CallEntry entry = {0};
    if (form <= FORM_set_name) {
        entry.object = arguments[0];
        entry.argument = form == FORM_cond_wait ? arguments[1] : 0;
    } else if (form_has_descriptor(form)) {
        const uint32_t flags_at = detail & FLAGS_AT_MASK;
        entry.fd = (int)arguments[(uint16_t)detail >> DESCRIPTOR_SHIFT];
        entry.argument = flags_at              ? (uint32_t)arguments[flags_at]
                         : detail & ONLY_PEEKS ? MSG_PEEK
                                               : 0;
    } else if (form == FORM_syscall) {
        entry.object = arguments[1];
        entry.argument = (uint32_t)arguments[2];
    } else if (form == FORM_allocate) {
        entry.object = id == ID_realloc ? arguments[0] : 0;
        if (__builtin_mul_overflow(arguments[detail], id == ID_calloc ? arguments[1] : 1,
                                   &entry.argument))
            entry.argument = UINT64_MAX;
    }
    return entry;
}

/* Whether a call with these flags adds to a stream, or takes from it. */
INLINE bool stream_call_moves_bytes(uint64_t flags, bool is_send)
{
    return is_send || !(flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE));
}

INLINE RowId decode_futex_row(uint64_t operation)
{
    const int command = (int)operation & FUTEX_CMD_MASK;
    const bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                       command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
                       command == FUTEX_WAIT_REQUEUE_PI;
    return waits ? ID_syscall : ID_futex_wake;
}

/* Whether the call has failed, with the reason in errno. */
INLINE bool decode_sets_errno(uint32_t traits, long returned)
{
    const uint32_t type = traits & RETURNS_MASK;
    return type == RETURNS_INT ? (int)returned == -1 : type == RETURNS_LONG && returned == -1;
}

/* The result of any other call. A failure is minus its error number. */
INLINE int64_t decode_result(uint32_t traits, long returned)
{
    const uint32_t type = traits & RETURNS_MASK;
    const int code = (int)returned;
    if (type != RETURNS_C11)
        return type == RETURNS_CODE ? -code : type == RETURNS_INT ? code : returned;
    if (traits & SLEEPS_C11 && code == -1)
        return -EINTR;
    return code == thrd_success    ? 0
           : code == thrd_busy     ? -EBUSY
           : code == thrd_timedout ? -ETIMEDOUT
           : code == thrd_nomem    ? -ENOMEM
                                   : -EINVAL;
}
