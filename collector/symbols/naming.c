#include "collector/symbols/naming.h"

#include "collector/symbols/call_sites.h"
#include "collector/symbols/cold_parts.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/inference.h"
#include "collector/symbols/slot_names.h"
#include "preload/boundaries.h"

#include <sys/stat.h>

/* All copies of a file share this. */
typedef struct {
    Binary *binary;
    struct stat file; /* when it was first seen */
    bool was_replaced;
    CallSites *call_sites;
    SlotNames *slot_names;
    ColdParts *cold_parts; /* made when first needed */
    Inference *inference;  /* likewise */
} Build;

struct Naming {
    NamesOpener *open;
    void *context;
    GHashTable *builds; /* by module_contents() */
    GHashTable *by_module;
    GStringChunk *strings;
};

static void build_free(void *data)
{
    Build *build = data;
    slot_names_free(build->slot_names);
    g_clear_pointer(&build->inference, inference_free);
    g_clear_pointer(&build->cold_parts, cold_parts_free);
    call_sites_free(build->call_sites);
    binary_free(build->binary);
    g_free(build);
}

Naming *naming_new(NamesOpener *open, void *context)
{
    Naming *naming = g_new(Naming, 1);
    *naming = (Naming){
        .open = open,
        .context = context,
        .builds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, build_free),
        .by_module = g_hash_table_new(NULL, NULL),
        .strings = g_string_chunk_new(1 << 12),
    };
    return naming;
}

void naming_free(Naming *naming)
{
    g_hash_table_unref(naming->by_module);
    g_hash_table_unref(naming->builds);
    g_string_chunk_free(naming->strings);
    g_free(naming);
}

static bool has_other_build_id(const Module *module)
{
    g_autoptr(Elf) elf = elf_file_open(module_fd(module));
    g_autofree char *build_id = elf ? elf_file_build_id(elf) : NULL;
    return g_strcmp0(build_id, module_build_id(module)) != 0;
}

static Build *build_of(Naming *naming, const Module *module)
{
    Build *build = g_hash_table_lookup(naming->by_module, module);
    if (build)
        return build;
    build = g_hash_table_lookup(naming->builds, module_contents(module));
    if (!build) {
        struct stat file = {0};
        fstat(module_fd(module), &file);
        Binary *binary = binary_new(module, naming->open, naming->context);
        build = g_new(Build, 1);
        *build = (Build){binary,
                         file,
                         has_other_build_id(module),
                         call_sites_new(binary),
                         slot_names_new(binary),
                         NULL,
                         NULL};
        g_hash_table_insert(naming->builds, (char *)module_contents(module), build);
    }
    g_hash_table_insert(naming->by_module, (Module *)module, build);
    return build;
}

static Binary *binary_of(Naming *naming, const Module *module)
{
    return build_of(naming, module)->binary;
}

/* A plugin may be copied over, and the new code proves nothing about the old. */
static bool is_intact(const Build *build)
{
    struct stat now;
    return !build->was_replaced && fstat(module_fd(binary_module(build->binary)), &now) == 0 &&
           now.st_size == build->file.st_size && now.st_mtime == build->file.st_mtime &&
           now.st_mtim.tv_nsec == build->file.st_mtim.tv_nsec;
}

static const char *keep(Naming *naming, char *text)
{
    g_autofree char *owned = text;
    return owned ? g_string_chunk_insert_const(naming->strings, owned) : NULL;
}

static const char *name_by_slot(Naming *naming, const GPtrArray *process, Build *build,
                                uint64_t address)
{
    g_autoptr(GPtrArray) binaries = g_ptr_array_new();
    for (guint i = 0; i < process->len; i++)
        g_ptr_array_add(binaries, binary_of(naming, process->pdata[i]));
    return keep(naming, slot_names_find(build->slot_names, binaries, address));
}

static NamedFrame read_function(const Build *build, uint64_t address)
{
    g_autoptr(GArray) frames = names_at(
        binary_names(build->binary), &(CodePlace){.address = address, .function_start = address});
    NamedFrame frame = g_array_index(frames, NamedFrame, 0);
    frame.file = "";
    frame.line = 0;
    return frame;
}

static ColdParts *cold_parts_of(Build *build)
{
    if (!build->cold_parts)
        build->cold_parts = cold_parts_find(build->binary);
    return build->cold_parts;
}

static Inference *inference_of(Build *build)
{
    if (!build->inference)
        build->inference = inference_new(build->binary, cold_parts_of(build));
    return build->inference;
}

