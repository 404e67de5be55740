#include "collector/symbolize/renaming.h"

#include "collector/symbols/variables.h"
#include "common/arrays.h"
#include "common/id_table.h"

#include <string.h>

/* Functions are compared by their place in `functions`, where each is once. */
typedef uint32_t NameId;

typedef struct {
    TraceFunction function;
    FunctionId id; /* NO_ID until the file needs it */
} Interned;

typedef struct {
    GArray *frames; /* TraceSiteFrame, with a NameId for each function */
    NameId callee;  /* or NO_ID */
} SiteNames;

typedef struct {
    Amendment *amendment;
    const Trace *trace;
    ModuleLookup *lookup;
    GArray *functions;  /* Interned */
    GHashTable *by_key; /* NameId */
    GHashTable *best;   /* NameId, by module and address */
    Renaming result;
} Renamer;

typedef enum {
    BY_ADDRESS,
    WITH_HINT,
    BY_SLOT,
    BY_METHOD,
    BY_INFERENCE,
    BY_SYMBOL,
    WITH_LINES
} NameRank;

static const TraceFunction *function_at(const Renamer *work, NameId index)
{
    return &g_array_index(work->functions, Interned, index).function;
}

static NameRank rank_of(const Renamer *work, NameId index)
{
    const TraceFunction *function = function_at(work, index);
    if (function->source == NAMED_BY_VTABLE)
        return strstr(function->name, "::vfn_") ? BY_SLOT : BY_METHOD;
    if (function->source == NAMED_BY_ADDRESS)
        return function->hint.kind || *function->file ? WITH_HINT : BY_ADDRESS;
    return function->source == NAMED_BY_STRING || function->source == NAMED_BY_TABLE ? BY_INFERENCE
                                                                                     : BY_SYMBOL;
}

static NameId intern(Renamer *work, const TraceFunction *function, FunctionId id)
{
    g_autofree char *key = g_strdup_printf("%x %lx %x %x %zx %s%s", function->module,
                                           function->address, function->source, function->hint.kind,
                                           strlen(function->name), function->name, function->file);
    void *found = NULL;
    if (g_hash_table_lookup_extended(work->by_key, key, NULL, &found))
        return GPOINTER_TO_UINT(found);
    const NameId index = work->functions->len;
    g_array_append_val(work->functions, ((Interned){*function, id}));
    g_hash_table_insert(work->by_key, g_steal_pointer(&key), GUINT_TO_POINTER(index));
    const NameId best = id_table_get(work->best, function->module, function->address);
    if (function->address && (best == NO_ID || rank_of(work, index) > rank_of(work, best)))
        id_table_set(work->best, function->module, function->address, index);
    return index;
}

static NameId intern_stored(Renamer *work, FunctionId id)
{
    return id == NO_ID ? NO_ID : intern(work, trace_function(work->trace, id), id);
}

static NameId intern_named(Renamer *work, ModuleId module, const NamedFrame *frame)
{
    const TraceFunction function = names_function(frame, module);
    return intern(work, &function, NO_ID);
}

static FunctionId id_of(Renamer *work, NameId index)
{
    if (index == NO_ID)
        return NO_ID;
    Interned *known = &g_array_index(work->functions, Interned, index);
    if (known->id == NO_ID)
        known->id = trace_writer_add_function(amendment_writer(work->amendment), &known->function);
    return known->id;
}

/* The reader takes a callee or a watched function for a frame's only if their names agree. */
static NameId best_name(Renamer *work, NameId index)
{
    if (index == NO_ID || rank_of(work, index) == BY_SYMBOL)
        return index;
    const TraceFunction function = *function_at(work, index);
    Names *names = module_lookup_names(work->lookup, function.module);
    if (names) {
        const CodePlace place = {.address = function.address, .function_start = function.address};
        const NamedFrame frame = names_by_symbol(names, &place);
        intern_named(work, function.module, &frame);
    }
    const NameId best = id_table_get(work->best, function.module, function.address);
    return best != NO_ID && rank_of(work, best) > rank_of(work, index) ? best : index;
}

static TraceSiteFrame *frame_at(const SiteNames *names, guint position)
{
    return &g_array_index(names->frames, TraceSiteFrame, position);
}

static SiteNames stored_names(Renamer *work, const StoredSite *stored)
{
    const TraceSiteFrame unnamed = {.function = stored->site.function, .file = ""};
    SiteNames names = {ARRAY_OF(TraceSiteFrame), intern_stored(work, stored->callee)};
    g_array_append_vals(names.frames, stored->frame_count ? stored->frames : &unnamed,
                        MAX(stored->frame_count, 1));
    for (guint i = 0; i < names.frames->len; i++)
        frame_at(&names, i)->function = intern_stored(work, frame_at(&names, i)->function);
    return names;
}

static SiteNames fresh_names(Renamer *work, const TraceSite *site)
{
    const CodePlace place = {.address = site->address,
                             .function_start =
                                 trace_function(work->trace, site->function)->address};
    const NamedSite named = module_lookup_name_site(work->lookup, site->module, &place);
    SiteNames names = {ARRAY_OF(TraceSiteFrame), NO_ID};
    FOR_EACH(const NamedFrame, frame, named.frames) {
        const TraceSiteFrame stored = {intern_named(work, site->module, frame), frame->flags,
                                       frame->instance, frame->file, frame->line};
        g_array_append_val(names.frames, stored);
    }
    g_array_unref(named.frames);
    if (named.callee_module)
        names.callee = intern_named(work, module_lookup_id_of(work->lookup, named.callee_module),
                                    &named.callee);
    return names;
}

