#include "graphsh/requests/shapes.h"

#include "common/order.h"

typedef struct {
    uint64_t fingerprint; /* of its set of places, and its number of threads */
    uint64_t latency_ns;
    uint32_t places;
    RequestId id;
} Ranked;

typedef struct {
    RequestShape shape;
    uint32_t places;
    guint first; /* among the ranked */
} ShapeGroup;

static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* `seen` holds 1 + the last request that had each. */
static bool is_new(uint32_t *seen, uint32_t index, RequestId request)
{
    bool was_new = seen[index] != request + 1;
    seen[index] = request + 1;
    return was_new;
}

static int compare_ranked(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;
    return COMPARE(a->fingerprint, b->fingerprint) ?: COMPARE(a->latency_ns, b->latency_ns);
}

/* Whether a thread had to wait, and what it did before the read, depend on the load. */
static GArray *rank(GArray *requests, const Stints *stints, const InvocationId *first_served,
                    const InvocationId *next_served)
{
    GArray *ranked = g_array_sized_new(false, false, sizeof(Ranked), requests->len);
    g_autofree uint32_t *places = g_new0(uint32_t, stints->places);
    g_autofree uint32_t *threads = g_new0(uint32_t, tree_summary(stints->tree)->threads);
    for (RequestId id = 0; id < requests->len; id++) {
        Request *request = &g_array_index(requests, Request, id);
        Ranked row = {.latency_ns = request->end_ns - request->start_ns, .id = id};
        for (InvocationId at = first_served[id]; at != NO_ID; at = next_served[at]) {
            request->threads += is_new(threads, tree_thread_of(stints->tree, at), id);
            TreeCall call = tree_call(stints->tree, at);
            Place place = stints_place(stints, at, &call);
            if (at >= request->first_read && !role_is_wait(call.role) &&
                is_new(places, place, id)) {
                row.fingerprint += scramble(place + UINT64_C(1));
                row.places++;
            }
        }
        row.fingerprint += 2 * (uint64_t)request->threads + request->may_be_partial;
        g_array_append_val(ranked, row);
    }
    g_array_sort(ranked, compare_ranked);
    return ranked;
}

/* By nearest rank. */
static const Ranked *percentile(const Ranked *first, uint32_t count, uint32_t percent)
{
    return &first[((uint64_t)count * percent + 99) / 100 - 1];
}

/* Of equally common shapes, the one that does most comes first: the others may be handshakes. */
static int compare_groups(const void *left, const void *right)
{
    const ShapeGroup *a = left, *b = right;
    const int order = COMPARE(b->shape.count, a->shape.count) ?: COMPARE(b->places, a->places);
    return order ?: COMPARE(b->shape.typical, a->shape.typical);
}

static GArray *group(const GArray *ranked)
{
    GArray *groups = g_array_new(false, false, sizeof(ShapeGroup));
    for (guint start = 0, count; start < ranked->len; start += count) {
        const Ranked *first = &g_array_index(ranked, Ranked, start);
        for (count = 1;
             start + count < ranked->len && first[count].fingerprint == first->fingerprint;)
            count++;
        RequestShape shape = {.count = count,
                              .typical = percentile(first, count, 50)->id,
                              .p50_ns = percentile(first, count, 50)->latency_ns,
                              .p90_ns = percentile(first, count, 90)->latency_ns,
                              .p99_ns = percentile(first, count, 99)->latency_ns,
                              .max_ns = first[count - 1].latency_ns};
        g_array_append_vals(groups, &(ShapeGroup){shape, first->places, start}, 1);
    }
    g_array_sort(groups, compare_groups);
    return groups;
}

GArray *request_shapes_find(GArray *requests, const Stints *stints,
                            const InvocationId *first_served, const InvocationId *next_served)
{
    g_autoptr(GArray) ranked = rank(requests, stints, first_served, next_served);
    g_autoptr(GArray) groups = group(ranked);
    GArray *shapes = g_array_sized_new(false, false, sizeof(RequestShape), groups->len);
    for (ShapeId id = 0; id < groups->len; id++) {
        const ShapeGroup *found = &g_array_index(groups, ShapeGroup, id);
        g_array_append_vals(shapes, &found->shape, 1);
        for (guint i = found->first; i < found->first + found->shape.count; i++)
            g_array_index(requests, Request, g_array_index(ranked, Ranked, i).id).shape = id;
    }
    return shapes;
}
