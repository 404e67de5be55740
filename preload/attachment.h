/* What the shim offers to a collector that comes by ptrace. The collector finds it by its symbol,
 * and has one of the program's threads call its functions while all others are stopped. */
#pragma once

#include "preload/boundaries.h"
#include "preload/bpf_filter.h"
#include "preload/layout.h"
#include "preload/probe_orders.h"

#define ATTACHMENT_SYMBOL "heddle_attachment"

typedef struct {
    uint64_t real;
    uint64_t wrapper; /* 0 if calls are to be left as they are bound */
    /* The loader binds later calls to `bias` plus the word here: the real function's symbol. */
    uint64_t symbol_value_at, bias;
} Binding;

typedef enum { ENTRY_FAILED, ENTRY_MADE, ENTRY_TOO_SOON, ENTRY_FORBIDDEN } EntryResult;

typedef struct {
    int32_t socket;  /* the Region's memfd waits here */
    uint32_t result; /* EntryResult */
    /* For the programs that it goes on to launch. */
    char socket_value[sizeof(struct sockaddr_un) + 2 * sizeof "#0123456789abcdef"];
    char shim_path[PAGE_BYTES];
} EntryRequest;

enum { DESCRIBED_AT_ONCE = 512 };

typedef struct {
    uint64_t count;
    uint64_t handles[DESCRIBED_AT_ONCE]; /* each a descriptor's number, to become its handle */
} DescribeRequest;

enum { MAPPED_FILES_AT_ONCE = 256 };

typedef struct {
    uint64_t count;
    struct {
        uint64_t start, bytes;
    } files[MAPPED_FILES_AT_ONCE];
} MappedFilesRequest;

typedef struct {
    ProbeOrder order;
    int32_t file;    /* or -1 */
    uint32_t result; /* ProbeResult */
    MappedProbes *mapped;
} MapRequest;

typedef struct {
    uint32_t version, rows; /* as in a Hello */
    Region *const *region;
    /* Forgets any former collector. No thread may be in the shim but by way of a real call. */
    void (*enter)(EntryRequest *request);
    void (*describe)(DescribeRequest *request);
    /* Takes note of mapped files, which can be truncated and so are never read in place. */
    void (*note_files)(MappedFilesRequest *request);
    /* Maps an order's file, and leaves the patching to the tracer. */
    void (*map_probes)(MapRequest *request);
    _Atomic(BpfFilter *) *filters;
    ProbeState *probes;
    const _Atomic bool *is_changing_probes;
    void (*probe_routine)(void), (*loader_hook)(void);
    const void *loader_lists; /* an r_debug_extended; set by `enter` */
    Binding bindings[ROW_COUNT];
} Attachment;

/* Protected: the shim must reach its own, even in a program that has another copy of it. */
extern Attachment heddle_attachment __attribute__((visibility("protected")));
