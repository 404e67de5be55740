/* pprof's profile.proto, gzipped: a sample for each thread and call path, with a value for each
 * metric. The fields of a message may come in any order, so strings and functions are defined as
 * they occur. */
#include "common/id_table.h"
#include "graphsh/export/export.h"
#include "graphsh/export/protobuf.h"
#include "graphsh/import/pprof_fields.h"
#include "graphsh/profile/profile.h"

#include <gio/gio.h>

enum { BATCH_BYTES = 1 << 16, DEFAULT_COMPRESSION = -1 };

/* A sample type's value for one path. */
typedef struct {
    PathId path;
    uint64_t value;
} Value;

typedef struct {
    const Export *export;
    GConverter *gzip;
    GString *batch;        /* fields of the profile, yet to be compressed */
    GString *part, *list;  /* empty between uses */
    GHashTable *strings;   /* from text to its index */
    GHashTable *mappings;  /* from the indexes of a module and a build id to the id */
    GHashTable *functions; /* from a TreeFunctionId and the index of a file */
    GHashTable *locations; /* from such an id and a line */
    uint32_t *calls;       /* by path: the location in its caller */
    GPtrArray *columns; /* for each sample type, a GArray of the Values not 0 nor yet written, last
                           path first */
} PprofWriter;

static bool compress_batch(PprofWriter *writer, GConverterFlags flags, GError **error)
{
    GConverterResult result = G_CONVERTER_CONVERTED;
    for (size_t done = 0; flags ? result != G_CONVERTER_FINISHED : done < writer->batch->len;) {
        char bytes[BATCH_BYTES];
        size_t taken, made;
        result =
            g_converter_convert(writer->gzip, writer->batch->str + done, writer->batch->len - done,
                                bytes, sizeof bytes, flags, &taken, &made, error);
        if (result == G_CONVERTER_ERROR)
            return false;
        (void)fwrite(bytes, 1, made, writer->export->stream);
        done += taken;
    }
    g_string_truncate(writer->batch, 0);
    return true;
}

static uint32_t intern(PprofWriter *writer, const char *text)
{
    void *known;
    if (g_hash_table_lookup_extended(writer->strings, text, NULL, &known))
        return GPOINTER_TO_UINT(known);
    const uint32_t index = g_hash_table_size(writer->strings);
    g_hash_table_insert(writer->strings, g_strdup(text), GUINT_TO_POINTER(index));
    protobuf_add_string(writer->batch, PPROF_PROFILE_STRING_TABLE, text);
    return index;
}

static void add_column(PprofWriter *writer, const Weights *weights, const Profile *profile)
{
    g_autofree uint64_t *selves = profile_weigh(profile, weights);
    GArray *column = ARRAY_OF(Value);
    for (PathId id = profile->count; id-- > 0;)
        if (selves[id] > 0)
            g_array_append_vals(column, &(Value){id, selves[id]}, 1);
    g_ptr_array_add(writer->columns, column);

    const SampleUnit unit = weights_unit(weights);
    protobuf_add_number(writer->part, PPROF_VALUE_TYPE_TYPE, intern(writer, unit.kind));
    protobuf_add_number(writer->part, PPROF_VALUE_TYPE_UNIT, intern(writer, unit.unit));
    protobuf_move(writer->batch, PPROF_PROFILE_SAMPLE_TYPE, writer->part);
}

/* All else that the input supplies. Imported samples may have the name of a metric, and pprof
 * chooses by name. */
static void add_other_columns(PprofWriter *writer, const Profile *profile)
{
    const Export *export = writer->export;
    g_autoptr(GHashTable) kinds = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(kinds, (char *)weights_unit(export->weights).kind);
    for (size_t i = 0; weights_metric_name(i); i++) {
        g_autoptr(Weights) weights =
            weights_new(export->graph->tree, weights_metric_name(i), NULL, NULL);
        if (weights && g_hash_table_add(kinds, (char *)weights_unit(weights).kind))
            add_column(writer, weights, profile);
    }
}

