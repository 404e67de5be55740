#include "collector/capture/code.h"

#include "collector/capture/boundaries.h"
#include "collector/capture/runtime_sites.h"
#include "collector/capture/site_namer.h"
#include "collector/symbols/names.h"
#include "common/id_table.h"
#include "preload/layout.h"

typedef enum {
    KIND_PROGRAM,
    KIND_ENTRY, /* an executable's _start */
    KIND_LIBC,
    KIND_LOADER,
    KIND_INTERPRETER,
    KIND_PYTHON,
    KIND_GENERATED,
    KIND_STANDS_IN, /* a node of Heddle's own, in place of a frame */
    KIND_SHIM,
    KIND_WRAPPER, /* the shim's, for a boundary */
} SiteKind;

/* Heddle's own nodes. */
typedef enum {
    OWN_MAIN,
    OWN_CONTEXT,
    OWN_SIGNAL,
    OWN_UNSAMPLED,
    OWN_GENERATED,
    OWN_UNKNOWN,
    OWN_PYTHON,
    OWN_COUNT
} Own;

typedef struct {
    SiteKind kind;
    uint32_t which;            /* an Own for KIND_STANDS_IN, and a boundary for KIND_WRAPPER */
    KnownModule *module;       /* for the kinds before KIND_PYTHON */
    const RuntimeFrame *frame; /* for that */
    JitAddress *generated;     /* for KIND_GENERATED */
    CodePlace place;
    uint64_t key; /* of its entry */
    SiteId id;    /* in the present trace, or NO_ID */
} Site;

typedef struct {
    uint64_t key;
    UnwindEntry entry;
} KeptEntry;

struct Code {
    Recording *recording;
    TraceWriter *writer;
    ModuleTable *modules;
    SiteNamer *namer;
    ProbeTable *probes;
    RuntimeSites *runtime_sites;
    JitTable *jit;
    GHashTable *python_numbers; /* by RuntimeFrame, which it owns */
    GArray *sites;              /* Site, by number */
    GArray *free_numbers;       /* of the sites of modules that have been closed */
    Names *shim_names;
    const KnownModule *shim; /* whose names those are */
    uint32_t unreadable_number, python_number;
    /* The rest is of the present trace. */
    FunctionId boundary_functions[BOUNDARY_COUNT];
    SiteId own_sites[OWN_COUNT], boundary_sites[BOUNDARY_COUNT];
    GHashTable *site_ids; /* by module id and key, for a module that is opened again */
};

static SiteId site_of(Code *code, FunctionId function)
{
    return trace_writer_add_site(code->writer, &(TraceSite){NO_ID, 0, function});
}

static SiteId own_site(Code *code, ModuleId module, const char *name)
{
    const TraceFunction function = {name, NAMED_BY_HEDDLE, module, .file = ""};
    return site_of(code, trace_writer_add_function(code->writer, &function));
}

static SiteId boundary_site(Code *code, BoundaryId boundary)
{
    SiteId *site = &code->boundary_sites[boundary];
    if (*site == NO_ID)
        *site = site_of(code, code->boundary_functions[boundary]);
    return *site;
}

static uint32_t number_site(Code *code, Site site)
{
    site.id = NO_ID;
    if (code->free_numbers->len == 0)
        return g_array_append_val(code->sites, site)->len - 1;
    const uint32_t number =
        g_array_index(code->free_numbers, uint32_t, code->free_numbers->len - 1);
    g_array_set_size(code->free_numbers, code->free_numbers->len - 1);
    g_array_index(code->sites, Site, number) = site;
    return number;
}

static Site stand_in(Own own)
{
    return (Site){KIND_STANDS_IN, .which = own};
}

void code_restart(Code *code)
{
    module_table_restart(code->modules);
    site_namer_restart(code->namer);
    probe_table_restart(code->probes);
    runtime_sites_restart(code->runtime_sites);
    jit_table_restart(code->jit);
    g_hash_table_remove_all(code->site_ids);
    for (guint i = 0; i < code->sites->len; i++)
        g_array_index(code->sites, Site, i).id = NO_ID;
    for (size_t i = 0; i < BOUNDARY_COUNT; i++)
        code->boundary_sites[i] = NO_ID;
    const ModuleId libc = boundaries_write(code->writer, code->boundary_functions);
    code->own_sites[OWN_MAIN] = own_site(code, libc, "::__libc_start_main");
    code->own_sites[OWN_CONTEXT] = own_site(code, libc, "::__start_context");
    code->own_sites[OWN_SIGNAL] = own_site(code, NO_ID, "::[signal]");
    code->own_sites[OWN_UNSAMPLED] = own_site(code, NO_ID, "::[unsampled]");
    code->own_sites[OWN_GENERATED] = own_site(code, NO_ID, "::[generated]");
    code->own_sites[OWN_PYTHON] = own_site(code, NO_ID, "::[python]");
    code->own_sites[OWN_UNKNOWN] = own_site(code, NO_ID, "::[unknown]");
}

