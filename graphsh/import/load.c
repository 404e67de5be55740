#include "graphsh/import/load.h"

#include "common/fail.h"
#include "graphsh/import/formats.h"
#include "graphsh/import/own_prefix.h"
#include "graphsh/import/scans.h"
#include "graphsh/model/progress.h"
#include "trace/scan_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *path;
    const char *name; /* in messages */
    bool can_reopen;
    uint64_t size;  /* 0 if unknown */
    Stream *stream; /* NULL while it is closed */
} InputFile;

typedef struct {
    TreeBuilder *builder;
    GPtrArray *warnings;
    const Importer *importer; /* if one was asked for */
    const char *event;
    bool has_events;
} FileLoader;

struct InputFiles {
    TraceSet *traces;
    Scan *scan;          /* or NULL; the first tree that is loaded takes it */
    GArray *others;      /* of InputFile */
    GStringChunk *paths; /* of the files in folders */
    bool has_read_stdin;
};

static void file_close(InputFile *file)
{
    g_clear_pointer(&file->stream, stream_close);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(InputFile, file_close)

static void file_clear(void *file)
{
    file_close(file);
}

/* Puts the file's name before the error. */
static bool name_file(const InputFile *file, GError **error)
{
    g_prefix_error(error, "%s: ", file->name);
    return false;
}

static bool check_kind(InputFile *file, GError **error)
{
    struct stat status;
    if (stat(file->path, &status) != 0)
        return fail(error, "cannot read %s: %s", file->name, g_strerror(errno));
    if (S_ISDIR(status.st_mode))
        return fail(error, "%s is a directory, not a trace", file->name);
    if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
        return fail(error, "%s is a device or socket, not a trace", file->name);
    file->can_reopen = S_ISREG(status.st_mode);
    file->size = (uint64_t)status.st_size;
    return true;
}

static bool file_open(InputFile *file, GError **error)
{
    bool is_stdin = strcmp(file->path, STANDARD_INPUT_PATH) == 0;
    if (!is_stdin && !check_kind(file, error))
        return false;
    int descriptor =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(file->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail(error, "cannot read %s: %s", file->name, g_strerror(errno));
    file->stream = stream_open(descriptor, error);
    if (!file->stream)
        return name_file(file, error);
    return stream_held(file->stream).length > 0 ||
           fail(error, "%s is empty, not a trace", file->name);
}

static TraceFile *open_trace(const InputFile *file, GError **error)
{
    bool is_gzipped = stream_is_gzipped(file->stream);
    if (file->can_reopen && !is_gzipped)
        return trace_file_open(file->path, error);
    if (!stream_read_all(file->stream, is_gzipped ? MAX_UNPACKED_BYTES : SIZE_MAX, error)) {
        name_file(file, error);
        return NULL;
    }
    Span bytes = stream_held(file->stream);
    return trace_file_from_bytes(file->name, g_bytes_new(bytes.start, bytes.length), error);
}

static bool take_scan(InputFiles *files, const InputFile *file, GError **error)
{
    if (files->scan)
        return fail(error, "%s is a second scan, and only one can be loaded", file->name);
    files->scan = scans_read(file->stream, error);
    return files->scan || name_file(file, error);
}

/* Opens a trace or a scan, and sets any other file aside. */
static bool sort_file(InputFiles *files, const char *path, GError **error)
{
    g_auto(InputFile) file = {.path = path, .name = path};
    if (strcmp(path, STANDARD_INPUT_PATH) == 0) {
        if (files->has_read_stdin)
            return fail(error, "standard input can be read only once");
        files->has_read_stdin = true;
        file.name = "standard input";
    }
    if (!file_open(&file, error))
        return false;
    Span head = stream_held(file.stream);
    if (scan_file_has_magic(head.start, head.length))
        return take_scan(files, &file, error);
    if (!trace_has_magic(head.start, head.length)) {
        /* There may be more files than descriptors. */
        if (file.can_reopen)
            file_close(&file);
        g_array_append_val(files->others, file);
        file.stream = NULL;
        return true;
    }
    TraceFile *trace = open_trace(&file, error);
    if (trace)
        trace_set_add(files->traces, trace, file.name);
    return trace != NULL;
}

static bool import(FileLoader *loader, InputFile *file, GError **error)
{
    if (!file->stream && !file_open(file, error))
        return false;
    progress_begin("reading stacks", file->size);
    g_auto(Regex) own_prefix = {0};
    const Importer *importer = loader->importer;
    if (importer)
        own_prefix.source = own_prefix_find(file->stream, &importer, 1);
    else
        importer = format_of(file->stream, &own_prefix, error);
    if (!importer)
        return name_file(file, error);
    loader->has_events |= importer->has_events;

    builder_begin_import(loader->builder);
    g_auto(Input) input = input_open(file->name, file->stream, loader->builder, loader->warnings);
    input.is_format_guessed = !loader->importer;
    input.event = loader->event;
    input.lines.own_prefix = own_prefix.source ? &own_prefix : NULL;
    importer->read(&input);
    input_count_complaints(&input);
    if (input.stacks == 0)
        input_fail(&input, "read as %s, it has no stack; %s", importer->name, importer->advice);
    file_close(file);
    if (!input.failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&input.failure));
    return name_file(file, error);
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static bool sort_folder(InputFiles *files, const char *folder, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (!listing)
        return fail(error, "cannot read %s: %s", folder, g_strerror(errno));
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(listing));)
        if (name[0] != '.' &&
            (g_str_has_suffix(name, ".heddle") || g_str_has_suffix(name, ".heddle.gz")))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    if (paths->len == 0)
        return fail(error, "%s is a directory with no .heddle file", folder);
    g_ptr_array_sort(paths, compare_names);
    for (guint i = 0; i < paths->len; i++)
        if (!sort_file(files, g_string_chunk_insert(files->paths, paths->pdata[i]), error))
            return false;
    return true;
}

