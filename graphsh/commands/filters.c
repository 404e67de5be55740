/* Lists the shipped filters. */
#include "graphsh/shell/command.h"
#include "graphsh/shell/filter.h"
#include "graphsh/shell/search_path.h"
#include "graphsh/shell/table.h"

static int compare_filters(const void *left, const void *right)
{
    return strcmp((*(Filter *const *)left)->name, (*(Filter *const *)right)->name);
}

static void fill_filter(const void *data, size_t row, Cell *cells)
{
    const Filter *filter = ((const GPtrArray *)data)->pdata[row];
    *cells++ = TEXT_CELL(filter->name);
    *cells++ = TEXT_CELL(filter->usage);
    *cells = TEXT_CELL(filter->help);
}

static bool run_filters(Shell *shell G_GNUC_UNUSED, const Arguments *arguments G_GNUC_UNUSED,
                        GError **error)
{
    g_autofree char *folder = script_shipped_folder();
    g_autoptr(GDir) files = g_dir_open(folder, 0, error);
    if (!files)
        return false;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)filter_free);
    for (const char *file; (file = g_dir_read_name(files));) {
        if (!g_str_has_suffix(file, FILTER_SUFFIX))
            continue;
        Filter *row = filter_read(file, error);
        if (!row)
            return false;
        g_ptr_array_add(rows, row);
    }
    g_ptr_array_sort(rows, compare_filters);
    const Table table = {
        .columns = {{"name", COLUMN_JSON_ONLY}, {"usage", 0}, {"help", 0}},
        .rows = rows->len,
        .fill = fill_filter,
        .data = rows,
    };
    table_print(&table);
    return true;
}

static const Command commands[] = {
    {.name = "filters",
     .run = run_filters,
     .help = "List the shipped filters, and how to call them",
     .example = "filters"},
};
COMMAND_TOPIC("Session", commands)
