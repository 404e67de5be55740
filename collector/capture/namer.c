#include "collector/capture/namer.h"

#include "collector/symbols/names.h"

struct Namer {
    Recording *recording;
    GThreadPool *worker;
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
}

Namer *namer_new(Recording *recording)
{
    Namer *namer = g_new(Namer, 1);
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
    g_thread_pool_push(namer->worker, g_memdup2(&job, sizeof job), NULL);
    return job.site;
}

void namer_finish(Namer *namer)
{
    if (namer->worker)
        g_thread_pool_free(g_steal_pointer(&namer->worker), false, true);
}

void namer_free(Namer *namer)
{
    namer_finish(namer);
    g_hash_table_unref(namer->functions);
    g_free(namer);
}
