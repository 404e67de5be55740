/* Keeps each build's debug files, so that the threads that name code and locks read them once
 * between them. Any thread may call it. */
#pragma once

#include "collector/symbols/names.h"
#include "collector/symbols/variables.h"

typedef struct DebugStore DebugStore;

DebugStore *debug_store_new(void);
void debug_store_free(DebugStore *store);

/* A NamesOpener. Close the result before the store. */
Names *debug_store_open_names(const Module *module, void *store);

/* Closes the files that were opened for this module. Nothing of theirs may be in use. */
void debug_store_forget(DebugStore *store, const Module *module);

/* Borrowed until debug_store_forget() or debug_store_free(). */
Variables *debug_store_variables(DebugStore *store, const Module *module);
