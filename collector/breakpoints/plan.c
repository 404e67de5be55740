#include "collector/breakpoints/plan.h"

#include "collector/capture/libc_symbols.h"
#include "collector/os/say.h"
#include "collector/symbols/code_scan.h"
#include "collector/symbols/names.h"
#include "collector/symbols/targets.h"

#include <link.h>

enum { MAX_SAID = 5, MAX_LINKS = 1 << 16, MAX_NAMESPACES = 256 };

typedef struct {
    LibcSymbols *libc;
    ElfImage *image;
    GHashTable *tags; /* by address */
} ModuleInfo;

struct Plan {
    Recording *recording;
    Targets *targets;    /* NULL if the user chose nothing */
    GHashTable *modules; /* by KnownModule */
    GPtrArray *watches;  /* by tag */
    ModuleHold *hold;    /* of their modules */
    GStringChunk *strings;
    guint chosen, said_chosen, times_said;
};

static void free_info(void *data)
{
    ModuleInfo *info = data;
    libc_symbols_free(info->libc);
    image_close(info->image);
    g_hash_table_unref(info->tags);
    g_free(info);
}

static void free_watch(void *data)
{
    Watch *watch = data;
    g_clear_pointer(&watch->loops, g_array_unref);
    g_free(watch);
}

Plan *plan_new(Code *code, const char *const *patterns, const char *const *classes, GError **error)
{
    static const char *const none[] = {NULL};
    Targets *targets = NULL;
    if (((patterns && *patterns) || (classes && *classes)) &&
        !(targets = targets_new(patterns ?: none, classes ?: none, error)))
        return NULL;
    Plan *plan = g_new(Plan, 1);
    *plan = (Plan){.recording = code_recording(code),
                   .targets = targets,
                   .modules = g_hash_table_new_full(NULL, NULL, NULL, free_info),
                   .watches = g_ptr_array_new_with_free_func(free_watch),
                   .hold = module_hold_new(code_modules(code)),
                   .strings = g_string_chunk_new(PAGE_BYTES)};
    return plan;
}

void plan_free(Plan *plan)
{
    g_clear_pointer(&plan->targets, targets_free);
    g_hash_table_unref(plan->modules);
    g_ptr_array_unref(plan->watches);
    g_string_chunk_free(plan->strings);
    RECORDING_LOCKED(plan->recording);
    module_hold_unref(plan->hold);
    g_free(plan);
}

static gboolean forget_if_unheld(void *module, G_GNUC_UNUSED void *info, void *targets)
{
    const KnownModule *known = module;
    if (known->holds == 0 && targets)
        targets_forget(targets, known->module);
    return known->holds == 0;
}

void plan_forget_unheld(Plan *plan)
{
    g_hash_table_foreach_remove(plan->modules, forget_if_unheld, plan->targets);
}

Watch *plan_watch(const Plan *plan, uint32_t tag)
{
    return tag < plan->watches->len ? plan->watches->pdata[tag] : NULL;
}