/* Gives a pair its id, and returns whether that is new. */
static bool define(GHashTable *table, uint32_t first, uint32_t second, uint32_t *id)
{
    *id = id_table_get(table, first, second);
    if (*id != NO_ID)
        return false;
    *id = g_hash_table_size(table) + 1;
    id_table_set(table, first, second, *id);
    return true;
}

static uint32_t find_mapping(PprofWriter *writer, const TreeFunction *function)
{
    const uint32_t module = intern(writer, function->module);
    const uint32_t build_id = intern(writer, function->build_id);
    uint32_t id;
    if (!define(writer->mappings, module, build_id, &id))
        return id;
    protobuf_add_number(writer->part, PPROF_MAPPING_ID, id);
    protobuf_add_number(writer->part, PPROF_MAPPING_FILENAME, module);
    protobuf_add_number(writer->part, PPROF_MAPPING_BUILD_ID, build_id);
    /* Otherwise pprof goes looking for the binary. */
    protobuf_add_number(writer->part, PPROF_MAPPING_HAS_FUNCTIONS, true);
    protobuf_move(writer->batch, PPROF_PROFILE_MAPPING, writer->part);
    return id;
}

/* With a system name, pprof would demangle again and merge the instances of a template. */
static uint32_t find_function(PprofWriter *writer, TreeFunctionId function, const char *path)
{
    const uint32_t file = intern(writer, path);
    uint32_t id;
    if (!define(writer->functions, function, file, &id))
        return id;
    const char *name = export_name(tree_function(writer->export->graph->tree, function));
    protobuf_add_number(writer->part, PPROF_FUNCTION_ID, id);
    protobuf_add_number(writer->part, PPROF_FUNCTION_NAME, intern(writer, name));
    protobuf_add_number(writer->part, PPROF_FUNCTION_FILENAME, file);
    protobuf_move(writer->batch, PPROF_PROFILE_FUNCTION, writer->part);
    return id;
}

/* Where in `caller` the call at `site` was made; without one, somewhere in it. */
static uint32_t find_location(PprofWriter *writer, TreeFunctionId caller, const TreeSite *site)
{
    const TreeFunction *row = tree_function(writer->export->graph->tree, caller);
    const uint32_t line = site && *site->call_file ? site->call_line : 0;
    const uint32_t function = find_function(writer, caller, line ? site->call_file : row->file);
    uint32_t id;
    if (!define(writer->locations, function, line, &id))
        return id;
    const uint32_t mapping = find_mapping(writer, row);
    protobuf_add_number(writer->part, PPROF_LOCATION_ID, id);
    protobuf_add_number(writer->part, PPROF_LOCATION_MAPPING_ID, mapping);
    protobuf_add_number(writer->list, PPROF_LINE_FUNCTION_ID, function);
    protobuf_add_number(writer->list, PPROF_LINE_LINE, line);
    protobuf_move(writer->part, PPROF_LOCATION_LINE, writer->list);
    protobuf_move(writer->batch, PPROF_PROFILE_LOCATION, writer->part);
    return id;
}

static void locate_call(PprofWriter *writer, const Profile *profile, PathId id, InvocationId member)
{
    const CallPath *path = &profile->paths[id];
    if (path->caller == NO_ID)
        return;
    const CallTree *tree = profile->graph->tree;
    const TreeSite *site = graph_is_direct(profile->graph, member)
                               ? tree_site(tree, tree_site_of(tree, member))
                               : NULL;
    writer->calls[id] = find_location(writer, profile->paths[path->caller].function, site);
}

static void add_label(PprofWriter *writer, const char *key, const char *text)
{
    protobuf_add_number(writer->list, PPROF_LABEL_KEY, intern(writer, key));
    protobuf_add_number(writer->list, PPROF_LABEL_STR, intern(writer, text));
    protobuf_move(writer->part, PPROF_SAMPLE_LABEL, writer->list);
}

