#include "graphsh/causes/channels.h"

#include "common/column.h"
#include "common/order.h"
#include "graphsh/model/instant_locks.h"
#include "graphsh/model/ranked_set.h"
#include "graphsh/traffic/traffic.h"

#include <sys/socket.h>

/* A call on an end. */
typedef struct {
    EndId end;
    uint32_t first, count; /* of its deliveries */
} Use;

struct Channels {
    RankedSet users; /* the calls on an end */
    GArray *uses;    /* one for all other invocations, and then one for each of those */
    GArray *ends, *deliveries;
    uint32_t *call_counts; /* by end */
};

static Use *use_of(const Channels *channels, InvocationId id)
{
    return &g_array_index(channels->uses, Use, ranked_set_find(&channels->users, id) + 1);
}

/* In the order in which they were loaded, as when their clocks were aligned. */
static void add_traces(const CallTree *tree, Traffic *traffic)
{
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++)
        g_hash_table_insert(threads, (void *)tree_thread(tree, id)->trace,
                            (void *)tree_thread(tree, id));
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        const TreeThread *thread = g_hash_table_lookup(threads, tree_trace(tree, i));
        if (thread)
            traffic_add_trace(traffic, thread->trace, thread->origin_ns);
    }
}

static void add_calls(Channels *channels, const CallTree *tree, Traffic *traffic)
{
    const TreeSummary *summary = tree_summary(tree);
    add_traces(tree, traffic);
    g_autofree uint32_t *inputs = g_new(uint32_t, summary->threads);
    for (TreeThreadId id = 0; id < summary->threads; id++) {
        const TreeThread *thread = tree_thread(tree, id);
        inputs[id] =
            thread->trace ? traffic_add_trace(traffic, thread->trace, thread->origin_ns) : NO_ID;
    }
    Bitset *users = bitset_new(summary->invocations);
    BitsetWalk calls = bitset_walk(tree_calls_but_instant_locks(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);) {
        if (!traffic_heeds(tree_role_of(tree, id)))
            continue;
        const TreeThreadId thread = tree_thread_of(tree, id);
        const TraceCall call = trace_call(tree_thread(tree, thread)->trace, tree_call_of(tree, id));
        const Use use = {.end = traffic_add_call(traffic, inputs[thread], &call, id)};
        if (use.end == NO_ID)
            continue;
        bitset_add(users, id);
        g_array_append_val(channels->uses, use);
    }
    channels->users = ranked_set_new(users);
}

static void extend(Use *use, uint32_t index)
{
    if (use->count++ == 0)
        use->first = index;
}

static int compare_writes(const void *left, const void *right)
{
    const Delivery *a = left, *b = right;
    return COMPARE(a->write, b->write);
}

/* A batch of datagrams may be read among those of others. It then gets copies that are adjacent. */
static void gather_scattered(Channels *channels, GHashTable *scattered)
{
    GArray *deliveries = channels->deliveries;
    g_autoptr(GArray) copies = ARRAY_OF(Delivery);
    for (uint32_t i = 0; i < deliveries->len; i++) {
        const Delivery *delivery = &g_array_index(deliveries, Delivery, i);
        if (g_hash_table_contains(scattered, use_of(channels, delivery->write))) {
            g_array_append_vals(copies, delivery, 1);
            use_of(channels, delivery->write)->count = 0;
        }
    }
    g_array_sort(copies, compare_writes);
    for (uint32_t i = 0; i < copies->len; i++)
        extend(use_of(channels, g_array_index(copies, Delivery, i).write), deliveries->len + i);
    g_array_append_vals(deliveries, copies->data, copies->len);
}

static void index_deliveries(Channels *channels)
{
    g_autoptr(GHashTable) scattered = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < channels->deliveries->len; i++) {
        const Delivery *delivery = &g_array_index(channels->deliveries, Delivery, i);
        Use *write = use_of(channels, delivery->write);
        extend(use_of(channels, delivery->read), i);
        extend(write, i);
        if (write->first + write->count != i + 1)
            g_hash_table_add(scattered, write);
    }
    if (g_hash_table_size(scattered) > 0)
        gather_scattered(channels, scattered);
}

static void *channels_new(Context *context)
{
    const CallTree *tree = context->tree;
    Channels *channels = g_new(Channels, 1);
    const uint32_t calls = bitset_count(tree_calls_but_instant_locks(tree));
    *channels = (Channels){.uses = column_array_new(Use, calls + 1),
                           .ends = ARRAY_OF(End),
                           .deliveries = column_array_new(Delivery, calls / 2)};
    const Use none = {.end = NO_ID};
    g_array_append_val(channels->uses, none);
    g_autoptr(Traffic) traffic = traffic_new(tree->address_map, calls);
    add_calls(channels, tree, traffic);
    traffic_finish(traffic, channels->ends, channels->deliveries);
    index_deliveries(channels);
    channels->call_counts = g_new0(uint32_t, channels->ends->len);
    for (guint i = 1; i < channels->uses->len; i++)
        channels->call_counts[g_array_index(channels->uses, Use, i).end]++;
    return channels;
}

static void channels_free(Channels *channels)
{
    ranked_set_clear(&channels->users);
    g_array_unref(channels->uses);
    g_array_unref(channels->ends);
    g_array_unref(channels->deliveries);
    g_free(channels->call_counts);
    g_free(channels);
}

DEFINE_ANALYSIS(Channels, channels, "matching messages")

uint32_t channels_count(const Channels *channels)
{
    return channels->ends->len;
}

const End *channels_end(const Channels *channels, EndId id)
{
    return &g_array_index(channels->ends, End, id);
}

uint32_t channels_call_count(const Channels *channels, EndId id)
{
    return channels->call_counts[id];
}

EndId channels_end_of(const Channels *channels, InvocationId id)
{
    return use_of(channels, id)->end;
}

const Delivery *channels_deliveries(const Channels *channels, InvocationId id, uint32_t *count)
{
    const Use *use = use_of(channels, id);
    *count = use->count;
    return use->count ? &g_array_index(channels->deliveries, Delivery, use->first) : NULL;
}

bool call_moves_bytes(const TreeCall *call)
{
    return call->result > 0 &&
           (call->role == ROLE_SEND ||
            (call->role == ROLE_RECEIVE && !(call->argument & (MSG_PEEK | MSG_ERRQUEUE))));
}

uint64_t channels_bytes_moved(const CallTree *tree, InvocationId id)
{
    const Role role = tree_role_of(tree, id);
    if (role != ROLE_SEND && role != ROLE_RECEIVE)
        return 0;
    const TreeCall call = tree_call(tree, id);
    return call_moves_bytes(&call) ? (uint64_t)call.result : 0;
}
