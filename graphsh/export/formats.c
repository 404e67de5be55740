#include "graphsh/export/formats.h"

#include "common/fail.h"

/* The first extension that fits decides. */
static const ExportFormat formats[] = {
    {"folded", {".folded", ".collapsed"}, EXPORT_WEIGHTS, .write = folded_write},
    {"pprof", {".pprof", ".pb.gz", ".pprof.gz"}, EXPORT_WEIGHTS, .write = pprof_write},
    {"otlp", {".otlp.json", ".otlp"}, EXPORT_REQUESTS, .write = otlp_write},
    {"otlp-lines", {".otlp.jsonl"}, EXPORT_REQUESTS, .write = otlp_write_lines},
    {"chrome", {".json"}, EXPORT_GRAPH, chrome_write, 2000000, "a .pftrace file holds more"},
    {"perfetto",
     {".pftrace", ".perfetto-trace"},
     EXPORT_GRAPH,
     perfetto_write,
     5000000,
     "Perfetto's trace_processor, outside a browser, holds more"},
    {"mermaid", {".mmd", ".mermaid"}, EXPORT_SEQUENCE, .write = mermaid_write},
    {"plantuml", {".puml", ".plantuml", ".pu"}, EXPORT_SEQUENCE, .write = plantuml_write},
};

static bool has_extension(const ExportFormat *format, const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (const char *const *extension = format->extensions; *extension; extension++)
        if (g_str_has_suffix(lower, *extension))
            return true;
    return false;
}

const ExportFormat *export_find_format(const char *name, const char *path, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        const ExportFormat *format = &formats[i];
        if (name ? g_ascii_strcasecmp(name, format->name) == 0 : has_extension(format, path))
            return format;
        g_string_append_printf(known, "%s%s (%s)", i ? ", " : "", format->name,
                               format->extensions[0]);
    }
    if (name)
        fail(error, "there is no format '%s'; choose from %s", name, known->str);
    else
        fail(error, "the extension of %s names no format; change it, or give --format: %s", path,
             known->str);
    return NULL;
}