static ModuleInfo *info_of(Plan *plan, KnownModule *module)
{
    ModuleInfo *info = g_hash_table_lookup(plan->modules, module);
    if (info)
        return info;
    info = g_new(ModuleInfo, 1);
    *info = (ModuleInfo){libc_symbols_find(module->module), image_open(module->module),
                         g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(plan->modules, module, info);
    RECORDING_LOCKED(plan->recording);
    if (!module->start_code)
        module->start_code = g_array_ref(info->libc->start_code);
    return info;
}

static uint32_t tag_of(Plan *plan, KnownModule *module, uint64_t address)
{
    const ModuleInfo *info = info_of(plan, module);
    void *tag = NULL;
    if (g_hash_table_lookup_extended(info->tags, (void *)address, NULL, &tag))
        return GPOINTER_TO_UINT(tag);
    const Watch watch = {.module = module,
                         .address = address,
                         .row = g_hash_table_lookup(info->libc->rows, (void *)address),
                         .in_system = info->libc->has_symbols,
                         .boundary = NO_ID};
    g_hash_table_insert(info->tags, (void *)address, GUINT_TO_POINTER(plan->watches->len));
    g_ptr_array_add(plan->watches, g_memdup2(&watch, sizeof watch));
    RECORDING_LOCKED(plan->recording);
    module_hold_add(plan->hold, module);
    return plan->watches->len - 1;
}

static GArray *mapped_modules(WatchedThread *thread)
{
    RECORDING_LOCKED(thread->process->recording);
    g_hash_table_remove_all(thread->process->places);
    return address_space_modules(watched_tracee(thread->process)->space, thread->tid);
}

static void explain_static(Plan *plan, const Location *program, const LibcSymbols *libc)
{
    RECORDING_LOCKED(plan->recording);
    if (!libc->has_symbols)
        recording_note(plan->recording, NOTE_UNTRACED,
                       "%s is statically linked and stripped, so its lock, thread and socket calls "
                       "cannot be found; record a build that has its symbols",
                       program->path);
    else if (g_hash_table_size(libc->rows) == 0)
        recording_note(plan->recording, NOTE_UNTRACED,
                       "%s is statically linked and has no C library, so only the functions that "
                       "--at names can be recorded",
                       program->path);
    else
        recording_note(plan->recording, NOTE_REMARK,
                       "%s is statically linked, so it is recorded by breakpoints, which is slower",
                       program->path);
}

static void add_private_locks(WatchedProcess *process, const LibcSymbols *libc, uint64_t bias)
{
    if (!process->private_locks)
        process->private_locks = g_array_new(false, false, sizeof(Extent));
    for (guint i = 0; i < libc->private_locks->len; i++) {
        const Extent own = g_array_index(libc->private_locks, Extent, i);
        g_array_append_vals(process->private_locks, &(Extent){own.start + bias, own.end + bias}, 1);
    }
}

GArray *plan_image(Plan *plan, WatchedThread *thread)
{
    GArray *breakpoints = g_array_new(false, false, sizeof(Breakpoint));
    g_autoptr(GArray) mapped = mapped_modules(thread);
    WatchedProcess *process = thread->process;
    bool is_static = false;
    for (guint i = 0; i < mapped->len; i++) {
        const Location *at = &g_array_index(mapped, Location, i);
        const LibcSymbols *libc = info_of(plan, at->module)->libc;
        if (libc->is_static)
            explain_static(plan, at, libc);
        is_static |= libc->is_static;
        add_private_locks(process, libc, at->bias);
        if (libc->loader_hook && libc->loader_list && !process->loader_list) {
            process->loader_list = libc->loader_list + at->bias;
            g_array_append_vals(
                breakpoints, &(Breakpoint){libc->loader_hook + at->bias, NO_TAG, HOOK_LOADER}, 1);
        }
    }
    process->shimless |= is_static;
    RECORDING_LOCKED(plan->recording);
    if (process->shimless && !is_static)
        recording_note(plan->recording, NOTE_REMARK,
                       "%s runs without libheddle.so, so it is recorded by breakpoints, which is "
                       "slower",
                       process->tracee->program);
    return breakpoints;
}

typedef struct {
    GArray *modules;  /* LoadedModule */
    GPtrArray *known; /* KnownModule, for each of those */
} ModuleList;

/* The loader is in every namespace's list, and is taken only once. */
static void move_module(ModuleList *loaded, GArray *mapped, guint index, uint32_t link_namespace)
{
    const Location at = g_array_index(mapped, Location, index);
    g_array_remove_index(mapped, index);
    if (module_kind(at.module->module) == MODULE_SHIM || g_str_equal(at.path, "vdso"))
        return;
    g_array_append_vals(loaded->modules,
                        &(LoadedModule){at.module->module, at.bias, link_namespace}, 1);
    g_ptr_array_add(loaded->known, at.module);
}

/* By the loader's lists, since a file that the program has merely mapped must not be written to.
 * False while the loader is changing them: its hook will be called again. */
static bool list_modules(const WatchedProcess *process, GArray *mapped, ModuleList *loaded)
{
    uint64_t next = process->loader_list;
    for (uint32_t space = 0; next && space < MAX_NAMESPACES; space++) {
        struct r_debug_extended list = {0};
        watched_read(process, next, &list, sizeof list);
        if (list.base.r_state != RT_CONSISTENT)
            return false;
        struct link_map link = {.l_next = list.base.r_map};
        for (int count = 0; count < MAX_LINKS && link.l_next &&
                            watched_read(process, (uint64_t)link.l_next, &link, sizeof link);
             count++)
            for (guint i = mapped->len; i-- > 0;)
                if (g_array_index(mapped, Location, i).bias == link.l_addr)
                    move_module(loaded, mapped, i, space);
        next = list.base.r_version >= 2 ? (uint64_t)list.r_next : 0;
    }
    /* Before the loader has run, there is only what the kernel has mapped. */
    if (loaded->modules->len == 0)
        while (mapped->len > 0)
            move_module(loaded, mapped, 0, 0);
    return true;
}

/* Breakpoints on branches to the start are set first, or a loop could count as a call. */
static void add_function(Plan *plan, uint32_t tag, uint64_t end, uint64_t bias, GArray *breakpoints)
{
    Watch *watch = plan_watch(plan, tag);
    if (!watch->loops)
        watch->loops =
            code_scan_loops_to_start(info_of(plan, watch->module)->image, watch->address, end);
    for (guint i = 0; i < watch->loops->len; i++) {
        const Breakpoint loop = {g_array_index(watch->loops, uint64_t, i) + bias, NO_TAG,
                                 HOOK_LOOP};
        g_array_append_val(breakpoints, loop);
    }
    g_array_append_vals(breakpoints, &(Breakpoint){watch->address + bias, tag, 0}, 1);
}

static void add_hooks(Plan *plan, KnownModule *module, uint64_t bias, GArray *breakpoints)
{
    const GArray *hooked = info_of(plan, module)->libc->hooked;
    for (guint i = 0; i < hooked->len; i++) {
        const Breakpoint hook = {g_array_index(hooked, uint64_t, i) + bias, NO_TAG, HOOK_SYSCALL};
        g_array_append_val(breakpoints, hook);
    }
}

static void add_boundaries(Plan *plan, WatchedProcess *process, KnownModule *module, uint64_t bias,
                           GArray *breakpoints)
{
    const LibcSymbols *libc = info_of(plan, module)->libc;
    process->on_musl |= libc->has_musl;
    if (libc->errno_location && !process->errno_location)
        process->errno_location = libc->errno_location + bias;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, libc->rows);
    for (void *address, *row; g_hash_table_iter_next(&iterator, &address, &row);) {
        const BoundaryRow *call = row;
        if (!((call->form == FORM_mapping ? WATCH_LOCK : call->groups) & plan->recording->groups))
            continue;
        const uint64_t end = (uint64_t)g_hash_table_lookup(libc->row_ends, address);
        add_function(plan, tag_of(plan, module, (uint64_t)address), end, bias, breakpoints);
    }
}

