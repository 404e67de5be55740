#include "graphsh/model/context.h"

#include "graphsh/model/progress.h"

typedef struct {
    const Analysis *analysis;
    void *value;
} AnalysisResult;

Context context_new(const CallTree *tree)
{
    return (Context){tree, ARRAY_OF(AnalysisResult), NULL};
}

void context_clear(Context *context)
{
    /* The newest result is freed first, since it may refer to those that it was computed from. */
    for (guint i = context->results->len; i-- > 0;) {
        const AnalysisResult *result = &g_array_index(context->results, AnalysisResult, i);
        result->analysis->free(result->value);
    }
    g_array_unref(context->results);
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
    for (guint i = 0; i < context->results->len; i++)
        if (g_array_index(context->results, AnalysisResult, i).analysis == analysis)
            return g_array_index(context->results, AnalysisResult, i).value;
    const char *outer = progress_now().stage;
    progress_begin(analysis->stage, 0);
    const AnalysisResult result = {analysis, analysis->compute(context)};
    progress_begin(outer, 0);
    g_array_append_val(context->results, result);
    return result.value;
}
