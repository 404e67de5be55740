#include "collector/daemon/trimmer.h"

#include "collector/capture/object_namer.h"

#include <malloc.h>

/* Some 12 MB. A stack that is met again after the writer has forgotten it is written again. */
enum { MAX_KEPT_STACKS = 1 << 18 };

static gboolean is_closed(void *executable, G_GNUC_UNUSED void *program, void *modules)
{
    return !module_table_has_path(modules, executable);
}

static bool trim_modules(const Archive *archive)
{
    Recording *recording = archive->recording;
    ModuleTable *modules = code_modules(recording->code);
    RECORDING_LOCKED(recording);
    if (!module_table_has_surplus(modules) || !code_is_named(recording->code) ||
        !object_namer_is_idle(recording->objects))
        return false;
    if (archive->breakpoints)
        breakpoints_forget_unheld(archive->breakpoints);
    code_forget_unheld(recording->code);
    g_hash_table_foreach_remove(recording->programs, is_closed, modules);
    return true;
}

static bool trim_stacks(Trimmer *trimmer, Recording *recording)
{
    RECORDING_LOCKED(recording);
    const uint64_t before = trimmer->departures;
    trimmer->departures = module_table_departures(code_modules(recording->code));
    /* Verifying compares the ids of stacks. */
    return trimmer->departures != before && !recording->verification.wanted &&
           trace_writer_forget_stacks(recording->writer, MAX_KEPT_STACKS);
}

void trimmer_run(Trimmer *trimmer, const Archive *archive)
{
    const bool freed_modules = trim_modules(archive);
    if (trim_stacks(trimmer, archive->recording) || freed_modules)
        malloc_trim(0);
}
