#include "collector/capture/site_namer.h"

#include "collector/symbols/naming.h"

enum { PAUSE_US = 10000, LONGEST_DELAY_US = 200000 };

struct SiteNamer {
    Recording *recording;
    ModuleTable *modules;
    GThreadPool *worker;
    Naming *naming; /* the worker's */
    uint64_t added, named;
    uint64_t added_before;        /* the present trace began */
    _Atomic gint64 last_added_us; /* 0 while names are awaited */
    GCond progress;
    GHashTable *functions; /* FunctionId by module, address, name and what is inferred */
};

typedef struct {
    const Module *module;
    GPtrArray *process;
    CodePlace place;
    SiteId site;
    gint64 added_us;
} SiteJob;

static FunctionId intern_function(SiteNamer *namer, const TraceFunction *function)
{
    g_autofree char *key =
        g_strdup_printf("%x %lx %x %x %s", function->module, function->address,
                        function->file_source, function->hint.kind, function->name);
    void *id = NULL;
    if (!g_hash_table_lookup_extended(namer->functions, key, NULL, &id)) {
        id = GUINT_TO_POINTER(trace_writer_add_function(namer->recording->writer, function));
        g_hash_table_insert(namer->functions, g_steal_pointer(&key), id);
    }
    return GPOINTER_TO_UINT(id);
}

static FunctionId intern_frame(SiteNamer *namer, const Module *module, const NamedFrame *frame)
{
    const TraceFunction function = names_function(frame, module_table_id(namer->modules, module));
    return intern_function(namer, &function);
}

static void write_name(SiteNamer *namer, const SiteJob *job, const NamedSite *site)
{
    const GArray *named = site->frames;
    g_autofree TraceSiteFrame *frames = g_new(TraceSiteFrame, named->len);
    for (guint i = 0; i < named->len; i++) {
        const NamedFrame *frame = &g_array_index(named, NamedFrame, i);
        frames[i] = (TraceSiteFrame){intern_frame(namer, job->module, frame), frame->flags,
                                     frame->instance, frame->file, frame->line};
    }
    /* The interpreter's frames are left out of stacks, and must not be taken for tail calls. */
    const bool has_callee = site->callee_module && !(namer->recording->shows_python &&
                                                     runtime_is_only_python(site->callee_module));
    const FunctionId callee =
        has_callee ? intern_frame(namer, site->callee_module, &site->callee) : NO_ID;
    trace_writer_name_site(namer->recording->writer, job->site, frames, named->len, callee);
}

/* New sites come in bursts, in which the program waits for frame rules. Naming would then take the
 * processor from it, or from the thread that answers. */
static void await_pause(const SiteNamer *namer, const SiteJob *job)
{
    for (;;) {
        const gint64 due_us =
            MIN(namer->last_added_us + PAUSE_US, job->added_us + LONGEST_DELAY_US);
        const gint64 left_us = due_us - g_get_monotonic_time();
        if (left_us <= 0)
            return;
        g_usleep((gulong)left_us);
    }
}

static void name_site(void *data, void *context)
{
    g_autofree SiteJob *job = data;
    SiteNamer *namer = context;
    await_pause(namer, job);
    const NamedSite site = naming_site(namer->naming, job->process, job->module, &job->place);

    RECORDING_LOCKED(namer->recording);
    /* Jobs are done in order, and an earlier trace's site ids mean nothing now. */
    if (namer->named++ >= namer->added_before)
        write_name(namer, job, &site);
    g_array_unref(site.frames);
    g_ptr_array_unref(job->process);
    g_cond_broadcast(&namer->progress);
}

SiteNamer *site_namer_new(Recording *recording, ModuleTable *modules)
{
    SiteNamer *namer = g_new0(SiteNamer, 1);
    g_cond_init(&namer->progress);
    namer->recording = recording;
    namer->modules = modules;
    namer->naming = naming_new(debug_store_open_names, recording->debug_store);
    namer->worker = g_thread_pool_new(name_site, namer, 1, true, NULL);
    namer->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return namer;
}

void site_namer_restart(SiteNamer *namer)
{
    namer->added_before = namer->added;
    g_hash_table_remove_all(namer->functions);
}

bool site_namer_is_idle(const SiteNamer *namer)
{
    return namer->named == namer->added;
}

void site_namer_forget_modules(SiteNamer *namer)
{
    naming_free(namer->naming);
    namer->naming = naming_new(debug_store_open_names, namer->recording->debug_store);
}

SiteId site_namer_add_site(SiteNamer *namer, KnownModule *module, const CodePlace *place)
{
    g_autofree char *name = names_by_address(module->module, place->function_start);
    const TraceFunction function = {name, NAMED_BY_ADDRESS, module->id, place->function_start,
                                    .file = ""};
    const TraceSite site = {module->id, place->address, intern_function(namer, &function)};
    namer->last_added_us = g_get_monotonic_time();
    const SiteJob job = {module->module, g_ptr_array_ref(module->process), *place,
                         trace_writer_add_site(namer->recording->writer, &site),
                         namer->last_added_us};
    namer->added++;
    g_thread_pool_push(namer->worker, g_memdup2(&job, sizeof job), NULL);
    return job.site;
}

void site_namer_catch_up(SiteNamer *namer)
{
    RECORDING_LOCKED(namer->recording);
    namer->last_added_us = 0;
    for (const uint64_t wanted = namer->added; namer->named < wanted;)
        g_cond_wait(&namer->progress, &namer->recording->lock.mutex);
}

void site_namer_free(SiteNamer *namer)
{
    g_thread_pool_free(namer->worker, false, true);
    naming_free(namer->naming);
    g_cond_clear(&namer->progress);
    g_hash_table_unref(namer->functions);
    g_free(namer);
}
