/* What `heddle scan` found in a program and its libraries: a call graph, as plain arrays. In one
 * that was read from a file every id is valid, and every string is UTF-8. */
#pragma once

#include "common/arrays.h"
#include "trace/vocabulary.h"

typedef uint32_t ScanFunctionId;
typedef uint32_t ScanCallId;

typedef struct {
    const char *path, *name, *build_id; /* as in a trace */
    bool is_system;                     /* libc or the loader */
} ScanModule;

typedef struct {
    const char *name; /* "::pthread_mutex_lock" */
    Role role;
    uint32_t groups; /* Group bits */
} ScanBoundary;

typedef enum {
    SCAN_HAS_SYMBOL = 1 << 0,
    SCAN_ADDRESS_TAKEN = 1 << 1, /* so a call through a pointer may lead to it */
    SCAN_MISSING = 1 << 2,       /* a symbol that no module defines; it has no code or address */
    SCAN_CALLS_BACK = 1 << 3,    /* a function of libc that runs the program's, as qsort does */
    SCAN_SYSTEM = 1 << 4,        /* it is libc's or the loader's, or a boundary linked statically */
    SCAN_ONLY_COMPUTES = 1 << 5, /* a function of libc that is known to call no boundary */
    SCAN_ADDRESS_ESCAPES = 1 << 6, /* it is taken other than to start a thread or the program */
} ScanFunctionFlags;

typedef struct {
    uint64_t address;
    const char *name;
    uint32_t module;
    uint32_t flags;    /* ScanFunctionFlags */
    uint32_t boundary; /* or NO_ID */
    ScanCallId first_call;
    uint32_t call_count;
    uint32_t summary_size;
    const uint8_t *summary; /* of its loops */
} ScanFunction;

/* The values are in the file. */
typedef enum {
    SCAN_CALL_DIRECT,  /* to its one target, perhaps through the PLT or the GOT */
    SCAN_CALL_CHOSEN,  /* to one of its targets, which the loader chooses: an IFUNC or a version */
    SCAN_CALL_VIRTUAL, /* to one of its targets, if the object's class has type information */
    SCAN_CALL_POINTER, /* unresolved: through a pointer. Its targets are only those known. */
    SCAN_CALL_UNKNOWN, /* unresolved: a jump that could not be followed, or undecodable code */
    SCAN_CALL_KINDS,
} ScanCallKind;

/* A call instruction, or a jump out of the function. */
typedef struct {
    uint64_t address;
    const char *object; /* the variable that a boundary is given as its first argument, or "" */
    ScanFunctionId caller;
    uint32_t targets;      /* an index of Scan.target_sets */
    uint32_t boundary;     /* or NO_ID */
    ScanFunctionId passed; /* the start routine or the callback that libc is given, or NO_ID */
    uint8_t size;          /* of the instruction */
    uint8_t kind;          /* ScanCallKind */
    bool is_tail;
} ScanCall;

typedef struct {
    uint32_t first, count; /* in Scan.targets */
} ScanTargetSet;

typedef struct Scan {
    GArray *modules;     /* ScanModule; the first is the program */
    GArray *boundaries;  /* ScanBoundary */
    GArray *functions;   /* ScanFunction, by module and address */
    GArray *calls;       /* ScanCall, by caller and address */
    GArray *target_sets; /* ScanTargetSet, which calls share */
    GArray *targets;     /* ScanFunctionId */
    GPtrArray *notes;    /* sentences on what the scan lacks */
    ScanFunctionId main; /* or NO_ID */
    GStringChunk *strings;
} Scan;

Scan *scan_new(void);
void scan_free(Scan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)

static inline const ScanModule *scan_module(const Scan *scan, uint32_t index)
{
    return &g_array_index(scan->modules, ScanModule, index);
}

static inline const ScanBoundary *scan_boundary(const Scan *scan, uint32_t index)
{
    return &g_array_index(scan->boundaries, ScanBoundary, index);
}

static inline const ScanFunction *scan_function(const Scan *scan, ScanFunctionId id)
{
    return &g_array_index(scan->functions, ScanFunction, id);
}

static inline const ScanCall *scan_call(const Scan *scan, ScanCallId id)
{
    return &g_array_index(scan->calls, ScanCall, id);
}

/* ROLE_OTHER unless it calls a boundary. */
static inline Role scan_call_role(const Scan *scan, const ScanCall *call)
{
    return call->boundary == NO_ID ? ROLE_OTHER : scan_boundary(scan, call->boundary)->role;
}

static inline bool scan_call_is_unresolved(const ScanCall *call)
{
    return call->kind == SCAN_CALL_POINTER || call->kind == SCAN_CALL_UNKNOWN;
}

typedef struct {
    const ScanFunctionId *ids;
    uint32_t count;
} ScanTargets;

static inline ScanTargets scan_targets(const Scan *scan, const ScanCall *call)
{
    const ScanTargetSet *set = &g_array_index(scan->target_sets, ScanTargetSet, call->targets);
    return (ScanTargets){
        set->count ? &g_array_index(scan->targets, ScanFunctionId, set->first) : NULL, set->count};
}

/* The function that starts there, or NO_ID. */
ScanFunctionId scan_find_function(const Scan *scan, uint32_t module, uint64_t address);

/* The call of `caller` whose instruction has a byte at `address`, or NO_ID. */
ScanCallId scan_find_call(const Scan *scan, ScanFunctionId caller, uint64_t address);
