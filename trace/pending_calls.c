#include "trace/pending_calls.h"

#include "common/arrays.h"
#include "common/hash_table.h"

#include <errno.h>

enum { MAX_THREAD_CALLS = 256 }; /* beyond this the oldest are forgotten */

typedef struct {
    PendingCall *calls; /* holds and open probed calls, oldest first */
    uint32_t count, capacity;
    /* An entry with no event after it. One that has any may have been left by longjmp. */
    PendingCall last;
    bool is_in_last;
} ThreadCalls;

struct PendingCalls {
    const GArray *boundaries;
    GHashTable *threads;  /* ThreadCalls by ThreadId */
    GHashTable *released; /* by lock: when a thread that did not hold it last released it */
};

static void free_thread(void *thread)
{
    g_free(((ThreadCalls *)thread)->calls);
    g_free(thread);
}

PendingCalls *pending_calls_new(const GArray *boundaries)
{
    PendingCalls *pending = g_new(PendingCalls, 1);
    *pending = (PendingCalls){boundaries, g_hash_table_new_full(NULL, NULL, NULL, free_thread),
                              g_hash_table_new(NULL, NULL)};
    return pending;
}

void pending_calls_free(PendingCalls *pending)
{
    g_hash_table_unref(pending->threads);
    g_hash_table_unref(pending->released);
    g_free(pending);
}

static ThreadCalls *calls_of(PendingCalls *pending, ThreadId id)
{
    ThreadCalls *thread = g_hash_table_lookup(pending->threads, GUINT_TO_POINTER(id));
    if (!thread) {
        thread = g_new0(ThreadCalls, 1);
        g_hash_table_insert(pending->threads, GUINT_TO_POINTER(id), thread);
    }
    return thread;
}

static inline const TraceBoundary *boundary_of(const PendingCalls *pending, const TraceEvent *event)
{
    static const TraceBoundary unknown = {0};
    return event->boundary < pending->boundaries->len
               ? &g_array_index(pending->boundaries, TraceBoundary, event->boundary)
               : &unknown;
}

static inline void remove_at(ThreadCalls *thread, uint32_t index)
{
    if (index < --thread->count)
        memmove(&thread->calls[index], &thread->calls[index + 1],
                (thread->count - index) * sizeof(PendingCall));
}

static inline PendingCall *append(ThreadCalls *thread)
{
    if (thread->count == MAX_THREAD_CALLS)
        remove_at(thread, 0);
    if (thread->count == thread->capacity) {
        thread->capacity = MAX(2, 2 * thread->capacity);
        thread->calls = g_renew(PendingCall, thread->calls, thread->capacity);
    }
    return &thread->calls[thread->count++];
}

static inline bool takes_lock(Role role, uint64_t result)
{
    return (role_takes_lock(role) || role == ROLE_COND_WAIT) &&
           (result == 0 || (int64_t)result == -EOWNERDEAD ||
            (role == ROLE_COND_WAIT && (int64_t)result == -ETIMEDOUT));
}

static inline uint64_t lock_of(const PendingCalls *pending, const TraceEvent *entry)
{
    return boundary_of(pending, entry)->role == ROLE_COND_WAIT ? entry->value : entry->object;
}

static inline bool end_hold(const PendingCalls *pending, ThreadCalls *thread, uint64_t lock)
{
    for (uint32_t i = thread->count; i-- > 0;) {
        const PendingCall *call = &thread->calls[i];
        if (!pending_call_is_open(call) && lock_of(pending, &call->entry) == lock) {
            remove_at(thread, i);
            return true;
        }
    }
    return false;
}

static void end_own_holds(const PendingCalls *pending, ThreadCalls *thread)
{
    for (uint32_t i = thread->count; i-- > 0;)
        if (!pending_call_is_open(&thread->calls[i]) &&
            boundary_of(pending, &thread->calls[i].entry)->flags & BOUNDARY_OWN_LOCK)
            remove_at(thread, i);
}

/* A thread's start and exit never return, and a breakpoint's hit has no end. */
static inline bool can_block(Role role)
{
    return role != ROLE_THREAD_START && role != ROLE_THREAD_EXIT && role != ROLE_FUNCTION &&
           role != ROLE_SAMPLE;
}

static inline void begin_call(PendingCalls *pending, ThreadCalls *thread, const TraceEvent *event,
                              CallId number)
{
    const TraceBoundary *boundary = boundary_of(pending, event);
    const Role role = boundary->role;
    if (role == ROLE_UNLOCK && !end_hold(pending, thread, event->object))
        g_hash_table_insert(pending->released, GSIZE_TO_POINTER(event->object),
                            GSIZE_TO_POINTER(event->time_ns));
    else if (role == ROLE_COND_WAIT || role == ROLE_LOCK_INIT || role == ROLE_LOCK_DESTROY)
        end_hold(pending, thread, lock_of(pending, event));
    else if (boundary->flags & BOUNDARY_RELEASES_ALL)
        end_own_holds(pending, thread);

    if (event->phase == PHASE_WHOLE ? role_takes_lock(role) && takes_lock(role, event->value)
                                    : event->flags & EVENT_PROBED) {
        *append(thread) = (PendingCall){.entry = *event, .number = number};
    } else if (event->phase == PHASE_ENTER && can_block(role)) {
        thread->last = (PendingCall){.entry = *event, .number = number};
        thread->is_in_last = true;
    }
}

