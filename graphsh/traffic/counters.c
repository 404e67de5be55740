/* Matches the reads of an eventfd to its writes. A read takes every write before it, and needs at
 * least one; in semaphore mode, which no trace shows, it takes just one. */
#include "graphsh/traffic/matching.h"

/* Counts of writes, from the first. */
typedef struct {
    uint32_t done;  /* returned before the read began */
    uint32_t begun; /* began before it returned */
    uint32_t taken; /* by it and the reads before it */
} WriteCounts;

static void count_writes(const Flow *flow, WriteCounts *bounds)
{
    uint32_t done = 0, begun = 0;
    for (uint32_t r = 0; r < flow->read_count; r++) {
        while (done < flow->write_count && flow->writes[done].end_ns <= flow->reads[r].start_ns)
            done++;
        while (begun < flow->write_count && flow->writes[begun].start_ns <= flow->reads[r].end_ns)
            begun++;
        bounds[r] = (WriteCounts){.done = MIN(done, begun), .begun = begun};
    }
}

/* Gives each read as many writes as it can, leaving one for each later read. Returns whether each
 * got some. The first read may have taken only the initial value. */
static bool share_out(const Flow *flow, WriteCounts *bounds)
{
    uint32_t spare = UINT32_MAX;
    for (uint32_t r = flow->read_count; r-- > 0;) {
        bounds[r].taken = MAX(bounds[r].done, MIN(bounds[r].begun, spare));
        spare = bounds[r].taken ? bounds[r].taken - 1 : 0;
    }
    bool fed = true;
    for (uint32_t r = 0, before = 0; r < flow->read_count; before = bounds[r++].taken) {
        bounds[r].taken = MAX(bounds[r].taken, MIN(before + 1, bounds[r].begun));
        fed &= r == 0 || bounds[r].taken > before || flow->reads[r].end_ns >= flow->gap_ns;
    }
    return fed;
}

static void share_singly(const Flow *flow, WriteCounts *bounds)
{
    for (uint32_t r = 0; r < flow->read_count; r++)
        if (bounds[r].begun <= r)
            return;
    for (uint32_t r = 0; r < flow->read_count; r++)
        bounds[r].taken = r + 1;
}

void counters_match(Flow *flow)
{
    g_autofree WriteCounts *bounds = g_new0(WriteCounts, flow->read_count);
    count_writes(flow, bounds);
    const bool fed = share_out(flow, bounds);
    if (!fed)
        share_singly(flow, bounds);
    bool settled = true; /* the read before surely took what it was given */
    for (uint32_t r = 0, w = 0; r < flow->read_count; r++) {
        const Transfer *read = &flow->reads[r];
        const WriteCounts *counts = &bounds[r];
        const bool raced =
            r + 1 < flow->read_count && read[1].start_ns < read->end_ns && counts->begun > w + 1;
        /* The read needs a write, and this one is the earliest possible. */
        bool needed =
            settled && w < counts->begun &&
            (counts->begun == w + 1 || flow->writes[w].end_ns <= flow->writes[w + 1].start_ns);
        for (settled = true; w < counts->taken; w++, needed = false) {
            const Transfer *write = &flow->writes[w];
            const bool between =
                (r == 0 || w >= counts[-1].begun) && write->end_ns <= read->start_ns;
            const Doubt doubt = raced               ? DOUBT_READERS
                                : needed || between ? DOUBT_NONE
                                                    : DOUBT_COUNTER_RACE;
            settled &= !doubt;
            flow_deliver(flow, write, read, sizeof(uint64_t), fed ? doubt : DOUBT_COUNTER_VALUE);
        }
    }
}
