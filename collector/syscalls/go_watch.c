#include "collector/syscalls/go_watch.h"

#include "collector/golang/chosen_functions.h"
#include "common/arrays.h"
#include "common/fail.h"
#include "common/id_table.h"

#include <errno.h>

/* Before Linux 6.10, removing each of a function's uprobes takes a tenth of a second. */
enum { MAX_WATCHED_FUNCTIONS = 32 };

static GArray *choose_functions(Recording *recording, const Module *module, char *const *patterns)
{
    g_autoptr(GPtrArray) unmatched = g_ptr_array_new();
    GArray *starts = chosen_functions_find(module, patterns, unmatched);
    for (guint i = 0; i < unmatched->len; i++)
        recording_note(recording, NOTE_WARNING,
                       "%s matches no Go function of %s; one that is always inlined cannot be "
                       "watched",
                       (const char *)unmatched->pdata[i], module_name(module));
    if (starts->len <= MAX_WATCHED_FUNCTIONS)
        return starts;
    recording_note(recording, NOTE_WARNING,
                   "--at matches %u Go functions of %s, and at most %d can be watched, so none is",
                   starts->len, module_name(module), MAX_WATCHED_FUNCTIONS);
    return g_array_set_size(starts, 0);
}

GoWatch *go_watch_new(KernelWatch *kernel, Tracee *tracee, Location at, char *const *patterns,
                      uint64_t since_ns)
{
    const Module *module = at.module->module;
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) chosen = choose_functions(tracee->recording, module, patterns);
    GoWatch *watch = g_new(GoWatch, 1);
    *watch = (GoWatch){module, at.bias, hooks_find(module, chosen, &error) ?: ARRAY_OF(Hook),
                       .boundaries = id_table_new(), .operations = id_table_new()};
    if (!error && !(watch->uprobes = kernel_watch_add_uprobes(kernel, tracee->pid,
                                                              module_fd(module), watch->hooks)))
        fail(&error, "the kernel refuses uprobes (%s)", g_strerror(errno));
    if (error) {
        if (tracee_is_alive(tracee))
            recording_note(tracee->recording, NOTE_WARNING,
                           "the handlers of %s and the waits of its goroutines are not seen, "
                           "because %s",
                           module_name(module), error->message);
        g_array_set_size(watch->hooks, 0);
    }
    watch->goroutines = goroutines_new(tracee, module, since_ns, watch->hooks->len > 0);
    return watch;
}

void go_watch_free(GoWatch *watch, uint64_t end_ns)
{
    goroutines_free(watch->goroutines, end_ns);
    g_clear_pointer(&watch->uprobes, uprobes_free);
    g_array_unref(watch->hooks);
    g_hash_table_unref(watch->boundaries);
    g_hash_table_unref(watch->operations);
    g_free(watch);
}
