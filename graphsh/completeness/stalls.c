#include "graphsh/completeness/stalls.h"

#include "common/order.h"
#include "graphsh/completeness/traced_threads.h"
#include "graphsh/model/bitset.h"

typedef struct {
    uint32_t owner; /* a thread or, one past the last, all of them */
    uint64_t start_ns, end_ns;
    uint64_t before_ns; /* the sum of its owner's earlier ones */
} Stall;

/* Time is cut into slices of 2 to this power nanoseconds, or longer ones if those are too many. */
enum { LEAST_SLICE_BITS = 14, MAX_SLICES = 1 << 22 };

struct Stalls {
    GArray *all;      /* Stall, by owner and time. No two of one owner overlap */
    uint32_t *starts; /* by owner: where its part of `all` starts */
    uint32_t threads;
    Bitset *slices; /* those that a stall touches; none is later */
    uint32_t slice_bits;
};

static void gather(Stalls *stalls, const CallTree *tree)
{
    g_auto(TracedThreads) threads = traced_threads_index(tree);
    for (guint input = 0; input < threads.traces->len; input++) {
        const Trace *trace = threads.traces->pdata[input];
        for (uint32_t i = 0; i < trace_summary(trace)->stalls; i++) {
            const TraceStall *found = trace_stall(trace, i);
            const TreeThreadId thread = traced_threads_find(&threads, trace, found->thread);
            if (thread == NO_ID || found->start_ns >= found->end_ns)
                continue;
            const uint64_t origin_ns = tree_thread(tree, thread)->origin_ns;
            Stall stall = {thread, origin_ns + found->start_ns, origin_ns + found->end_ns, 0};
            g_array_append_val(stalls->all, stall);
            stall.owner = stalls->threads;
            g_array_append_val(stalls->all, stall);
        }
    }
}

static int compare_stalls(const void *left, const void *right)
{
    const Stall *a = left, *b = right;
    return COMPARE(a->owner, b->owner) ?: COMPARE(a->start_ns, b->start_ns);
}

static void merge(Stalls *stalls)
{
    guint kept = 0;
    for (guint i = 0; i < stalls->all->len; i++) {
        Stall stall = g_array_index(stalls->all, Stall, i);
        Stall *last = kept ? &g_array_index(stalls->all, Stall, kept - 1) : NULL;
        if (last && last->owner == stall.owner && last->end_ns >= stall.start_ns) {
            last->end_ns = MAX(last->end_ns, stall.end_ns);
            continue;
        }
        if (last && last->owner == stall.owner)
            stall.before_ns = last->before_ns + last->end_ns - last->start_ns;
        g_array_index(stalls->all, Stall, kept++) = stall;
        stalls->starts[stall.owner + 1]++;
    }
    g_array_set_size(stalls->all, kept);
    for (uint32_t owner = 0; owner <= stalls->threads; owner++)
        stalls->starts[owner + 1] += stalls->starts[owner];
}

static const Stall *stall_at(const Stalls *stalls, uint32_t index)
{
    return &g_array_index(stalls->all, Stall, index);
}

static void mark_slices(Stalls *stalls)
{
    const guint count = stalls->all->len;
    const uint64_t end_ns = count ? stall_at(stalls, count - 1)->end_ns : 0;
    uint32_t bits = LEAST_SLICE_BITS;
    while (end_ns >> bits >= MAX_SLICES)
        bits++;
    stalls->slice_bits = bits;
    stalls->slices = bitset_new((uint32_t)(end_ns >> bits) + 1);
    for (uint32_t i = stalls->starts[stalls->threads]; i < count; i++)
        for (uint64_t slice = stall_at(stalls, i)->start_ns >> bits;
             slice <= stall_at(stalls, i)->end_ns >> bits; slice++)
            bitset_add(stalls->slices, (uint32_t)slice);
}

static void *stalls_new(Context *context)
{
    const CallTree *tree = context->tree;
    const uint32_t threads = tree_summary(tree)->threads;
    Stalls *stalls = g_new(Stalls, 1);
    *stalls = (Stalls){ARRAY_OF(Stall), g_new0(uint32_t, threads + 2), .threads = threads};
    gather(stalls, tree);
    g_array_sort(stalls->all, compare_stalls);
    merge(stalls);
    mark_slices(stalls);
    return stalls;
}

static void stalls_free(Stalls *stalls)
{
    g_array_unref(stalls->all);
    g_free(stalls->starts);
    g_free(stalls->slices);
    g_free(stalls);
}

DEFINE_ANALYSIS(Stalls, stalls, "finding the recorder's stalls")

static uint64_t total_until_ns(const Stalls *stalls, uint32_t owner, uint64_t time_ns)
{
    uint32_t next = BISECT(middle, stalls->starts[owner], stalls->starts[owner + 1],
                           g_array_index(stalls->all, Stall, middle).start_ns < time_ns);
    if (next == stalls->starts[owner])
        return 0;
    const Stall *last = &g_array_index(stalls->all, Stall, next - 1);
    return last->before_ns + MIN(last->end_ns, time_ns) - last->start_ns;
}

/* Most spans are short and far from any stall, which this shows without a search. */
static bool may_meet_stall(const Stalls *stalls, uint64_t start_ns, uint64_t end_ns)
{
    const uint64_t first = start_ns >> stalls->slice_bits, last = end_ns >> stalls->slice_bits;
    if (start_ns >= end_ns || first >= stalls->slices->size)
        return false;
    return last > first + 1 || bitset_has(stalls->slices, (uint32_t)first) ||
           (last < stalls->slices->size && bitset_has(stalls->slices, (uint32_t)last));
}

uint64_t stalls_within_ns(const Stalls *stalls, TreeThreadId thread, uint64_t start_ns,
                          uint64_t end_ns)
{
    const uint32_t owner = thread == NO_ID ? stalls->threads : thread;
    return may_meet_stall(stalls, start_ns, end_ns)
               ? total_until_ns(stalls, owner, end_ns) - total_until_ns(stalls, owner, start_ns)
               : 0;
}

void stalls_list_within(const Stalls *stalls, TreeThreadId thread, uint64_t start_ns,
                        uint64_t end_ns, GArray *spans)
{
    if (!may_meet_stall(stalls, start_ns, end_ns))
        return;
    const uint32_t end = stalls->starts[thread + 1];
    for (uint32_t i = BISECT(middle, stalls->starts[thread], end,
                             stall_at(stalls, middle)->end_ns <= start_ns);
         i < end && stall_at(stalls, i)->start_ns < end_ns; i++) {
        const StalledSpan span = {MAX(stall_at(stalls, i)->start_ns, start_ns),
                                  MIN(stall_at(stalls, i)->end_ns, end_ns)};
        g_array_append_val(spans, span);
    }
}
