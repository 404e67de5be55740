/* The call tree of everything loaded. Once built, only aliases and tree_mark_waited() change it.
 * All that it returns is borrowed until tree_free(). Every string is UTF-8, but may hold control
 * characters. */
#pragma once

#include "common/arrays.h"
#include "graphsh/model/tree_data.h"

CallTree *tree_new(void);
void tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, tree_free)

/* NULL if no sample has any weight. There is only one: inputs that differ in it do not load. */
const SampleUnit *tree_sample_unit(const CallTree *tree);
const TreeMark *tree_mark(const CallTree *tree, uint32_t index); /* in time order */

/* The Heddle traces among the inputs, even those without a call. */
uint32_t tree_trace_count(const CallTree *tree);
const Trace *tree_trace(const CallTree *tree, uint32_t index);

/* What `heddle scan` wrote, if that is among the inputs; else NULL. Only the loader sets it. */
static inline const struct Scan *tree_scan(const CallTree *tree)
{
    return tree->scan;
}
void tree_take_scan(CallTree *tree, struct Scan *scan);

/* What one pass finds in a finished tree's columns, and which no alias or option changes. It is one
 * allocation, which is built when first asked for, by any thread, and lasts as long as the tree. */
typedef struct {
    void *(*build)(const CallTree *tree);
} TreeIndex;

const void *tree_index(const CallTree *tree, const TreeIndex *index);

/* For the aliases. The name is copied. */
void tree_rename(CallTree *tree, TreeFunctionId id, const char *name);
/* "libzmq::fn_74d30" for a function with an inferred name, for g_free(); else NULL. */
char *tree_address_name(const TreeFunction *function);

/* Whether any trace has a BOUNDARY_OWN_LOCK, and whether a lock was used beneath one's call. */
bool tree_has_own_locks(const CallTree *tree);
bool tree_is_inner_lock(const CallTree *tree, uint64_t address);
/* Gives a call of such a boundary CALL_WAITED. */
void tree_mark_waited(CallTree *tree, InvocationId id);

static inline const TreeSummary *tree_summary(const CallTree *tree)
{
    return &tree->summary;
}

static inline const TreeFunction *tree_function(const CallTree *tree, TreeFunctionId id)
{
    return &g_array_index(tree->function_table, TreeFunction, id);
}

static inline const TreeThread *tree_thread(const CallTree *tree, TreeThreadId id)
{
    return &g_array_index(tree->thread_table, TreeThread, id);
}

static inline const TreeSite *tree_site(const CallTree *tree, TreeSiteId id)
{
    return &g_array_index(tree->columns.site_table, TreeSite, id);
}

/* NO_ID for a root. */
static inline InvocationId tree_parent_of(const CallTree *tree, InvocationId id)
{
    return tree->columns.parents[id];
}

/* The outermost invocation above it, or itself. */
static inline InvocationId tree_root_of(const CallTree *tree, InvocationId id)
{
    while (tree_parent_of(tree, id) != NO_ID)
        id = tree_parent_of(tree, id);
    return id;
}

static inline TreeSiteId tree_site_of(const CallTree *tree, InvocationId id)
{
    return tree->columns.sites[id] & SITE_ID_MASK;
}

static inline TreeFunctionId tree_function_of(const CallTree *tree, InvocationId id)
{
    return tree_site(tree, tree_site_of(tree, id))->function;
}

static inline TreeThreadId tree_thread_of(const CallTree *tree, InvocationId id)
{
    const TreeColumns *columns = &tree->columns;
    const uint32_t high = columns->threads_high ? columns->threads_high[id] : 0;
    return high << THREAD_LOW_BITS | columns->threads_low[id];
}

/* The recorded call that this invocation is, in its thread's trace. NO_ID for one that was only
 * seen on a stack, or came from a text file. */
static inline CallId tree_call_of(const CallTree *tree, InvocationId id)
{
    return tree->columns.calls[id];
}

/* That call itself. Where there is none, the role is ROLE_OTHER and all else is 0. */
TreeCall tree_call(const CallTree *tree, InvocationId id);

/* Its times alone. */
uint64_t tree_end_ns(const CallTree *tree, InvocationId id);

static inline uint64_t tree_start_ns(const CallTree *tree, InvocationId id)
{
    const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, id));
    return tree_call_of(tree, id) == NO_ID
               ? 0
               : thread->origin_ns +
                     whole_calls_start_ns(&thread->whole_calls, tree_call_of(tree, id));
}

/* Its role, and whether it has CALL_TIMED, at a fraction of the cost. */
static inline Role tree_role_of(const CallTree *tree, InvocationId id)
{
    G_STATIC_ASSERT(ROLE_OTHER == 0 && ROLE_COUNT <= 1 << SITE_ROLE_BITS);
    return (tree->columns.sites[id] >> SITE_ID_BITS) % (1 << SITE_ROLE_BITS);
}

static inline bool tree_is_timed(const CallTree *tree, InvocationId id)
{
    return (tree->columns.sites[id] & SITE_TIMED_BIT) != 0;
}

/* Whether it is a call of a watched function that a probe saw, so that its end may be known. */
static inline bool tree_is_probed(const CallTree *tree, InvocationId id)
{
    return tree_role_of(tree, id) == ROLE_FUNCTION && tree_call(tree, id).flags & CALL_PROBED;
}

/* The innermost caller of `later` that had begun by `earlier`, or NO_ID. */
static inline InvocationId tree_common_caller(const CallTree *tree, InvocationId earlier,
                                              InvocationId later)
{
    while (later != NO_ID && later > earlier)
        later = tree_parent_of(tree, later);
    return later;
}

/* Whether it was the innermost frame of a boundary or breakpoint event. */
static inline bool tree_is_boundary(const CallTree *tree, InvocationId id)
{
    return (tree->columns.sites[id] & SITE_BOUNDARY_BIT) != 0;
}

/* Whether it was the innermost frame of a sample, even of one that weighs nothing. */
static inline bool tree_is_sampled(const CallTree *tree, InvocationId id)
{
    return (tree->columns.sites[id] & SITE_SAMPLED_BIT) != 0;
}

/* If a recorded sample that ended here was the first evidence of it, when that was, on the clock of
 * tree_call(); else 0. */
uint64_t tree_first_sample_ns(const CallTree *tree, InvocationId id);

/* Of TimedSample: those of traces that have weight, in no order. */
const GArray *tree_timed_samples(const CallTree *tree);

/* Whether it is a boundary or sampled. Nothing else has any weight. */
static inline bool tree_ends_stack(const CallTree *tree, InvocationId id)
{
    return tree_is_boundary(tree, id) || tree_is_sampled(tree, id);
}

/* The weight of its samples, in tree_sample_unit(). The sum over a tree fits in 63 bits. */
static inline uint64_t tree_weight_of(const CallTree *tree, InvocationId id)
{
    return tree->columns.weights ? tree->columns.weights[id] : 0;
}

/* Appends name'tTHREAD-SEQUENCE. */
void tree_append_label(const CallTree *tree, InvocationId id, GString *text);
/* The same with the short name, which a glob matches too. */
void tree_append_brief_label(const CallTree *tree, InvocationId id, GString *text);
/* Only the 'tTHREAD-SEQUENCE. */
void tree_append_numbers(const CallTree *tree, InvocationId id, GString *text);
