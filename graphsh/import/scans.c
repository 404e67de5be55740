#include "graphsh/import/scans.h"

#include "common/fail.h"
#include "trace/scan_file.h"

Scan *scans_read(Stream *stream, GError **error)
{
    if (!stream_read_all(stream, MAX_UNPACKED_BYTES, error))
        return NULL;
    const Span bytes = stream_held(stream);
    return scan_file_read(bytes.start, bytes.length, error);
}

static bool is_same_build(const ScanModule *scanned, const TraceModule *traced)
{
    return g_str_equal(scanned->build_id, traced->build_id) &&
           (*traced->build_id || (*traced->path && g_str_equal(scanned->path, traced->path)));
}

uint32_t scans_find_module(const Scan *scan, const TraceModule *module)
{
    for (uint32_t i = 0; i < scan->modules->len; i++)
        if (is_same_build(scan_module(scan, i), module))
            return i;
    return NO_ID;
}

typedef enum { NOT_TRACED, OTHER_BUILD, SAME_BUILD } Presence;

static Presence find_in_traces(const ScanModule *scanned, const CallTree *tree)
{
    Presence presence = NOT_TRACED;
    for (uint32_t i = 0; i < tree_trace_count(tree); i++) {
        const Trace *trace = tree_trace(tree, i);
        for (ModuleId id = 0; id < trace_summary(trace)->modules; id++) {
            const TraceModule *traced = trace_module(trace, id);
            if (is_same_build(scanned, traced))
                return SAME_BUILD;
            if (*traced->build_id && g_str_equal(traced->name, scanned->name))
                presence = OTHER_BUILD;
        }
    }
    return presence;
}

bool scans_check_builds(const Scan *scan, const CallTree *tree, GPtrArray *warnings, GError **error)
{
    for (guint i = 0; i < scan->notes->len; i++)
        g_ptr_array_add(warnings, g_strconcat("in the scan, ", scan->notes->pdata[i], NULL));
    for (uint32_t i = 0; i < scan->modules->len && tree_trace_count(tree) > 0; i++) {
        const char *name = scan_module(scan, i)->name;
        const Presence presence = find_in_traces(scan_module(scan, i), tree);
        if (presence == OTHER_BUILD && i == 0)
            return fail(error,
                        "the scan is of another build of %s than the trace; scan the one "
                        "that was recorded",
                        name);
        if (presence == OTHER_BUILD)
            g_ptr_array_add(warnings, g_strdup_printf("the scan is of another build of %s than the "
                                                      "trace, so nothing in it counts as seen",
                                                      name));
        else if (presence == NOT_TRACED && i == 0)
            g_ptr_array_add(warnings,
                            g_strdup_printf("the scan is of %s, which no trace has", name));
    }
    return true;
}
