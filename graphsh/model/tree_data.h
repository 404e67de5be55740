/* The types of a call tree, and how it is stored. */
#pragma once

#include "graphsh/model/lock_evidence.h"
#include "graphsh/model/memo.h"

#include <string.h>

/* The sequence number. A parent's is below its children's, and siblings ascend in time. */
typedef uint32_t InvocationId;
typedef struct AddressMap AddressMap; /* graphsh/traffic/ defines it */

/* These count from 0 across all inputs, so they differ from the ids within any one trace. */
typedef uint32_t TreeFunctionId;
typedef uint32_t TreeSiteId;
typedef uint32_t TreeThreadId;

/* There is one function for each pair of original name and module and, where the name is made from
 * an address or inferred, for each build. */
typedef struct {
    const char *name;   /* "::recv", "Log::write", or its alias */
    const char *module; /* "libc", or "" */
    const char *file;   /* its source file, or "" */
    NameSource source;
    const char *build_id; /* of its module; "" if unknown, or if several builds are loaded */
    uint64_t address;     /* of its start, in the module; 0 if unknown, or if there are several */
    const char *original; /* the same pointer as `name`, unless that is an alias */
    const char *brief;    /* `name`, shortened */
    FileSource file_source;
    Hint hint;
} TreeFunction;

/* Whether its name was worked out from stripped code, and so holds for one build only. */
static inline bool function_is_inferred(const TreeFunction *function)
{
    return function->source == NAMED_BY_VTABLE || function->source == NAMED_BY_STRING ||
           function->source == NAMED_BY_TABLE || function->source == NAMED_BY_THREAD;
}

/* Whether it is known by more than its address. */
static inline bool function_has_name(const TreeFunction *function)
{
    return function->name != function->original || function->source == NAMED_BY_SYMBOL ||
           function->source == NAMED_BY_RUNTIME || function_is_inferred(function);
}

/* Whether its name, an address or a slot's number, says nothing of what it does. */
static inline bool function_needs_hint(const TreeFunction *function)
{
    return function->name == function->original &&
           (function->source == NAMED_BY_ADDRESS ||
            (function->source == NAMED_BY_VTABLE && strstr(function->name, "::vfn_")));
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
    WholeCalls whole_calls; /* its trace's; the builder sets this */
} TreeThread;

/* Whether it is a recorded goroutine. */
static inline bool thread_is_goroutine(const TreeThread *thread)
{
    return thread->trace && thread->tid == 0 && g_str_equal(thread->name, GOROUTINE_NAME);
}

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
    uint32_t probed_calls; /* of watched functions */
} TreeSummary;

/* Above its TreeSiteId, an invocation's word in `sites` has the role and these flags. */
enum { SITE_ID_BITS = 23, SITE_ROLE_BITS = 6 };
#define SITE_ID_MASK ((UINT32_C(1) << SITE_ID_BITS) - 1)
#define SITE_TIMED_BIT (UINT32_C(1) << 29)
#define SITE_SAMPLED_BIT (UINT32_C(1) << 30)
#define SITE_BOUNDARY_BIT (UINT32_C(1) << 31)

enum { THREAD_LOW_BITS = 16 };

/* 14 bytes an invocation, without the columns that most input does not need. */
typedef struct {
    uint32_t *parents, *sites, *calls;
    uint16_t *threads_low;
    uint16_t *threads_high; /* NULL while all would be 0 */
    uint64_t *weights;      /* likewise */
    GArray *site_table;     /* of TreeSite */
} TreeColumns;

/* A recorded sample. */
typedef struct {
    InvocationId innermost;
    uint64_t time_ns; /* since its trace began */
} TimedSample;

/* Only graphsh/model writes these fields; other code reads them through tree.h. */
typedef struct {
    TreeColumns columns;
    TreeSummary summary;
    SampleUnit unit; /* set along with `weights` */

    GArray *timed_samples; /* TimedSample: each that has weight */
    GArray *first_samples; /* each that was the first evidence of its invocation, ascending */
    /* By invocation with CALL_BOUNDED: when a stack showed it to be over, since its trace began. */
    GHashTable *earlier_bounds;
    GArray *function_table; /* of TreeFunction */
    GArray *thread_table;   /* of TreeThread */
    GArray *mark_table;     /* of TreeMark */
    GStringChunk *strings;
    GPtrArray *traces;
    struct Scan *scan;             /* or NULL */
    const AddressMap *address_map; /* the user's, or NULL; it outlives the tree */
    LockEvidence *lock_evidence;
    Memo *indexes; /* by TreeIndex */
} CallTree;
