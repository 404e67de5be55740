#include "graphsh/import/load.h"

#include "collector/trace/fail.h"
#include "graphsh/import/importer.h"
#include "graphsh/import/traces.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SHOWN_COMPLAINTS = 10 };

static const Importer *const importers[] = {&gdb_importer};

void input_complain(Input *input, uint64_t line, const char *problem)
{
    if (++input->complaints <= MAX_SHOWN_COMPLAINTS)
        g_ptr_array_add(input->warnings,
                        g_strdup_printf("%s:%" PRIu64 ": %s", input->path, line, problem));
}

static bool check_readable(const char *path, struct stat *status, GError **error)
{
    if (stat(path, status) != 0 || access(path, R_OK) != 0)
        return fail(error, "cannot read %s: %s", path, g_strerror(errno));
    if (S_ISDIR(status->st_mode))
        return fail(error, "%s is a directory, not a trace", path);
    if (!S_ISREG(status->st_mode) && !S_ISFIFO(status->st_mode))
        return fail(error, "%s is a device or socket, not a trace", path);
    return true;
}

static GBytes *read_file(const char *path, bool *is_pipe, GError **error)
{
    struct stat status;
    if (!check_readable(path, &status, error))
        return NULL;
    *is_pipe = S_ISFIFO(status.st_mode);
    if (*is_pipe) {
        char *contents;
        gsize size;
        return g_file_get_contents(path, &contents, &size, error) ? g_bytes_new_take(contents, size)
                                                                  : NULL;
    }
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static bool refuse(const Input *input, GError **error)
{
    if (input->size >= 2 &&
        (memcmp(input->bytes, "\xff\xfe", 2) == 0 || memcmp(input->bytes, "\xfe\xff", 2) == 0))
        return fail(error, "%s is UTF-16 text; save it as UTF-8", input->path);
    g_autoptr(GString) formats = g_string_new("a Heddle trace");
    for (size_t i = 0; i < G_N_ELEMENTS(importers); i++)
        g_string_append_printf(formats, " or %s", importers[i]->description);
    return fail(error, "%s is not %s", input->path, formats->str);
}

static bool import(Input *input, TreeBuilder *builder, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(importers); i++) {
        if (!importers[i]->recognises(input))
            continue;
        if (!importers[i]->read(input, builder, error))
            return false;
        if (input->complaints > MAX_SHOWN_COMPLAINTS)
            g_ptr_array_add(input->warnings,
                            g_strdup_printf("%s: %" PRIu64 " more lines have such problems",
                                            input->path, input->complaints - MAX_SHOWN_COMPLAINTS));
        return true;
    }
    return refuse(input, error);
}

typedef struct {
    TreeBuilder *builder;
    GPtrArray *warnings;
    GPtrArray *traces;
    GArray *others;      /* of Input */
    GPtrArray *contents; /* of GBytes, behind the others */
} Loading;

static bool open_file(Loading *loading, const char *path, GError **error)
{
    bool is_pipe;
    g_autoptr(GBytes) contents = read_file(path, &is_pipe, error);
    if (!contents)
        return false;
    Input input = {.path = path, .warnings = loading->warnings};
    input.bytes = g_bytes_get_data(contents, &input.size);
    if (input.size == 0)
        return fail(error, "%s is empty, not a trace", path);
    if (!trace_has_magic(input.bytes, input.size)) {
        g_array_append_val(loading->others, input);
        g_ptr_array_add(loading->contents, g_steal_pointer(&contents));
        return true;
    }
    Trace *trace =
        is_pipe ? trace_open_bytes(path, input.bytes, input.size, error) : trace_open(path, error);
    if (!trace)
        return false;
    builder_keep_trace(loading->builder, trace);
    g_ptr_array_add(loading->traces, trace);
    traces_list_flaws(trace, path, loading->warnings);
    return true;
}

static void release_bytes(void *bytes)
{
    g_bytes_unref(bytes);
}

CallTree *load_files(const char *const *paths, GPtrArray *warnings, GError **error)
{
    g_autoptr(TreeBuilder) builder = builder_new();
    g_autoptr(GPtrArray) traces = g_ptr_array_new();
    g_autoptr(GArray) others = g_array_new(false, false, sizeof(Input));
    g_autoptr(GPtrArray) contents = g_ptr_array_new_with_free_func(release_bytes);
    Loading loading = {builder, warnings, traces, others, contents};
    for (; *paths; paths++)
        if (!open_file(&loading, *paths, error))
            return NULL;
    if (!traces_read(traces, builder, warnings, error))
        return NULL;
    for (guint i = 0; i < others->len; i++)
        if (!import(&g_array_index(others, Input, i), builder, error))
            return NULL;
    return builder_finish(builder);
}