static bool is_folder(const char *path)
{
    return strcmp(path, STANDARD_INPUT_PATH) != 0 && g_file_test(path, G_FILE_TEST_IS_DIR);
}

InputFiles *input_files_open(const char *const *paths, const AddressMap *address_map,
                             GError **error)
{
    g_autoptr(InputFiles) files = g_new(InputFiles, 1);
    *files = (InputFiles){.traces = trace_set_new(address_map),
                          .others = ARRAY_OF(InputFile),
                          .paths = g_string_chunk_new(1 << 12)};
    g_array_set_clear_func(files->others, file_clear);
    for (; *paths; paths++)
        if (!(is_folder(*paths) ? sort_folder : sort_file)(files, *paths, error))
            return NULL;
    return g_steal_pointer(&files);
}

void input_files_free(InputFiles *files)
{
    trace_set_free(files->traces);
    g_clear_pointer(&files->scan, scan_free);
    g_array_unref(files->others);
    g_string_chunk_free(files->paths);
    g_free(files);
}

TraceSet *input_files_traces(const InputFiles *files)
{
    return files->traces;
}

const char *input_files_first_other(const InputFiles *files)
{
    return files->others->len ? g_array_index(files->others, InputFile, 0).name : NULL;
}

CallTree *input_files_load(InputFiles *files, const LoadOptions *options, TraceWindow window,
                           GPtrArray *warnings, GError **error)
{
    g_autoptr(TreeBuilder) builder = builder_new();
    GArray *others = files->others;
    FileLoader loader = {.builder = builder, .warnings = warnings, .event = options->event};
    if (options->format) {
        loader.importer = format_named(options->format, error);
        if (!loader.importer)
            return NULL;
    }
    if (!trace_set_read(files->traces, window, builder, warnings, error))
        return NULL;
    for (guint i = 0; i < others->len; i++)
        if (!import(&loader, &g_array_index(others, InputFile, i), error))
            return NULL;
    if (options->event && trace_set_count(files->traces) + others->len > 0 && !loader.has_events) {
        fail(error, "--event is for perf, pprof and bpftrace files, and none was given");
        return NULL;
    }
    g_autoptr(CallTree) tree = builder_finish(builder);
    if (files->scan && !scans_check_builds(files->scan, tree, warnings, error))
        return NULL;
    tree_take_scan(tree, g_steal_pointer(&files->scan));
    return g_steal_pointer(&tree);
}

CallTree *load_files(const char *const *paths, const LoadOptions *options, GPtrArray *warnings,
                     GError **error)
{
    g_autoptr(InputFiles) files = input_files_open(paths, options->address_map, error);
    return files ? input_files_load(files, options, WHOLE_TRACE, warnings, error) : NULL;
}
