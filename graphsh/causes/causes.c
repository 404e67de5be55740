#include "graphsh/causes/causes.h"

#include "graphsh/causes/cause_finders.h"
#include "graphsh/model/ranked_set.h"

typedef struct {
    InvocationId cause;
    uint8_t kind, doubt;
} StoredCause;

struct Causes {
    const CallTree *tree;
    RankedSet effects;
    StoredCause *all; /* by rank among those */
};

static void find_messages(const CallTree *tree, const Channels *channels, GArray *findings)
{
    BitsetWalk calls = bitset_walk(tree_calls_but_instant_locks(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);) {
        if (tree_role_of(tree, id) != ROLE_RECEIVE)
            continue;
        uint32_t count;
        const Delivery *first = channels_deliveries(channels, id, &count);
        if (count > 0)
            findings_add(findings, id, first->write, CAUSE_MESSAGE, first->doubt);
    }
}

/* Of Finding. */
static GArray *find_causes(Context *context)
{
    GArray *findings = ARRAY_OF(Finding);
    wakeups_find(context->tree, context_objects(context), findings);
    find_messages(context->tree, context_channels(context), findings);
    lifetimes_find(context->tree, findings);
    return findings;
}

static void *causes_new(Context *context)
{
    g_autoptr(GArray) findings = find_causes(context);
    Bitset *effects = bitset_new(tree_summary(context->tree)->invocations);
    FOR_EACH(const Finding, finding, findings)
        if (finding->kind != CAUSE_NONE)
            bitset_add(effects, finding->effect);
    Causes *causes = g_new(Causes, 1);
    *causes = (Causes){context->tree, ranked_set_new(effects), NULL};
    causes->all = g_new(StoredCause, causes->effects.count);
    FOR_EACH(const Finding, finding, findings) {
        const uint32_t rank = ranked_set_find(&causes->effects, finding->effect);
        if (finding->kind != CAUSE_NONE)
            causes->all[rank] = (StoredCause){finding->cause, finding->kind, finding->doubt};
        else if (rank != NO_ID)
            causes->all[rank].doubt = finding->doubt;
    }
    return causes;
}

static void causes_free(Causes *causes)
{
    ranked_set_clear(&causes->effects);
    g_free(causes->all);
    g_free(causes);
}

DEFINE_ANALYSIS(Causes, causes, "finding causes")

bool causes_are_recorded(const Causes *causes, InvocationId id)
{
    return tree_thread(causes->tree, tree_thread_of(causes->tree, id))->trace != NULL;
}

const Bitset *causes_effects(const Causes *causes)
{
    return causes->effects.elements;
}

Cause causes_find(const Causes *causes, InvocationId effect)
{
    const uint32_t rank = ranked_set_find(&causes->effects, effect);
    if (rank == NO_ID)
        return (Cause){.cause = NO_ID};
    const StoredCause found = causes->all[rank];
    return (Cause){found.cause, found.kind, found.doubt != DOUBT_NONE, found.doubt};
}

const char *cause_kind_name(CauseKind kind)
{
    static const char *const names[] = {
        [CAUSE_NONE] = "none",   [CAUSE_CREATE] = "create", [CAUSE_EXIT] = "exit",
        [CAUSE_FORK] = "fork",   [CAUSE_SIGNAL] = "signal", [CAUSE_POST] = "post",
        [CAUSE_FUTEX] = "futex", [CAUSE_UNLOCK] = "unlock", [CAUSE_MESSAGE] = "message",
    };
    return names[kind];
}