/* As text, since pprof would give numbers a unit and scale them. */
static void add_labels(PprofWriter *writer, const TreeThread *thread)
{
    g_autofree char *number = g_strdup_printf("t%u", thread->number);
    g_autofree char *pid = g_strdup_printf("%u", thread->pid);
    add_label(writer, "thread", number);
    if (*thread->name)
        add_label(writer, "thread_name", thread->name);
    if (thread->pid)
        add_label(writer, "pid", pid);
}

static uint64_t next_value(const GArray *column, PathId id)
{
    const Value *next = column->len > 0 ? &g_array_index(column, Value, column->len - 1) : NULL;
    return next && next->path == id ? next->value : 0;
}

static void add_sample(PprofWriter *writer, const Profile *profile, PathId id, InvocationId member)
{
    GArray *const *columns = (GArray *const *)writer->columns->pdata;
    bool has_weight = false;
    for (guint i = 0; i < writer->columns->len; i++)
        has_weight |= next_value(columns[i], id) > 0;
    if (!has_weight)
        return;
    const CallTree *tree = profile->graph->tree;
    const uint32_t innermost = find_location(writer, profile->paths[id].function, NULL);
    add_labels(writer, tree_thread(tree, tree_thread_of(tree, member)));
    for (guint i = 0; i < writer->columns->len; i++) {
        const uint64_t value = next_value(columns[i], id);
        protobuf_add_varint(writer->list, value);
        if (value > 0)
            g_array_set_size(columns[i], columns[i]->len - 1);
    }
    protobuf_move(writer->part, PPROF_SAMPLE_VALUE, writer->list);
    protobuf_add_varint(writer->list, innermost);
    for (; profile->paths[id].caller != NO_ID; id = profile->paths[id].caller)
        protobuf_add_varint(writer->list, writer->calls[id]);
    protobuf_move(writer->part, PPROF_SAMPLE_LOCATION_ID, writer->list);
    protobuf_move(writer->batch, PPROF_PROFILE_SAMPLE, writer->part);
}

static bool write_profile(PprofWriter *writer, GError **error)
{
    const Export *export = writer->export;
    intern(writer, "");
    g_autoptr(Profile) profile = profile_new_by_site(export->graph);
    add_other_columns(writer, profile);
    /* It goes last, because readers take the last sample type by default. */
    add_column(writer, export->weights, profile);
    const uint32_t kind = intern(writer, weights_unit(export->weights).kind);
    protobuf_add_number(writer->batch, PPROF_PROFILE_DEFAULT_SAMPLE_TYPE, kind);
    const GArray *chosen = writer->columns->pdata[writer->columns->len - 1];
    if (chosen->len == 0)
        export_note_no_weight(export);

    /* pprof heads its reports with the first mapping, which it takes for the program. */
    find_mapping(writer, &(TreeFunction){.module = "", .build_id = ""});
    g_autofree uint32_t *calls = writer->calls = g_new0(uint32_t, profile->count);
    g_autofree InvocationId *members = g_new0(InvocationId, profile->count); /* one of each path */
    BITSET_FOR_EACH(id, export->graph->members)
        members[profile->path_of[id]] = id;
    for (PathId id = 0; id < profile->count; id++) {
        locate_call(writer, profile, id, members[id]);
        add_sample(writer, profile, id, members[id]);
        if (writer->batch->len >= BATCH_BYTES &&
            !compress_batch(writer, G_CONVERTER_NO_FLAGS, error))
            return false;
    }
    return compress_batch(writer, G_CONVERTER_INPUT_AT_END, error);
}

bool pprof_write(const Export *export, GError **error)
{
    g_autoptr(GZlibCompressor) gzip =
        g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP, DEFAULT_COMPRESSION);
    g_autoptr(GString) batch = g_string_new(NULL);
    g_autoptr(GString) part = g_string_new(NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) mappings = id_table_new();
    g_autoptr(GHashTable) functions = id_table_new();
    g_autoptr(GHashTable) locations = id_table_new();
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    PprofWriter writer = {export,   G_CONVERTER(gzip), batch,     part, list,   strings,
                          mappings, functions,         locations, NULL, columns};
    return write_profile(&writer, error);
}
