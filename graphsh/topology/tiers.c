#include "graphsh/topology/tiers.h"

#include "common/id_table.h"

#include <string.h>

typedef struct {
    const char *program, *host;
    uint32_t index;
    TierRank rank;
    GArray *callees; /* of uint32_t */
    bool is_called, is_reached;
} TierTrace;

static void add_calls(TierTrace *traces, const uint32_t *trace_of, const Tasks *tasks,
                      const Channels *channels)
{
    g_autoptr(GHashTable) known = id_table_new();
    for (EndId id = 0; id < channels_count(channels); id++) {
        const End *end = channels_end(channels, id);
        const End *peer = end->peer == NO_ID ? NULL : channels_end(channels, end->peer);
        if (end->opening != OPENED_BY_CONNECT || end->opened_by == NO_ID || !peer ||
            peer->opening != OPENED_BY_ACCEPT || peer->opened_by == NO_ID)
            continue;
        const uint32_t from = trace_of[tasks_of_invocation(tasks, end->opened_by)];
        const uint32_t to = trace_of[tasks_of_invocation(tasks, peer->opened_by)];
        if (from == to || id_table_get(known, from, to) != NO_ID)
            continue;
        id_table_set(known, from, to, 0);
        g_array_append_val(traces[from].callees, to);
        traces[to].is_called = true;
    }
}

static void assign_tiers(TierTrace *traces, uint32_t count)
{
    g_autofree uint32_t *queue = g_new(uint32_t, count);
    uint32_t length = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!traces[i].is_called)
            queue[length++] = i;
    for (uint32_t next = 0; next < length; next++) {
        const TierTrace *caller = &traces[queue[next]];
        for (guint i = 0; i < caller->callees->len; i++) {
            TierTrace *callee = &traces[g_array_index(caller->callees, uint32_t, i)];
            if (callee->is_reached)
                continue;
            callee->is_reached = true;
            callee->rank.tier = caller->rank.tier + 1;
            queue[length++] = callee->index;
        }
    }
}

static int compare_traces(const void *left, const void *right)
{
    const TierTrace *a = *(TierTrace *const *)left, *b = *(TierTrace *const *)right;
    return strcmp(a->program, b->program) ?: (int)a->rank.tier - (int)b->rank.tier
                                          ?: strcmp(a->host, b->host);
}

static void rank_traces(TierTrace *traces, uint32_t count)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (uint32_t i = 0; i < count; i++)
        g_ptr_array_add(sorted, &traces[i]);
    g_ptr_array_sort(sorted, compare_traces);
    for (uint32_t i = 1; i < count; i++) {
        TierTrace *own = sorted->pdata[i];
        const TierTrace *last = sorted->pdata[i - 1];
        if (!g_str_equal(own->program, last->program))
            continue;
        const bool is_level = own->rank.tier == last->rank.tier;
        own->rank.tier_rank = last->rank.tier_rank + !is_level;
        if (is_level)
            own->rank.host_rank = last->rank.host_rank + !g_str_equal(own->host, last->host);
    }
}

TierRank *tiers_find(const Tasks *tasks, const Channels *channels)
{
    const uint32_t count = tasks->traces->len;
    g_autofree TierTrace *traces = g_new(TierTrace, count);
    g_autofree uint32_t *trace_of = g_new0(uint32_t, tasks->count);
    TaskId recorded = 0;
    for (uint32_t i = 0; i < count; i++) {
        const Trace *trace = tasks->traces->pdata[i];
        traces[i] = (TierTrace){.program = tasks->all[tasks->all[recorded].becomes].program,
                                .host = trace_host(trace)->name,
                                .index = i,
                                .callees = ARRAY_OF(uint32_t)};
        for (ThreadId id = 0; id < trace_summary(trace)->threads; id++)
            trace_of[recorded++] = i;
    }
    add_calls(traces, trace_of, tasks, channels);
    assign_tiers(traces, count);
    rank_traces(traces, count);
    TierRank *ranks = g_new0(TierRank, tasks->count);
    for (TaskId id = 0; id < recorded; id++)
        ranks[id] = traces[trace_of[id]].rank;
    for (uint32_t i = 0; i < count; i++)
        g_array_unref(traces[i].callees);
    return ranks;
}
