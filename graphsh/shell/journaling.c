#include "graphsh/shell/journaling.h"

#include "graphsh/shell/search_path.h"

static void append_command(Shell *shell, GString *line, const Command *command,
                           const Arguments *arguments)
{
    g_string_append(line, command->name);
    for (size_t i = 0; i < COMMAND_MAX_PARAMETERS; i++) {
        const Argument *argument = &arguments->at[i];
        if (!argument->word)
            continue;
        const bool is_variable = parameter_is_variable(&command->parameters[i]);
        const Word word = {(char *)argument->word, is_variable ? argument->scope : GLOBAL_SCOPE,
                           g_str_has_prefix(argument->word, "--")};
        if (argument->word != command->parameters[i].fallback ||
            variables_is_local(shell_variables(shell), word.scope, word.text))
            journal_append_variable(shell_journal(shell), line, &word);
    }
    for (size_t i = 0; i < COMMAND_MAX_OPTIONS; i++) {
        if (arguments->options[i])
            journal_append_word(line, command->options[i].name, false);
        if (arguments->options[i] && command->options[i].value)
            journal_append_word(line, arguments->options[i], false);
    }
}

static bool changes_session(const Command *command)
{
    for (size_t i = 0; i < COMMAND_MAX_PARAMETERS; i++)
        if (g_strcmp0(command->parameters[i].name, "D") == 0)
            return true;
    return command->changes_session;
}

/* Of a command such as `explain`, they are those of the commands that it ran. */
static char *find_changes(const Journal *journal, size_t start, const Command *command,
                          const char *shipped_script, const char *line)
{
    if (!shipped_script && !changes_session(command))
        return journal_changes(journal, start);
    GString *text = g_string_new(NULL);
    if (shipped_script)
        journal_append_word(g_string_append(text, "source"), shipped_script, false);
    g_string_append_printf(text, "%s\n", line);
    return g_string_free(text, false);
}

void journaling_add(Shell *shell, size_t start, const Command *command, const Arguments *arguments,
                    const Word *redirection)
{
    const char *name = command->saving == SAVE_SCRIPT ? arguments->at[0].word : NULL;
    g_autofree char *path = name ? script_find(shell_script(shell)->path, name, NULL) : NULL;
    const bool is_shipped = path && script_is_shipped(path);
    const bool keeps_source = is_shipped || (path && redirection);
    if (command->saving != SAVE_COMMAND && !keeps_source)
        return;
    Journal *journal = shell_journal(shell);
    GString *line = g_string_new(NULL);
    if (!keeps_source)
        append_command(shell, line, command, arguments);
    for (size_t i = 0; i < arguments->rest_count; i++)
        journal_append_variable(journal, line, &arguments->rest[i]);
    g_autofree char *changes =
        find_changes(journal, start, command, is_shipped ? name : NULL, line->str);
    if (redirection) {
        g_string_append_printf(line, " %s", redirection[0].text);
        journal_append_word(line, redirection[1].text, false);
    }
    journal_truncate(journal, start);
    journal_add(journal, line, name, path, changes);
}
