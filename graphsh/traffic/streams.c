/* Matches the reads of a byte stream to its writes. */
#include "graphsh/traffic/matching.h"

/* A position among the writes. */
typedef struct {
    uint32_t index;
    uint64_t used;   /* of that write */
    uint64_t offset; /* in the stream */
} WriteCursor;

/* A write that never returned has no size. If it is the last, it gets the remaining bytes read. */
static void size_last_write(Flow *flow)
{
    Transfer *last = &flow->writes[flow->write_count - 1];
    if (last->end_ns != UINT64_MAX)
        return;
    int64_t excess = 0;
    for (uint32_t i = 0; i < flow->read_count; i++)
        excess += flow->reads[i].bytes;
    for (uint32_t i = 0; i < flow->write_count; i++)
        excess -= flow->writes[i].bytes;
    last->bytes = (uint32_t)CLAMP(excess, 0, UINT32_MAX);
}

static uint64_t writers_recorded_until(const Flow *flow)
{
    return input_at(flow->traffic, flow->writes[flow->write_count - 1].input)->end_ns;
}

/* Whether bytes were read before they can have been written, as stdio's writes cause. */
static bool has_untraced_writer(const Flow *flow)
{
    const uint64_t until_ns = MIN(flow->gap_ns, writers_recorded_until(flow));
    uint64_t written = 0, taken = 0;
    for (uint32_t r = 0, w = 0; r < flow->read_count && flow->reads[r].end_ns < until_ns; r++) {
        for (; w < flow->write_count &&
               (!flow->one_clock || flow->writes[w].start_ns <= flow->reads[r].end_ns);
             w++)
            written += flow->writes[w].bytes;
        taken += flow->reads[r].bytes;
        if (taken > written)
            return true;
    }
    return false;
}

/* Whether the channel was found empty with bytes unaccounted for. TCP may have them in flight. */
static bool has_untraced_reader(const Flow *flow)
{
    if (end_at(flow->traffic, flow->reads->end)->end.kind == CHANNEL_TCP)
        return false;
    g_autofree uint64_t *begun_ns = g_new(uint64_t, flow->empty_count ? flow->read_count : 0);
    for (uint32_t r = flow->empty_count ? flow->read_count : 0; r-- > 0;)
        begun_ns[r] =
            MIN(flow->reads[r].start_ns, r + 1 < flow->read_count ? begun_ns[r + 1] : UINT64_MAX);
    uint64_t written = 0, taken = 0;
    for (uint32_t e = 0, w = 0, r = 0; e < flow->empty_count; e++) {
        const Transfer *empty = &flow->empties[e];
        for (; w < flow->write_count && flow->writes[w].end_ns < empty->start_ns; w++)
            written += flow->writes[w].bytes;
        for (; r < flow->read_count && begun_ns[r] <= empty->end_ns; r++)
            taken += flow->reads[r].bytes;
        if (written > taken && empty->end_ns < flow->gap_ns)
            return true;
    }
    return false;
}

/* Gives a read the next bytes of the writes that began by `until_ns`. */
static void take(Flow *flow, WriteCursor *cursor, const Transfer *read, uint64_t until_ns,
                 Doubt doubt)
{
    uint64_t wanted = read->bytes;
    while (wanted > 0 && cursor->index < flow->write_count &&
           flow->writes[cursor->index].start_ns <= until_ns) {
        const Transfer *write = &flow->writes[cursor->index];
        const uint64_t bytes = MIN(wanted, write->bytes - cursor->used);
        if (bytes > 0)
            flow_deliver(flow, write, read, bytes, doubt ?: write->doubt ?: read->doubt);
        wanted -= bytes;
        cursor->offset += bytes;
        cursor->used += bytes;
        if (cursor->used == write->bytes)
            *cursor = (WriteCursor){.index = cursor->index + 1, .offset = cursor->offset};
    }
    flow->delivered += wanted;
}

static bool follows_gap(const Flow *flow, uint32_t r)
{
    const Transfer *read = &flow->reads[r];
    return r > 0 &&
           gaps_next(input_at(flow->traffic, read->input)->gaps, read[-1].end_ns) <= read->end_ns;
}

