#include "graphsh/model/context.h"

#include "common/parallel.h"
#include "graphsh/model/progress.h"

Context context_new(const CallTree *tree)
{
    return (Context){tree, memo_new(), NULL};
}

void context_clear(Context *context)
{
    memo_free(context->results);
    request_roots_unref(context->request_roots);
}

void context_set_request_roots(Context *context, RequestRoots *roots)
{
    if (roots == context->request_roots)
        return;
    context_clear(context);
    *context = context_new(context->tree);
    context->request_roots = request_roots_ref(roots);
}

const void *context_get(Context *context, const Analysis *analysis)
{
    const void *known = memo_claim(context->results, analysis);
    if (known)
        return known;
    const char *outer = progress_now().stage;
    progress_begin(analysis->stage, 0);
    void *value = analysis->compute(context);
    progress_begin(outer, 0);
    return memo_put(context->results, analysis, value, analysis->free);
}

typedef struct {
    Context *context;
    const Analysis **missing;
} Preparation;

static void prepare_one(void *data, uint32_t index)
{
    const Preparation *preparation = data;
    context_get(preparation->context, preparation->missing[index]);
}

void context_prepare(Context *context, const Analysis *const *analyses, uint32_t count)
{
    g_autofree const Analysis **missing = g_new(const Analysis *, count);
    uint32_t missing_count = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!memo_find(context->results, analyses[i]))
            missing[missing_count++] = analyses[i];
    const char *outer = progress_now().stage;
    parallel_for(missing_count, missing_count, prepare_one, &(Preparation){context, missing});
    progress_begin(outer, 0);
}
