/* Finds where in a stream its reads are, when neither its beginning nor a common clock is known.
 * Under the right shift every read follows its write by nearly the same time, whatever the clocks'
 * difference. Under a wrong one, that time varies as much as the pauses between writes do. */
#include "common/order.h"
#include "graphsh/traffic/matching.h"

#include <math.h>

enum {
    LEAST_READS = 12, /* fewer may agree by chance */
    MOST_READS = 64,
    MOST_WRITES = 4096, /* tried on either side of the one that the wall clocks suggest */
    MARGIN = 3,         /* how many times better than every other the right shift must be */
};

/* How many of the first `count` offsets, which ascend, are below `offset`. */
static uint32_t count_below(const int64_t *offsets, uint32_t count, int64_t offset)
{
    return BISECT(middle, 0, count, offsets[middle] < offset);
}

/* The mean change in delay from read to read, if read `anchor` ends where write `w` does. `ends`
 * has the offset after each write. Gives up once the mean must be above `limit_ns`. */
static double unevenness_ns(const Flow *flow, const int64_t *ends, uint32_t anchor, uint32_t w,
                            double limit_ns)
{
    int64_t offset = ends[w];
    uint64_t last_delay_ns = flow->reads[anchor].end_ns - flow->writes[w].start_ns;
    double sum_ns = 0;
    uint32_t count = 0;
    for (uint32_t r = anchor + 1; r < flow->read_count && count < MOST_READS; r++, count++) {
        offset += flow->reads[r].bytes;
        if (offset > ends[flow->write_count - 1] || sum_ns > limit_ns * MOST_READS)
            break;
        w += count_below(ends + w, flow->write_count - w, offset);
        const uint64_t delay_ns = flow->reads[r].end_ns - flow->writes[w].start_ns;
        sum_ns += fabs((double)(int64_t)(delay_ns - last_delay_ns));
        last_delay_ns = delay_ns;
    }
    return count >= LEAST_READS || sum_ns > limit_ns * MOST_READS ? sum_ns / count : INFINITY;
}

/* A read near the middle of the time that both ends were recorded. A long pause follows it, so it
 * probably took the last byte of a write. */
static uint32_t choose_anchor(const Flow *flow)
{
    const Transfer *reads = flow->reads;
    const uint64_t from_ns = MAX(reads->end_ns, flow->writes->start_ns);
    const uint64_t until_ns =
        MIN(reads[flow->read_count - 1].end_ns, flow->writes[flow->write_count - 1].start_ns);
    uint32_t first = 0;
    while (first + 2 * LEAST_READS < flow->read_count &&
           (from_ns < until_ns ? reads[first].end_ns < from_ns + (until_ns - from_ns) / 3
                               : first < flow->read_count / 3))
        first++;
    uint32_t anchor = first;
    for (uint32_t r = first; r < first + LEAST_READS / 2; r++)
        if (reads[r + 1].end_ns - reads[r].end_ns > reads[anchor + 1].end_ns - reads[anchor].end_ns)
            anchor = r;
    return anchor;
}

bool stream_find_shift(const Flow *flow, int64_t *shift)
{
    if (flow->read_count <= LEAST_READS || flow->write_count <= LEAST_READS)
        return false;
    const uint32_t anchor = choose_anchor(flow);
    g_autofree int64_t *ends = g_new(int64_t, flow->write_count);
    uint32_t likely = 0;
    for (uint32_t w = 0; w < flow->write_count; w++) {
        ends[w] = (w ? ends[w - 1] : 0) + flow->writes[w].bytes;
        likely += flow->writes[w].start_ns < flow->reads[anchor].end_ns;
    }
    double best_ns = INFINITY, second_ns = INFINITY;
    for (uint32_t w = likely - MIN(likely, MOST_WRITES);
         w < flow->write_count && w < likely + MOST_WRITES; w++) {
        const double own_ns = unevenness_ns(flow, ends, anchor, w, second_ns);
        second_ns = MIN(second_ns, MAX(own_ns, best_ns));
        if (own_ns < best_ns) {
            best_ns = own_ns;
            *shift = ends[w];
        }
    }
    if (isinf(second_ns) || best_ns * MARGIN >= second_ns)
        return false;
    for (uint32_t r = 0; r <= anchor; r++)
        *shift -= flow->reads[r].bytes;
    return true;
}
