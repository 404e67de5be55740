/* How probes get into a process. Whoever will put them in, the shim or the helper of an attach,
 * sends the collector a ProbeQuestion. It then gets ProbeOrders, and answers each with a
 * ProbeResult, until PROBE_ORDER_END. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The shim calls this function once it has dealt with a change of the loader's lists. */
#define MODULES_SETTLED_SYMBOL "heddle_modules_settled"

/* What the collector wants to be asked about: the bits of Region.probe_questions. */
enum { ASK_ABOUT_MODULES = 1 << 0, ASK_BEFORE_STATIC_LAUNCH = 1 << 1 };

typedef enum {
    QUESTION_AT_START, /* none of the program's code has run */
    QUESTION_AT_LOAD,  /* none of the new modules' code has run */
    QUESTION_AT_ATTACH,
    QUESTION_AT_STATIC_LAUNCH,
    QUESTION_AT_VFORKED_STATIC_LAUNCH,
} QuestionReason;

enum { MAX_LINK_NAMESPACES = 16, MAX_LISTED_MODULES = 4000 };

/* A module is listed as its bias, with its namespace and this bit in the low bits. */
enum { LISTED_AS_NEW = MAX_LINK_NAMESPACES, LISTED_BITS = 2 * LISTED_AS_NEW - 1 };

#define PROBE_QUESTION_MAGIC UINT64_C(0x7365626f7270)

typedef struct {
    uint64_t magic, key;
    uint32_t reason;        /* QuestionReason */
    uint32_t known_filters; /* the seccomp filters that the shim runs its calls past */
    uint64_t routine;
    uint64_t loader_hook; /* what the loader is to call, or 0 if that is not to be arranged now */
    uint64_t count;
    uint64_t modules[];
} ProbeQuestion;

enum { MAX_QUESTION_BYTES = sizeof(ProbeQuestion) + MAX_LISTED_MODULES * sizeof(uint64_t) };

static inline size_t probe_question_bytes(const ProbeQuestion *question)
{
    return sizeof *question + question->count * sizeof *question->modules;
}

enum { MAX_PATCH_BYTES = 32 };

/* It lies within one page, so it is written whole or not at all. */
typedef struct {
    uint64_t address;
    uint8_t size;
    bool goes_first; /* another patch leads into it: write these first, and remove them last */
    uint8_t original[MAX_PATCH_BYTES], patched[MAX_PATCH_BYTES];
} ProbePatch;

/* Where a thread that stands within a patch's bytes must go on. */
typedef struct {
    uint64_t from, to;
} ProbeMove;

typedef enum {
    PROBE_ORDER_END,
    /* With a file: the object of stubs, and then the patches and the moves, each by address. */
    PROBE_ORDER_PATCH,
    PROBE_ORDER_PATCH_AGAIN,  /* the process has mapped this very file already */
    PROBE_ORDER_ALLOW_TRACER, /* for Yama */
} ProbeOrderKind;

enum { MAX_CODE_MAPPINGS = 8, LOADER_HOOK_PATCHES = 2 };

typedef struct {
    uint32_t kind; /* ProbeOrderKind */
    int32_t tracer;
    uint64_t bias; /* of the module that is patched */
    /* Of the object, in whole pages. Both are 0 for the loader's hook, which needs none. An object
     * that lies there already has the same instructions, and is replaced. */
    uint64_t address, object_bytes;
    uint64_t patch_count, move_count;
    struct {
        uint64_t start, end;
    } mappings[MAX_CODE_MAPPINGS]; /* those that hold the patches; the unused are empty */
} ProbeOrder;

typedef enum {
    PROBES_FAILED,
    PROBES_DONE,
    PROBES_ADDRESS_TAKEN,
    PROBES_FORBIDDEN,
    PROBES_CODE_DIFFERS,
    PROBES_CODE_IN_USE,
    PROBE_RESULT_COUNT
} ProbeResult;

/* The shim's record of an order, from which another process can take the patches out. */
typedef struct MappedProbes {
    struct MappedProbes *next;
    ProbeOrder order;
    const ProbePatch *patches;
    bool may_be_patched;
} MappedProbes;

/* The shim changes it only under the loader's lock, or for a tracer that has stopped all threads.
 */
typedef struct {
    MappedProbes *_Atomic first;
    uint32_t module_counts[MAX_LINK_NAMESPACES]; /* as last seen; the loader appends to its lists */
} ProbeState;
