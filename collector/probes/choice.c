#include "collector/probes/choice.h"

#include "collector/capture/libc_symbols.h"
#include "collector/os/say.h"
#include "collector/probes/default_symbols.h"
#include "collector/probes/tail_callees.h"
#include "collector/symbols/targets.h"
#include "common/order.h"
#include "common/plural.h"
#include "preload/probe_orders.h"

enum { MAX_TIMES_SAID = 5 };

typedef struct {
    GArray *requested;   /* ChosenFunction: what the requests ask for, by address */
    GHashTable *counted; /* the addresses of the plain functions that have been chosen */
    LibcSymbols *libc;   /* NULL until needed */
    GStringChunk *strings;
} ModuleChoice;

struct Choice {
    Recording *recording;
    Targets *targets;
    bool has_plain;
    GArray *requests;    /* ProbeRequest */
    GPtrArray *patterns; /* of the requests */
    bool *has_matched;   /* likewise */
    GHashTable *modules; /* ModuleChoice, by KnownModule */
    guint count, said_count, times_said;
};

static void free_module(void *data)
{
    ModuleChoice *known = data;
    g_array_unref(known->requested);
    g_hash_table_unref(known->counted);
    g_clear_pointer(&known->libc, libc_symbols_free);
    g_string_chunk_free(known->strings);
    g_free(known);
}

static bool parse_requests(Choice *choice, GError **error)
{
    FOR_EACH(const ProbeRequest, request, choice->requests) {
        Pattern *pattern = pattern_parse_for_functions(request->pattern, error);
        if (!pattern)
            return false;
        g_ptr_array_add(choice->patterns, pattern);
    }
    return true;
}

Choice *choice_new(Code *code, const RecordOptions *options, GError **error)
{
    Choice *choice = g_new(Choice, 1);
    *choice = (Choice){.recording = code_recording(code),
                       .targets = targets_new((const char *const *)options->at,
                                              (const char *const *)options->at_types, error),
                       .has_plain = options->at || options->at_types,
                       .requests = probe_requests_list(options),
                       .patterns = g_ptr_array_new_with_free_func((GDestroyNotify)pattern_free),
                       .modules = g_hash_table_new_full(NULL, NULL, NULL, free_module)};
    choice->has_matched = g_new0(bool, choice->requests->len);
    if (!choice->targets || !parse_requests(choice, error))
        g_clear_pointer(&choice, choice_free);
    return choice;
}

void choice_free(Choice *choice)
{
    targets_free(choice->targets);
    g_array_unref(choice->requests);
    g_ptr_array_unref(choice->patterns);
    g_free(choice->has_matched);
    g_hash_table_unref(choice->modules);
    g_free(choice);
}

bool choice_has_plain_functions(const Choice *choice)
{
    return choice->has_plain;
}

bool choice_has_any(const Choice *choice)
{
    return choice->has_plain || choice->requests->len > 0;
}

GArray *choice_list_modules(const GArray *mapped, const uint64_t *entries, size_t count)
{
    g_autoptr(GHashTable) by_bias = g_hash_table_new(NULL, NULL);
    FOR_EACH(Location, at, mapped)
        if (module_kind(at->module->module) != MODULE_SHIM && !g_str_equal(at->path, "vdso") &&
            !mapped_code_is_stubs(at->path))
            g_hash_table_insert(by_bias, (void *)at->bias, at->module);
    GArray *modules = ARRAY_OF(ListedModule);
    for (const uint64_t *entry = entries; entry < entries + count; entry++) {
        const uint64_t bias = *entry & ~(uint64_t)LISTED_BITS;
        void *module = NULL;
        /* The loader is in every namespace's list, and is taken only once. */
        if (g_hash_table_steal_extended(by_bias, (void *)bias, NULL, &module))
            g_array_append_val(modules, ((ListedModule){module, bias, *entry % MAX_LINK_NAMESPACES,
                                                        *entry & LISTED_AS_NEW}));
    }
    return modules;
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const ChosenFunction *)a)->address, ((const ChosenFunction *)b)->address);
}

