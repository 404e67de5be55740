#include "collector/breakpoints/plan.h"

#include "collector/capture/libc_symbols.h"
#include "collector/os/loader_lists.h"
#include "collector/symbols/code_scan.h"
#include "common/hash_table.h"
#include "redirection.h"

typedef struct {
    LibcSymbols *libc;
    ElfImage *image;
    GHashTable *tags; /* by address */
} ModuleInfo;

struct Plan {
    Recording *recording;
    Choice *choice;
    GHashTable *modules; /* by KnownModule */
    GPtrArray *watches;  /* by tag */
    ModuleHold *hold;    /* of their modules */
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

Plan *plan_new(Code *code, Choice *choice)
{
    Plan *plan = g_new(Plan, 1);
    *plan = (Plan){.recording = code_recording(code),
                   .choice = choice,
                   .modules = g_hash_table_new_full(NULL, NULL, NULL, free_info),
                   .watches = g_ptr_array_new_with_free_func(free_watch),
                   .hold = module_hold_new(code_modules(code))};
    return plan;
}

void plan_free(Plan *plan)
{
    g_hash_table_unref(plan->modules);
    g_ptr_array_unref(plan->watches);
    RECORDING_LOCKED(plan->recording);
    module_hold_unref(plan->hold);
    g_free(plan);
}

static gboolean is_unheld(void *module, G_GNUC_UNUSED void *info, G_GNUC_UNUSED void *context)
{
    return ((KnownModule *)module)->holds == 0;
}

void plan_forget_unheld(Plan *plan)
{
    g_hash_table_foreach_remove(plan->modules, is_unheld, NULL);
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
    *info = (ModuleInfo){libc_symbols_find(module->module), image_open(module_fd(module->module)),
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

static bool is_redirected(Plan *plan, const WatchedProcess *process, KnownModule *module,
                          uint64_t bias, uint64_t address)
{
    uint8_t in_memory[FUNCTION_HEAD_BYTES] = {0}, in_file[FUNCTION_HEAD_BYTES] = {0};
    ElfImage *image = info_of(plan, module)->image;
    const size_t size = MIN(sizeof in_file, image_available(image, address));
    return image_read(image, address, in_file, size) &&
           watched_read(process, address + bias, in_memory, size) &&
           machine_is_redirected(in_memory, in_file);
}

/* If the loader calls the shim, breakpoints are chosen once that has put its probes in. */
static uint64_t find_loader_hook(Plan *plan, const WatchedProcess *process, const Location *loader,
                                 const GArray *mapped)
{
    const uint64_t debug_state = info_of(plan, loader->module)->libc->loader_hook;
    if (is_redirected(plan, process, loader->module, loader->bias, debug_state))
        FOR_EACH(const Location, at, mapped)
            if (module_kind(at->module->module) == MODULE_SHIM)
                return info_of(plan, at->module)->libc->loader_hook + at->bias;
    return debug_state + loader->bias;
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
                breakpoints,
                &(Breakpoint){find_loader_hook(plan, process, at, mapped), NO_TAG, HOOK_LOADER}, 1);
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

/* By the loader's lists, since a file that the program has merely mapped must not be written to.
 * NULL while the loader is changing them: its hook will be called again. */
static GArray *list_modules(const WatchedProcess *process, const GArray *mapped)
{
    g_autoptr(GArray) entries = loader_lists_read(process->memory, process->loader_list);
    if (!entries)
        return NULL;
    /* Before the loader has run, there is only what the kernel has mapped. */
    if (entries->len == 0)
        FOR_EACH(const Location, at, mapped)
            g_array_append_val(entries, at->bias);
    return choice_list_modules(mapped, (const uint64_t *)(void *)entries->data, entries->len);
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
    const LibcSymbols *libc = info_of(plan, module)->libc;
    const GArray *hooked = libc->hooked;
    if (libc->fork)
        g_array_append_vals(breakpoints, &(Breakpoint){libc->fork + bias, NO_TAG, HOOK_FORK}, 1);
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
    HASH_TABLE_FOR_EACH(libc->rows, address, row) {
        const BoundaryRow *call = row;
        if (!((call->form == FORM_mapping ? WATCH_LOCK : call->groups) & plan->recording->groups))
            continue;
        const uint64_t end = (uint64_t)g_hash_table_lookup(libc->row_ends, address);
        add_function(plan, tag_of(plan, module, (uint64_t)address), end, bias, breakpoints);
    }
}

/* The name may improve with the modules that are loaded, until the trace has it. */
static void choose(Plan *plan, Watch *watch)
{
    if (watch->boundary != NO_ID || (watch->chosen && names_is_symbol(watch->function.source)))
        return;
    watch->chosen = true;
    watch->function = choice_describe(plan->choice, watch->module, watch->address);
    if (!watch->in_system && g_str_has_prefix(watch->function.name, "::"))
        watch->row = boundaries_find(watch->function.name + strlen("::"));
}

static bool has_probe(Plan *plan, const WatchedProcess *process, const ListedModule *in,
                      const ChosenFunction *function)
{
    return !process->shimless &&
           is_redirected(plan, process, in->module, in->bias, function->address);
}

/* In a module that has probes, a function gets a breakpoint only if the user has singled it out. */
static void add_chosen(Plan *plan, const WatchedProcess *process, const ListedModule *in,
                       const GArray *functions, GArray *breakpoints)
{
    bool has_probes = false;
    FOR_EACH(const ChosenFunction, function, functions)
        has_probes = has_probes || has_probe(plan, process, in, function);
    FOR_EACH(const ChosenFunction, function, functions) {
        if (function->request ||
            (has_probes && (!function->is_singled_out || has_probe(plan, process, in, function))))
            continue;
        const uint32_t tag = tag_of(plan, in->module, function->address);
        choose(plan, plan_watch(plan, tag));
        add_function(plan, tag, function->end, in->bias, breakpoints);
    }
}

GArray *plan_modules(Plan *plan, WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    GArray *breakpoints = ARRAY_OF(Breakpoint);
    g_autoptr(GArray) mapped = mapped_modules(thread);
    g_autoptr(GArray) modules = list_modules(process, mapped);
    if (!modules)
        return breakpoints;
    g_autoptr(GPtrArray) chosen = choice_find(plan->choice, modules, !process->shimless);
    for (guint i = 0; i < modules->len; i++) {
        const ListedModule *in = &g_array_index(modules, ListedModule, i);
        add_hooks(plan, in->module, in->bias, breakpoints);
        if (process->shimless)
            add_boundaries(plan, process, in->module, in->bias, breakpoints);
        add_chosen(plan, process, in, chosen->pdata[i], breakpoints);
    }
    return breakpoints;
}
