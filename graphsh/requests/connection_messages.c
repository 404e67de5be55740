#include "graphsh/requests/connection_messages.h"

/* One trace's messages. */
typedef struct {
    uint32_t *call_index;   /* by CallId: its index among the connections' calls, or NO_ID */
    uint32_t *next_message; /* by message: the next that begins in the same call, or NO_ID */
} TraceMessages;

struct ConnectionMessages {
    const ConnectionCalls *calls;
    GHashTable *of_trace;    /* TraceMessages, for each trace that has any */
    uint32_t *first_message; /* by the index of a call: the first that begins in it, or NO_ID */
};

static void trace_messages_free(void *data)
{
    TraceMessages *messages = data;
    g_free(messages->call_index);
    g_free(messages->next_message);
    g_free(messages);
}

static const Trace *trace_of(const ConnectionCalls *calls, uint32_t index)
{
    return tree_thread(calls->tree, tree_thread_of(calls->tree, calls->calls[index].id))->trace;
}

static void index_calls(ConnectionMessages *index)
{
    const ConnectionCalls *calls = index->calls;
    for (uint32_t i = 0; i < calls->count; i++) {
        const TraceMessages *messages = g_hash_table_lookup(index->of_trace, trace_of(calls, i));
        if (messages && connection_call_moves_bytes(&calls->calls[i]))
            messages->call_index[tree_call_of(calls->tree, calls->calls[i].id)] = i;
    }
}

static void chain_messages(void *trace, void *value, void *data)
{
    const TraceMessages *messages = value;
    ConnectionMessages *index = data;
    for (uint32_t i = trace_summary(trace)->messages; i-- > 0;) {
        const uint32_t call = messages->call_index[trace_message(trace, i).first_call];
        if (call != NO_ID) {
            messages->next_message[i] = index->first_message[call];
            index->first_message[call] = i;
        }
    }
}

ConnectionMessages *connection_messages_index(const ConnectionCalls *calls)
{
    g_autoptr(ConnectionMessages) index = g_new0(ConnectionMessages, 1);
    index->calls = calls;
    index->of_trace = g_hash_table_new_full(NULL, NULL, NULL, trace_messages_free);
    for (uint32_t i = 0; i < tree_trace_count(calls->tree); i++) {
        const Trace *trace = tree_trace(calls->tree, i);
        const TraceSummary *summary = trace_summary(trace);
        if (summary->messages == 0)
            continue;
        const TraceMessages messages = {no_ids_new(summary->calls), no_ids_new(summary->messages)};
        g_hash_table_insert(index->of_trace, (void *)trace, g_memdup2(&messages, sizeof messages));
    }
    if (g_hash_table_size(index->of_trace) == 0)
        return NULL;
    index->first_message = no_ids_new(calls->count);
    index_calls(index);
    g_hash_table_foreach(index->of_trace, chain_messages, index);
    return g_steal_pointer(&index);
}

void connection_messages_free(ConnectionMessages *index)
{
    g_hash_table_unref(index->of_trace);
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
    const Trace *trace = trace_of(index->calls, cursor->call);
    const TraceMessages *messages = g_hash_table_lookup(index->of_trace, trace);
    message->framed = trace_message(trace, cursor->message);
    message->first = message->last = &index->calls->calls[cursor->call];
    const uint32_t last = messages->call_index[message->framed.last_call];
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