/* The sort is stable, so of several at one address the first is kept. */
static void sort_uniquely(GArray *functions)
{
    g_array_sort(functions, by_address);
    ChosenFunction *all = (ChosenFunction *)(void *)functions->data;
    guint kept = 0;
    for (guint i = 0; i < functions->len; i++)
        if (kept == 0 || all[kept - 1].address != all[i].address)
            all[kept++] = all[i];
        else
            all[kept - 1].is_watched |= all[i].is_watched;
    g_array_set_size(functions, kept);
}

/* Those that it appends are followed in their turn. A function that a request names keeps that. */
static void add_tail_callees(Choice *choice, const Module *module, GArray *functions)
{
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    FOR_EACH(const ChosenFunction, function, functions)
        g_hash_table_add(chosen, (void *)function->address);
    const guint named = functions->len;
    for (guint i = 0; i < functions->len; i++) {
        const ChosenFunction jumper = g_array_index(functions, ChosenFunction, i);
        const ProbeRequest *request = i < named ? jumper.request->tail_callees : jumper.request;
        if (!request)
            continue;
        g_autoptr(GArray) callees =
            tail_callees_find(targets_binary(choice->targets, module), jumper.address);
        FOR_EACH(const uint64_t, callee, callees)
            if (g_hash_table_add(chosen, (void *)*callee))
                g_array_append_val(functions, ((ChosenFunction){*callee, *callee, request,
                                                                .is_singled_out = true}));
    }
}

static GArray *find_requested(Choice *choice, const Module *module)
{
    GArray *functions = ARRAY_OF(ChosenFunction);
    g_autoptr(DefaultSymbols) symbols = default_symbols_new(module);
    for (guint i = 0; i < choice->requests->len; i++) {
        const ProbeRequest *request = &g_array_index(choice->requests, ProbeRequest, i);
        const Pattern *pattern = choice->patterns->pdata[i];
        g_autoptr(GArray) starts =
            request->symbol_part ? default_symbols_match(symbols, request->symbol_part, pattern)
                                 : targets_match(choice->targets, module, pattern);
        choice->has_matched[i] |= starts->len > 0;
        FOR_EACH(const uint64_t, start, starts)
            g_array_append_val(functions,
                               ((ChosenFunction){*start, *start, request, .is_singled_out = true}));
    }
    add_tail_callees(choice, module, functions);
    sort_uniquely(functions);
    return functions;
}

static ModuleChoice *module_choice(Choice *choice, KnownModule *module)
{
    ModuleChoice *known = g_hash_table_lookup(choice->modules, module);
    if (known)
        return known;
    known = g_new(ModuleChoice, 1);
    *known = (ModuleChoice){find_requested(choice, module->module), g_hash_table_new(NULL, NULL),
                            .strings = g_string_chunk_new(PAGE_BYTES)};
    g_hash_table_insert(choice->modules, module, known);
    return known;
}

static const BoundaryRow *find_wrapper(Choice *choice, const ListedModule *in, uint64_t address)
{
    if (module_kind(in->module->module) != MODULE_LIBC || in->link_namespace)
        return NULL;
    ModuleChoice *known = module_choice(choice, in->module);
    known->libc = known->libc ?: libc_symbols_find(in->module->module);
    return g_hash_table_lookup(known->libc->rows, (void *)address);
}

static bool records_every_call(const BoundaryRow *row, uint32_t groups)
{
    return row->groups && row->id != ID_syscall && !(row->groups & ~groups);
}

static void say_count(Choice *choice)
{
    if (choice->count > choice->said_count)
        say("%u function%s matched%s", choice->count, plural(choice->count),
            choice->said_count ? " in all" : "");
    choice->said_count = choice->count;
}