static guint hash_frame(const void *key)
{
    const RuntimeFrame *frame = key;
    return g_str_hash(frame->name) + frame->line;
}

static gboolean equal_frames(const void *left, const void *right)
{
    const RuntimeFrame *a = left, *b = right;
    return a->line == b->line && g_str_equal(a->name, b->name) && g_str_equal(a->file, b->file);
}

static void free_number(Code *code, uint32_t number)
{
    g_array_index(code->sites, Site, number) = (Site){KIND_SHIM, .id = NO_ID};
    g_array_append_val(code->free_numbers, number);
}

static void forget_generated(JitImage *image, void *code)
{
    HASH_TABLE_FOR_EACH(image->numbers, key, number)
        free_number(code, GPOINTER_TO_UINT(number));
}

Code *code_new(Recording *recording)
{
    Code *code = g_new0(Code, 1);
    code->recording = recording;
    code->writer = recording->writer;
    code->modules = module_table_new(code->writer, recording->debug_search);
    code->namer = site_namer_new(recording, code->modules);
    code->probes = probe_table_new(recording, code->modules);
    code->runtime_sites = runtime_sites_new(code->writer);
    code->jit = jit_table_new(recording, code->runtime_sites, forget_generated, code);
    code->python_numbers =
        g_hash_table_new_full(hash_frame, equal_frames, (GDestroyNotify)runtime_frame_free, NULL);
    code->sites = g_array_new(false, false, sizeof(Site));
    code->free_numbers = g_array_new(false, false, sizeof(uint32_t));
    code->site_ids = id_table_new();
    G_STATIC_ASSERT(SITE_GENERATED == 0);
    number_site(code, stand_in(OWN_GENERATED));
    code->unreadable_number = number_site(code, stand_in(OWN_UNKNOWN));
    code->python_number = number_site(code, stand_in(OWN_PYTHON));
    code_restart(code);
    return code;
}

void code_free(Code *code)
{
    jit_table_free(code->jit);
    site_namer_free(code->namer);
    probe_table_free(code->probes);
    runtime_sites_free(code->runtime_sites);
    g_hash_table_unref(code->python_numbers);
    g_clear_pointer(&code->shim_names, names_close);
    module_table_free(code->modules);
    g_array_unref(code->sites);
    g_array_unref(code->free_numbers);
    g_hash_table_unref(code->site_ids);
    g_free(code);
}

Recording *code_recording(const Code *code)
{
    return code->recording;
}

ModuleTable *code_modules(const Code *code)
{
    return code->modules;
}

ProbeTable *code_probes(const Code *code)
{
    return code->probes;
}

JitTable *code_jit(const Code *code)
{
    return code->jit;
}

bool code_is_named(const Code *code)
{
    return site_namer_is_idle(code->namer);
}

static void forget_module(void *data, void *context)
{
    const KnownModule *known = data;
    Code *code = context;
    HASH_TABLE_FOR_EACH(known->entries, kept, value)
        free_number(code, ((KeptEntry *)kept)->entry.number);
    if (known == code->shim) {
        g_clear_pointer(&code->shim_names, names_close);
        code->shim = NULL;
    }
    probe_table_forget(code->probes, known->module);
    debug_store_forget(code->recording->debug_store, known->module);
}

void code_forget_unheld(Code *code)
{
    site_namer_forget_modules(code->namer);
    module_table_close_unheld(code->modules, forget_module, code);
}

