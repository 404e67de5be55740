/* The call tree of everything loaded. Once built, only aliases change it. All that it returns is
 * borrowed until tree_free(). Every string is UTF-8, but may hold control characters. */
#pragma once

#include "graphsh/model/tree_columns.h"
#include "trace/trace.h"

typedef struct CallTree CallTree;

/* The sequence number. A parent's is below its children's, and siblings ascend in time. */
typedef uint32_t InvocationId;
/* These count from 0 across all inputs, so they differ from the ids within any one trace. */
typedef uint32_t TreeFunctionId;
typedef uint32_t TreeSiteId;
typedef uint32_t TreeThreadId;

/* There is one function for each pair of original name and module and, where the name is made from
 * an address or a slot, for each build. */
typedef struct {
    const char *name;   /* "::recv", "Log::write", or its alias */
    const char *module; /* "libc", or "" */
    const char *file;   /* its source file, or "" */
    NameSource source;
    const char *build_id; /* of its module; "" if unknown, or if several builds are loaded */
    uint64_t address;     /* of its start, in the module; 0 if unknown, or if there are several */
    const char *original; /* the same pointer as `name`, unless that is an alias */
    const char *brief;    /* `name`, shortened */
} TreeFunction;

/* Whether it is known by more than its address. */
static inline bool function_has_name(const TreeFunction *function)
{
    return function->name != function->original || function->source == NAMED_BY_SYMBOL ||
           function->source == NAMED_BY_VTABLE;
}

/* A function as called from one place. */
typedef struct {
    TreeFunctionId function;
    uint32_t flags;        /* FrameFlags */
    uint32_t call_line;    /* where its caller made the call, or 0 */
    const char *call_file; /* or "" */
} TreeSite;

typedef struct {
    uint32_t number;        /* as in labels: the 8 of 't8-1224 */
    uint32_t pid;           /* 0 if unknown */
    uint32_t tid;           /* likewise */
    const char *name;       /* or "" */
    const char *program;    /* path of the executable, or "" */
    const Trace *trace;     /* NULL for a thread from a text file */
    ThreadId trace_thread;  /* its id in that trace */
    TreeFunctionId routine; /* with a trace: its start routine as recorded, or NO_ID */
    uint32_t import;        /* without a trace: which file it came from, counting from 1 */
    uint64_t origin_ns;     /* when that trace began, on the clock of tree_call() */
    bool stands_for_all;    /* its input, a profile, does not tell threads apart */
    bool is_virtual;        /* Java's, which the kernel does not know */
} TreeThread;

/* A recorded call, as TraceCall has it. Times count from the start of the earliest trace loaded. */
typedef struct {
    Role role;
    uint32_t flags;          /* CallFlags */
    uint32_t boundary_flags; /* BoundaryFlags */
    FrameId frame;           /* in its thread's trace: the same for calls from the same stack */
    uint64_t start_ns, end_ns;
    uint64_t object, argument, output;
    int64_t result;
    uint32_t messages;
} TreeCall;

/* A moment that the user noted while recording. */
typedef struct {
    const char *text;
    uint64_t time_ns;  /* since its trace began */
    InvocationId next; /* the first invocation seen after it, or their count if none was */
} TreeMark;

/* What the weights of samples measure, in pprof's words. */
typedef struct {
    const char *kind; /* "samples", "cpu", a perf event such as "cycles", "alloc_space"... */
    const char *unit; /* "count", "nanoseconds", "bytes", or whatever else a profile says */
} SampleUnit;

#define SAMPLE_UNIT_COUNT ((SampleUnit){"samples", "count"})
#define SAMPLE_UNIT_CPU ((SampleUnit){"cpu", "nanoseconds"})

typedef struct {
    uint32_t invocations, functions, sites, threads, marks;
    uint64_t stacks; /* in the input: the method calls them traces */
    uint64_t frames; /* in those stacks */
    uint64_t cut_stacks;
} TreeSummary;

void tree_free(CallTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, tree_free)

