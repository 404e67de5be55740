#include "collector/daemon/trimmer.h"

#include <malloc.h>

/* Some 12 MB. A stack that is met again after the writer has forgotten it is written again. */
enum { MAX_KEPT_STACKS = 1 << 18 };

static gboolean is_closed(void *executable, G_GNUC_UNUSED void *program, void *modules)
{
    return !module_table_has_path(modules, executable);
}

static bool trim_modules(const Archive *archive)
{
    const Capture *capture = archive->capture;
    ModuleTable *modules = code_modules(capture->code);
    RECORDING_LOCKED(capture->recording);
    if (!module_table_has_surplus(modules) || !code_is_named(capture->code) ||
        !object_namer_is_idle(capture->objects))
        return false;
    watcher_forget_unheld(archive->watcher);
    code_forget_unheld(capture->code);
    g_hash_table_foreach_remove(capture->tasks->programs, is_closed, modules);
    return true;
}

static bool trim_stacks(Archive *archive, Capture *capture)
{
    RECORDING_LOCKED(capture->recording);
    const uint64_t before = archive->departures;
    archive->departures = module_table_departures(code_modules(capture->code));
    /* Verifying compares the ids of stacks. */
    return archive->departures != before && !capture->recording->verification.wanted &&
           trace_writer_forget_stacks(capture->recording->writer, MAX_KEPT_STACKS);
}

void trimmer_run(Archive *archive)
{
    const bool freed_modules = trim_modules(archive);
    if (trim_stacks(archive, archive->capture) || freed_modules)
        malloc_trim(0);
}
