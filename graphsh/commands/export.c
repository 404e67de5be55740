#include "common/fail.h"
#include "graphsh/export/formats.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/output_file.h"
#include "graphsh/shell/text.h"

enum { OPTION_FORMAT, OPTION_BY };

static bool run_export(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *path = arguments->at[1].word, *by = arguments->options[OPTION_BY];
    const ExportFormat *format = export_find_format(arguments->options[OPTION_FORMAT], path, error);
    if (!format)
        return false;
    if (by && !format->is_weighed)
        return fail(error, "--by does not apply to the %s format, which sums nothing",
                    format->name);
    g_autoptr(Weights) weights =
        format->is_weighed ? weights_new(shell_tree(shell), by, shell_prices(shell), error) : NULL;
    if (format->is_weighed && !weights)
        return false;
    g_autoptr(OutputFile) file = output_file_open(path, error);
    if (!file)
        return false;

    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    const Export export = {
        .graph = arguments->at[0].graph,
        .weights = weights,
        .context = shell_context(shell),
        .stream = output_file_stream(file),
        .notes = notes,
    };
    if (!format->write(&export, error) || !output_file_commit(file, error))
        return false;
    if (weights && weights_cost_unit(weights))
        text_note("%s: the values are %s, %s", path, weights_title(weights),
                  weights_unit(weights).unit);
    for (guint i = 0; i < notes->len; i++)
        text_note("%s: %s", path, (const char *)notes->pdata[i]);
    return true;
}

static const Command commands[] = {
    {.name = "export",
     .parameters = {REQUIRED(ARG_GRAPH, "G"), REQUIRED(ARG_FILE, "FILE")},
     .options = {{"--format", "folded|pprof|chrome"}, WEIGHTS_OPTION},
     .run = run_export,
     .help = "Write a graph for another tool: FILE ends in .folded, .pprof or .json (Perfetto)",
     .example = "export G waits.pprof --by wait"},
};
COMMAND_TOPIC("Reports", commands)
