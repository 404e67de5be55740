#include "graphsh/import/host_shifts.h"

#include "common/arrays.h"
#include "common/ids.h"

#include <stdbool.h>

#define UNBOUNDED UNBOUNDED_TRANSIT_NS

/* Upper bounds that spread along transits. They bound the shifts against the messages' direction,
 * and the negated shifts with it. */
typedef struct {
    const GArray *transits;
    uint32_t hosts;
    bool is_with_messages;
    int64_t slack_ns;
    uint32_t *latest, *earlier; /* by host and by transit: lists of the transits that lead on */
    int64_t *bounds_ns;
    uint32_t *hops; /* by host: how many transits its bound has come by */
    bool *is_queued;
    GQueue queue;
} Spread;

static Spread spread_new(const GArray *transits, uint32_t hosts, bool is_with_messages,
                         int64_t slack_ns)
{
    Spread spread = {transits,
                     hosts,
                     is_with_messages,
                     slack_ns,
                     .latest = no_ids_new(hosts),
                     .earlier = no_ids_new(transits->len),
                     .bounds_ns = g_new(int64_t, hosts),
                     .hops = g_new0(uint32_t, hosts),
                     .is_queued = g_new0(bool, hosts)};
    for (uint32_t host = 0; host < hosts; host++)
        spread.bounds_ns[host] = UNBOUNDED;
    for (uint32_t i = 0; i < transits->len; i++) {
        const Transit *transit = &g_array_index(transits, Transit, i);
        if (transit->least_ns == UNBOUNDED)
            continue;
        uint32_t *latest = &spread.latest[is_with_messages ? transit->from : transit->to];
        spread.earlier[i] = *latest;
        *latest = i;
    }
    return spread;
}

static void spread_clear(Spread *spread)
{
    g_free(spread->latest);
    g_free(spread->earlier);
    g_free(spread->bounds_ns);
    g_free(spread->hops);
    g_free(spread->is_queued);
    g_queue_clear(&spread->queue);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spread, spread_clear)

static void lower_bound(Spread *spread, uint32_t host, int64_t bound_ns, uint32_t hops)
{
    if (MAX(bound_ns, -UNBOUNDED) >= spread->bounds_ns[host])
        return;
    spread->bounds_ns[host] = MAX(bound_ns, -UNBOUNDED);
    spread->hops[host] = hops;
    if (!spread->is_queued[host])
        g_queue_push_tail(&spread->queue, GUINT_TO_POINTER(host));
    spread->is_queued[host] = true;
}

/* Bellman-Ford with a queue. Returns false if the transits contradict each other. */
static bool settle(Spread *spread)
{
    while (!g_queue_is_empty(&spread->queue)) {
        const uint32_t host = GPOINTER_TO_UINT(g_queue_pop_head(&spread->queue));
        spread->is_queued[host] = false;
        if (spread->hops[host] >= spread->hosts || spread->bounds_ns[host] == -UNBOUNDED)
            return false;
        for (uint32_t i = spread->latest[host]; i != NO_ID; i = spread->earlier[i]) {
            const Transit *transit = &g_array_index(spread->transits, Transit, i);
            lower_bound(spread, spread->is_with_messages ? transit->to : transit->from,
                        spread->bounds_ns[host] + transit->least_ns + spread->slack_ns,
                        spread->hops[host] + 1);
        }
    }
    return true;
}

static bool is_enough(const GArray *transits, uint32_t hosts, int64_t slack_ns)
{
    g_auto(Spread) spread = spread_new(transits, hosts, true, slack_ns);
    for (uint32_t host = 0; host < hosts; host++)
        lower_bound(&spread, host, 0, 0);
    return settle(&spread);
}

static int64_t find_slack(const GArray *transits, uint32_t hosts)
{
    int64_t low = 0, high = 0;
    while (high < UNBOUNDED && !is_enough(transits, hosts, high)) {
        low = high + 1;
        high = MIN(low * 16, UNBOUNDED);
    }
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (is_enough(transits, hosts, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static int64_t choose_shift(int64_t low, int64_t high)
{
    if (low <= 0 && high >= 0)
        return 0;
    return low == -UNBOUNDED ? high : high == UNBOUNDED ? low : low + (high - low) / 2;
}

static uint32_t island_of(uint32_t *islands, uint32_t host)
{
    while (islands[host] != host)
        host = islands[host] = islands[islands[host]];
    return host;
}

static uint32_t *find_islands(const GArray *transits, uint32_t hosts)
{
    uint32_t *islands = g_new(uint32_t, hosts);
    for (uint32_t host = 0; host < hosts; host++)
        islands[host] = host;
    FOR_EACH(const Transit, transit, transits) {
        const uint32_t from = island_of(islands, transit->from),
                       to = island_of(islands, transit->to);
        if (transit->least_ns < UNBOUNDED)
            islands[from] = to;
    }
    for (uint32_t host = 0; host < hosts; host++)
        islands[host] = island_of(islands, host);
    return islands;
}

HostShifts host_shifts_find(const GArray *transits, uint32_t hosts)
{
    const HostShifts found = {g_new(int64_t, hosts), find_islands(transits, hosts),
                              find_slack(transits, hosts)};
    g_auto(Spread) highs = spread_new(transits, hosts, false, found.slack_ns);
    g_auto(Spread) lows = spread_new(transits, hosts, true, found.slack_ns);
    for (uint32_t host = 0; host < hosts; host++) {
        found.shifts_ns[host] = choose_shift(-lows.bounds_ns[host], highs.bounds_ns[host]);
        lower_bound(&highs, host, found.shifts_ns[host], 0);
        lower_bound(&lows, host, -found.shifts_ns[host], 0);
        settle(&highs);
        settle(&lows);
    }
    return found;
}

void host_shifts_clear(HostShifts *shifts)
{
    g_free(shifts->shifts_ns);
    g_free(shifts->islands);
}
