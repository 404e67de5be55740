#include "collector/capture/namer.h"

#include "collector/symbols/names.h"

struct Namer {
    Recording *recording;
    GThreadPool *worker;
    uint64_t added, named;
    GCond progress;
    GHashTable *functions; /* FunctionId by module, address and name */
};

typedef struct {
    KnownModule *module;
    CodePlace place;
    SiteId site;
} Job;

static FunctionId intern_function(Namer *namer, const TraceFunction *function)
{
    g_autofree char *key =
        g_strdup_printf("%x %lx %s", function->module, function->address, function->name);
    void *id = NULL;
    if (!g_hash_table_lookup_extended(namer->functions, key, NULL, &id)) {
        id = GUINT_TO_POINTER(trace_writer_add_function(namer->recording->writer, function));
        g_hash_table_insert(namer->functions, g_steal_pointer(&key), id);
    }
    return GPOINTER_TO_UINT(id);
}

static void name_site(void *data, void *context)
{
    g_autofree Job *job = data;
    Namer *namer = context;
    if (!job->module->names)
        job->module->names = names_open(job->module->module);
    g_autoptr(GArray) named = names_at(job->module->names, &job->place);
    g_autofree TraceSiteFrame *frames = g_new(TraceSiteFrame, named->len);

    RECORDING_LOCKED(namer->recording);
    for (guint i = 0; i < named->len; i++) {
        const NamedFrame *frame = &g_array_index(named, NamedFrame, i);
        const TraceFunction function = {frame->name, frame->source, job->module->id,
                                        frame->function_start, frame->function_file};
        frames[i] = (TraceSiteFrame){intern_function(namer, &function), frame->flags,
                                     frame->instance, frame->file, frame->line};
    }
    trace_writer_name_site(namer->recording->writer, job->site, frames, named->len, NO_ID);
    namer->named++;
    g_cond_broadcast(&namer->progress);
}

Namer *namer_new(Recording *recording)
{
    Namer *namer = g_new0(Namer, 1);
    g_cond_init(&namer->progress);
    namer->recording = recording;
    namer->worker = g_thread_pool_new(name_site, namer, 1, true, NULL);
    namer->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return namer;
}

SiteId namer_add_site(Namer *namer, KnownModule *module, const CodePlace *place)
{
    g_autofree char *name = names_by_address(module->module, place->function_start);
    const TraceFunction function = {name, NAMED_BY_ADDRESS, module->id, place->function_start, ""};
    const TraceSite site = {module->id, place->address, intern_function(namer, &function)};
    const Job job = {module, *place, trace_writer_add_site(namer->recording->writer, &site)};
    namer->added++;
    g_thread_pool_push(namer->worker, g_memdup2(&job, sizeof job), NULL);
    return job.site;
}

void namer_catch_up(Namer *namer)
{
    RECORDING_LOCKED(namer->recording);
    for (const uint64_t wanted = namer->added; namer->named < wanted;)
        g_cond_wait(&namer->progress, &namer->recording->lock);
}

void namer_free(Namer *namer)
{
    g_thread_pool_free(namer->worker, false, true);
    g_cond_clear(&namer->progress);
    g_hash_table_unref(namer->functions);
    g_free(namer);
}
