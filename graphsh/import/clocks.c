#include "graphsh/import/clocks.h"

#include "common/id_table.h"
#include "graphsh/import/host_shifts.h"
#include "graphsh/traffic/traffic.h"

/* A call on a channel. */
typedef struct {
    uint64_t start_ns, end_ns;
    uint32_t host;
} HostCall;

typedef struct {
    const GPtrArray *traces;
    uint64_t *origins_ns;   /* by trace */
    uint32_t *host_of;      /* by trace */
    uint32_t *first_traces; /* by host */
    uint32_t hosts;
    GArray *transits;       /* one for each way that any message went, however doubtful */
    GHashTable *transit_of; /* the index among those, by sender and receiver */
    const AddressMap *address_map;
    GPtrArray *warnings;
} Clocks;

static const char *host_name(const Clocks *clocks, uint32_t host)
{
    return trace_host(clocks->traces->pdata[clocks->first_traces[host]])->name;
}

static void start_from_zero(Clocks *clocks)
{
    uint64_t first_ns = clocks->origins_ns[0];
    for (guint i = 1; i < clocks->traces->len; i++)
        if ((int64_t)(clocks->origins_ns[i] - first_ns) < 0)
            first_ns = clocks->origins_ns[i];
    for (guint i = 0; i < clocks->traces->len; i++)
        clocks->origins_ns[i] -= first_ns;
}

static void place_by_wall_clock(Clocks *clocks)
{
    void *const *traces = clocks->traces->pdata;
    for (guint i = 0; i < clocks->traces->len; i++) {
        uint32_t host = 0;
        while (host < clocks->hosts &&
               !traffic_same_host(traces[clocks->first_traces[host]], traces[i]))
            host++;
        if (host == clocks->hosts)
            clocks->first_traces[clocks->hosts++] = i;
        clocks->host_of[i] = host;
        const TraceHost *first = trace_host(traces[clocks->first_traces[host]]);
        clocks->origins_ns[i] =
            first->realtime_ns + (trace_host(traces[i])->monotonic_ns - first->monotonic_ns);
    }
    start_from_zero(clocks);
}

static void add_calls(const Clocks *clocks, uint32_t index, Traffic *traffic, GArray *moments)
{
    const Trace *trace = clocks->traces->pdata[index];
    const uint64_t origin_ns = clocks->origins_ns[index];
    const uint32_t input = traffic_add_trace(traffic, trace, origin_ns);
    g_autoptr(TraceCursor) cursor = trace_cursor_new(trace);
    for (CallId id; (id = trace_cursor_next(cursor)) != NO_ID;) {
        const TraceCall call = trace_call(trace, id);
        const HostCall moment = {origin_ns + call.start_ns, origin_ns + call.end_ns,
                                 clocks->host_of[index]};
        if (traffic_add_call(traffic, input, &call, moments->len) != NO_ID)
            g_array_append_val(moments, moment);
    }
}

static void note_message(Clocks *clocks, const HostCall *sent, const HostCall *received,
                         Doubt doubt)
{
    if (sent->host == received->host)
        return;
    uint32_t index = id_table_get(clocks->transit_of, sent->host, received->host);
    if (index == NO_ID) {
        index = clocks->transits->len;
        id_table_set(clocks->transit_of, sent->host, received->host, index);
        g_array_append_vals(clocks->transits,
                            &(Transit){sent->host, received->host, UNBOUNDED_TRANSIT_NS}, 1);
    }
    int64_t *least_ns = &g_array_index(clocks->transits, Transit, index).least_ns;
    const int64_t transit_ns = (int64_t)(received->end_ns - sent->start_ns);
    /* Any other match depends on the clocks that are being aligned. */
    if (doubt == DOUBT_NONE || doubt == DOUBT_TIMING || doubt == DOUBT_TRANSLATED)
        *least_ns = MIN(*least_ns, MAX(transit_ns, -UNBOUNDED_TRANSIT_NS));
}

static void warn_of_translation(const Clocks *clocks, const Traffic *traffic, const GArray *ends)
{
    const End *first = NULL;
    uint32_t count = 0;
    FOR_EACH(const End, end, ends)
        if (end->translation == TRANSLATION_UNDECIDED && end->opening == OPENED_BY_CONNECT) {
            first = first ?: end;
            count++;
        }
    if (first)
        g_ptr_array_add(
            clocks->warnings,
            g_strdup_printf(
                "%u connection%s left unpaired, such as %s to %s: addresses seem to be translated, "
                "and sizes and times leave a choice; give conntrack's lines to --address-map",
                count, count == 1 ? " is" : "s are", first->local, first->remote));
    if (traffic_has_given_up(traffic))
        g_ptr_array_add(clocks->warnings,
                        g_strdup("too many unpaired connections look alike to try them all; if "
                                 "their addresses were translated, say how with --address-map"));
}

