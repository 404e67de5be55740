/* Finds the files that describe a module. None is used unless it is proved to be of the same build,
 * by its build id or, if the module has none, by the checksum in .gnu_debuglink. */
#pragma once

#include "collector/symbols/module.h"
#include "collector/symbols/symbol_table.h"

#include <elfutils/libdw.h>

typedef struct DebugFiles DebugFiles;

/* Never fails. `module` must stay open until debug_files_close(). */
DebugFiles *debug_files_open(const Module *module);
void debug_files_close(DebugFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebugFiles, debug_files_close)

/* Neither libelf nor libdw lets two threads use one handle. Threads that share the files hold this
 * around the calls below, and around each use of what those return. */
GMutex *debug_files_lock(DebugFiles *files);
#define DEBUG_FILES_LOCKED(files) \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) files_locker = g_mutex_locker_new(debug_files_lock(files))

/* Those of the module's own file, its debug file and its MiniDebugInfo. */
void debug_files_add_symbols(DebugFiles *files, SymbolTable *table);

/* The module's own file or its debug file, whichever is fuller, or NULL. Borrowed. */
Elf *debug_files_elf(DebugFiles *files);

/* NULL if there is none, or the file that dwz split off it is missing. The first call is slow, as
 * it reads and unpacks all of it. Borrowed. */
Dwarf *debug_files_dwarf(DebugFiles *files);

/* The reasons why files were refused, as strings; none if one was accepted. Borrowed. */
const GPtrArray *debug_files_refusals(DebugFiles *files);

/* A descriptor for the file of a module that was recorded earlier, or -1. It may be that of the
 * debug file, which has no code. Adds to `refusals`. */
int debug_files_find_module(const DebugSearch *search, const char *path, const char *build_id,
                            GPtrArray *refusals);
