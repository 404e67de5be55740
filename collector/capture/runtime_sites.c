#include "collector/capture/runtime_sites.h"

struct RuntimeSites {
    TraceWriter *writer;
    GHashTable *packages;  /* ModuleId by name */
    GHashTable *functions; /* FunctionId by package and name */
};

RuntimeSites *runtime_sites_new(TraceWriter *writer)
{
    const RuntimeSites sites = {writer,
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&sites, sizeof sites);
}

void runtime_sites_free(RuntimeSites *sites)
{
    g_hash_table_unref(sites->packages);
    g_hash_table_unref(sites->functions);
    g_free(sites);
}

void runtime_sites_restart(RuntimeSites *sites)
{
    g_hash_table_remove_all(sites->packages);
    g_hash_table_remove_all(sites->functions);
}

static ModuleId package_of(RuntimeSites *sites, const RuntimeFrame *frame)
{
    void *id = GUINT_TO_POINTER(NO_ID);
    if (*frame->package &&
        !g_hash_table_lookup_extended(sites->packages, frame->package, NULL, &id)) {
        id = GUINT_TO_POINTER(
            trace_writer_add_module(sites->writer, &(TraceModule){frame->package, "", ""}));
        g_hash_table_insert(sites->packages, g_strdup(frame->package), id);
    }
    return GPOINTER_TO_UINT(id);
}

static FunctionId function_of(RuntimeSites *sites, const RuntimeFrame *frame)
{
    const ModuleId package = package_of(sites, frame);
    g_autofree char *key = g_strdup_printf("%x %s", package, frame->name);
    void *id = NULL;
    if (!g_hash_table_lookup_extended(sites->functions, key, NULL, &id)) {
        const TraceFunction function = {
            frame->name, g_str_has_prefix(frame->name, "::[") ? NAMED_BY_HEDDLE : NAMED_BY_RUNTIME,
            package, .file = frame->file};
        id = GUINT_TO_POINTER(trace_writer_add_function(sites->writer, &function));
        g_hash_table_insert(sites->functions, g_steal_pointer(&key), id);
    }
    return GPOINTER_TO_UINT(id);
}

SiteId runtime_sites_add(RuntimeSites *sites, const RuntimeFrame *frame)
{
    const SiteId site =
        trace_writer_add_site(sites->writer, &(TraceSite){NO_ID, 0, function_of(sites, frame)});
    if (frame->line)
        runtime_sites_name(sites, site, frame);
    return site;
}

void runtime_sites_name(RuntimeSites *sites, SiteId site, const RuntimeFrame *frame)
{
    const TraceSiteFrame named = {function_of(sites, frame), .file = frame->line ? frame->file : "",
                                  .line = frame->line};
    trace_writer_name_site(sites->writer, site, &named, 1, NO_ID);
}
