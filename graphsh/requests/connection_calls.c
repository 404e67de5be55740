#include "graphsh/requests/connection_calls.h"

#include "common/column.h"
#include "common/id_table.h"
#include "common/order.h"
#include "graphsh/causes/waits.h"
#include "graphsh/completeness/gaps.h"
#include "graphsh/model/instant_locks.h"

#include <errno.h>
#include <stdlib.h>

/* `end` is the call's, or NO_ID. */
static bool uses_connection(const ConnectionCalls *list, Role role, EndId end)
{
    return (role == ROLE_SEND || role == ROLE_RECEIVE || role == ROLE_CLOSE ||
            role == ROLE_SHUTDOWN) &&
           end != NO_ID && end_is_connection(channels_end(list->channels, end));
}

/* Returns false for a call that shows nothing, such as a peek. */
static bool describe(const TreeCall *call, ConnectionCall *described)
{
    const bool reads = call->role == ROLE_RECEIVE;
    described->time_ns = reads ? call->end_ns : call->start_ns;
    if (call_moves_bytes(call)) {
        described->kind = reads ? CONNECTION_READ : CONNECTION_WRITE;
        described->bytes = (uint32_t)MIN(call->result, UINT32_MAX);
    } else if (reads && (call->flags & CALL_LEFT) && !(call->flags & CALL_RETURNED)) {
        described->kind = CONNECTION_READ;
    } else if (call->result == -EAGAIN) {
        described->kind = reads ? CONNECTION_FOUND_EMPTY : CONNECTION_FOUND_FULL;
    } else {
        described->kind = CONNECTION_CLOSE;
        return call->role != ROLE_SEND && call->result == 0 && (call->flags & CALL_RETURNED);
    }
    return true;
}

/* What a thread has done lately. */
typedef struct {
    InvocationId last_wait, last_read;
    EndId last_taken;     /* the end that it last read or accepted on since that wait, or NO_ID */
    int64_t ready;        /* found by that wait, less the ends taken since */
    uint32_t unseen_read; /* the index of such a read, until the thread's next call; else NO_ID */
} ThreadHistory;

static void note_call(ConnectionCalls *list, ThreadHistory *thread, InvocationId id,
                      const TreeCall *call, EndId end)
{
    const Role role = call->role;
    /* A read whose return was not seen had returned by its thread's next call. */
    if (thread->unseen_read != NO_ID) {
        list->calls[thread->unseen_read].time_ns = call->start_ns;
        thread->unseen_read = NO_ID;
    }
    if (role_is_wait(role)) {
        thread->last_wait = id;
        thread->last_taken = NO_ID;
        thread->ready = role == ROLE_POLL ? MAX(call->result, 0) : 0;
    } else if (role == ROLE_RECEIVE || role == ROLE_ACCEPT) {
        if (end != NO_ID && end != thread->last_taken && call->result >= 0) {
            thread->last_taken = end;
            thread->ready--;
        }
    }
}

/* Fills each end's room from its start, and leaves in `next` where its calls stop. */
static void fill(ConnectionCalls *list, uint32_t *next)
{
    const CallTree *tree = list->tree;
    const TreeSummary *summary = tree_summary(tree);
    g_autofree ThreadHistory *threads = g_new0(ThreadHistory, summary->threads + 1);
    for (TreeThreadId id = 0; id < summary->threads; id++)
        threads[id] = (ThreadHistory){NO_ID, NO_ID, NO_ID, 0, NO_ID};
    const Bitset *candidates = tree_calls_but_instant_locks(tree);
    uint32_t unseen_reads = 0; /* that any next call of their threads will give a time */
    for (InvocationId id = 0; id < summary->invocations; id++) {
        if (unseen_reads == 0 && (id = bitset_next(candidates, id)) == NO_ID)
            break;
        if (tree_call_of(tree, id) == NO_ID)
            continue;
        ThreadHistory *thread = &threads[tree_thread_of(tree, id)];
        unseen_reads -= thread->unseen_read != NO_ID;
        const TreeCall whole = tree_call(tree, id);
        const EndId end = channels_end_of(list->channels, id);
        note_call(list, thread, id, &whole, end);
        ConnectionCall call = {.id = id,
                               .last_wait = thread->last_wait,
                               .last_read = thread->last_read,
                               .fits_poll = thread->ready >= 0 && thread->last_taken == end};
        if (!uses_connection(list, whole.role, end) || !describe(&whole, &call))
            continue;
        if (connection_call_is_unseen_read(&call)) {
            thread->unseen_read = next[end];
            unseen_reads++;
        }
        if (call.kind == CONNECTION_READ)
            thread->last_read = id;
        list->calls[next[end]++] = call;
    }
}

static int compare_times(const void *left, const void *right)
{
    const ConnectionCall *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->id, b->id);
}

