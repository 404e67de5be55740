#include "graphsh/objects/layouts.h"

#include "common/order.h"

typedef enum { CHANGE_FORK, CHANGE_UNMAP, CHANGE_MAP } ChangeKind;

typedef struct {
    uint64_t time_ns;
    ChangeKind kind;
    uint32_t index; /* of the process, unmapping or mapping */
} ModuleChange;

struct Layouts {
    const Trace *trace;
    GArray *changes; /* in time order */
    uint32_t applied;
    GPtrArray *mapped; /* by process: a GArray of mapping indexes, which forks share */
};

static int compare_changes(const void *left, const void *right)
{
    const ModuleChange *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: (int)a->kind - (int)b->kind;
}

static void add_change(Layouts *layouts, ModuleChange change)
{
    g_array_append_val(layouts->changes, change);
}

Layouts *layouts_new(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    Layouts *layouts = g_new(Layouts, 1);
    *layouts = (Layouts){trace, g_array_new(false, false, sizeof(ModuleChange)), 0,
                         g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    for (ProcessId id = 0; id < summary->processes; id++) {
        const TraceProcess *process = trace_process(trace, id);
        g_ptr_array_add(layouts->mapped, g_array_new(false, false, sizeof(uint32_t)));
        if (process->origin == ORIGIN_FORK && process->parent != NO_ID)
            add_change(layouts, (ModuleChange){process->start_ns, CHANGE_FORK, id});
    }
    for (uint32_t i = 0; i < summary->mappings; i++)
        add_change(layouts, (ModuleChange){trace_mapping(trace, i)->time_ns, CHANGE_MAP, i});
    for (uint32_t i = 0; i < summary->unmappings; i++)
        add_change(layouts, (ModuleChange){trace_unmapping(trace, i)->time_ns, CHANGE_UNMAP, i});
    g_array_sort(layouts->changes, compare_changes);
    return layouts;
}

void layouts_free(Layouts *layouts)
{
    g_array_unref(layouts->changes);
    g_ptr_array_unref(layouts->mapped);
    g_free(layouts);
}

static GArray *replace(Layouts *layouts, ProcessId process, GArray *mapped)
{
    g_array_unref(layouts->mapped->pdata[process]);
    return layouts->mapped->pdata[process] = mapped;
}

/* Returns what is left, which is then the process's own. */
static GArray *unmap(Layouts *layouts, ProcessId process, uint64_t start, uint64_t end)
{
    const GArray *before = layouts->mapped->pdata[process];
    GArray *after = g_array_sized_new(false, false, sizeof(uint32_t), before->len + 1);
    for (guint i = 0; i < before->len; i++) {
        const uint32_t index = g_array_index(before, uint32_t, i);
        const TraceMapping *mapping = trace_mapping(layouts->trace, index);
        if (mapping->end <= start || mapping->start >= end)
            g_array_append_val(after, index);
    }
    return replace(layouts, process, after);
}

static void map(Layouts *layouts, uint32_t index)
{
    const TraceMapping *mapping = trace_mapping(layouts->trace, index);
    const uint32_t former = layouts_find(layouts, mapping->process, mapping->start);
    const TraceMapping *old = former == NO_ID ? NULL : trace_mapping(layouts->trace, former);
    /* A module with several pieces of code is stated once for each. */
    if (!old || old->module != mapping->module || old->bias != mapping->bias)
        g_array_append_val(unmap(layouts, mapping->process, mapping->start, mapping->end), index);
}

uint32_t layouts_advance(Layouts *layouts, uint64_t time_ns)
{
    for (; layouts->applied < layouts->changes->len; layouts->applied++) {
        const ModuleChange *change =
            &g_array_index(layouts->changes, ModuleChange, layouts->applied);
        if (change->time_ns > time_ns)
            break;
        if (change->kind == CHANGE_FORK) {
            const ProcessId parent = trace_process(layouts->trace, change->index)->parent;
            replace(layouts, change->index, g_array_ref(layouts->mapped->pdata[parent]));
        } else if (change->kind == CHANGE_UNMAP) {
            const TraceUnmapping *gone = trace_unmapping(layouts->trace, change->index);
            unmap(layouts, gone->process, gone->address, gone->address + 1);
        } else {
            map(layouts, change->index);
        }
    }
    return layouts->applied;
}

uint64_t layouts_next_change_ns(const Layouts *layouts)
{
    return layouts->applied < layouts->changes->len
               ? g_array_index(layouts->changes, ModuleChange, layouts->applied).time_ns
               : UINT64_MAX;
}

uint32_t layouts_find(const Layouts *layouts, ProcessId process, uint64_t address)
{
    const GArray *mapped = layouts->mapped->pdata[process];
    for (guint i = 0; i < mapped->len; i++) {
        const TraceMapping *mapping =
            trace_mapping(layouts->trace, g_array_index(mapped, uint32_t, i));
        if (address >= mapping->start && address < mapping->end)
            return g_array_index(mapped, uint32_t, i);
    }
    return NO_ID;
}
