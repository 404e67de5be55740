#include "graphsh/steering/lineage.h"

#include "common/id_table.h"

bool lineage_is_vfork(const Trace *trace, CallId id)
{
    const TraceBoundary *boundary = trace_boundary(trace, trace_call(trace, id).boundary);
    return boundary->role == ROLE_FORK && boundary->function != NO_ID &&
           g_str_has_suffix(trace_function(trace, boundary->function)->name, "vfork");
}

static void add_image(PlanFile *file, const TraceProcess *process)
{
    SteeredImage image = {.main_thread = NO_ID, .replaced = NO_ID};
    g_autofree char *name = g_path_get_basename(process->program);
    if (process->origin != ORIGIN_FORK)
        g_strlcpy(image.program, name, sizeof image.program);
    g_array_append_val(file->images, image);
}

static void note_main_thread(PlanFile *file, ThreadId id, CallId creator)
{
    const Trace *trace = file->trace;
    const TraceThread *thread = trace_thread(trace, id);
    SteeredImage *image = &g_array_index(file->images, SteeredImage, thread->process);
    if (image->main_thread != NO_ID || thread->tid != trace_process(trace, thread->process)->pid)
        return;
    image->main_thread = id;
    if (creator == NO_ID || trace_call_role(trace, creator) != ROLE_EXEC)
        return;
    const ThreadId caller = trace_call(trace, creator).thread;
    const ProcessId former = trace_thread(trace, caller)->process;
    const CallId fork = trace_thread_creator(trace, caller);
    if (trace_process(trace, former)->pid == thread->tid &&
        (fork == NO_ID || !lineage_is_vfork(trace, fork)))
        image->replaced = former;
}

GHashTable *lineage_fill(PlanFile *file, const CallTree *tree)
{
    const Trace *trace = file->trace;
    GHashTable *children = id_table_new();
    for (ProcessId id = 0; id < trace_summary(trace)->processes; id++)
        add_image(file, trace_process(trace, id));
    for (ThreadId id = 0; id < trace_summary(trace)->threads; id++) {
        const SteeredThread thread = {.start_ns = trace_thread(trace, id)->start_ns,
                                      .image = trace_thread(trace, id)->process,
                                      .has_exited = trace_thread_state(trace, id)->exited};
        g_array_append_val(file->threads, thread);
        const CallId creator = trace_thread_creator(trace, id);
        if (creator != NO_ID)
            id_table_set(children, creator, 0, id);
        note_main_thread(file, id, creator);
    }
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++)
        g_array_index(file->threads, SteeredThread, tree_thread(tree, id)->trace_thread).number =
            tree_thread(tree, id)->number;
    return children;
}