/* They are in order of their start, so only a few lie far from their places. */
static void sort_calls(ConnectionCall *calls, uint32_t count)
{
    enum { MOST_MOVES_PER_CALL = 8 };
    uint64_t moves = 0;
    for (uint32_t i = 1; i < count; i++) {
        const ConnectionCall call = calls[i];
        uint32_t place = i;
        for (; place > 0 && calls[place - 1].time_ns > call.time_ns; place--)
            calls[place] = calls[place - 1];
        calls[place] = call;
        moves += i - place;
        if (moves > (uint64_t)MOST_MOVES_PER_CALL * count) {
            qsort(calls, count, sizeof *calls, compare_times);
            return;
        }
    }
}

static void put_in_order(const ConnectionCalls *list, ConnectionCall *calls, uint32_t count)
{
    sort_calls(calls, count);
    if (!connection_calls_have_gaps(list))
        return;
    for (uint32_t i = 1; i < count; i++)
        calls[i].follows_gap =
            connection_calls_lost_events(list, calls[i].id, calls[i - 1].time_ns, calls[i].time_ns);
}

static void find_gaps(ConnectionCalls *list)
{
    list->gaps = g_ptr_array_new();
    list->gaps_of_trace = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)gaps_free);
    for (TreeThreadId id = 0; id < tree_summary(list->tree)->threads; id++) {
        const TreeThread *thread = tree_thread(list->tree, id);
        Gaps *gaps = g_hash_table_lookup(list->gaps_of_trace, thread->trace);
        if (!gaps && thread->trace && trace_summary(thread->trace)->gaps > 0) {
            gaps = gaps_new(thread->trace, thread->origin_ns);
            g_hash_table_insert(list->gaps_of_trace, (void *)thread->trace, gaps);
        }
        g_ptr_array_add(list->gaps, gaps);
    }
}

static void find_unrecorded_sends(ConnectionCalls *list)
{
    const CallTree *tree = list->tree;
    g_autoptr(GHashTable) bytes_of_call = id_table_new();
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        const Trace *trace = tree_trace(tree, i);
        for (uint32_t index = 0; index < trace_summary(trace)->unrecorded_sends; index++) {
            const TraceUnrecordedSend *send = trace_unrecorded_send(trace, index);
            id_table_set(bytes_of_call, (uintptr_t)trace, send->call,
                         (uint32_t)MIN(send->bytes, NO_ID - 1));
        }
    }
    for (uint32_t i = 0; i < list->count && g_hash_table_size(bytes_of_call) > 0; i++) {
        const InvocationId id = list->calls[i].id;
        const Trace *trace = tree_thread(tree, tree_thread_of(tree, id))->trace;
        const uint32_t bytes =
            id_table_get(bytes_of_call, (uintptr_t)trace, tree_call_of(tree, id));
        list->calls[i].unrecorded_bytes = bytes == NO_ID ? 0 : bytes;
    }
}

ConnectionCalls connection_calls_list(const CallTree *tree, const Channels *channels)
{
    const uint32_t ends = channels_count(channels);
    ConnectionCalls list = {tree, channels, .first_of_end = g_new0(uint32_t, ends + 1)};
    find_gaps(&list);
    for (EndId end = 0; end < ends; end++)
        list.first_of_end[end + 1] =
            list.first_of_end[end] + (end_is_connection(channels_end(channels, end))
                                          ? channels_call_count(channels, end)
                                          : 0);
    list.calls = column_new(ConnectionCall, list.first_of_end[ends] + 1);
    g_autofree uint32_t *next = g_memdup2(list.first_of_end, (ends + 1) * sizeof(uint32_t));
    fill(&list, next);
    for (EndId end = 0; end < ends; end++) {
        const uint32_t count = next[end] - list.first_of_end[end];
        ConnectionCall *calls = &list.calls[list.count];
        if (list.count < list.first_of_end[end])
            memmove(calls, &list.calls[list.first_of_end[end]], count * sizeof *calls);
        put_in_order(&list, calls, count);
        list.first_of_end[end] = list.count;
        list.count += count;
    }
    list.first_of_end[ends] = list.count;
    find_unrecorded_sends(&list);
    return list;
}

void connection_calls_clear(ConnectionCalls *list)
{
    g_free(list->calls);
    g_free(list->first_of_end);
    g_ptr_array_unref(list->gaps);
    g_hash_table_unref(list->gaps_of_trace);
}

bool connection_calls_lost_events(const ConnectionCalls *list, InvocationId id, uint64_t start_ns,
                                  uint64_t end_ns)
{
    if (!connection_calls_have_gaps(list))
        return false;
    const Gaps *gaps = list->gaps->pdata[tree_thread_of(list->tree, id)];
    return gaps && gaps_next(gaps, start_ns) <= end_ns;
}

bool connection_call_follows_wait(const CallTree *tree, const ConnectionCall *call,
                                  uint64_t since_ns)
{
    return call->last_wait != NO_ID && tree_end_ns(tree, call->last_wait) > since_ns;
}

bool connection_call_blocked(const CallTree *tree, const ConnectionCall *call, uint64_t since_ns)
{
    return call->kind == CONNECTION_READ &&
           call->time_ns >= MAX(since_ns, tree_start_ns(tree, call->id)) + SHORTEST_WAIT_NS;
}