static NameRank rank_of_site(const Renamer *work, const SiteNames *names)
{
    const TraceSiteFrame *outermost = frame_at(names, 0);
    const NameRank rank = rank_of(work, outermost->function);
    return outermost->line || names->frames->len > 1 ? WITH_LINES : rank;
}

static SiteNames better_names(Renamer *work, const StoredSite *stored)
{
    SiteNames names = stored_names(work, stored);
    if (!module_lookup_names(work->lookup, stored->site.module))
        return names;
    SiteNames fresh = fresh_names(work, &stored->site);
    const NameRank rank = rank_of_site(work, &fresh);
    const bool is_better = rank == WITH_LINES || rank > rank_of_site(work, &names);
    g_array_unref(is_better ? names.frames : fresh.frames);
    return (SiteNames){is_better ? fresh.frames : names.frames,
                       names.callee != NO_ID ? names.callee : fresh.callee};
}

static bool same_names(const SiteNames *a, const SiteNames *b)
{
    if (a->callee != b->callee || a->frames->len != b->frames->len)
        return false;
    for (guint i = 0; i < a->frames->len; i++) {
        const TraceSiteFrame *x = frame_at(a, i);
        const TraceSiteFrame *y = frame_at(b, i);
        if (x->function != y->function || x->flags != y->flags || x->instance != y->instance ||
            x->line != y->line || !g_str_equal(x->file, y->file))
            return false;
    }
    return true;
}

static void write_site(Renamer *work, SiteId id, SiteNames *names)
{
    const StoredSite stored = amendment_site(work->amendment, id);
    if (stored.site.module == NO_ID)
        return;
    names->callee = best_name(work, names->callee);
    work->result.sites++;
    work->result.named += rank_of(work, frame_at(names, 0)->function) > WITH_HINT;
    work->result.with_lines += rank_of_site(work, names) == WITH_LINES;
    const SiteNames before = stored_names(work, &stored);
    const bool same = same_names(&before, names);
    g_array_unref(before.frames);
    if (same)
        return;
    for (guint i = 0; i < names->frames->len; i++)
        frame_at(names, i)->function = id_of(work, frame_at(names, i)->function);
    const FunctionId callee = id_of(work, names->callee);
    trace_writer_name_site(amendment_writer(work->amendment), id, frame_at(names, 0),
                           names->frames->len, callee);
    work->result.changes++;
}

static void rename_sites(Renamer *work, bool without_inlined)
{
    const uint32_t count = amendment_site_count(work->amendment);
    g_autofree SiteNames *all = g_new(SiteNames, count);
    for (SiteId id = 0; id < count; id++) {
        const StoredSite stored = amendment_site(work->amendment, id);
        all[id] = better_names(work, &stored);
        if (without_inlined)
            g_array_set_size(all[id].frames, 1);
    }
    /* Only now is each callee's best name known. */
    for (SiteId id = 0; id < count; id++) {
        write_site(work, id, &all[id]);
        g_array_unref(all[id].frames);
    }
}

static void rename_boundaries(Renamer *work)
{
    for (BoundaryId id = 0; id < trace_summary(work->trace)->boundaries; id++) {
        const NameId before = intern_stored(work, trace_boundary(work->trace, id)->function);
        const NameId after = best_name(work, before);
        if (after == before)
            continue;
        const FunctionId function = id_of(work, after);
        trace_writer_name_boundary(amendment_writer(work->amendment), id, function);
        work->result.changes++;
    }
}

static void rename_variables(Renamer *work)
{
    g_autoptr(GHashTable) opened =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)variables_close);
    for (uint32_t i = 0; i < trace_summary(work->trace)->variables; i++) {
        const TraceVariable *old = trace_variable(work->trace, i);
        Names *names = module_lookup_names(work->lookup, old->module);
        if (!names || (*old->name && !debug_files_dwarf(names_files(names))))
            continue;
        if (!g_hash_table_contains(opened, names))
            g_hash_table_insert(opened, names, variables_open(names_files(names)));
        g_autofree char *name = variables_name(g_hash_table_lookup(opened, names), old->address);
        if (name && !g_str_equal(name, old->name)) {
            trace_writer_name_variable(amendment_writer(work->amendment),
                                       &(TraceVariable){old->module, old->address, name});
            work->result.changes++;
        }
    }
}

Renaming renaming_run(Amendment *amendment, ModuleLookup *lookup, bool without_inlined)
{
    g_autoptr(GArray) functions = ARRAY_OF(Interned);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) best = id_table_new();
    Renamer work = {amendment, amendment_trace(amendment), lookup, functions, by_key, .best = best};
    for (FunctionId id = 0; id < amendment_function_count(amendment); id++)
        intern_stored(&work, id);
    rename_sites(&work, without_inlined);
    rename_boundaries(&work);
    rename_variables(&work);
    return work.result;
}
