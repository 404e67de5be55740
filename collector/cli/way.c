#include "collector/cli/way.h"

#include "collector/capture/libc_symbols.h"
#include "collector/cli/options.h"
#include "collector/golang/chosen_functions.h"
#include "common/files.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

static const char *judge_static(const Module *module, const RecordOptions *options)
{
    LibcSymbols *libc = libc_symbols_find(module);
    const bool is_stripped = g_hash_table_size(libc->rows) == 0;
    const bool is_running_on_musl = libc->has_musl && options_have_target(options);
    libc_symbols_free(libc);
    if (is_stripped)
        return "it is statically linked and stripped";
    /* Breakpoints are far slower, but they see every lock and allocation. */
    const bool wants_locks =
        options->groups & GROUP_LOCK && !options->is_for_latency && !is_running_on_musl;
    return wants_locks || options->groups & GROUP_MEMORY ? NULL : "it is statically linked";
}

static bool chooses_go_functions(const Module *module, const RecordOptions *options)
{
    g_autoptr(GArray) chosen = chosen_functions_find(module, options->at, NULL);
    return chosen->len > 0;
}

const char *way_outside_because(const char *path, Verdict verdict, const RecordOptions *options)
{
    if (options->from_outside)
        return "--syscalls was given";
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(Module) module = fd >= 0 ? module_open(fd, path, NULL) : NULL;
    if (verdict != VERDICT_ENTERS && verdict != VERDICT_STATIC && verdict != VERDICT_FOREIGN)
        return NULL;
    /* Only the other ways see functions that are not Go's. */
    const bool watches_functions = options->at || options->at_types;
    if (module && module_go_table(module) &&
        (!watches_functions || verdict != VERDICT_ENTERS || chooses_go_functions(module, options)))
        return WAY_BECAUSE_OF_GO;
    if (verdict == VERDICT_FOREIGN && (module || !file_begins_with(path, ELFMAG)))
        return "it runs on musl, or on a glibc that the shim does not fit";
    return module && !watches_functions && verdict == VERDICT_STATIC ? judge_static(module, options)
                                                                     : NULL;
}
