/* Finds the slowest requests of traces that are too long to load, by analysing windows that
 * overlap, several at a time. */
#pragma once

#include "graphsh/commands/request_tables.h"
#include "graphsh/requests/crossing_requests.h"
#include "graphsh/shell/shell.h"

typedef struct {
    uint32_t limit;
    const char *operation, *through; /* as the options of `requests`; or NULL */
    bool is_for_page;                /* chooses as `explain` does */
} SlowestQuery;

typedef struct {
    TraceWindow window;
    RequestId id; /* in that window */
    uint64_t latency_ns;
    ConnectionUse read;
    bool is_cut;
    RequestRow *row;
} FoundRequest;

/* Returns FoundRequests, the slowest first, and says on stderr what it did. */
GArray *slowest_search(const LongInput *input, const SlowestQuery *query, GError **error);

/* A session of its own on one window. */
typedef struct {
    CallTree *tree;
    Shell *shell;
} WindowSession;

/* What the traces lack is added to `warnings`, which may be NULL. */
bool window_session_open(WindowSession *session, const LongInput *input, TraceWindow window,
                         GPtrArray *warnings, GError **error);
void window_session_clear(WindowSession *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WindowSession, window_session_clear)