/* A distance of 0 names the latest open call. Returns whether the thread had the call. */
static bool end_probed(const PendingCalls *pending, ThreadCalls *thread, const TraceEvent *end,
                       CallId next_number)
{
    for (uint32_t i = thread->count; i-- > 0;) {
        PendingCall *call = &thread->calls[i];
        if (!pending_call_is_open(call) ||
            (end->object != 0 && (CallId)(next_number - call->number) != end->object))
            continue;
        if (!(end->flags & EVENT_BOUND) &&
            takes_lock(boundary_of(pending, &call->entry)->role, end->value)) {
            call->exit = *end;
            call->exit.object = 0;
        } else {
            remove_at(thread, i);
        }
        return true;
    }
    return false;
}

/* A coroutine may go on in another thread. */
static void end_elsewhere(const PendingCalls *pending, const TraceEvent *end, CallId next_number)
{
    HASH_TABLE_FOR_EACH(pending->threads, id, thread)
        if (end_probed(pending, thread, end, next_number))
            return;
}

static void correct(const PendingCalls *pending, ThreadCalls *thread, const TraceEvent *correction)
{
    for (uint32_t i = thread->count; i-- > 0;) {
        TraceEvent *entry = &thread->calls[i].entry;
        if (entry->phase != PHASE_WHOLE || entry->boundary != correction->boundary)
            continue;
        entry->value = correction->value;
        if (!takes_lock(boundary_of(pending, entry)->role, entry->value))
            remove_at(thread, i);
        return;
    }
}

/* What an attach found has the same time as the other things that it found. */
static void follow_last(const PendingCalls *pending, ThreadCalls *thread, const TraceEvent *event)
{
    const TraceEvent *entry = &thread->last.entry;
    const bool returns = event->phase == PHASE_EXIT && event->boundary == entry->boundary;
    thread->is_in_last = !returns && entry->flags & EVENT_FOUND && event->time_ns <= entry->time_ns;
    if (returns && takes_lock(boundary_of(pending, entry)->role, event->value))
        *append(thread) = (PendingCall){*entry, *event, thread->last.number};
}

/* Most of a busy trace is such pairs, which change nothing. */
static inline bool is_brief_hold(const PendingCalls *pending, const TraceEvent *pair)
{
    return pair[0].phase == PHASE_WHOLE && pair[1].phase == PHASE_WHOLE &&
           pair[0].object == pair[1].object && pair[0].value == 0 &&
           role_takes_lock(boundary_of(pending, &pair[0])->role) &&
           boundary_of(pending, &pair[1])->role == ROLE_UNLOCK;
}

CallId pending_calls_follow(PendingCalls *pending, ThreadId id, const TraceEvent *events,
                            size_t count, CallId number)
{
    ThreadCalls *thread = calls_of(pending, id);
    for (const TraceEvent *event = events, *end = events + count; event < end; event++) {
        if (thread->is_in_last)
            follow_last(pending, thread, event);
        if (event + 1 < end && is_brief_hold(pending, event)) {
            event++;
            number += 2;
        } else if (event->phase <= PHASE_ENTER) {
            begin_call(pending, thread, event, number++);
        } else if (event->phase == PHASE_FAILED) {
            correct(pending, thread, event);
        } else if (event->phase == PHASE_END && !end_probed(pending, thread, event, number) &&
                   event->object != 0) {
            end_elsewhere(pending, event, number);
        }
    }
    return number;
}

void pending_calls_restore(PendingCalls *pending, ThreadId id, const PendingCall *call)
{
    ThreadCalls *thread = calls_of(pending, id);
    thread->is_in_last = pending_call_is_open(call) && !(call->entry.flags & EVENT_PROBED);
    *(thread->is_in_last ? &thread->last : append(thread)) = *call;
}

/* A thread may block in a destructor after its end was reported, and may end holding a lock. */
static bool still_stands(const PendingCalls *pending, const PendingCall *call, uint64_t end_ns)
{
    if (pending_call_is_open(call))
        return end_ns == 0 || call->entry.time_ns > end_ns;
    const uint64_t released_ns = GPOINTER_TO_SIZE(
        g_hash_table_lookup(pending->released, GSIZE_TO_POINTER(lock_of(pending, &call->entry))));
    return released_ns <= MAX(call->entry.time_ns, call->exit.time_ns);
}

GArray *pending_calls_take(PendingCalls *pending, ThreadId id, uint64_t end_ns)
{
    const ThreadCalls *thread = g_hash_table_lookup(pending->threads, GUINT_TO_POINTER(id));
    GArray *calls = NULL;
    for (uint32_t i = 0; thread && i < thread->count + thread->is_in_last; i++) {
        const PendingCall *call = i < thread->count ? &thread->calls[i] : &thread->last;
        if (still_stands(pending, call, end_ns))
            calls = g_array_append_vals(calls ?: ARRAY_OF(PendingCall), call, 1);
    }
    pending_calls_forget(pending, id);
    return calls;
}

void pending_calls_forget(PendingCalls *pending, ThreadId thread)
{
    g_hash_table_remove(pending->threads, GUINT_TO_POINTER(thread));
}

static gboolean is_before(G_GNUC_UNUSED void *lock, void *released_ns, void *before_ns)
{
    return GPOINTER_TO_SIZE(released_ns) < GPOINTER_TO_SIZE(before_ns);
}

void pending_calls_age(PendingCalls *pending, uint64_t before_ns)
{
    g_hash_table_foreach_remove(pending->released, is_before, GSIZE_TO_POINTER(before_ns));
}
