/* The reads, writes and closes of each connection's end, in the order in which they took effect,
 * with what their threads had done just before. */
#pragma once

#include "graphsh/causes/channels.h"

typedef enum {
    CONNECTION_READ,
    CONNECTION_WRITE,
    CONNECTION_FOUND_EMPTY, /* a read that failed with EAGAIN */
    CONNECTION_FOUND_FULL,  /* a write that did */
    CONNECTION_CLOSE,       /* or a shutdown, or a read that met the end of the stream */
} ConnectionCallKind;

typedef struct {
    uint64_t time_ns; /* a read counts when it returns, and the others when they begin */
    InvocationId id;
    uint32_t bytes; /* 0 for a read that an attach found blocked, whose result was never seen */
    uint32_t
        unrecorded_bytes; /* before a read: those that the kernel saw sent, and Heddle did not */
    /* Its thread's latest wait, and latest read of a connection; or NO_ID. */
    InvocationId last_wait, last_read;
    uint8_t kind;     /* ConnectionCallKind */
    bool follows_gap; /* events were lost since the call before it on this end */
    /* Its last wait was a poll, which found more descriptors ready than were read before this. */
    bool fits_poll;
    bool is_framed; /* a message has some of its bytes */
} ConnectionCall;

typedef struct {
    const CallTree *tree;
    const Channels *channels;
    ConnectionCall *calls; /* each end's are adjacent */
    uint32_t count;
    uint32_t *first_of_end; /* by EndId, and one more */
    GPtrArray *gaps;        /* Gaps, by TreeThreadId; borrowed from `gaps_of_trace` */
    GHashTable *gaps_of_trace;
} ConnectionCalls;

ConnectionCalls connection_calls_list(const CallTree *tree, const Channels *channels);
void connection_calls_clear(ConnectionCalls *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ConnectionCalls, connection_calls_clear)

/* Whether any trace lost events. */
static inline bool connection_calls_have_gaps(const ConnectionCalls *list)
{
    return g_hash_table_size(list->gaps_of_trace) > 0;
}

/* Whether the trace that has this call lost events within a span. */
bool connection_calls_lost_events(const ConnectionCalls *list, InvocationId id, uint64_t start_ns,
                                  uint64_t end_ns);

static inline bool connection_call_moves_bytes(const ConnectionCall *call)
{
    return call->kind == CONNECTION_READ || call->kind == CONNECTION_WRITE;
}

static inline bool connection_call_is_unseen_read(const ConnectionCall *call)
{
    return call->kind == CONNECTION_READ && call->bytes == 0;
}

/* Whether its thread returned from a wait between a moment and this call. */
bool connection_call_follows_wait(const CallTree *tree, const ConnectionCall *call,
                                  uint64_t since_ns);
/* Whether it is a read that blocked after that moment. */
bool connection_call_blocked(const CallTree *tree, const ConnectionCall *call, uint64_t since_ns);
