#include "graphsh/topology/tiers.h"

#include "common/id_table.h"

#include <string.h>

typedef struct {
    const char *program, *host;
    uint32_t index;
    Standing standing;
    GArray *callees; /* of uint32_t */
    bool is_called, is_reached;
} Recorded;

static void add_calls(Recorded *traces, const uint32_t *trace_of, const Lives *lives,
                      const Channels *channels)
{
    g_autoptr(GHashTable) known = id_table_new();
    for (EndId id = 0; id < channels_count(channels); id++) {
        const End *end = channels_end(channels, id);
        const End *peer = end->peer == NO_ID ? NULL : channels_end(channels, end->peer);
        if (end->opening != OPENED_BY_CONNECT || end->opened_by == NO_ID || !peer ||
            peer->opening != OPENED_BY_ACCEPT || peer->opened_by == NO_ID)
            continue;
        const uint32_t from = trace_of[lives_of_invocation(lives, end->opened_by)];
        const uint32_t to = trace_of[lives_of_invocation(lives, peer->opened_by)];
        if (from == to || id_table_get(known, from, to) != NO_ID)
            continue;
        id_table_set(known, from, to, 0);
        g_array_append_val(traces[from].callees, to);
        traces[to].is_called = true;
    }
}

static void count_steps(Recorded *traces, uint32_t count)
{
    g_autofree uint32_t *queue = g_new(uint32_t, count);
    uint32_t length = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!traces[i].is_called)
            queue[length++] = i;
    for (uint32_t next = 0; next < length; next++) {
        const Recorded *caller = &traces[queue[next]];
        for (guint i = 0; i < caller->callees->len; i++) {
            Recorded *callee = &traces[g_array_index(caller->callees, uint32_t, i)];
            if (callee->is_reached)
                continue;
            callee->is_reached = true;
            callee->standing.tier = caller->standing.tier + 1;
            queue[length++] = callee->index;
        }
    }
}

static int compare_traces(const void *left, const void *right)
{
    const Recorded *a = *(Recorded *const *)left, *b = *(Recorded *const *)right;
    return strcmp(a->program, b->program) ?: (int)a->standing.tier - (int)b->standing.tier
                                          ?: strcmp(a->host, b->host);
}

static void rank(Recorded *traces, uint32_t count)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (uint32_t i = 0; i < count; i++)
        g_ptr_array_add(sorted, &traces[i]);
    g_ptr_array_sort(sorted, compare_traces);
    for (uint32_t i = 1; i < count; i++) {
        Recorded *own = sorted->pdata[i];
        const Recorded *last = sorted->pdata[i - 1];
        if (!g_str_equal(own->program, last->program))
            continue;
        const bool is_level = own->standing.tier == last->standing.tier;
        own->standing.tier_rank = last->standing.tier_rank + !is_level;
        if (is_level)
            own->standing.host_rank =
                last->standing.host_rank + !g_str_equal(own->host, last->host);
    }
}

Standing *tiers_find(const Lives *lives, const Channels *channels)
{
    const uint32_t count = lives->traces->len;
    g_autofree Recorded *traces = g_new(Recorded, count);
    g_autofree uint32_t *trace_of = g_new0(uint32_t, lives->count);
    LifeId recorded = 0;
    for (uint32_t i = 0; i < count; i++) {
        const Trace *trace = lives->traces->pdata[i];
        traces[i] = (Recorded){.program = lives->all[lives->all[recorded].becomes].program,
                               .host = trace_host(trace)->name,
                               .index = i,
                               .callees = g_array_new(false, false, sizeof(uint32_t))};
        for (ThreadId id = 0; id < trace_summary(trace)->threads; id++)
            trace_of[recorded++] = i;
    }
    add_calls(traces, trace_of, lives, channels);
    count_steps(traces, count);
    rank(traces, count);
    Standing *standings = g_new0(Standing, lives->count);
    for (LifeId id = 0; id < recorded; id++)
        standings[id] = traces[trace_of[id]].standing;
    for (uint32_t i = 0; i < count; i++)
        g_array_unref(traces[i].callees);
    return standings;
}
