#include "graphsh/requests/shared_work.h"

/* So many of the requests that began to wait before a segment are looked at. */
enum { MAX_CANDIDATES = 4 * MAX_SHARERS };

static int compare_waiting(const void *left, const void *right)
{
    const WaitingRequest *a = left, *b = right;
    return COMPARE(a->group, b->group) ?: COMPARE(a->from_ns, b->from_ns);
}

void shared_work_sort(GArray *waiting)
{
    g_array_sort(waiting, compare_waiting);
    WaitingRequest *all = (WaitingRequest *)waiting->data;
    for (guint i = 0; i < waiting->len; i++) {
        const bool is_first = i == 0 || all[i - 1].group != all[i].group;
        all[i].latest_ns = MAX(all[i].to_ns, is_first ? 0 : all[i - 1].latest_ns);
    }
}

bool shared_work_add(Labelling *labelling, const GArray *waiting, uint32_t group, SharedWork work,
                     uint64_t from_ns, uint64_t to_ns)
{
    const WaitingRequest *all = (const WaitingRequest *)waiting->data;
    const WaitingRequest last = {.group = group, .from_ns = to_ns};
    const uint32_t end = BISECT(at, 0, waiting->len, compare_waiting(&all[at], &last) <= 0);
    GArray *shared = labelling->shared;
    const guint before = shared->len;
    for (uint32_t at = end; at-- > 0 && all[at].group == group && all[at].latest_ns >= from_ns;) {
        if (all[at].to_ns >= from_ns) {
            work.request = all[at].request;
            work.given = all[at].given;
            g_array_append_val(shared, work);
        }
        if (end - at > MAX_CANDIDATES || shared->len - before > MAX_SHARERS) {
            g_array_set_size(shared, before);
            break;
        }
    }
    if (shared->len == before)
        return false;
    labelling->segments[work.segment] = (SegmentLabel){NO_ID, CERTAINTY_SURE, false};
    return true;
}