/* The shim's sites are named at once: it is small, and stacks depend on those names. */
static Site shim_site(Code *code, const KnownModule *known, const CodePlace *place)
{
    if (!code->shim) {
        code->shim = known;
        code->shim_names = names_open(known->module);
    }
    const BoundaryId boundary =
        boundaries_find_wrapper(names_by_symbol(code->shim_names, place).name);
    return (Site){boundary == NO_ID ? KIND_SHIM : KIND_WRAPPER, .which = boundary};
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

static Site make_site(Code *code, KnownModule *known, const CodePlace *place)
{
    const ModuleKind kind = extents_contain(known->start_code, place->address) ||
                                    module_begins_threads(known->module, place)
                                ? MODULE_LIBC
                                : module_kind(known->module);
    if (place->rule.kind == RULE_SIGNAL)
        return stand_in(OWN_SIGNAL);
    if (kind == MODULE_SHIM)
        return shim_site(code, known, place);
    if (kind == MODULE_LIBC && module_context_base(known->module, place->address))
        return stand_in(OWN_CONTEXT);
    if (known->runtime == RUNTIME_PYTHON && place->function_start != module_entry(known->module) &&
        runtime_is_only_python(known->module))
        return (Site){KIND_INTERPRETER, .module = known, .place = *place};
    const SiteKind site_kind = kind == MODULE_LIBC     ? KIND_LIBC
                               : kind == MODULE_LOADER ? KIND_LOADER
                               : place->function_start == module_entry(known->module)
                                   ? KIND_ENTRY
                                   : KIND_PROGRAM;
    return (Site){site_kind, .module = known, .place = *place};
}

UnwindEntry code_unwind_entry(Code *code, KnownModule *module, uint64_t pc, bool interrupted)
{
    if (!module)
        return (UnwindEntry){code->unreadable_number, {.kind = RULE_CUT}};
    const uint64_t key = pc << 1 | interrupted;
    KeptEntry *kept = g_hash_table_lookup(module->entries, &key);
    if (!kept) {
        CodePlace place = module_place(module->module, pc, interrupted);
        /* V8's builtins are generated too, but when it is built. */
        if (module->runtime == RUNTIME_V8 && place.rule.kind == RULE_CUT && !interrupted &&
            place.function_start == place.address && !code->recording->verification.wanted)
            place.rule = rule_of_frame_pointer();
        Site site = make_site(code, module, &place);
        site.key = key;
        kept = g_new(KeptEntry, 1);
        *kept = (KeptEntry){key, {number_site(code, site), place.rule}};
        g_hash_table_add(module->entries, kept);
    }
    return kept->entry;
}

UnwindEntry code_generated_entry(Code *code, JitImage *image, uint64_t pc, bool interrupted)
{
    enum { MAX_GENERATED_SITES = 1 << 18 };
    UnwindEntry entry = {SITE_GENERATED, {.kind = RULE_CUT}};
    if (!image || !image->process)
        return entry;
    void *key = (void *)(pc << 1 | interrupted);
    entry.number = GPOINTER_TO_UINT(g_hash_table_lookup(image->numbers, key));
    if (!entry.number && g_hash_table_size(image->numbers) < MAX_GENERATED_SITES) {
        JitAddress *address = jit_process_address(image->process, pc, interrupted);
        entry.number = number_site(code, (Site){KIND_GENERATED, .generated = address});
        g_hash_table_insert(image->numbers, key, GUINT_TO_POINTER(entry.number));
    }
    if (!interrupted)
        entry.rule = rule_of_frame_pointer();
    return entry;
}

uint32_t code_runtime_site(Code *code, RuntimeFrame *frame)
{
    /* A daemon keeps them all, and a program can make functions without end. */
    enum { MAX_PYTHON_SITES = 1 << 20 };
    g_autoptr(RuntimeFrame) owned = frame;
    uint32_t number =
        frame ? GPOINTER_TO_UINT(g_hash_table_lookup(code->python_numbers, frame)) : 0;
    if (number)
        return number;
    if (!frame || g_hash_table_size(code->python_numbers) == MAX_PYTHON_SITES)
        return code->unreadable_number;
    number = number_site(code, (Site){KIND_PYTHON, .frame = frame});
    g_hash_table_insert(code->python_numbers, g_steal_pointer(&owned), GUINT_TO_POINTER(number));
    return number;
}

static Site *site_at(const Code *code, const uint32_t *numbers, size_t index)
{
    return &g_array_index(code->sites, Site, numbers[index]);
}

static SiteId add_site(Code *code, const Site *site)
{
    if (site->kind == KIND_STANDS_IN)
        return code->own_sites[site->which];
    if (site->kind == KIND_WRAPPER)
        return boundary_site(code, site->which);
    if (site->kind == KIND_SHIM)
        return NO_ID;
    if (site->kind == KIND_PYTHON)
        return runtime_sites_add(code->runtime_sites, site->frame);
    const ModuleId module = module_table_id(code->modules, site->module->module);
    SiteId id = id_table_get(code->site_ids, module, site->key);
    if (id == NO_ID) {
        id = site_namer_add_site(code->namer, site->module, &site->place);
        id_table_set(code->site_ids, module, site->key, id);
    }
    return id;
}

/* A site is added only when a stack shows it: most of libc's sites are folded away, and its DWARF
 * is slow to decompress. */
static SiteId id_of(Code *code, Site *site)
{
    if (site->kind == KIND_GENERATED)
        return jit_address_use(site->generated);
    if (site->id == NO_ID)
        site->id = add_site(code, site);
    return site->id;
}

SiteId code_site(Code *code, uint32_t number)
{
    return number < code->sites->len ? id_of(code, site_at(code, &number, 0)) : NO_ID;
}

static bool is_system(const Site *site)
{
    return site->kind == KIND_LIBC || site->kind == KIND_LOADER;
}

bool code_starts_thread(const Code *code, uint32_t number)
{
    const Site *site = site_at(code, &number, 0);
    return is_system(site) || site->kind == KIND_ENTRY;
}

/* What libc runs around main or a start routine is one node. Takes those frames off `count`. */
static StackId fold_root(Code *code, const uint32_t *numbers, size_t *count)
{
    const Site *outermost = site_at(code, numbers, *count - 1);
    if (!code_starts_thread(code, numbers[*count - 1]))
        return STACK_WHOLE;
    for (--*count; *count > 0 && is_system(site_at(code, numbers, *count - 1));)
        --*count;
    return trace_writer_stack(code->writer, STACK_WHOLE,
                              outermost->kind == KIND_LIBC
                                  ? boundary_site(code, ID_pthread_start_thread)
                                  : code->own_sites[OWN_MAIN]);
}

/* The index of the innermost site of that kind, or `count`. */
static size_t find_kind(const Code *code, const uint32_t *numbers, size_t count, SiteKind kind)
{
    size_t index = 0;
    while (index < count && site_at(code, numbers, index)->kind != kind)
        index++;
    return index;
}

bool code_stack_can_expire(const Code *code, const uint32_t *numbers, size_t count)
{
    return find_kind(code, numbers, count, KIND_GENERATED) < count;
}

static bool is_in_greenlet(const Site *site)
{
    return site->kind == KIND_PROGRAM && site->module->runtime == RUNTIME_GREENLET;
}

/* Greenlets take turns on their thread's stack. What lies above the frame that has started one is
 * left over from others. Returns how many frames are not. */
static size_t count_own_frames(const Code *code, const uint32_t *numbers, size_t count)
{
    bool has_callee = false;
    for (size_t i = 0; i < count; i++) {
        const Site *site = site_at(code, numbers, i);
        if (has_callee && is_in_greenlet(site))
            return i + 1;
        has_callee = site->kind == KIND_INTERPRETER || site->kind == KIND_PYTHON ||
                     (site->kind == KIND_PROGRAM && !is_in_greenlet(site));
    }
    return count;
}

StackId code_stack(Code *code, const uint32_t *numbers, size_t count, bool cut)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] >= code->sites->len)
            return NO_ID;
    const size_t own = count_own_frames(code, numbers, count);
    cut |= own < count;
    count = own;
    const bool has_python = find_kind(code, numbers, count, KIND_PYTHON) < count;
    StackId stack = cut ? STACK_CUT : count ? fold_root(code, numbers, &count) : STACK_WHOLE;
    /* A wrapper with frames inside it is shown as its boundary, and so stands for the function of
     * libc that it called: that may be another, as when a lock is tried first. */
    bool in_wrapper = false;
    while (count-- > 0) {
        Site *site = site_at(code, numbers, count);
        const bool is_replaced = has_python && site->kind == KIND_INTERPRETER;
        if (is_replaced)
            site->module->is_replaced = true;
        if (site->kind == KIND_SHIM || is_replaced)
            continue;
        if (!in_wrapper || !is_system(site))
            stack = trace_writer_stack(code->writer, stack, id_of(code, site));
        in_wrapper = site->kind == KIND_WRAPPER;
    }
    return stack;
}

StackId code_sampled_stack(Code *code, uint32_t *numbers, size_t count, bool cut)
{
    const size_t inner = find_kind(code, numbers, count, KIND_INTERPRETER);
    if (inner == count || !site_at(code, numbers, inner)->module->is_replaced ||
        find_kind(code, numbers, count, KIND_PYTHON) < count)
        return code_stack(code, numbers, count, cut);
    numbers[inner] = code->python_number;
    return code_stack(code, numbers, inner + 1, true);
}

StackId code_unsampled_stack(Code *code)
{
    return trace_writer_stack(code->writer, STACK_WHOLE, code->own_sites[OWN_UNSAMPLED]);
}

void code_finish_naming(Code *code)
{
    site_namer_catch_up(code->namer);
    jit_table_catch_up(code->jit);
}