static void join_cold_part(Build *build, NamedFrame *frame)
{
    uint64_t owner = cold_parts_owner(cold_parts_of(build), frame->function_start);
    if (owner)
        *frame = read_function(build, owner);
}

static void recover_name(Naming *naming, const GPtrArray *process, Build *build, NamedFrame *frame)
{
    const char *method = name_by_slot(naming, process, build, frame->function_start);
    if (method) {
        frame->name = method;
        frame->source = NAMED_BY_VTABLE;
    }
    if (!method || strstr(method, "::vfn_"))
        inference_add_name(inference_of(build), frame);
}

/* A class says more than a file, so a method's symbol spares the search of its module. */
static bool needs_file(const Module *module, const NamedFrame *frame)
{
    return !*frame->function_file && !frame->line && module_kind(module) == MODULE_OTHER &&
           (!names_is_symbol(frame->source) || g_str_has_prefix(frame->name, "::"));
}

/* Improves on a name by address, and on a function without a file. */
static void recover(Naming *naming, const GPtrArray *process, const Module *module,
                    NamedFrame *frame)
{
    Build *build = build_of(naming, module);
    if ((frame->source == NAMED_BY_ADDRESS || needs_file(module, frame)) && is_intact(build)) {
        if (frame->source == NAMED_BY_ADDRESS)
            join_cold_part(build, frame);
        if (frame->source == NAMED_BY_ADDRESS)
            recover_name(naming, process, build, frame);
        if (needs_file(module, frame))
            inference_add_file(inference_of(build), frame);
    }
    /* The copy that was read may have another file name. */
    if (frame->source == NAMED_BY_ADDRESS)
        frame->name = keep(naming, names_by_address(module, frame->function_start));
}

/* The one module that exports a symbol. Among several, the loader's choice depends on flags and an
 * order that are not known here. */
static const Module *find_definer(Naming *naming, const GPtrArray *process, const char *symbol,
                                  uint64_t *address)
{
    const Module *definer = NULL;
    for (guint i = 0; i < process->len; i++) {
        const Module *module = process->pdata[i];
        const Linkage *linkage = binary_linkage(binary_of(naming, module));
        if (module == definer || !linkage_export(linkage, symbol))
            continue;
        if (definer || !linkage_export_is_plain(linkage, symbol))
            return NULL;
        definer = module;
        *address = linkage_export(linkage, symbol);
    }
    return definer && is_intact(build_of(naming, definer)) ? definer : NULL;
}

/* A boundary is in a trace under its public name, so any other would look like a second frame. */
static bool is_boundary(Naming *naming, const Module *module, uint64_t address)
{
    static const char *const symbols[] = {
#define ROW(id, ...) #id,
        BOUNDARIES
#undef ROW
            NULL};
    const Functions *functions = binary_functions(binary_of(naming, module));
    const GArray *named = functions_named(functions);
    const Function *alias = functions_at(functions, address);
    for (; alias && alias < &g_array_index(named, Function, named->len) && alias->start == address;
         alias++)
        if (g_strv_contains(symbols, alias->symbol))
            return true;
    return false;
}

static void name_callee(Naming *naming, const GPtrArray *process, const Module *module,
                        CallTarget target, NamedSite *site)
{
    if (target.symbol)
        module = find_definer(naming, process, target.symbol, &target.address);
    if (!module || !target.address || module_kind(module) == MODULE_SHIM ||
        is_boundary(naming, module, target.address))
        return;
    site->callee_module = module;
    site->callee = read_function(build_of(naming, module), target.address);
    recover(naming, process, module, &site->callee);
}

NamedSite naming_site(Naming *naming, const GPtrArray *process, const Module *module,
                      const CodePlace *place)
{
    Build *build = build_of(naming, module);
    NamedSite site = {.frames = names_at(binary_names(build->binary), place)};
    NamedFrame *outermost = &g_array_index(site.frames, NamedFrame, 0);
    recover(naming, process, module, outermost);
    if (module_kind(module) == MODULE_LOADER ||
        functions_is_stub(binary_functions(build->binary), place->address))
        outermost->flags |= FRAME_LINKER;
    /* A program's entry code is never shown, and its callee would have libc's DWARF read. */
    if (is_intact(build) && place->function_start != module_entry(module))
        name_callee(naming, process, module, call_sites_target(build->call_sites, place), &site);
    return site;
}
