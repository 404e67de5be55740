/* The modules that traced processes have mapped. They outlast a trace, and their ids do not. */
#pragma once

#include "collector/runtimes/runtime.h"
#include "trace/writer.h"

typedef struct ModuleTable ModuleTable;

typedef struct {
    Module *module;
    ModuleId id;         /* in the present trace; NO_ID if that has had no use for it */
    GHashTable *entries; /* by pc */
    GPtrArray *process;  /* Module: all those of the process that was last seen to have it */
    GArray *start_code;  /* Extent: libc's start-up code in a static program; may be NULL */
    const char *identity;
    uint32_t holds;
    Runtime runtime;
    bool is_replaced; /* a stack has had Python frames in place of its own */
} KnownModule;

ModuleTable *module_table_new(TraceWriter *writer, const DebugSearch *search);
void module_table_free(ModuleTable *table);

/* Takes over `fd`. A file is one module for each name; NULL if it is no ELF file. `root` is as
 * for module_set_root(). */
KnownModule *module_table_open(ModuleTable *table, int fd, const char *path, const char *name,
                               const char *root);
KnownModule *module_table_vdso(ModuleTable *table, size_t bytes);

/* Adds the module to the trace, unless it is there. */
ModuleId module_table_id(ModuleTable *table, const Module *module);

/* The writer has begun another trace. */
void module_table_restart(ModuleTable *table);

bool module_table_has_path(const ModuleTable *table, const char *path);

/* Keeps every module that a process and its forks have had, even after it is unloaded: what the
 * shim has learned of it is shared among them. Counted by reference. */
typedef struct ModuleHold ModuleHold;

ModuleHold *module_hold_new(ModuleTable *table);
ModuleHold *module_hold_ref(ModuleHold *hold);
void module_hold_unref(ModuleHold *hold);
void module_hold_add(ModuleHold *hold, KnownModule *known);

/* How many holds have ended so far. */
uint64_t module_table_departures(const ModuleTable *table);

/* Whether the modules that nothing holds are so many, or have waited so long for another process,
 * that they should be closed. */
bool module_table_has_surplus(ModuleTable *table);

/* Closes them, after calling `forget` with each KnownModule. No other thread may be using any. */
void module_table_close_unheld(ModuleTable *table, GFunc forget, void *context);