static void measure_transits(Clocks *clocks)
{
    g_autoptr(Traffic) traffic = traffic_new(clocks->address_map, 0);
    g_autoptr(GArray) moments = ARRAY_OF(HostCall);
    for (guint i = 0; i < clocks->traces->len; i++)
        add_calls(clocks, i, traffic, moments);
    g_autoptr(GArray) ends = ARRAY_OF(End);
    g_autoptr(GArray) deliveries = ARRAY_OF(Delivery);
    traffic_finish(traffic, ends, deliveries);
    warn_of_translation(clocks, traffic, ends);
    const HostCall *at = (const HostCall *)moments->data;
    for (guint i = 0; i < deliveries->len; i++) {
        const Delivery *delivery = &g_array_index(deliveries, Delivery, i);
        note_message(clocks, &at[delivery->write], &at[delivery->read], delivery->doubt);
    }
    for (EndId id = 0; id < ends->len; id++) {
        const End *end = &g_array_index(ends, End, id);
        const End *peer = end->peer == NO_ID ? NULL : &g_array_index(ends, End, end->peer);
        if (peer && end->opening == OPENED_BY_CONNECT && peer->opening == OPENED_BY_ACCEPT &&
            peer->opened_by != NO_ID)
            note_message(clocks, &at[end->opened_by], &at[peer->opened_by],
                         traffic_doubt(traffic, id));
    }
}

static void warn_of_unaligned(const Clocks *clocks, const uint32_t *islands)
{
    FOR_EACH(const Transit, transit, clocks->transits) {
        const uint32_t a = MIN(transit->from, transit->to), b = MAX(transit->from, transit->to);
        if (islands[a] != islands[b] &&
            (transit->from == a || id_table_get(clocks->transit_of, a, b) == NO_ID))
            g_ptr_array_add(clocks->warnings,
                            g_strdup_printf("no message between %s and %s is certain, so their "
                                            "wall clocks are trusted; links between them are "
                                            "wrong if those differ",
                                            host_name(clocks, a), host_name(clocks, b)));
    }
}

static void align_hosts(Clocks *clocks)
{
    g_autoptr(GArray) transits = clocks->transits = ARRAY_OF(Transit);
    g_autoptr(GHashTable) transit_of = clocks->transit_of = id_table_new();
    measure_transits(clocks);
    g_auto(HostShifts) found = host_shifts_find(transits, clocks->hosts);
    if (found.slack_ns > 0)
        g_ptr_array_add(
            clocks->warnings,
            g_strdup_printf("the hosts' clocks drift: no offset suits every message, "
                            "and some seem to arrive up to %.3f ms before they were sent",
                            (double)found.slack_ns / 1e6));
    warn_of_unaligned(clocks, found.islands);
    for (guint i = 0; i < clocks->traces->len; i++)
        clocks->origins_ns[i] += (uint64_t)found.shifts_ns[clocks->host_of[i]];
    start_from_zero(clocks);
}

static uint64_t *place(const GPtrArray *traces, const AddressMap *address_map, GPtrArray *warnings)
{
    if (traces->len == 0)
        return NULL;
    g_autofree uint32_t *host_of = g_new0(uint32_t, traces->len);
    g_autofree uint32_t *first_traces = g_new0(uint32_t, traces->len);
    Clocks clocks = {.traces = traces,
                     .origins_ns = g_new0(uint64_t, traces->len),
                     .host_of = host_of,
                     .first_traces = first_traces,
                     .address_map = address_map,
                     .warnings = warnings};
    place_by_wall_clock(&clocks);
    if (clocks.hosts > 1 && warnings)
        align_hosts(&clocks);
    return clocks.origins_ns;
}

uint64_t *clocks_align(const GPtrArray *traces, const AddressMap *address_map, GPtrArray *warnings)
{
    return place(traces, address_map, warnings);
}

uint64_t *clocks_place_roughly(const GPtrArray *traces)
{
    return place(traces, NULL, NULL);
}