static void add_plain(Choice *choice, const GArray *modules, bool has_shim, GPtrArray *found)
{
    g_autofree LoadedModule *loaded = g_new(LoadedModule, modules->len);
    const ListedModule *listed = (const ListedModule *)(void *)modules->data;
    for (guint i = 0; i < modules->len; i++)
        loaded[i] =
            (LoadedModule){listed[i].module->module, listed[i].bias, listed[i].link_namespace};
    g_autoptr(GArray) targets = targets_find(choice->targets, loaded, modules->len);
    FOR_EACH(const TargetFunction, target, targets) {
        const ListedModule *in = &listed[target->loaded];
        if (g_hash_table_add(module_choice(choice, in->module)->counted, (void *)target->address))
            choice->count++;
        if (in->module->runtime == RUNTIME_PYTHON) {
            RECORDING_LOCKED(choice->recording);
            recording_show_interpreter(choice->recording);
        }
        const BoundaryRow *row = has_shim ? find_wrapper(choice, in, target->address) : NULL;
        const uint32_t groups = choice->recording->groups;
        const ChosenFunction function = {target->address,
                                         target->end,
                                         NULL,
                                         target->is_singled_out,
                                         .is_watched = true,
                                         .is_wrapped =
                                             row && (row->groups & groups || row->traits & ALWAYS)};
        if (!row || !records_every_call(row, groups))
            g_array_append_val((GArray *)found->pdata[target->loaded], function);
    }
    for (guint i = 0; i < found->len; i++)
        sort_uniquely(found->pdata[i]);
    if (choice->count > choice->said_count && choice->times_said++ < MAX_TIMES_SAID)
        say_count(choice);
}

GPtrArray *choice_find(Choice *choice, const GArray *modules, bool has_shim)
{
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    FOR_EACH(const ListedModule, listed, modules)
        g_ptr_array_add(found, has_shim
                                   ? g_array_copy(module_choice(choice, listed->module)->requested)
                                   : ARRAY_OF(ChosenFunction));
    if (choice->has_plain)
        add_plain(choice, modules, has_shim, found);
    return found;
}

Binary *choice_binary(Choice *choice, KnownModule *module)
{
    module_choice(choice, module);
    return targets_binary(choice->targets, module->module);
}

TraceFunction choice_describe(Choice *choice, KnownModule *module, uint64_t address)
{
    GStringChunk *strings = module_choice(choice, module)->strings;
    const CodePlace place = {.address = address, .function_start = address};
    NamedFrame frame = names_by_symbol(binary_names(choice_binary(choice, module)), &place);
    targets_add_inferred_name(choice->targets, module->module, &frame);
    g_autofree char *method = names_is_symbol(frame.source)
                                  ? NULL
                                  : targets_method_name(choice->targets, module->module, address);
    return (TraceFunction){g_string_chunk_insert_const(strings, method ?: frame.name),
                           method ? NAMED_BY_VTABLE : frame.source, module->id,
                           frame.function_start,
                           .file = g_string_chunk_insert_const(strings, frame.function_file)};
}

static gboolean forget_if_unheld(void *module, G_GNUC_UNUSED void *known, void *targets)
{
    const KnownModule *unheld = module;
    if (unheld->holds == 0)
        targets_forget(targets, unheld->module);
    return unheld->holds == 0;
}

void choice_forget_unheld(Choice *choice)
{
    g_hash_table_foreach_remove(choice->modules, forget_if_unheld, choice->targets);
}

static void note_unmatched(Recording *recording, const char *pattern)
{
    recording_note(recording, NOTE_WARNING,
                   "'%s' matched no function; one that is inlined or stripped cannot be watched",
                   pattern);
}

void choice_report(Choice *choice)
{
    say_count(choice);
    g_auto(GStrv) unmatched = targets_unmatched(choice->targets, false);
    g_auto(GStrv) classes = targets_unmatched(choice->targets, true);
    RECORDING_LOCKED(choice->recording);
    for (char **text = unmatched; *text; text++)
        note_unmatched(choice->recording, *text);
    for (guint i = 0; i < choice->requests->len; i++) {
        const ProbeRequest *request = &g_array_index(choice->requests, ProbeRequest, i);
        if (!request->symbol_part && !choice->has_matched[i])
            note_unmatched(choice->recording, request->pattern);
    }
    for (char **text = classes; *text; text++)
        recording_note(choice->recording, NOTE_WARNING,
                       "'%s' matched no class with a method to watch; a class needs its namespace, "
                       "or '*::' for any",
                       *text);
}
