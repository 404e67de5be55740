/* One call of a wrapped function, and the steps of recording it. */
#pragma once

#include "preload/context_pointers.h"
#include "preload/cpu_spans.h"
#include "preload/real.h"
#include "preload/recognise.h"
#include "preload/ring.h"
#include "preload/start.h"
#include "preload/thread.h"
#include "preload/verify.h"

typedef struct {
    RowId id;
    uint32_t groups, traits, detail; /* its row's */
    const WrapperFrame *frame;
    long arguments[REGISTER_ARGUMENTS];
    CallEntry entry;
    uint32_t stack;
    bool takes_pointers; /* its wrapper has pushed the registers for that */
    bool receives;
    void *stream;        /* the FILE, if stdio makes the call */
    const Ring *entered; /* where its entry was published, or NULL */
} Call;

INLINE void call_decode(Call *call, CallForm form)
{
    call->entry = decode_entry(call->id, form, call->detail, (const uint64_t *)call->arguments);
}

/* Arguments past the registers' lie on the caller's stack. */
INLINE long call_argument(const Call *call, size_t position)
{
    return position < REGISTER_ARGUMENTS
               ? call->arguments[position]
               : call->frame->stack_arguments[position - REGISTER_ARGUMENTS];
}

INLINE void *call_pointer(const Call *call, size_t position)
{
    return (void *)call_argument(call, position);
}

INLINE long call_real(const Call *call)
{
    const long *a = call->arguments;
    return reals[call->id].function(a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* For the functions that have a seventh argument. */
INLINE long call_real_with_seven(const Call *call)
{
    typedef long Function(long, long, long, long, long, long, long);
    const long *a = call->arguments;
    void *function = reals[call->id].function;
    return ((Function *)function)(a[0], a[1], a[2], a[3], a[4], a[5], call_argument(call, 6));
}

/* Whether the call is to be recorded. If so, it now has its stack. */
INLINE bool call_begin(Call *call)
{
    if (UNLIKELY(!thread_is_ready()) &&
        (shim_start(), !watching(call->groups) || !thread_join_for_call()))
        return false;
    const uint32_t watched = RELAXED(*shim.gate);
    if (!(watched & call->groups) ||
        (UNLIKELY(watched & WATCH_HOLDING) && ring_holds_back(call->id, call->groups)))
        return false;
    call->stack = recognise_stack(call->frame);
    if (UNLIKELY(watched & WATCH_VERIFY))
        verify_stack(call->frame, call->stack);
    return true;
}

/* For a call that may wake another thread. It has begun, and has yet to publish its first event. */
INLINE void call_take_pointers(const Call *call)
{
    if (call->takes_pointers)
        context_pointers_at_output(call->frame, call->stack);
}

/* What the real function returned, as a trace has it: failure is minus the error number. */
INLINE int64_t call_result(const Call *call, long returned)
{
    return decode_sets_errno(call->traits, returned) ? -errno
                                                     : decode_result(call->traits, returned);
}

INLINE bool call_publish(const Call *call, SlotKind kind, uint32_t flags, uint32_t stack,
                         uint64_t object, uint64_t value)
{
    const uint64_t now = ring_now();
    if (!thread_publish_words(now, slot_header(stack, call->id, kind, flags), object, value))
        return false;
    cpu_spans_mark(call->id, now, kind == SLOT_EXIT);
    return true;
}

INLINE bool call_whole(const Call *call, int64_t result)
{
    return call_publish(call, SLOT_WHOLE, 0, call->stack, call->entry.object, (uint64_t)result);
}

INLINE void call_enter_flagged(Call *call, uint32_t flags, uint64_t object, uint64_t argument)
{
    if (call_publish(call, SLOT_ENTER, flags, call->stack, object, argument))
        call->entered = self.ring;
}

INLINE void call_enter(Call *call, uint64_t object, uint64_t argument)
{
    call_enter_flagged(call, 0, object, argument);
}

INLINE void call_begin_and_enter(Call *call)
{
    if (call_begin(call))
        call_enter(call, call->entry.object, call->entry.argument);
}

/* The call may come back in a forked child or, in a coroutine, on another thread. It may also
 * outlast the collector, which frees the rings: to touch one would bring its page back. */
INLINE bool call_is_open(const Call *call)
{
    return call->entered && collector_lives() && (thread_is_ready() || thread_join()) &&
           call->entered == self.ring;
}

INLINE void call_exit_counted(const Call *call, uint64_t output, int64_t result, uint32_t messages)
{
    if (!call_is_open(call))
        return;
    cpu_fence();
    call_publish(call, SLOT_EXIT, 0, messages, output, (uint64_t)result);
}

INLINE void call_exit(const Call *call, uint64_t output, int64_t result)
{
    call_exit_counted(call, output, result, 0);
}

/* Makes the real call, and records its end if its entry was. */
INLINE long call_finish(const Call *call)
{
    const long returned = call_real(call);
    call_exit(call, 0, call_result(call, returned));
    return returned;
}
