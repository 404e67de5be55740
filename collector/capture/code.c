#include "collector/capture/code.h"

#include "collector/capture/boundaries.h"
#include "collector/capture/namer.h"
#include "collector/symbols/names.h"
#include "preload/layout.h"

#include <sys/auxv.h>
#include <unistd.h>

typedef enum {
    PART_PROGRAM,
    PART_ENTRY, /* an executable's _start */
    PART_LIBC,
    PART_LOADER,
    PART_STANDS_IN, /* a node of Heddle's own, in place of a frame */
    PART_SHIM,
    PART_WRAPPER, /* the shim's, for a boundary */
} Part;

typedef struct {
    SiteId id;
    Part part;
    KnownModule *unnamed_in; /* until a stack first shows it, if it is the system's */
    CodePlace place;
} Site;

typedef struct {
    uint64_t key;
    SiteLesson lesson;
} KeptLesson;

struct Code {
    TraceWriter *writer;
    const DebugSearch *debug_search;
    Namer *namer;
    GHashTable *modules;    /* by file identity */
    GHashTable *module_ids; /* by Module */
    GArray *sites;          /* Site, by number */
    Names *shim_names;
    FunctionId boundary_functions[BOUNDARY_COUNT];
    SiteId main_root, thread_root, context_root, signal_site, unsampled_site;
    uint32_t unreadable_number;
};

static void free_module(void *data)
{
    KnownModule *known = data;
    if (!known)
        return;
    g_ptr_array_unref(known->process);
    g_clear_pointer(&known->start_code, g_array_unref);
    g_hash_table_unref(known->lessons);
    module_close(known->module);
    g_free(known);
}

static SiteId site_of(Code *code, FunctionId function)
{
    return trace_writer_add_site(code->writer, &(TraceSite){NO_ID, 0, function});
}

static SiteId own_site(Code *code, ModuleId module, const char *name)
{
    const TraceFunction function = {name, NAMED_BY_HEDDLE, module, 0, ""};
    return site_of(code, trace_writer_add_function(code->writer, &function));
}

static uint32_t number_site(Code *code, Site site)
{
    g_array_append_val(code->sites, site);
    return code->sites->len - 1;
}

Code *code_new(Recording *recording)
{
    Code *code = g_new0(Code, 1);
    code->writer = recording->writer;
    code->debug_search = recording->debug_search;
    code->namer = namer_new(recording);
    code->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_module);
    code->module_ids = g_hash_table_new(NULL, NULL);
    code->sites = g_array_new(false, false, sizeof(Site));
    const ModuleId libc = boundaries_write(code->writer, code->boundary_functions);
    code->thread_root = site_of(code, code->boundary_functions[ID_pthread_start_thread]);
    code->main_root = own_site(code, libc, "::__libc_start_main");
    code->context_root = own_site(code, libc, "::__start_context");
    code->signal_site = own_site(code, NO_ID, "::[signal]");
    code->unsampled_site = own_site(code, NO_ID, "::[unsampled]");
    G_STATIC_ASSERT(SITE_GENERATED == 0);
    number_site(code, (Site){own_site(code, NO_ID, "::[generated]"), .part = PART_STANDS_IN});
    code->unreadable_number =
        number_site(code, (Site){own_site(code, NO_ID, "::[unknown]"), .part = PART_STANDS_IN});
    return code;
}

void code_free(Code *code)
{
    namer_free(code->namer);
    g_clear_pointer(&code->shim_names, names_close);
    g_hash_table_unref(code->modules);
    g_hash_table_unref(code->module_ids);
    g_array_unref(code->sites);
    g_free(code);
}

static KnownModule *add_module(Code *code, char *identity, Module *module)
{
    KnownModule *known = NULL;
    if (module) {
        const TraceModule described = {module_name(module), module_path(module),
                                       module_build_id(module)};
        module_set_debug_search(module, code->debug_search);
        known = g_new0(KnownModule, 1);
        known->module = module;
        known->id = trace_writer_add_module(code->writer, &described);
        g_hash_table_insert(code->module_ids, module, GUINT_TO_POINTER(known->id));
        known->process = g_ptr_array_new();
        known->lessons = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    }
    g_hash_table_insert(code->modules, identity, known);
    return known;
}

KnownModule *code_module(Code *code, int fd, const char *path, const char *name)
{
    struct stat file = {0};
    fstat(fd, &file);
    g_autofree char *identity =
        g_strdup_printf("%lx %lx %lx %lx.%lx %s", file.st_dev, file.st_ino, file.st_size,
                        file.st_mtime, file.st_mtim.tv_nsec, name);
    void *known = NULL;
    if (!g_hash_table_lookup_extended(code->modules, identity, NULL, &known))
        return add_module(code, g_steal_pointer(&identity), module_open_as(fd, path, name, NULL));
    close(fd);
    return known;
}

/* The kernel gives every 64-bit process the same one, so this process's own will do. */
KnownModule *code_vdso(Code *code, size_t bytes)
{
    static const char name[] = "[vdso]";
    const void *image = (void *)getauxval(AT_SYSINFO_EHDR);
    if (g_hash_table_contains(code->modules, name) || !image)
        return g_hash_table_lookup(code->modules, name);
    return add_module(code, g_strdup(name), module_open_memory(image, bytes, "vdso", NULL));
}

