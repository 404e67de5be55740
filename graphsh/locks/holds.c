#include "graphsh/locks/holds.h"

#include "common/column.h"
#include "common/id_table.h"
#include "graphsh/locks/hold_finder.h"
#include "graphsh/locks/stalled_holders.h"

/* Takes out of each wait the time for which the recorder held up those that it waited for. */
static void shorten_waits(Holds *holds)
{
    g_autoptr(Bitset) locks = bitset_new(objects_count(holds->objects));
    uint64_t until_ns = 0;
    FOR_EACH(const Hold, hold, holds->others) {
        if (!stalls_within_ns(holds->stalls, NO_ID, hold->start_ns - hold->wait_ns, hold->start_ns))
            continue;
        bitset_add(locks, hold->lock);
        until_ns = MAX(until_ns, hold->start_ns);
    }
    if (until_ns == 0)
        return;
    g_autoptr(StalledHolders) stalled = stalled_holders_find(holds, locks, until_ns);
    FOR_EACH(Hold, hold, holds->others) {
        const uint64_t from_ns = hold->start_ns - hold->wait_ns, to_ns = hold->start_ns;
        /* Readers may be stalled all at once. */
        const uint64_t most_ns = stalls_within_ns(holds->stalls, NO_ID, from_ns, to_ns);
        if (most_ns > 0)
            hold->wait_ns -= MIN(stalled_holders_ns(stalled, hold->lock, from_ns, to_ns), most_ns);
    }
}

static void *holds_new(Context *context)
{
    Holds *holds = g_new(Holds, 1);
    const TreeSummary *summary = tree_summary(context->tree);
    /* A condition wait may end a hold that no call began, and begin another. Room that is never
     * touched takes no memory. */
    *holds = (Holds){
        .tree = context->tree,
        .objects = context_objects(context),
        .stalls = context_stalls(context),
        .all = column_new(StoredHold, 2 * (size_t)MIN(summary->stacks, summary->invocations)),
        .others = ARRAY_OF(Hold),
        .entries = near_ids_new(summary->invocations),
        .given_up = id_table_new(),
        .waiters = ARRAY_OF(InvocationId)};
    if (objects_count(holds->objects) > 0)
        hold_finder_run(holds);
    holds->all = g_renew(StoredHold, holds->all, holds->count);
    shorten_waits(holds);
    return holds;
}

static void holds_free(Holds *holds)
{
    g_free(holds->all);
    g_array_unref(holds->others);
    near_ids_clear(&holds->entries);
    g_hash_table_unref(holds->given_up);
    g_array_unref(holds->waiters);
    g_free(holds);
}

DEFINE_ANALYSIS(Holds, holds, "pairing locks with unlocks")

void holds_mark_waits(Context *context, CallTree *tree)
{
    if (!tree_has_own_locks(tree))
        return;
    const GArray *waiters = context_holds(context)->waiters;
    FOR_EACH(const InvocationId, id, waiters)
        tree_mark_waited(tree, *id);
}

HoldId holds_ended_by(const Holds *holds, InvocationId id)
{
    const HoldId hold = holds_entry_of(holds, id);
    if (hold == NO_ID || holds_get(holds, hold).release == id)
        return hold;
    return holds_get(holds, hold).flags & HOLD_RETAKEN ? id_table_get(holds->given_up, id, 0)
                                                       : NO_ID;
}
