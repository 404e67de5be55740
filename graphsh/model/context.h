/* A tree, with the results of the analyses that have been run on it. Each analysis runs when it is
 * first asked for, and its result lasts as long as the context.
 *
 * Analyses may run at once, so one only reads the tree and other results, and has no static state.
 */
#pragma once

#include "graphsh/model/request_roots.h"
#include "graphsh/model/tree.h"

typedef struct {
    const CallTree *tree; /* outlives the context */
    Memo *results;
    RequestRoots *request_roots; /* NULL while requests are messages */
} Context;

Context context_new(const CallTree *tree);
void context_clear(Context *context);

/* Takes a reference of its own. If they are other roots than before, all results are dropped. */
void context_set_request_roots(Context *context, RequestRoots *roots);

static inline const Bitset *context_request_roots(const Context *context)
{
    return context->request_roots ? context->request_roots->invocations : NULL;
}

typedef struct {
    const char *stage; /* for the progress line */
    void *(*compute)(Context *context);
    GDestroyNotify free;
} Analysis;

/* Waits if another thread is running the analysis. */
const void *context_get(Context *context, const Analysis *analysis);

/* Runs analyses side by side, as far as there are processors. Name the longest first. No thread is
 * left running afterwards. */
#define CONTEXT_PREPARE(context, ...)                           \
    context_prepare(context, (const Analysis *[]){__VA_ARGS__}, \
                    G_N_ELEMENTS(((const Analysis *[]){__VA_ARGS__})))
void context_prepare(Context *context, const Analysis *const *analyses, uint32_t count);

/* Defines NAME_analysis and the accessor context_NAME(), from NAME_new() and NAME_free(). */
#define DEFINE_ANALYSIS(Type, name, stage)                                             \
    const Analysis name##_analysis = {stage, name##_new, (GDestroyNotify)name##_free}; \
    const Type *context_##name(Context *context)                                       \
    {                                                                                  \
        return context_get(context, &name##_analysis);                                 \
    }
