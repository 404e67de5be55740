/* The state that the stages of matching share. Times count from the origins given. */
#pragma once

#include "graphsh/completeness/gaps.h"
#include "graphsh/traffic/address_map.h"
#include "graphsh/traffic/addresses.h"
#include "graphsh/traffic/ends.h"

typedef struct {
    const Trace *trace;
    uint32_t host; /* the number of the first trace from it */
    uint64_t origin_ns, end_ns;
    uint64_t last_start_ns; /* of its calls on channels */
    Gaps *gaps;
    EndId *ends; /* by descriptor; NO_ID until it is used */
} TraceEnds;

typedef struct {
    End end;
    uint32_t input, host, pid; /* of its first user */
    uint64_t network;          /* its namespace on that host, or 0 if the trace does not say */
    uint64_t peer_identity;
    uint32_t peer_pid;
    uint64_t first_ns; /* when its first call began or, if it was accepted, that returned */
    uint64_t last_ns;
    uint64_t accept_start_ns; /* these two are set if its accept was recorded */
    EndId listener;
    EndId socket; /* itself, or the datagram socket that it is one address of */
    EndId inbox;  /* the flow that its reads take from */
    EndId outbox; /* the flow that its writes go to, or NO_ID */
    bool created; /* a recorded call made it */
    bool listens;
    bool reads_unnamed; /* it took a datagram without learning from whom */
    Doubt doubt;        /* of all that passes through it */
    Endpoints mapped; /* a client's addresses as the user's map says its peer sees them; or NULL */
    bool has_shift;
    int64_t shift; /* the offset among its peer's writes of the first byte that it read */
} EndState;

typedef enum {
    TRANSFER_WRITE,
    TRANSFER_READ,
    TRANSFER_EMPTY, /* a read that found nothing: EAGAIN, or the end of the stream */
} TransferKind;

typedef struct {
    uint64_t start_ns, end_ns; /* a write that never returned ends at UINT64_MAX */
    uint32_t bytes, messages;
    uint32_t id;
    EndId end;
    uint32_t input;
    uint8_t kind;  /* TransferKind */
    uint8_t doubt; /* of its place among the others of its kind */
} Transfer;

enum { RECENT_DESCRIPTOR_BITS = 8 };

typedef struct {
    const Trace *trace;
    uint64_t handle;
    ProcessId process;
    uint32_t index; /* or NO_ID */
} RecentDescriptor;

typedef struct Traffic {
    const AddressMap *address_map;
    GArray *inputs, *ends, *transfers;
    GHashTable *by_trace;    /* the index among the inputs */
    GHashTable *by_identity; /* the latest EndId by host and kind, and identity */
    GHashTable *by_address;  /* EndId by datagram socket and interned address */
    GStringChunk *strings;
    bool has_given_up;
    RecentDescriptor recent[1 << RECENT_DESCRIPTOR_BITS];
} Traffic;

/* One direction of a channel. */
typedef struct {
    const Traffic *traffic;
    Transfer *writes;        /* by start */
    Transfer *reads;         /* by end */
    const Transfer *empties; /* by end */
    uint32_t write_count, read_count, empty_count;
    bool one_clock;
    bool is_translated;
    Doubt doubt;     /* of the whole, before anything is matched */
    uint64_t gap_ns; /* when events were first lost in its life, or UINT64_MAX */
    GArray *deliveries;
    uint64_t delivered; /* bytes, so far */
} Flow;

static inline EndState *end_at(const Traffic *traffic, EndId id)
{
    return &g_array_index(traffic->ends, EndState, id);
}

static inline TraceEnds *input_at(const Traffic *traffic, uint32_t index)
{
    return &g_array_index(traffic->inputs, TraceEnds, index);
}

/* Whether loopback addresses and abstract names mean the same to both. */
static inline bool shares_network(const EndState *a, const EndState *b)
{
    return a->host == b->host && (a->network == b->network || !a->network || !b->network);
}

static inline bool end_is_unpaired_tcp(const EndState *state)
{
    return state->end.kind == CHANNEL_TCP && state->end.peer == NO_ID && !state->listens &&
           state->end.remote[0] != '\0';
}

static inline bool end_may_leave_network(const End *end)
{
    return !address_is_local(end->remote) && !address_same_interface(end->local, end->remote);
}

static inline uint64_t transfer_order_ns(const Transfer *transfer)
{
    return transfer->kind == TRANSFER_WRITE ? transfer->start_ns : transfer->end_ns;
}

static inline bool is_datagram(ChannelKind kind)
{
    return kind == CHANNEL_UDP || kind == CHANNEL_UNIX_DATAGRAM;
}

/* Equal texts give equal numbers. */
static inline uint64_t text_key(const Traffic *traffic, const char *text)
{
    return (uintptr_t)g_string_chunk_insert_const(traffic->strings, text);
}

static inline uint64_t host_key(uint32_t host, ChannelKind kind)
{
    return (uint64_t)host << 8 | kind;
}

/* No host makes 2^40 namespaces in one boot. */
static inline uint64_t network_key(const EndState *state)
{
    return host_key(state->host, state->end.kind) << 40 ^ state->network;
}

/* These set each end's peer, inbox and outbox. */
void connections_pair(Traffic *traffic);
void datagrams_route(Traffic *traffic);

/* Sets `mapped` for the unpaired clients whose translation the user's map settles. */
void mapped_ends_find(Traffic *traffic);
/* Sets `shift` for paired ends on two hosts, where their times show it. */
void late_streams_align(Traffic *traffic);
/* Sets the peer of the ends that nothing else has paired, where sizes and times leave no choice. */
void translation_pair(Traffic *traffic);

/* SIZE_MAX leaves the transfer out. */
typedef size_t BucketOf(const void *data, const Transfer *transfer);
/* Returns indexes of transfers by bucket. Bucket b has those from bounds[b] up to bounds[b + 1].
 * `bounds` begins as zeros. */
uint32_t *transfers_fill_buckets(const Traffic *traffic, BucketOf *bucket_of, const void *data,
                                 uint32_t *bounds, size_t buckets);

void flows_match(Traffic *traffic, GArray *deliveries);
void flow_deliver(Flow *flow, const Transfer *write, const Transfer *read, uint64_t bytes,
                  Doubt doubt);
/* Marks the transfers whose order among concurrent ones nothing decides. */
void flow_mark_races(Flow *flow, bool by_message);

/* Finds the offset among the writes of the first byte read, if the timing shows it. */
bool stream_find_shift(const Flow *flow, int64_t *shift);

void streams_match(Flow *flow, const EndState *reader);
void datagrams_match(Flow *flow);
void counters_match(Flow *flow);
