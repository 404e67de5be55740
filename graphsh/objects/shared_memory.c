#include "graphsh/objects/shared_memory.h"

#include "common/id_table.h"
#include "common/order.h"

/* Inodes are used again, so one may have had several files. */
struct SharedFiles {
    GHashTable *devices; /* 1 + a number, by a text of host, kind and device */
    GHashTable *latest;  /* the file, by that number and inode */
    GHashTable *earliest;
    GHashTable *by_creation; /* the file, by the earliest of its inode and its creation time */
    GArray *created_ns;      /* by file; 0 while unknown */
};

typedef struct {
    uint64_t start, end;
    SharedPlace place; /* of its start */
} SharedRange;

typedef struct {
    uint64_t time_ns;
    bool is_fork;
    uint32_t index; /* of the child, or the TraceMemory */
} MapChange;

typedef struct {
    GArray *ranges;    /* ascending; NULL if it never had any */
    bool is_inherited; /* another process may have the same array */
} ProcessMaps;

struct SharedRanges {
    const Trace *trace;
    SharedFiles *files;
    GArray *changes; /* in time order */
    uint32_t applied;
    ProcessMaps *spaces; /* by process */
};

SharedFiles *shared_files_new(void)
{
    SharedFiles *files = g_new(SharedFiles, 1);
    *files =
        (SharedFiles){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), id_table_new(),
                      id_table_new(), id_table_new(), g_array_new(false, false, sizeof(uint64_t))};
    return files;
}

void shared_files_free(SharedFiles *files)
{
    g_hash_table_unref(files->devices);
    g_hash_table_unref(files->latest);
    g_hash_table_unref(files->earliest);
    g_hash_table_unref(files->by_creation);
    g_array_unref(files->created_ns);
    g_free(files);
}

static uint32_t add_file(SharedFiles *files)
{
    return g_array_append_vals(files->created_ns, &(uint64_t){0}, 1)->len - 1;
}

/* A trace that lacks a boot id is a host of its own. */
static uint32_t number_device(SharedFiles *files, const Trace *trace, const TraceMemory *memory)
{
    const char *boot_id = trace_host(trace)->boot_id;
    g_autofree char *key =
        g_strdup_printf("%s %p %d %" G_GUINT64_FORMAT, boot_id,
                        *boot_id ? NULL : (const void *)trace, memory->kind, memory->device);
    if (!g_hash_table_contains(files->devices, key))
        g_hash_table_insert(files->devices, g_strdup(key),
                            GUINT_TO_POINTER(g_hash_table_size(files->devices) + 1));
    return GPOINTER_TO_UINT(g_hash_table_lookup(files->devices, key));
}

static uint32_t find_file(SharedFiles *files, const Trace *trace, const TraceMemory *memory)
{
    if (memory->kind == MEMORY_UNIDENTIFIED)
        return add_file(files);
    const uint32_t device = number_device(files, trace, memory);
    uint32_t file = id_table_get(files->latest, device, memory->inode);
    if (file == NO_ID) {
        file = add_file(files);
        id_table_set(files->earliest, device, memory->inode, file);
    }
    if (memory->created_ns) {
        const uint32_t earliest = id_table_get(files->earliest, device, memory->inode);
        const uint32_t known = id_table_get(files->by_creation, earliest, memory->created_ns);
        if (known != NO_ID)
            return known;
        if (g_array_index(files->created_ns, uint64_t, file))
            file = add_file(files);
        g_array_index(files->created_ns, uint64_t, file) = memory->created_ns;
        id_table_set(files->by_creation, earliest, memory->created_ns, file);
    }
    id_table_set(files->latest, device, memory->inode, file);
    return file;
}

static int compare_changes(const void *left, const void *right)
{
    return COMPARE(((const MapChange *)left)->time_ns, ((const MapChange *)right)->time_ns);
}

/* By the time that a child first runs, its parent may have unmapped what it inherited. */
static void add_forks(SharedRanges *ranges)
{
    const Trace *trace = ranges->trace;
    const TraceSummary *summary = trace_summary(trace);
    g_autofree uint64_t *forked_ns = g_new0(uint64_t, summary->processes + 1);
    for (ProcessId id = 0; id < summary->processes; id++)
        forked_ns[id] = trace_process(trace, id)->start_ns;
    for (ThreadId id = 0; id < summary->threads; id++) {
        const CallId creator = trace_thread_creator(trace, id);
        if (creator != NO_ID && trace_call_role(trace, creator) == ROLE_FORK)
            forked_ns[trace_thread(trace, id)->process] = trace_call(trace, creator).start_ns;
    }
    for (ProcessId id = 0; id < summary->processes; id++) {
        const TraceProcess *process = trace_process(trace, id);
        if (process->origin == ORIGIN_FORK && process->parent != NO_ID)
            g_array_append_vals(ranges->changes, &(MapChange){forked_ns[id], true, id}, 1);
    }
}

