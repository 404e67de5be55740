#include "collector/symbolize/shelf.h"

#include "collector/os/say.h"
#include "collector/symbols/elf_file.h"

typedef struct {
    bool in_stacks;
    Module *module;
    bool has_code; /* a debug file has none */
    Names *names;
    bool naming_owns_names;
    GPtrArray *refusals;
    GPtrArray *process; /* made when first needed; empty if the code of a module is missing */
} Entry;

struct Shelf {
    const Trace *trace;
    DebugSearch local_search;
    Entry *entries;
    ModuleId count;
    Naming *naming;
};

/* Not the vDSO, nor the libc that the boundaries are filed under. */
static bool is_file(const TraceModule *described)
{
    return g_path_is_absolute(described->path);
}

static bool has_code(const Module *module)
{
    g_autoptr(Elf) elf = elf_file_open(module_fd(module));
    return elf && elf_file_section(elf, ".text");
}

static void mark_used(Shelf *shelf, const Amendment *amendment)
{
    for (SiteId id = 0; id < amendment_site_count(amendment); id++) {
        const ModuleId module = amendment_site(amendment, id).site.module;
        if (module != NO_ID)
            shelf->entries[module].in_stacks = true;
    }
    for (BoundaryId id = 0; id < trace_summary(shelf->trace)->boundaries; id++) {
        const FunctionId function = trace_boundary(shelf->trace, id)->function;
        if (function != NO_ID && trace_function(shelf->trace, function)->module != NO_ID)
            shelf->entries[trace_function(shelf->trace, function)->module].in_stacks = true;
    }
}

static void find(Entry *entry, const TraceModule *described, const DebugSearch *search)
{
    entry->refusals = g_ptr_array_new_with_free_func(g_free);
    const int fd =
        *described->build_id && is_file(described)
            ? debug_files_find_module(search, described->path, described->build_id, entry->refusals)
            : -1;
    entry->module = fd >= 0 ? module_open_as(fd, described->path, described->name, NULL) : NULL;
    if (!entry->module)
        return;
    module_set_debug_search(entry->module, search);
    entry->has_code = has_code(entry->module);
    entry->names = names_open(entry->module);
    /* Now, so that every download and refusal is known when the shelf is open. */
    if (entry->in_stacks)
        debug_files_dwarf(names_files(entry->names));
}

static Names *hand_over(const Module *module, void *context)
{
    Shelf *shelf = context;
    Entry *entry = &shelf->entries[shelf_id_of(shelf, module)];
    entry->naming_owns_names = true;
    return entry->names;
}

Shelf *shelf_open(const Amendment *amendment, const DebugSearch *search)
{
    const Trace *trace = amendment_trace(amendment);
    const ModuleId count = trace_summary(trace)->modules;
    Shelf *shelf = g_new(Shelf, 1);
    *shelf = (Shelf){trace, *search, g_new0(Entry, count), count, naming_new(hand_over, shelf)};
    shelf->local_search.downloads = NULL;
    mark_used(shelf, amendment);
    for (ModuleId id = 0; id < count; id++) {
        Entry *entry = &shelf->entries[id];
        find(entry, trace_module(trace, id), entry->in_stacks ? search : &shelf->local_search);
    }
    return shelf;
}

void shelf_close(Shelf *shelf)
{
    naming_free(shelf->naming);
    for (ModuleId id = 0; id < shelf->count; id++) {
        Entry *entry = &shelf->entries[id];
        if (!entry->naming_owns_names)
            names_close(entry->names);
        module_close(entry->module);
        g_ptr_array_unref(entry->refusals);
        g_clear_pointer(&entry->process, g_ptr_array_unref);
    }
    g_free(shelf->entries);
    g_free(shelf);
}

Names *shelf_names(Shelf *shelf, ModuleId id)
{
    return id == NO_ID ? NULL : shelf->entries[id].names;
}

/* The last process that mapped the module, and those that it was forked from. */
static bool *find_lineage(const Trace *trace, ModuleId module)
{
    bool *lineage = g_new0(bool, trace_summary(trace)->processes + 1);
    ProcessId process = NO_ID;
    for (uint32_t i = 0; i < trace_summary(trace)->mappings; i++)
        if (trace_mapping(trace, i)->module == module)
            process = trace_mapping(trace, i)->process;
    for (; process != NO_ID; process = trace_process(trace, process)->parent)
        lineage[process] = true;
    return lineage;
}

/* What is proved from code holds only with all of it at hand: a missing module could define the
 * function that a call names. */
static GPtrArray *find_process(const Shelf *shelf, ModuleId module)
{
    const Trace *trace = shelf->trace;
    g_autofree bool *lineage = find_lineage(trace, module);
    g_autofree bool *seen = g_new0(bool, shelf->count);
    GPtrArray *process = g_ptr_array_new();
    for (uint32_t i = 0; i < trace_summary(trace)->mappings; i++) {
        const TraceMapping *mapping = trace_mapping(trace, i);
        if (!lineage[mapping->process] || seen[mapping->module] ||
            !is_file(trace_module(trace, mapping->module)))
            continue;
        if (!shelf->entries[mapping->module].has_code) {
            g_ptr_array_set_size(process, 0);
            break;
        }
        seen[mapping->module] = true;
        g_ptr_array_add(process, shelf->entries[mapping->module].module);
    }
    return process;
}

NamedSite shelf_name_site(Shelf *shelf, ModuleId id, const CodePlace *place)
{
    Entry *entry = &shelf->entries[id];
    if (!entry->process)
        entry->process = find_process(shelf, id);
    return entry->process->len ? naming_site(shelf->naming, entry->process, entry->module, place)
                               : (NamedSite){.frames = names_at(entry->names, place)};
}

ModuleId shelf_id_of(const Shelf *shelf, const Module *module)
{
    for (ModuleId id = 0; id < shelf->count; id++)
        if (shelf->entries[id].module == module)
            return id;
    return NO_ID;
}

bool shelf_report(Shelf *shelf)
{
    bool refused = false;
    for (ModuleId id = 0; id < shelf->count; id++) {
        const Entry *entry = &shelf->entries[id];
        const TraceModule *described = trace_module(shelf->trace, id);
        if (!entry->in_stacks || !is_file(described))
            continue;
        const GPtrArray *refusals =
            entry->names ? debug_files_refusals(names_files(entry->names)) : entry->refusals;
        for (guint i = 0; i < refusals->len; i++)
            if (i == 0 || !g_str_equal(refusals->pdata[i], refusals->pdata[i - 1]))
                say("%s", (char *)refusals->pdata[i]);
        refused |= refusals->len > 0;
        if (!*described->build_id)
            say("%s has no build id to know it by, so it keeps its names", described->path);
        else if (!entry->module)
            say("found no file for %s (build id %s), so it keeps its names", described->path,
                described->build_id);
    }
    return refused;
}
