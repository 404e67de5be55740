#include "collector/symbolize/module_lookup.h"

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
} Located;

struct ModuleLookup {
    const Trace *trace;
    DebugSearch local_search;
    Located *entries;
    ModuleId count;
    Naming *naming;
};

/* This excludes the vDSO, and the libc that the boundaries are filed under. */
static bool is_file(const TraceModule *described)
{
    return g_path_is_absolute(described->path);
}

static bool has_code(const Module *module)
{
    g_autoptr(Elf) elf = elf_file_open(module_fd(module));
    return elf && elf_file_section(elf, ".text");
}

static void mark_used(ModuleLookup *lookup, const Amendment *amendment)
{
    for (SiteId id = 0; id < amendment_site_count(amendment); id++) {
        const ModuleId module = amendment_site(amendment, id).site.module;
        if (module != NO_ID)
            lookup->entries[module].in_stacks = true;
    }
    for (BoundaryId id = 0; id < trace_summary(lookup->trace)->boundaries; id++) {
        const FunctionId function = trace_boundary(lookup->trace, id)->function;
        if (function != NO_ID && trace_function(lookup->trace, function)->module != NO_ID)
            lookup->entries[trace_function(lookup->trace, function)->module].in_stacks = true;
    }
}

static void find(Located *entry, const TraceModule *described, const DebugSearch *search)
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
    /* DWARF is opened now, so that every download and refusal is known from the start. */
    if (entry->in_stacks)
        debug_files_dwarf(names_files(entry->names));
}

static Names *hand_over(const Module *module, void *context)
{
    ModuleLookup *lookup = context;
    Located *entry = &lookup->entries[module_lookup_id_of(lookup, module)];
    entry->naming_owns_names = true;
    return entry->names;
}

ModuleLookup *module_lookup_open(const Amendment *amendment, const DebugSearch *search)
{
    const Trace *trace = amendment_trace(amendment);
    const ModuleId count = trace_summary(trace)->modules;
    ModuleLookup *lookup = g_new(ModuleLookup, 1);
    *lookup = (ModuleLookup){trace, *search, g_new0(Located, count), count,
                             naming_new(hand_over, lookup)};
    lookup->local_search.downloads = NULL;
    mark_used(lookup, amendment);
    for (ModuleId id = 0; id < count; id++) {
        Located *entry = &lookup->entries[id];
        find(entry, trace_module(trace, id), entry->in_stacks ? search : &lookup->local_search);
    }
    return lookup;
}

void module_lookup_close(ModuleLookup *lookup)
{
    naming_free(lookup->naming);
    for (ModuleId id = 0; id < lookup->count; id++) {
        Located *entry = &lookup->entries[id];
        if (!entry->naming_owns_names)
            names_close(entry->names);
        module_close(entry->module);
        g_ptr_array_unref(entry->refusals);
        g_clear_pointer(&entry->process, g_ptr_array_unref);
    }
    g_free(lookup->entries);
    g_free(lookup);
}

Names *module_lookup_names(ModuleLookup *lookup, ModuleId id)
{
    return id == NO_ID ? NULL : lookup->entries[id].names;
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

/* Names can be proved from code only if all of it is here: a missing module could define the
 * function that a call names. */
static GPtrArray *find_process(const ModuleLookup *lookup, ModuleId module)
{
    const Trace *trace = lookup->trace;
    g_autofree bool *lineage = find_lineage(trace, module);
    g_autofree bool *seen = g_new0(bool, lookup->count);
    GPtrArray *process = g_ptr_array_new();
    for (uint32_t i = 0; i < trace_summary(trace)->mappings; i++) {
        const TraceMapping *mapping = trace_mapping(trace, i);
        if (!lineage[mapping->process] || seen[mapping->module] ||
            !is_file(trace_module(trace, mapping->module)))
            continue;
        if (!lookup->entries[mapping->module].has_code) {
            g_ptr_array_set_size(process, 0);
            break;
        }
        seen[mapping->module] = true;
        g_ptr_array_add(process, lookup->entries[mapping->module].module);
    }
    return process;
}

NamedSite module_lookup_name_site(ModuleLookup *lookup, ModuleId id, const CodePlace *place)
{
    Located *entry = &lookup->entries[id];
    if (!entry->process)
        entry->process = find_process(lookup, id);
    return entry->process->len ? naming_site(lookup->naming, entry->process, entry->module, place)
                               : (NamedSite){.frames = names_at(entry->names, place)};
}

ModuleId module_lookup_id_of(const ModuleLookup *lookup, const Module *module)
{
    for (ModuleId id = 0; id < lookup->count; id++)
        if (lookup->entries[id].module == module)
            return id;
    return NO_ID;
}

bool module_lookup_report(ModuleLookup *lookup)
{
    bool refused = false;
    for (ModuleId id = 0; id < lookup->count; id++) {
        const Located *entry = &lookup->entries[id];
        const TraceModule *described = trace_module(lookup->trace, id);
        if (!entry->in_stacks || !is_file(described))
            continue;
        const GPtrArray *refusals =
            entry->names ? debug_files_refusals(names_files(entry->names)) : entry->refusals;
        for (guint i = 0; i < refusals->len; i++)
            if (i == 0 || !g_str_equal(refusals->pdata[i], refusals->pdata[i - 1]))
                say("%s", (char *)refusals->pdata[i]);
        refused |= refusals->len > 0;
        if (!*described->build_id)
            say("%s has no build id to find its debug file by, so its names are unchanged",
                described->path);
        else if (!entry->module)
            say("found no file for %s (build id %s), so its names are unchanged", described->path,
                described->build_id);
    }
    return refused;
}