/* It is named like a frame inside it, so that the reader sees one function. */
static void choose(Plan *plan, Watch *watch, Names *names)
{
    const CodePlace place = {.address = watch->address, .function_start = watch->address};
    const NamedFrame frame = names_by_symbol(names, &place);
    watch->chosen = true;
    watch->function = (TraceFunction){
        g_string_chunk_insert(plan->strings, frame.name), frame.source, watch->module->id,
        frame.function_start, g_string_chunk_insert_const(plan->strings, frame.function_file)};
    if (!watch->in_system && g_str_has_prefix(frame.name, "::"))
        watch->row = boundaries_find(frame.name + strlen("::"));
    plan->chosen++;
}

/* The name may improve with the modules that are loaded, until the trace has it. */
static void name_by_class(Plan *plan, Watch *watch)
{
    if (names_is_symbol(watch->function.source) || watch->boundary != NO_ID)
        return;
    g_autofree char *name =
        targets_method_name(plan->targets, watch->module->module, watch->address);
    if (name) {
        watch->function.name = g_string_chunk_insert_const(plan->strings, name);
        watch->function.source = NAMED_BY_VTABLE;
    }
}

static bool shim_records_every_call(const Plan *plan, const Watch *watch, uint32_t link_namespace)
{
    const BoundaryRow *row = watch->row;
    return row && watch->in_system && !link_namespace && row->groups && row->id != ID_syscall &&
           !(row->groups & ~plan->recording->groups);
}

