#include "graphsh/locks/stalled_holders.h"

#include "common/order.h"

enum { BLOCK_HOLDS = 256 }; /* are passed over at once */

/* A moment at which a holder's stall begins or ends. */
typedef struct {
    ObjectId lock;
    int32_t stalled; /* how many are stalled from here on; until they are summed, 1 or -1 */
    uint64_t time_ns;
    uint64_t total_ns; /* of the stalls until then */
} StallChange;

struct StalledHolders {
    GArray *changes; /* StallChange, by lock and time */
};

static int compare_changes(const void *left, const void *right)
{
    const StallChange *a = left, *b = right;
    return COMPARE(a->lock, b->lock) ?: COMPARE(a->time_ns, b->time_ns);
}

static void add_changes(GArray *changes, const Stalls *stalls, const Hold *hold, GArray *spans)
{
    stalls_list_within(stalls, hold->thread, hold->start_ns, hold->end_ns, spans);
    if (spans->len == 0)
        return;
    FOR_EACH(const StalledSpan, span, spans) {
        const StallChange pair[] = {{hold->lock, 1, span->start_ns, 0},
                                    {hold->lock, -1, span->end_ns, 0}};
        g_array_append_vals(changes, pair, G_N_ELEMENTS(pair));
    }
    g_array_set_size(spans, 0);
}

/* Whether no thread was stalled during any of the plain holds from `first` up to `end`. */
static bool are_unstalled(const Holds *holds, HoldId first, HoldId end)
{
    InvocationId earliest = NO_ID, latest = 0;
    for (const StoredHold *hold = holds->all + first; hold < holds->all + end; hold++) {
        earliest = MIN(earliest, hold->acquire);
        latest = MAX(latest, hold->acquire == NO_ID ? 0 : hold->release);
    }
    return earliest == NO_ID ||
           stalls_within_ns(holds->stalls, NO_ID, tree_start_ns(holds->tree, earliest),
                            tree_start_ns(holds->tree, latest)) == 0;
}

/* Most stalls come early in a recording, and plain holds are in order of their start. */
static GArray *list_changes(const Holds *holds, const Bitset *locks, uint64_t until_ns)
{
    GArray *changes = ARRAY_OF(StallChange);
    g_autoptr(GArray) spans = ARRAY_OF(StalledSpan);
    FOR_EACH(const Hold, hold, holds->others)
        if (hold->outer == NO_ID && bitset_has(locks, hold->lock))
            add_changes(changes, holds->stalls, hold, spans);
    for (HoldId id = 0; id < holds_count(holds); id++) {
        if (id % BLOCK_HOLDS == 0 &&
            are_unstalled(holds, id, MIN(id + BLOCK_HOLDS, holds_count(holds)))) {
            id += BLOCK_HOLDS - 1;
            continue;
        }
        if (holds->all[id].acquire == NO_ID || !bitset_has(locks, holds_get(holds, id).lock))
            continue;
        const Hold hold = holds_get(holds, id);
        if (hold.start_ns > until_ns)
            break;
        add_changes(changes, holds->stalls, &hold, spans);
    }
    g_array_sort(changes, compare_changes);
    return changes;
}

static uint64_t total_at_ns(const StallChange *latest, uint64_t time_ns)
{
    return latest->total_ns + (uint64_t)latest->stalled * (time_ns - latest->time_ns);
}

/* No holder is stalled after a lock's last change, so the totals can run on into the next lock. */
StalledHolders *stalled_holders_find(const Holds *holds, const Bitset *locks, uint64_t until_ns)
{
    StalledHolders *stalled = g_new(StalledHolders, 1);
    stalled->changes = list_changes(holds, locks, until_ns);
    for (guint i = 1; i < stalled->changes->len; i++) {
        StallChange *change = &g_array_index(stalled->changes, StallChange, i);
        change->total_ns = total_at_ns(change - 1, change->time_ns);
        change->stalled += change[-1].stalled;
    }
    return stalled;
}

void stalled_holders_free(StalledHolders *stalled)
{
    g_array_unref(stalled->changes);
    g_free(stalled);
}

static uint64_t total_until_ns(const StalledHolders *stalled, ObjectId lock, uint64_t time_ns)
{
    const StallChange *changes = (StallChange *)stalled->changes->data;
    const StallChange wanted = {.lock = lock, .time_ns = time_ns};
    const uint32_t next =
        BISECT(at, 0, stalled->changes->len, compare_changes(&changes[at], &wanted) <= 0);
    return next == 0 ? 0 : total_at_ns(&changes[next - 1], time_ns);
}

uint64_t stalled_holders_ns(const StalledHolders *stalled, ObjectId lock, uint64_t start_ns,
                            uint64_t end_ns)
{
    return total_until_ns(stalled, lock, end_ns) - total_until_ns(stalled, lock, start_ns);
}
