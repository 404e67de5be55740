#include "graphsh/causes/causes.h"

#include "graphsh/causes/cause_finders.h"

static void see_read(Causes *causes, const Channels *channels, InvocationId id)
{
    uint32_t count;
    const Delivery *first = channels_deliveries(channels, id, &count);
    if (count > 0)
        causes_set(causes, id, first->write, CAUSE_MESSAGE, first->doubt);
}

static void *causes_new(Context *context)
{
    const CallTree *tree = context->tree;
    const Objects *objects = context_objects(context);
    const Channels *channels = context_channels(context);
    const uint32_t count = tree_summary(tree)->invocations;
    Causes *causes = g_new(Causes, 1);
    *causes = (Causes){.tree = tree,
                       .causes = g_new(InvocationId, count),
                       .kinds = g_new0(uint8_t, count),
                       .doubts = g_new(uint8_t, count)};
    Lifetimes *lifetimes = lifetimes_new(tree, causes);
    Wakeups *wakeups = wakeups_new(tree, objects, causes);
    for (InvocationId id = 0; id < count; id++) {
        if (tree_call_of(tree, id) == NO_ID)
            continue;
        const TreeCall call = tree_call(tree, id);
        lifetimes_see(lifetimes, id, &call);
        wakeups_see(wakeups, id, &call);
        if (call.role == ROLE_RECEIVE)
            see_read(causes, channels, id);
    }
    wakeups_finish(wakeups);
    lifetimes_finish(lifetimes);
    return causes;
}

static void causes_free(Causes *causes)
{
    g_free(causes->causes);
    g_free(causes->kinds);
    g_free(causes->doubts);
    g_free(causes);
}

DEFINE_ANALYSIS(Causes, causes, "finding causes")

bool causes_are_recorded(const Causes *causes, InvocationId id)
{
    return tree_thread(causes->tree, tree_thread_of(causes->tree, id))->trace != NULL;
}

Cause causes_find(const Causes *causes, InvocationId effect)
{
    if (causes->kinds[effect] == CAUSE_NONE)
        return (Cause){.cause = NO_ID};
    return (Cause){.cause = causes->causes[effect],
                   .kind = causes->kinds[effect],
                   .inferred = causes->doubts[effect] != DOUBT_NONE,
                   .doubt = causes->doubts[effect]};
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
