#include "graphsh/requests/connection_messages.h"

#include "graphsh/model/ranked_set.h"

/* One trace's messages. */
typedef struct {
    const Trace *trace;
    RankedSet movers;       /* the CallIds of the connections' calls that moved bytes */
    uint32_t *call_index;   /* by rank among those: its index among the connections' calls */
    uint32_t *next_message; /* by message: the next that begins in the same call, or NO_ID */
} TraceMessages;

struct ConnectionMessages {
    const ConnectionCalls *calls;
    GHashTable *of_trace;      /* TraceMessages, for each trace that has any */
    TraceMessages **of_thread; /* the same by thread, or NULL */
    bool is_one_trace;         /* all threads are of it */
    uint32_t *first_message;   /* by the index of a call: the first that begins in it, or NO_ID */
};

static void trace_messages_free(void *data)
{
    TraceMessages *messages = data;
    ranked_set_clear(&messages->movers);
    g_free(messages->call_index);
    g_free(messages->next_message);
    g_free(messages);
}

static TraceMessages *messages_of(const ConnectionMessages *index, uint32_t call)
{
    /* A call's thread is seldom in the cache, and with one trace it does not matter. */
    const TreeThreadId thread =
        index->is_one_trace ? 0 : tree_thread_of(index->calls->tree, index->calls->calls[call].id);
    return index->of_thread[thread];
}

/* Among the connections' calls, or NO_ID. */
static uint32_t index_of(const TraceMessages *messages, CallId call)
{
    const uint32_t rank = ranked_set_find(&messages->movers, call);
    return rank == NO_ID ? NO_ID : messages->call_index[rank];
}

/* By the index of a call. A loop that does nothing else waits for many cache misses at once. */
static CallId *list_call_ids(const ConnectionCalls *calls)
{
    CallId *ids = g_new(CallId, calls->count + 1);
    for (uint32_t i = 0; i < calls->count; i++)
        ids[i] = tree_call_of(calls->tree, calls->calls[i].id);
    return ids;
}

/* Marks the calls, or stores their indexes once they are ranked. */
static void index_calls(ConnectionMessages *index, const CallId *ids)
{
    const ConnectionCalls *calls = index->calls;
    for (uint32_t i = 0; i < calls->count; i++) {
        TraceMessages *messages = messages_of(index, i);
        if (!messages || !connection_call_moves_bytes(&calls->calls[i]))
            continue;
        if (messages->call_index)
            messages->call_index[ranked_set_find(&messages->movers, ids[i])] = i;
        else
            bitset_add(messages->movers.elements, ids[i]);
    }
}

static void rank_calls(void *trace G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED)
{
    TraceMessages *messages = value;
    messages->movers = ranked_set_new(messages->movers.elements);
    messages->call_index = no_ids_new(messages->movers.count);
}

static void chain_messages(void *trace, void *value, void *data)
{
    const TraceMessages *messages = value;
    ConnectionMessages *index = data;
    for (uint32_t i = trace_summary(trace)->messages; i-- > 0;) {
        const uint32_t call = index_of(messages, trace_message(trace, i).first_call);
        if (call != NO_ID) {
            messages->next_message[i] = index->first_message[call];
            index->first_message[call] = i;
        }
    }
}

ConnectionMessages *connection_messages_index(const ConnectionCalls *calls)
{
    const CallTree *tree = calls->tree;
    g_autoptr(ConnectionMessages) index = g_new0(ConnectionMessages, 1);
    index->calls = calls;
    index->of_trace = g_hash_table_new_full(NULL, NULL, NULL, trace_messages_free);
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        const Trace *trace = tree_trace(tree, i);
        const TraceSummary *summary = trace_summary(trace);
        if (summary->messages == 0)
            continue;
        const TraceMessages messages = {trace, .movers.elements = bitset_new(summary->calls),
                                        .next_message = no_ids_new(summary->messages)};
        g_hash_table_insert(index->of_trace, (void *)trace, g_memdup2(&messages, sizeof messages));
    }
    if (g_hash_table_size(index->of_trace) == 0)
        return NULL;
    index->of_thread = g_new0(TraceMessages *, tree_summary(tree)->threads);
    index->is_one_trace = true;
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        index->of_thread[id] = g_hash_table_lookup(index->of_trace, tree_thread(tree, id)->trace);
        index->is_one_trace &= index->of_thread[id] == index->of_thread[0];
    }
    g_autofree CallId *ids = list_call_ids(calls);
    index->first_message = no_ids_new(calls->count);
    index_calls(index, ids);
    g_hash_table_foreach(index->of_trace, rank_calls, NULL);
    index_calls(index, ids);
    g_hash_table_foreach(index->of_trace, chain_messages, index);
    return g_steal_pointer(&index);
}

void connection_messages_free(ConnectionMessages *index)
{
    g_hash_table_unref(index->of_trace);
    g_free(index->of_thread);
    g_free(index->first_message);
    g_free(index);
}

MessageCursor connection_messages_of(const ConnectionMessages *index, EndId end)
{
    const uint32_t first = index->calls->first_of_end[end];
    const uint32_t after = index->calls->first_of_end[end + 1];
    return (MessageCursor){index, first, after,
                           first < after ? index->first_message[first] : NO_ID};
}

bool message_cursor_next(MessageCursor *cursor, ConnectionMessage *message)
{
    const ConnectionMessages *index = cursor->index;
    while (cursor->message == NO_ID) {
        if (cursor->call + 1 >= cursor->calls_end)
            return false;
        cursor->message = index->first_message[++cursor->call];
    }
    const TraceMessages *messages = messages_of(index, cursor->call);
    message->framed = trace_message(messages->trace, cursor->message);
    message->first = message->last = &index->calls->calls[cursor->call];
    const uint32_t last = message->framed.last_call == message->framed.first_call
                              ? cursor->call
                              : index_of(messages, message->framed.last_call);
    if (last > cursor->call && last < cursor->calls_end &&
        index->calls->calls[last].kind == message->first->kind)
        message->last = &index->calls->calls[last];
    cursor->message = messages->next_message[cursor->message];
    return true;
}

const ConnectionCall *message_cursor_calls_end(const MessageCursor *cursor)
{
    return &cursor->index->calls->calls[cursor->calls_end];
}
