/* A tree, with the results of the analyses that have been run on it. Each analysis runs when it is
 * first asked for, and its result lasts as long as the context. Only one thread may use a context.
 */
#pragma once

#include "graphsh/model/request_roots.h"
#include "graphsh/model/tree.h"

typedef struct {
    const CallTree *tree; /* outlives the context */
    GArray *results;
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

const void *context_get(Context *context, const Analysis *analysis);

/* Defines the accessor context_NAME() from NAME_new() and NAME_free(). */
#define DEFINE_ANALYSIS(Type, name, stage)                                                 \
    const Type *context_##name(Context *context)                                           \
    {                                                                                      \
        static const Analysis analysis = {stage, name##_new, (GDestroyNotify)name##_free}; \
        return context_get(context, &analysis);                                            \
    }
