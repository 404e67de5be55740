#include "collector/symbolize/shelf.h"

#include "collector/say.h"
#include "collector/symbols/elf_file.h"

typedef struct {
    bool in_stacks;
    Module *module;
    Names *names;
    GPtrArray *refusals;
} Entry;

struct Shelf {
    const Trace *trace;
    DebugSearch local_search;
    Entry *entries;
    ModuleId count;
    GPtrArray *whole; /* every Module, or NULL if the code of one is missing */
    Naming *naming;
};

static bool is_vdso(const TraceModule *described)
{
    return g_str_equal(described->path, "vdso");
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
        *described->build_id && !is_vdso(described)
            ? debug_files_find_module(search, described->path, described->build_id, entry->refusals)
            : -1;
    entry->module = fd >= 0 ? module_open(fd, described->path, NULL) : NULL;
    if (!entry->module)
        return;
    module_set_debug_search(entry->module, search);
    entry->names = names_open(entry->module);
}

Shelf *shelf_open(const Amendment *amendment, const DebugSearch *search)
{
    const Trace *trace = amendment_trace(amendment);
    const ModuleId count = trace_summary(trace)->modules;
    Shelf *shelf = g_new(Shelf, 1);
    *shelf = (Shelf){trace, *search,           g_new0(Entry, count),
                     count, g_ptr_array_new(), naming_new(NULL, NULL)};
    shelf->local_search.downloads = NULL;
    mark_used(shelf, amendment);
    for (ModuleId id = 0; id < count; id++) {
        Entry *entry = &shelf->entries[id];
        find(entry, trace_module(trace, id), entry->in_stacks ? search : &shelf->local_search);
        if (shelf->whole && entry->module && has_code(entry->module))
            g_ptr_array_add(shelf->whole, entry->module);
        else if (!is_vdso(trace_module(trace, id)))
            g_clear_pointer(&shelf->whole, g_ptr_array_unref);
    }
    return shelf;
}

void shelf_close(Shelf *shelf)
{
    naming_free(shelf->naming);
    for (ModuleId id = 0; id < shelf->count; id++) {
        names_close(shelf->entries[id].names);
        module_close(shelf->entries[id].module);
        g_ptr_array_unref(shelf->entries[id].refusals);
    }
    g_clear_pointer(&shelf->whole, g_ptr_array_unref);
    g_free(shelf->entries);
    g_free(shelf);
}

Names *shelf_names(Shelf *shelf, ModuleId id)
{
    return id == NO_ID ? NULL : shelf->entries[id].names;
}

/* What is proved from code holds only with all of it at hand: a missing module could define the
 * function that a call names. */
NamedSite shelf_name_site(Shelf *shelf, ModuleId id, const CodePlace *place)
{
    const Entry *entry = &shelf->entries[id];
    return shelf->whole ? naming_site(shelf->naming, shelf->whole, entry->module, place)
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
        if (!entry->in_stacks || is_vdso(described))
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