static void add_targets(Plan *plan, const WatchedProcess *process, const ModuleList *loaded,
                        GArray *breakpoints)
{
    const LoadedModule *modules = (const LoadedModule *)(void *)loaded->modules->data;
    g_autoptr(GArray) targets = targets_find(plan->targets, modules, loaded->modules->len);
    g_autoptr(GHashTable) opened =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)names_close);
    for (guint i = 0; i < targets->len; i++) {
        const TargetFunction *target = &g_array_index(targets, TargetFunction, i);
        const LoadedModule *in = &modules[target->loaded];
        KnownModule *module = loaded->known->pdata[target->loaded];
        const uint32_t tag = tag_of(plan, module, target->address);
        Watch *watch = plan_watch(plan, tag);
        if (!watch->chosen && !g_hash_table_contains(opened, module))
            g_hash_table_insert(opened, module, names_open(module->module));
        if (!watch->chosen)
            choose(plan, watch, g_hash_table_lookup(opened, module));
        name_by_class(plan, watch);
        if (process->shimless || !shim_records_every_call(plan, watch, in->link_namespace))
            add_function(plan, tag, target->end, in->bias, breakpoints);
    }
}

static void say_count(Plan *plan)
{
    if (plan->chosen > plan->said_chosen)
        say("%u function%s matched%s", plan->chosen, plan->chosen == 1 ? "" : "s",
            plan->said_chosen ? " in all" : "");
    plan->said_chosen = plan->chosen;
}

GArray *plan_modules(Plan *plan, WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    GArray *breakpoints = g_array_new(false, false, sizeof(Breakpoint));
    g_autoptr(GArray) mapped = mapped_modules(thread);
    g_autoptr(GArray) modules = g_array_new(false, false, sizeof(LoadedModule));
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    ModuleList loaded = {modules, known};
    if (!list_modules(process, mapped, &loaded))
        return breakpoints;
    for (guint i = 0; i < modules->len; i++) {
        const uint64_t bias = g_array_index(modules, LoadedModule, i).bias;
        add_hooks(plan, known->pdata[i], bias, breakpoints);
        if (process->shimless)
            add_boundaries(plan, process, known->pdata[i], bias, breakpoints);
    }
    if (plan->targets)
        add_targets(plan, process, &loaded, breakpoints);
    if (plan->chosen > plan->said_chosen && plan->times_said++ < MAX_SAID)
        say_count(plan);
    return breakpoints;
}

void plan_report(Plan *plan)
{
    say_count(plan);
    g_auto(GStrv) unmatched = plan->targets ? targets_unmatched(plan->targets, false) : NULL;
    g_auto(GStrv) classes = plan->targets ? targets_unmatched(plan->targets, true) : NULL;
    RECORDING_LOCKED(plan->recording);
    for (char **text = unmatched; text && *text; text++)
        recording_note(
            plan->recording, NOTE_WARNING,
            "'%s' matched no function; one that is inlined or stripped cannot be watched", *text);
    for (char **text = classes; text && *text; text++)
        recording_note(plan->recording, NOTE_WARNING,
                       "'%s' matched no class with a method to watch; a class needs its namespace, "
                       "or '*::' for any",
                       *text);
}
