#include "graphsh/import/clocks.h"

#include "graphsh/traffic/traffic.h"

/* Above any time that a real clock shows, and small enough to add to itself. */
#define UNBOUNDED (INT64_MAX / 4)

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
    /* At [a * hosts + b]: the least time that a message from a to b seems to take. No message
     * arrives early as long as a's clock is put forward by at most that much more than b's. */
    int64_t *transit_ns;
    bool *talks; /* likewise: whether any message went that way, however doubtful */
} Clocks;

static size_t cell(const Clocks *clocks, uint32_t from, uint32_t to)
{
    return (size_t)from * clocks->hosts + to;
}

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
    const size_t way = cell(clocks, sent->host, received->host);
    const int64_t transit_ns = (int64_t)(received->end_ns - sent->start_ns);
    clocks->talks[way] = true;
    /* Any other match depends on the clocks that are being aligned. */
    if (sent->host != received->host && (doubt == DOUBT_NONE || doubt == DOUBT_TIMING))
        clocks->transit_ns[way] = MIN(clocks->transit_ns[way], MAX(transit_ns, -UNBOUNDED));
}

static void measure_transits(Clocks *clocks)
{
    g_autoptr(Traffic) traffic = traffic_new();
    g_autoptr(GArray) moments = ARRAY_OF(HostCall);
    for (guint i = 0; i < clocks->traces->len; i++)
        add_calls(clocks, i, traffic, moments);
    g_autoptr(GArray) ends = ARRAY_OF(End);
    g_autoptr(GArray) deliveries = ARRAY_OF(Delivery);
    traffic_finish(traffic, ends, deliveries);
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

/* Fills `bounds` with what the transits, each lengthened by `slack_ns`, imply by way of other hosts
 * (Floyd-Warshall). Returns false if they contradict each other. */
static bool find_bounds(const Clocks *clocks, int64_t slack_ns, int64_t *bounds)
{
    const uint32_t hosts = clocks->hosts;
    for (size_t i = 0; i < (size_t)hosts * hosts; i++)
        bounds[i] = MIN(clocks->transit_ns[i] + slack_ns, UNBOUNDED);
    for (uint32_t via = 0; via < hosts; via++)
        for (uint32_t from = 0; from < hosts; from++) {
            const int64_t first = bounds[cell(clocks, from, via)];
            for (uint32_t to = 0; first < UNBOUNDED && to < hosts; to++) {
                const int64_t second = bounds[cell(clocks, via, to)];
                int64_t *bound = &bounds[cell(clocks, from, to)];
                if (second < UNBOUNDED)
                    *bound = CLAMP(first + second, -UNBOUNDED, *bound);
            }
            if (bounds[cell(clocks, from, from)] < 0)
                return false;
        }
    return true;
}

/* The least that some message must arrive early by; `bounds` allows for it. */
static int64_t find_slack(const Clocks *clocks, int64_t *bounds)
{
    if (find_bounds(clocks, 0, bounds))
        return 0;
    int64_t low = 1, high = UNBOUNDED;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (find_bounds(clocks, middle, bounds))
            high = middle;
        else
            low = middle + 1;
    }
    find_bounds(clocks, low, bounds);
    return low;
}

/* The wall clock is kept if it fits. Otherwise the least delays each way are made equal. */
static int64_t choose_shift(const Clocks *clocks, const int64_t *bounds, const int64_t *shifts_ns,
                            uint32_t host)
{
    int64_t low = -UNBOUNDED, high = UNBOUNDED;
    for (uint32_t other = 0; other < host; other++) {
        if (bounds[cell(clocks, other, host)] < UNBOUNDED)
            low = MAX(low, shifts_ns[other] - bounds[cell(clocks, other, host)]);
        if (bounds[cell(clocks, host, other)] < UNBOUNDED)
            high = MIN(high, shifts_ns[other] + bounds[cell(clocks, host, other)]);
    }
    if (low <= 0 && high >= 0)
        return 0;
    return low == -UNBOUNDED ? high : high == UNBOUNDED ? low : low + (high - low) / 2;
}

static void warn_of_unaligned(const Clocks *clocks, const int64_t *bounds, GPtrArray *warnings)
{
    for (uint32_t a = 0; a < clocks->hosts; a++)
        for (uint32_t b = a + 1; b < clocks->hosts; b++) {
            const size_t out = cell(clocks, a, b), back = cell(clocks, b, a);
            if ((clocks->talks[out] || clocks->talks[back]) && bounds[out] == UNBOUNDED &&
                bounds[back] == UNBOUNDED)
                g_ptr_array_add(warnings,
                                g_strdup_printf("no message between %s and %s is certain, so their "
                                                "wall clocks are trusted; links between them are "
                                                "wrong if those differ",
                                                host_name(clocks, a), host_name(clocks, b)));
        }
}

static void align_hosts(Clocks *clocks, GPtrArray *warnings)
{
    const size_t cells = (size_t)clocks->hosts * clocks->hosts;
    g_autofree int64_t *transit_ns = clocks->transit_ns = g_new(int64_t, cells);
    g_autofree bool *talks = clocks->talks = g_new0(bool, cells);
    for (size_t i = 0; i < cells; i++)
        transit_ns[i] = UNBOUNDED;
    measure_transits(clocks);

    g_autofree int64_t *bounds = g_new0(int64_t, cells);
    const int64_t slack_ns = find_slack(clocks, bounds);
    if (slack_ns > 0)
        g_ptr_array_add(
            warnings, g_strdup_printf("the hosts' clocks drift: no offset suits every message, "
                                      "and some seem to arrive up to %.3f ms before they were sent",
                                      (double)slack_ns / 1e6));
    warn_of_unaligned(clocks, bounds, warnings);

    g_autofree int64_t *shifts_ns = g_new0(int64_t, clocks->hosts);
    for (uint32_t host = 1; host < clocks->hosts; host++)
        shifts_ns[host] = choose_shift(clocks, bounds, shifts_ns, host);
    for (guint i = 0; i < clocks->traces->len; i++)
        clocks->origins_ns[i] += (uint64_t)shifts_ns[clocks->host_of[i]];
    start_from_zero(clocks);
}

static uint64_t *place(const GPtrArray *traces, GPtrArray *warnings)
{
    if (traces->len == 0)
        return NULL;
    g_autofree uint32_t *host_of = g_new0(uint32_t, traces->len);
    g_autofree uint32_t *first_traces = g_new0(uint32_t, traces->len);
    Clocks clocks = {.traces = traces,
                     .origins_ns = g_new0(uint64_t, traces->len),
                     .host_of = host_of,
                     .first_traces = first_traces};
    place_by_wall_clock(&clocks);
    if (clocks.hosts > 1 && warnings)
        align_hosts(&clocks, warnings);
    return clocks.origins_ns;
}

uint64_t *clocks_align(const GPtrArray *traces, GPtrArray *warnings)
{
    return place(traces, warnings);
}

uint64_t *clocks_place_roughly(const GPtrArray *traces)
{
    return place(traces, NULL);
}