const TreeSummary *tree_summary(const CallTree *tree);
/* NULL if no sample has any weight. There is only one: inputs that differ in it do not load. */
const SampleUnit *tree_sample_unit(const CallTree *tree);
const TreeFunction *tree_function(const CallTree *tree, TreeFunctionId id);
const TreeThread *tree_thread(const CallTree *tree, TreeThreadId id);
const TreeMark *tree_mark(const CallTree *tree, uint32_t index); /* in time order */

/* The Heddle traces among the inputs, even those without a call. */
uint32_t tree_trace_count(const CallTree *tree);
const Trace *tree_trace(const CallTree *tree, uint32_t index);

/* For the aliases. The name is copied. */
void tree_rename(CallTree *tree, TreeFunctionId id, const char *name);

static inline const TreeSite *tree_site(const CallTree *tree, TreeSiteId id)
{
    return &g_array_index(tree_columns(tree)->site_table, TreeSite, id);
}

/* NO_ID for a root. */
static inline InvocationId tree_parent_of(const CallTree *tree, InvocationId id)
{
    return tree_columns(tree)->parents[id];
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
    return tree_columns(tree)->sites[id] & SITE_ID_MASK;
}

static inline TreeFunctionId tree_function_of(const CallTree *tree, InvocationId id)
{
    return tree_site(tree, tree_site_of(tree, id))->function;
}

static inline TreeThreadId tree_thread_of(const CallTree *tree, InvocationId id)
{
    const TreeColumns *columns = tree_columns(tree);
    const uint32_t high = columns->threads_high ? columns->threads_high[id] : 0;
    return high << THREAD_LOW_BITS | columns->threads_low[id];
}

/* The recorded call that this invocation is, in its thread's trace. NO_ID for one that was only
 * seen on a stack, or came from a text file. */
static inline CallId tree_call_of(const CallTree *tree, InvocationId id)
{
    return tree_columns(tree)->calls[id];
}

/* That call itself. Where there is none, the role is ROLE_OTHER and all else is 0. */
TreeCall tree_call(const CallTree *tree, InvocationId id);

/* Its role, and whether it has CALL_TIMED, at a fraction of the cost. */
static inline Role tree_role_of(const CallTree *tree, InvocationId id)
{
    G_STATIC_ASSERT(ROLE_OTHER == 0 && ROLE_COUNT <= 1 << SITE_ROLE_BITS);
    return (tree_columns(tree)->sites[id] >> SITE_ID_BITS) % (1 << SITE_ROLE_BITS);
}

static inline bool tree_is_timed(const CallTree *tree, InvocationId id)
{
    return (tree_columns(tree)->sites[id] & SITE_TIMED_BIT) != 0;
}

/* Whether it was the innermost frame of a boundary or breakpoint event. */
static inline bool tree_is_boundary(const CallTree *tree, InvocationId id)
{
    return (tree_columns(tree)->sites[id] & SITE_BOUNDARY_BIT) != 0;
}

/* Whether it was the innermost frame of a sample, even of one that weighs nothing. */
static inline bool tree_is_sampled(const CallTree *tree, InvocationId id)
{
    return (tree_columns(tree)->sites[id] & SITE_SAMPLED_BIT) != 0;
}

/* If a recorded sample that ended here was the first evidence of it, when that was, on the clock of
 * tree_call(); else 0. */
uint64_t tree_first_sample_ns(const CallTree *tree, InvocationId id);

/* Either of those. Nothing else has any weight. */
static inline bool tree_ends_stack(const CallTree *tree, InvocationId id)
{
    return tree_is_boundary(tree, id) || tree_is_sampled(tree, id);
}

/* The weight of its samples, in tree_sample_unit(). The sum over a tree fits in 63 bits. */
static inline uint64_t tree_weight_of(const CallTree *tree, InvocationId id)
{
    return tree_columns(tree)->weights ? tree_columns(tree)->weights[id] : 0;
}

/* Appends name'tTHREAD-SEQUENCE. */
void tree_append_label(const CallTree *tree, InvocationId id, GString *text);
/* The same with the short name, which a glob matches too. */
void tree_append_brief_label(const CallTree *tree, InvocationId id, GString *text);
