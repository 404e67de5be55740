#include "graphsh/requests/call_owners.h"

typedef struct {
    uint32_t first, end; /* call numbers */
    RequestId owner;
} OwnedRun;

/* For one of the two arrays of calls. */
typedef struct {
    CallOwners *result;
    GArray *runs; /* OwnedRun */
    const ThreadCall *calls;
    Bitset *claimed; /* by index in `calls` */
} Claims;

static uint32_t number_at(const Claims *claims, CallIndex at)
{
    return call_numbers_of(&claims->result->numbers, claims->calls[at].id);
}

/* A thread's numbers ascend, so a stretch of its calls is one run if its ends are near enough. */
static void add_runs(const Claims *claims, CallIndex begin, CallIndex end, RequestId owner)
{
    while (begin < end) {
        const uint32_t first = number_at(claims, begin);
        const CallIndex next =
            GALLOP(at, begin + 1, end, end - 1, number_at(claims, at) - first == at - begin);
        const OwnedRun run = {first, first + next - begin, owner};
        g_array_append_val(claims->runs, run);
        begin = next;
    }
}

/* False if the call has a request already. */
static inline bool claim(const Claims *claims, CallIndex at)
{
    if (bitset_has(claims->claimed, at))
        return false;
    bitset_add(claims->claimed, at);
    return true;
}

/* The other requests of a batch have the same calls, but for a few at either end. */
static void claim_range(const Claims *claims, const CallRange *range, RequestId owner)
{
    const ThreadCall *calls = claims->calls;
    Bitset *shared = claims->result->shared;
    CallIndex begin = range->begin, end = range->end;
    while (begin < end && claim(claims, begin))
        begin++;
    while (begin < end && claim(claims, end - 1))
        end--;
    add_runs(claims, range->begin, begin, owner);
    add_runs(claims, end, range->end, owner);
    for (; begin < end && !bitset_has(shared, calls[begin].id); begin++)
        bitset_add(shared, calls[begin].id);
    for (; begin < end && !bitset_has(shared, calls[end - 1].id); end--)
        bitset_add(shared, calls[end - 1].id);
}

static void claim_all(Claims claims, uint32_t calls, uint32_t requests, const RequestLists *ranges)
{
    g_autoptr(Bitset) claimed = claims.claimed = bitset_new(calls);
    for (RequestId id = 0; id < requests; id++)
        REQUEST_FOR_EACH(CallRange, range, *ranges, id)
    claim_range(&claims, range, id);
}

CallOwners call_owners_find(const ThreadCalls *calls, uint32_t requests, const RequestLists *ranges,
                            const RequestLists *passed)
{
    CallOwners result = {.numbers = call_numbers_new(calls->tree),
                         .shared = bitset_new(tree_summary(calls->tree)->invocations)};
    g_autoptr(GArray) runs = ARRAY_OF(OwnedRun);
    claim_all((Claims){&result, runs, calls->all, NULL}, calls->first[calls->threads], requests,
              ranges);
    claim_all((Claims){&result, runs, calls->passed, NULL}, calls->first_passed[calls->threads],
              requests, passed);
    Bitset *starts = bitset_new(result.numbers.count + 1);
    FOR_EACH(const OwnedRun, run, runs) {
        bitset_add(starts, run->first);
        bitset_add(starts, run->end);
    }
    result.starts = ranked_set_new(starts);
    result.owners = no_ids_new(result.starts.count + 1);
    FOR_EACH(const OwnedRun, run, runs)
        result.owners[ranked_set_count_through(&result.starts, run->first)] = run->owner;
    return result;
}

void call_owners_clear(CallOwners *owners)
{
    call_numbers_clear(&owners->numbers);
    ranked_set_clear(&owners->starts);
    g_free(owners->owners);
    g_free(owners->shared);
}
