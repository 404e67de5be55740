#include "graphsh/commands/request_notes.h"

#define WATCH_A_FUNCTION "with --at FUNCTION and then requestAt FUNCTION"

static const char NO_REQUEST[] =
    "there is no request: no recorded server read from a connection and then replied on it; try "
    "recording the server while a client uses it or, if its work comes another "
    "way, " WATCH_A_FUNCTION;

static const char ONLY_CONTROL[] =
    "there is no request: only handshakes, pings, unanswered calls or a client's own calls were "
    "recorded; try recording the server under load, or " WATCH_A_FUNCTION;

static const char ONLY_START_UP[] =
    "the only traffic is in an unknown protocol, and looks like start-up rather than requests; try "
    "recording under load or, if the work goes through shared memory, " WATCH_A_FUNCTION;

static const char CALLS_OVERLAP[] =
    "the protocol is unknown and its calls overlap, so most requests cannot be told apart; try one "
    "call at a time on each connection or, under TLS, a server that uses OpenSSL or GnuTLS";

void request_notes_append_doubts(const Request *request, GString *text)
{
    for (RequestDoubt doubt = 0; doubt < REQUEST_DOUBT_COUNT; doubt++)
        if (request->doubts & request_doubt_bit(doubt))
            g_string_append_printf(text, "In doubt: %s. ", request_doubt_text(doubt));
    if (request->may_be_partial)
        g_string_append(text, REQUEST_PARTIAL_NOTE " ");
}

static bool has_messages(const CallTree *tree)
{
    for (uint32_t i = 0; i < tree_trace_count(tree); i++)
        if (trace_summary(tree_trace(tree, i))->messages > 0)
            return true;
    return false;
}

const char *request_notes_find_misfit(Context *context)
{
    const Requests *requests = context_requests(context);
    const Shapes *shapes = context_shapes(context);
    uint32_t work = 0, overlapping = 0;
    for (RequestId id = 0; id < requests_count(requests); id++) {
        if (shapes_get(shapes, shapes_of(shapes, id))->is_start_up)
            continue;
        work++;
        overlapping += (requests_get(requests, id)->doubts &
                        request_doubt_bit(REQUEST_DOUBT_UNKNOWN_PROTOCOL)) != 0;
    }
    if (requests_count(requests) == 0)
        return has_messages(context->tree) ? ONLY_CONTROL : NO_REQUEST;
    if (work == 0)
        return ONLY_START_UP;
    return overlapping > work / 2 ? CALLS_OVERLAP : NULL;
}

char *request_notes_unmatched_operation(Context *context, const char *glob)
{
    enum { MAX_NAMED = 8 };
    g_autoptr(GArray) all = selection_new(context, "*");
    g_autoptr(GArray) summaries = selection_summarise(context, all);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "no request's operation matches '%s'; %s", glob,
                    all->len ? "the commonest are" : "none has a known protocol");
    FOR_EACH(ShapeSummary, summary, summaries) {
        const char *name = requests_get(context_requests(context), summary->typical)->operation;
        if (g_hash_table_size(named) < MAX_NAMED && g_hash_table_add(named, (char *)name))
            g_string_append_printf(text, "%s %s", g_hash_table_size(named) > 1 ? "," : "", name);
    }
    return g_string_free(text, false);
}