/* For each read from `first`, the furthest offset at which it can begin if it and the reads after
 * it are to find their bytes written. A reader that ever catches up begins exactly there. */
static int64_t *find_latest_offsets(const Flow *flow, uint32_t first)
{
    int64_t *latest = g_new(int64_t, flow->read_count), written = 0, next = INT64_MAX;
    for (uint32_t w = 0; w < flow->write_count; w++)
        written += flow->writes[w].bytes;
    /* A read that is under way when recording stops still has its return recorded, but the write
     * that ends it is not. */
    const uint64_t until_ns =
        input_at(flow->traffic, flow->writes[flow->write_count - 1].input)->last_start_ns;
    for (uint32_t r = flow->read_count, w = flow->write_count; r-- > first;) {
        const Transfer *read = &flow->reads[r];
        for (; w > 0 && flow->writes[w - 1].start_ns > read->end_ns; w--)
            written -= flow->writes[w - 1].bytes;
        latest[r] = MIN(next, written) - read->bytes;
        const bool unseen_writes =
            read->end_ns > until_ns ||
            (r > 0 && gaps_next(input_at(flow->traffic, flow->writes->input)->gaps,
                                read[-1].end_ns) <= read->end_ns);
        next = unseen_writes || follows_gap(flow, r) ? INT64_MAX : latest[r];
    }
    return latest;
}

/* Without offsets: passes over the writes that unseen reads must have taken. */
static void infer(Flow *flow, WriteCursor *cursor, uint32_t first, Doubt doubt)
{
    g_autofree int64_t *latest = find_latest_offsets(flow, first);
    for (uint32_t r = first; r < flow->read_count; r++) {
        const Transfer *read = &flow->reads[r];
        const bool may_have_missed = (r == 0 && doubt == DOUBT_LATE_START) ||
                                     doubt == DOUBT_UNTRACED_READER || follows_gap(flow, r);
        while (may_have_missed && cursor->index < flow->write_count) {
            const uint64_t end = cursor->offset + flow->writes[cursor->index].bytes - cursor->used;
            if ((int64_t)end > latest[r])
                break;
            *cursor = (WriteCursor){.index = cursor->index + 1, .offset = end};
        }
        take(flow, cursor, read, read->end_ns, doubt);
    }
}

/* `shift` is the offset among the writes of the first byte read, and may be negative. */
static void match_shifted(Flow *flow, int64_t shift)
{
    WriteCursor cursor = {0};
    for (; cursor.index < flow->write_count && shift >= flow->writes[cursor.index].bytes;
         cursor.index++)
        shift -= flow->writes[cursor.index].bytes;
    cursor.used = (uint64_t)MAX(shift, 0);
    for (uint32_t r = 0; r < flow->read_count; r++) {
        Transfer rest = flow->reads[r];
        const uint32_t foreign = (uint32_t)CLAMP(-shift, 0, rest.bytes);
        shift += foreign;
        flow->delivered += foreign;
        rest.bytes -= foreign;
        take(flow, &cursor, &rest, UINT64_MAX, DOUBT_TIMING);
    }
}

void streams_match(Flow *flow, const EndState *reader)
{
    size_last_write(flow);
    Doubt doubt = flow->doubt;
    int64_t shift = reader->shift;
    if (doubt == DOUBT_LATE_START && flow->gap_ns == UINT64_MAX &&
        (reader->has_shift || (!flow->one_clock && stream_find_shift(flow, &shift)))) {
        match_shifted(flow, shift);
        return;
    }
    if (!doubt && has_untraced_writer(flow))
        doubt = DOUBT_UNTRACED_WRITER;
    if (!doubt && has_untraced_reader(flow))
        doubt = DOUBT_UNTRACED_READER;
    WriteCursor cursor = {0};
    uint32_t r = 0;
    if (!doubt) {
        flow_mark_races(flow, false);
        for (; r < flow->read_count && flow->reads[r].end_ns < flow->gap_ns; r++)
            take(flow, &cursor, &flow->reads[r], UINT64_MAX, DOUBT_NONE);
    }
    if (r < flow->read_count)
        infer(flow, &cursor, r, doubt ?: DOUBT_GAP);
}
