/* Variables, scripts, undo and leaving. */
#include "common/fail.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/filter.h"
#include "graphsh/shell/script.h"
#include "graphsh/shell/search_path.h"
#include "graphsh/shell/table.h"

typedef struct {
    const Variables *variables;
    ScopeId scope;
    const char **names;
} VariableList;

static void fill_variable(const void *data, size_t row, Cell *cells)
{
    const VariableList *list = data;
    const Graph *graph = variables_find(list->variables, list->scope, list->names[row], NULL);
    *cells++ = TEXT_CELL(list->names[row]);
    *cells++ = INTEGER_CELL(bitset_count(graph->members));
    *cells++ = INTEGER_CELL(bitset_count(graph->hidden));
    *cells = INTEGER_CELL(graph->links->len);
}

static bool run_vars(Shell *shell, const Arguments *arguments G_GNUC_UNUSED,
                     GError **error G_GNUC_UNUSED)
{
    g_autofree const char **names =
        variables_names(shell_variables(shell), shell_script(shell)->scope);
    VariableList list = {shell_variables(shell), shell_script(shell)->scope, names};
    Table table = {
        .columns = {{"name", 0},
                    {"members", COLUMN_NUMERIC},
                    {"hidden", COLUMN_NUMERIC},
                    {"links", COLUMN_NUMERIC}},
        .rows = g_strv_length((char **)names),
        .fill = fill_variable,
        .data = &list,
    };
    table_print(&table);
    return true;
}

static bool run_unset(Shell *shell, const Arguments *arguments, GError **error G_GNUC_UNUSED)
{
    variables_set(shell_variables(shell), arguments->at[0].scope, arguments->at[0].word, NULL);
    return true;
}

static void declare_local(Shell *shell, ScopeId scope, const char *name)
{
    journal_add_end_of_local(shell_journal(shell), scope, name);
    variables_declare_local(shell_variables(shell), scope, name);
}

static bool run_local(Shell *shell, const Arguments *arguments, GError **error)
{
    ScopeId scope = shell_script(shell)->scope;
    if (scope == GLOBAL_SCOPE)
        return fail(error, "local works only in a script");
    for (size_t i = 0; i < arguments->rest_count; i++)
        if (!variables_check_name(arguments->rest[i].text, error))
            return false;
    declare_local(shell, scope, arguments->at[0].word);
    for (size_t i = 0; i < arguments->rest_count; i++)
        declare_local(shell, scope, arguments->rest[i].text);
    return true;
}

static bool run_source(Shell *shell, const Arguments *arguments, GError **error)
{
    g_autofree char *path = script_find(shell_script(shell)->path, arguments->at[0].word, error);
    if (!path)
        return false;
    g_autoptr(GError) failure = NULL;
    if (script_run_file(shell, path, arguments->rest, arguments->rest_count, &failure))
        return true;
    /* When a shipped filter fails, it is mostly for its arguments. */
    g_autoptr(Filter) filter = script_is_shipped(path) && shell_script(shell)->scope == GLOBAL_SCOPE
                                   ? filter_read(arguments->at[0].word, NULL)
                                   : NULL;
    if (filter)
        return fail(error, "%s (usage: %s)", failure->message, filter->usage);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool run_undo(Shell *shell, const Arguments *arguments G_GNUC_UNUSED, GError **error)
{
    return transactions_undo(shell_transactions(shell), error);
}

static bool run_save(Shell *shell, const Arguments *arguments, GError **error)
{
    return journal_save(shell_journal(shell), arguments->at[0].word, error);
}

static bool run_quit(Shell *shell, const Arguments *arguments G_GNUC_UNUSED,
                     GError **error G_GNUC_UNUSED)
{
    shell_quit(shell);
    return true;
}

static const Command commands[] = {
    {.name = "vars",
     .run = run_vars,
     .help = "List the variables and their sizes",
     .example = "vars"},
    {.name = "unset",
     .parameters = {REQUIRED(ARG_GRAPH, "NAME")},
     .run = run_unset,
     .changes_session = true,
     .help = "Forget a variable",
     .example = "put recv* R; unset R"},
    {.name = "local",
     .parameters = {REQUIRED(ARG_VARIABLE, "NAME")},
     .rest = "NAME",
     .run = run_local,
     .help = "Keep variables to this script, apart from any of the same name",
     .example = "local FOUND; put recv* FOUND; count FOUND",
     .saving = SAVE_NOTHING},
    {.name = "source",
     .parameters = {REQUIRED(ARG_FILE, "SCRIPT")},
     .rest = "ARG",
     .run = run_source,
     .help = "Run a script or a shipped filter, with arguments as $1, $2 and so on",
     .example = "source threads G",
     .saving = SAVE_SCRIPT},
    {.name = "undo",
     .run = run_undo,
     .help = "Take back the last operator, or other command that changed a variable or a name",
     .example = "remove pthread_* G; undo",
     .saving = SAVE_NOTHING},
    {.name = "save",
     .parameters = {REQUIRED(ARG_FILE, "FILE")},
     .run = run_save,
     .help = "Write the commands so far as a script that gives the same result",
     .example = "source threads; absPatern std::* G; save view.gsh",
     .saving = SAVE_NOTHING},
    {.name = "quit",
     .alias = "exit",
     .run = run_quit,
     .needs_no_input = true,
     .help = "Leave graphsh",
     .example = "quit",
     .saving = SAVE_NOTHING},
};
COMMAND_TOPIC("Session", commands)