SharedRanges *shared_ranges_new(const Trace *trace, SharedFiles *files)
{
    const TraceSummary *summary = trace_summary(trace);
    SharedRanges *ranges = g_new(SharedRanges, 1);
    *ranges = (SharedRanges){trace, files, g_array_new(false, false, sizeof(MapChange)), 0,
                             g_new0(ProcessMaps, summary->processes + 1)};
    add_forks(ranges);
    for (uint32_t i = 0; i < summary->memories; i++)
        g_array_append_vals(ranges->changes,
                            &(MapChange){trace_memory(trace, i)->time_ns, false, i}, 1);
    /* The sort is stable. */
    g_array_sort(ranges->changes, compare_changes);
    return ranges;
}

void shared_ranges_free(SharedRanges *ranges)
{
    for (ProcessId id = 0; id < trace_summary(ranges->trace)->processes; id++)
        g_clear_pointer(&ranges->spaces[id].ranges, g_array_unref);
    g_free(ranges->spaces);
    g_array_unref(ranges->changes);
    g_free(ranges);
}

static void inherit(ProcessMaps *child, ProcessMaps *parent)
{
    if (!parent->ranges)
        return;
    g_clear_pointer(&child->ranges, g_array_unref);
    *child = (ProcessMaps){g_array_ref(parent->ranges), true};
    parent->is_inherited = true;
}

static GArray *own_ranges(ProcessMaps *space)
{
    if (!space->ranges) {
        space->ranges = g_array_new(false, false, sizeof(SharedRange));
    } else if (space->is_inherited) {
        g_autoptr(GArray) inherited = space->ranges;
        *space = (ProcessMaps){g_array_copy(inherited), false};
    }
    return space->ranges;
}

static uint32_t first_ending_after(const GArray *ranges, uint64_t address)
{
    return BISECT(middle, 0, ranges->len,
                  g_array_index(ranges, SharedRange, middle).end <= address);
}

/* Makes `address` the edge of any range that holds it. Returns the index of the first above it. */
static uint32_t split_at(GArray *ranges, uint64_t address)
{
    const uint32_t at = first_ending_after(ranges, address);
    if (at == ranges->len || g_array_index(ranges, SharedRange, at).start >= address)
        return at;
    SharedRange above = g_array_index(ranges, SharedRange, at);
    above.place.offset += address - above.start;
    g_array_index(ranges, SharedRange, at).end = above.start = address;
    g_array_insert_val(ranges, at + 1, above);
    return at + 1;
}

static void apply_memory(SharedRanges *ranges, const TraceMemory *memory)
{
    ProcessMaps *space = &ranges->spaces[memory->process];
    if (memory->kind == MEMORY_PRIVATE && !space->ranges)
        return;
    GArray *own = own_ranges(space);
    const uint32_t first = split_at(own, memory->start), end = split_at(own, memory->end);
    g_array_remove_range(own, first, end - first);
    if (memory->kind == MEMORY_PRIVATE)
        return;
    const uint32_t file = find_file(ranges->files, ranges->trace, memory);
    const SharedRange range = {memory->start, memory->end, {file, memory->offset, memory->path}};
    g_array_insert_val(own, first, range);
}

static void advance(SharedRanges *ranges, uint64_t time_ns)
{
    for (; ranges->applied < ranges->changes->len; ranges->applied++) {
        const MapChange *change = &g_array_index(ranges->changes, MapChange, ranges->applied);
        if (change->time_ns > time_ns)
            break;
        if (change->is_fork)
            inherit(&ranges->spaces[change->index],
                    &ranges->spaces[trace_process(ranges->trace, change->index)->parent]);
        else
            apply_memory(ranges, trace_memory(ranges->trace, change->index));
    }
}

bool shared_ranges_find(SharedRanges *ranges, ProcessId process, uint64_t address, uint64_t time_ns,
                        SharedPlace *place)
{
    advance(ranges, time_ns);
    const GArray *own = ranges->spaces[process].ranges;
    const uint32_t at = own ? first_ending_after(own, address) : 0;
    if (!own || at == own->len || g_array_index(own, SharedRange, at).start > address)
        return false;
    const SharedRange *range = &g_array_index(own, SharedRange, at);
    *place = range->place;
    place->offset += address - range->start;
    return true;
}

uint64_t shared_ranges_next_change_ns(const SharedRanges *ranges)
{
    return ranges->applied < ranges->changes->len
               ? g_array_index(ranges->changes, MapChange, ranges->applied).time_ns
               : UINT64_MAX;
}
