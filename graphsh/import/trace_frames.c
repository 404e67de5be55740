#include "graphsh/import/trace_frames.h"

#include "common/function_name.h"
#include "graphsh/import/java_names.h"

#include <string.h>

/* A trace may spell a name as DWARF does, or with some of Rust's escapes, or have "::" before one
 * that has dots for scope. Java's are as the JVM lists them. NULL for a name that is not a
 * symbol's, or is too plain for that. */
static char *respelled_name(const TraceFunction *function)
{
    const char *name = function->name;
    if (function->source == NAMED_BY_RUNTIME && strchr(name, '(')) {
        g_auto(GStrv) methods = java_method_names(name, true);
        return methods ? g_strdup(methods[0]) : NULL;
    }
    if ((function->source != NAMED_BY_SYMBOL && function->source != NAMED_BY_MERGED) ||
        !strpbrk(name, "<$. "))
        return NULL;
    return function_name(name + (g_str_has_prefix(name, "::") ? strlen("::") : 0));
}

TreeFunctionId trace_frames_map_function(const Trace *trace, Stacks *stacks, FunctionId id)
{
    const TraceFunction *function = trace_function(trace, id);
    g_autofree char *respelled = respelled_name(function);
    TreeFunction row = {
        .name = respelled ? respelled : function->name,
        .module = function->module == NO_ID ? "" : trace_module(trace, function->module)->name,
        .file = function->file,
        .source = function->source,
        .address = function->address,
        .file_source = function->file_source,
        .hint = function->hint,
    };
    if (function->module != NO_ID)
        row.build_id = trace_module(trace, function->module)->build_id;
    return stacks_function(stacks, &row);
}

static TreeFunctionId *map_functions(const Trace *trace, Stacks *stacks)
{
    uint32_t count = trace_summary(trace)->functions;
    TreeFunctionId *ids = g_new(TreeFunctionId, count);
    for (FunctionId id = 0; id < count; id++)
        ids[id] = trace_frames_map_function(trace, stacks, id);
    return ids;
}

typedef struct {
    TreeSite site;
    TreeSiteId id;
} KnownSite;

/* `last` is the site that the same function had before, which is mostly the answer. */
static TreeSiteId map_site(Stacks *stacks, const TreeSite *site, KnownSite *last)
{
    if (last->site.call_file != site->call_file || last->site.call_line != site->call_line ||
        last->site.flags != site->flags)
        *last = (KnownSite){*site, stacks_site(stacks, site)};
    return last->id;
}

StackFrameId *trace_frames_map(const Trace *trace, Stacks *stacks)
{
    g_autofree TreeFunctionId *functions = map_functions(trace, stacks);
    g_autofree KnownSite *last_sites = g_new0(KnownSite, trace_summary(trace)->functions);
    uint32_t count = trace_summary(trace)->frames;
    StackFrameId *ids = g_new(StackFrameId, count);
    for (FrameId id = 0; id < count; id++) {
        const TraceFrame *frame = trace_frame(trace, id);
        TreeSite site = {
            .function = functions[frame->function],
            .flags = frame->flags,
            .call_line = frame->call_line,
            .call_file = frame->call_file,
        };
        /* The reader has told the call sites apart already. */
        ids[id] = frame->parent == NO_ID
                      ? stacks_push(stacks, NO_ID, &site, 0)
                      : stacks_push_new(stacks, ids[frame->parent],
                                        map_site(stacks, &site, &last_sites[frame->function]));
    }
    return ids;
}
