/* Reads the context pointers of calls, and finds them again by call. */
#include "common/order.h"
#include "trace/window.h"

enum { CALLS_PER_INDEX_ENTRY = 64 };

bool contexts_load_set(Loader *loader, Bytes *in)
{
    GArray *ids = loader->trace->context_ids;
    ContextSet set = {.coroutine = bytes_below(in, MAX_IDS), .first = ids->len};
    uint32_t id = 0, *last = &loader->trace->summary.last_context_pointer;
    for (; bytes_left(in) > 0; set.count++) {
        const uint32_t step = bytes_below(in, MAX_IDS - id);
        id += step;
        if (in->bad || step == 0 || set.count == MAX_CONTEXT_POINTERS ||
            !loader_append(loader, ids, &id))
            return false;
    }
    /* Ids count up as they are first used, so a table by id is no larger than the file calls for.
     */
    if (in->bad || MAX(id, set.coroutine) > *last + set.count + 1)
        return false;
    *last = MAX(*last, MAX(id, set.coroutine));
    loader->trace->has_coroutines |= set.coroutine != 0;
    return loader_append(loader, loader->trace->context_sets, &set);
}

bool contexts_load_calls(Loader *loader, Bytes *in)
{
    GArray *contexts = loader->trace->contexts;
    /* Numbers wrap at 32 bits in a recording that only a window can open. */
    const CallId first = loader->window ? (CallId)loader->window->start.calls : 0;
    for (CallContext context = {.set = loader->first_set}; bytes_left(in) > 0;) {
        context.call += bytes_u32(in);
        context.set += (uint32_t)unzigzag(bytes_number(in));
        if (in->bad || context.set >= loader->trace->context_sets->len ||
            (contexts->len &&
             context.call - first <= AT(contexts, CallContext, contexts->len - 1)->call - first) ||
            !loader_append(loader, contexts, &context))
            return false;
    }
    return true;
}

void contexts_index(Trace *trace)
{
    const GArray *contexts = trace->contexts;
    uint32_t next = 0;
    for (uint32_t entry = 0;
         contexts->len && entry <= trace->summary.calls / CALLS_PER_INDEX_ENTRY + 1; entry++) {
        while (next < contexts->len &&
               AT(contexts, CallContext, next)->call / CALLS_PER_INDEX_ENTRY < entry)
            next++;
        g_array_append_val(trace->context_index, next);
    }
}

bool trace_has_coroutines(const Trace *trace)
{
    return trace->has_coroutines;
}

TraceContext trace_call_context(const Trace *trace, CallId id)
{
    if (trace->contexts->len == 0)
        return (TraceContext){0};
    const CallContext *contexts = AT(trace->contexts, CallContext, 0);
    const uint32_t *range = AT(trace->context_index, uint32_t, id / CALLS_PER_INDEX_ENTRY);
    const guint found = BISECT(middle, range[0], range[1], contexts[middle].call < id);
    if (found == range[1] || contexts[found].call != id)
        return (TraceContext){0};
    const ContextSet *set = AT(trace->context_sets, ContextSet, contexts[found].set);
    return (TraceContext){set->coroutine, set->count,
                          set->count ? AT(trace->context_ids, uint32_t, set->first) : NULL};
}
