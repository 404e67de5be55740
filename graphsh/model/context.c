#include "graphsh/model/context.h"

#include "common/parallel.h"
#include "graphsh/model/progress.h"

typedef struct AnalysisResult {
    const Analysis *analysis;
    void *value;
    struct AnalysisResult *earlier;
} AnalysisResult;

struct AnalysisResults {
    AnalysisResult *_Atomic latest; /* the list only grows, so it is read without the lock */
    GMutex lock;
    GCond finished;
    GPtrArray *begun; /* Analysis */
};

Context context_new(const CallTree *tree)
{
    AnalysisResults *results = g_new0(AnalysisResults, 1);
    g_mutex_init(&results->lock);
    g_cond_init(&results->finished);
    results->begun = g_ptr_array_new();
    return (Context){tree, results, NULL};
}

void context_clear(Context *context)
{
    AnalysisResults *results = context->results;
    /* The newest result is freed first, since it may refer to those that it was computed from. */
    for (AnalysisResult *result = results->latest, *earlier; result; result = earlier) {
        earlier = result->earlier;
        result->analysis->free(result->value);
        g_free(result);
    }
    g_mutex_clear(&results->lock);
    g_cond_clear(&results->finished);
    g_ptr_array_unref(results->begun);
    g_free(results);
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

static const AnalysisResult *find_result(const AnalysisResults *results, const Analysis *analysis)
{
    const AnalysisResult *result = results->latest;
    while (result && result->analysis != analysis)
        result = result->earlier;
    return result;
}

/* Returns true if the caller is the one to run the analysis, and else once it has been run. */
static bool claim_or_await(AnalysisResults *results, const Analysis *analysis)
{
    g_mutex_lock(&results->lock);
    const bool is_first = !g_ptr_array_find(results->begun, analysis, NULL);
    if (is_first)
        g_ptr_array_add(results->begun, (void *)analysis);
    while (!is_first && !find_result(results, analysis))
        g_cond_wait(&results->finished, &results->lock);
    g_mutex_unlock(&results->lock);
    return is_first;
}

static void run_analysis(Context *context, const Analysis *analysis)
{
    AnalysisResults *results = context->results;
    const char *outer = progress_now().stage;
    progress_begin(analysis->stage, 0);
    AnalysisResult result = {analysis, analysis->compute(context), NULL};
    progress_begin(outer, 0);
    g_mutex_lock(&results->lock);
    result.earlier = results->latest;
    results->latest = g_memdup2(&result, sizeof result);
    g_cond_broadcast(&results->finished);
    g_mutex_unlock(&results->lock);
}

const void *context_get(Context *context, const Analysis *analysis)
{
    const AnalysisResult *known = find_result(context->results, analysis);
    if (known)
        return known->value;
    if (claim_or_await(context->results, analysis))
        run_analysis(context, analysis);
    return find_result(context->results, analysis)->value;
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
        if (!find_result(context->results, analyses[i]))
            missing[missing_count++] = analyses[i];
    const char *outer = progress_now().stage;
    parallel_for(missing_count, missing_count, prepare_one, &(Preparation){context, missing});
    progress_begin(outer, 0);
}