ModuleId code_module_id(const Code *code, const Module *module)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(code->module_ids, module));
}

/* The shim is small, and a stack cannot be told without this, so it is named at once. */
static Site shim_site(Code *code, const KnownModule *known, const CodePlace *place)
{
    if (!code->shim_names)
        code->shim_names = names_open(known->module);
    const BoundaryId boundary =
        boundaries_find_wrapper(names_by_symbol(code->shim_names, place).name);
    if (boundary == NO_ID)
        return (Site){NO_ID, .part = PART_SHIM};
    return (Site){site_of(code, code->boundary_functions[boundary]), .part = PART_WRAPPER};
}

bool extents_contain(const GArray *extents, uint64_t address)
{
    for (guint i = 0; extents && i < extents->len; i++) {
        const Extent *extent = &g_array_index(extents, Extent, i);
        if (address >= extent->start && address < extent->end)
            return true;
    }
    return false;
}

static Site make_site(Code *code, KnownModule *known, const CodePlace *place, bool planted)
{
    const ModuleKind kind = extents_contain(known->start_code, place->address)
                                ? MODULE_LIBC
                                : module_kind(known->module);
    if (place->rule.kind == RULE_SIGNAL)
        return (Site){code->signal_site, .part = PART_STANDS_IN};
    if (kind == MODULE_SHIM)
        return shim_site(code, known, place);
    if (kind == MODULE_LIBC && planted && place->rule.kind == RULE_OUTERMOST)
        return (Site){code->context_root, .part = PART_STANDS_IN};
    const Part part = kind == MODULE_LIBC                                    ? PART_LIBC
                      : kind == MODULE_LOADER                                ? PART_LOADER
                      : place->function_start == module_entry(known->module) ? PART_ENTRY
                                                                             : PART_PROGRAM;
    /* Most of these are folded away, and libc's DWARF takes longer to unpack than many a run. */
    if (part == PART_LIBC || part == PART_LOADER)
        return (Site){NO_ID, part, known, *place};
    return (Site){namer_add_site(code->namer, known, place), .part = part};
}

SiteLesson code_lesson(Code *code, KnownModule *module, uint64_t pc, bool interrupted)
{
    if (!module)
        return (SiteLesson){code->unreadable_number, {.kind = RULE_CUT}};
    const uint64_t key = pc << 1 | interrupted;
    KeptLesson *kept = g_hash_table_lookup(module->lessons, &key);
    if (!kept) {
        const CodePlace place = module_place(module->module, pc, interrupted);
        const Site site = make_site(code, module, &place, !interrupted && place.address == pc);
        kept = g_new(KeptLesson, 1);
        *kept = (KeptLesson){key, {number_site(code, site), place.rule}};
        g_hash_table_add(module->lessons, kept);
    }
    return kept->lesson;
}

static Site *site_at(const Code *code, const uint32_t *numbers, size_t index)
{
    return &g_array_index(code->sites, Site, numbers[index]);
}

static SiteId id_of(Code *code, Site *site)
{
    if (site->unnamed_in)
        site->id = namer_add_site(code->namer, g_steal_pointer(&site->unnamed_in), &site->place);
    return site->id;
}

SiteId code_site(Code *code, uint32_t number)
{
    return number < code->sites->len ? id_of(code, site_at(code, &number, 0)) : NO_ID;
}

static bool is_system(const Site *site)
{
    return site->part == PART_LIBC || site->part == PART_LOADER;
}

/* What libc runs around main or a start routine is one node. Takes those frames off `count`. */
static StackId fold_root(Code *code, const uint32_t *numbers, size_t *count)
{
    const Site *outermost = site_at(code, numbers, *count - 1);
    if (!is_system(outermost) && outermost->part != PART_ENTRY)
        return STACK_WHOLE;
    for (--*count; *count > 0 && is_system(site_at(code, numbers, *count - 1));)
        --*count;
    return trace_writer_stack(code->writer, STACK_WHOLE,
                              outermost->part == PART_LIBC ? code->thread_root : code->main_root);
}

StackId code_stack(Code *code, const uint32_t *numbers, size_t count, bool cut)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] >= code->sites->len)
            return NO_ID;
    StackId stack = cut ? STACK_CUT : count ? fold_root(code, numbers, &count) : STACK_WHOLE;
    /* A wrapper with frames inside it is shown as its boundary, and so stands for the function of
     * libc that it called: that may be another, as when a lock is tried first. */
    bool in_wrapper = false;
    while (count-- > 0) {
        Site *site = site_at(code, numbers, count);
        if (site->part == PART_SHIM)
            continue;
        if (!in_wrapper || !is_system(site))
            stack = trace_writer_stack(code->writer, stack, id_of(code, site));
        in_wrapper = site->part == PART_WRAPPER;
    }
    return stack;
}

StackId code_unsampled_stack(Code *code)
{
    return trace_writer_stack(code->writer, STACK_WHOLE, code->unsampled_site);
}

void code_finish_naming(Code *code)
{
    namer_catch_up(code->namer);
}
