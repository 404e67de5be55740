/* The functions that have probes, by the numbers that their stubs pass to the shim. Numbers outlast
 * a trace, which is given a function when that is first called. Hold the recording's lock. */
#pragma once

#include "collector/capture/lock_function.h"
#include "collector/capture/module_table.h"
#include "collector/capture/recording.h"
#include "preload/probe_kinds.h"

typedef struct ProbeTable ProbeTable;

typedef struct {
    const Module *module;
    uint64_t address; /* of its start, in the module */
    const char *name; /* as in a TraceFunction, like the next two */
    NameSource source;
    const char *file;
    ProbeKind kind;
    const LockFunction *lock; /* for a lock function, else NULL. It must outlast the table. */
    GPtrArray *lock_names;    /* by number, or NULL. The table takes it over. */
} ProbedFunction;

ProbeTable *probe_table_new(Recording *recording, ModuleTable *modules);
void probe_table_free(ProbeTable *table);

/* The writer has begun another trace. */
void probe_table_restart(ProbeTable *table);

/* The module is about to be closed. Its numbers are used again. */
void probe_table_forget(ProbeTable *table, const Module *module);

/* What this collector's stubs pass to the shim. It is never 0. */
uint64_t probe_table_tag(const ProbeTable *table);

/* Returns the probe's word, which is the same for the same module, address and kind. It is 0 if
 * there are MAX_PROBES already. Strings are copied. */
uint32_t probe_table_add(ProbeTable *table, const ProbedFunction *function);

/* A probe as the present trace has it. */
typedef struct {
    uint16_t boundary;
    uint8_t kind; /* ProbeKind */
    /* Once a trace has no boundary left to give, the others share one, and each has this site at
     * the end of its stack. Else NO_ID. */
    SiteId site;
    const LockFunction *lock;
    uint16_t shared_boundary; /* for calls that take it for reading, by their second argument */
} TracedProbe;

/* NULL if no probe has that number. Borrowed until the next probe_table_add(). */
const TracedProbe *probe_table_get(ProbeTable *table, uint32_t number);

/* What a boundary of the present trace does, be it a probe's or a wrapper's. It is ROLE_OTHER for a
 * lock function whose calls give no reason to look for their lock's name. */
Role probe_table_naming_role(const ProbeTable *table, BoundaryId boundary);
