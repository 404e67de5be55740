/* Lists the shipped filters, by the two comments that each begins with. */
#include "graphsh/shell/command.h"
#include "graphsh/shell/script.h"
#include "graphsh/shell/table.h"

#define SUFFIX ".gsh"

enum { NAME, USAGE, HELP, FIELDS };

static void free_row(void *row)
{
    g_strfreev(row);
}

static char **read_row(const char *folder, const char *file, GError **error)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    g_autofree char *bytes = NULL;
    if (!g_file_get_contents(path, &bytes, NULL, error))
        return NULL;
    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    g_autoptr(GRegex) heading =
        g_regex_new("#\\h*usage:\\h*(\\V*)\\R?(?:#\\h*(\\V*)|())", G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    const bool found = g_regex_match(heading, text, 0, &match);
    g_autofree char *name = g_strndup(file, strlen(file) - strlen(SUFFIX));

    char **row = g_new0(char *, FIELDS + 1);
    row[NAME] = g_utf8_make_valid(name, -1);
    row[USAGE] = found ? g_match_info_fetch(match, 1) : g_strconcat("source ", row[NAME], NULL);
    row[HELP] = found ? g_match_info_fetch(match, 2) : g_strdup("");
    return row;
}

static int compare_rows(const void *left, const void *right)
{
    return strcmp((*(char **const *)left)[NAME], (*(char **const *)right)[NAME]);
}

static void fill_filter(const void *data, size_t row, Cell *cells)
{
    char **fields = ((const GPtrArray *)data)->pdata[row];
    for (size_t i = 0; i < FIELDS; i++)
        cells[i] = TEXT_CELL(fields[i]);
}

static bool run_filters(Shell *shell, const Arguments *arguments G_GNUC_UNUSED, GError **error)
{
    g_autofree char *folder = shell_installed_path(SHIPPED_FILTERS);
    g_autoptr(GDir) files = g_dir_open(folder, 0, error);
    if (!files)
        return false;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(free_row);
    for (const char *file; (file = g_dir_read_name(files));) {
        if (!g_str_has_suffix(file, SUFFIX))
            continue;
        char **row = read_row(folder, file, error);
        if (!row)
            return false;
        g_ptr_array_add(rows, row);
    }
    g_ptr_array_sort(rows, compare_rows);
    const Table table = {
        .columns = {{"name", COLUMN_JSON_ONLY}, {"usage", 0}, {"help", 0}},
        .rows = rows->len,
        .fill = fill_filter,
        .data = rows,
    };
    table_print(shell, &table);
    return true;
}

static const Command commands[] = {
    {.name = "filters",
     .run = run_filters,
     .help = "List the shipped filters, and how to call them",
     .example = "filters"},
};
COMMAND_TOPIC("Session", commands)
