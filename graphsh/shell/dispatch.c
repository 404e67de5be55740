#include "graphsh/shell/dispatch.h"

#include "common/fail.h"
#include "graphsh/model/progress.h"
#include "graphsh/shell/journaling.h"
#include "graphsh/shell/redirection.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void arguments_clear(Arguments *arguments)
{
    for (size_t i = 0; i < COMMAND_MAX_PARAMETERS; i++)
        pattern_free(arguments->at[i].pattern);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static bool misuse(const Command *command, const char *problem, const char *word, GError **error)
{
    g_autofree char *usage = command_usage(command);
    return fail(error, "%s %s; usage: %s", problem, word, usage);
}

/* Reads the option at words[*index], and moves *index to its last word. */
static bool read_option(const Command *command, const GArray *words, guint count, guint *index,
                        Arguments *arguments, GError **error)
{
    const char *text = g_array_index(words, Word, *index).text;
    const Option *option = command_find_option(command, text);
    if (!option)
        return misuse(command, "unknown option", text, error);
    const char **value = &arguments->options[option - command->options];
    const char *equals = strchr(text, '=');
    if (!option->value && equals)
        return misuse(command, "no value goes with", option->name, error);
    if (!option->value)
        *value = "";
    else if (equals)
        *value = equals + 1;
    else if (++*index < count)
        *value = g_array_index(words, Word, *index).text;
    else
        return misuse(command, "missing a value for", option->name, error);
    return true;
}

/* Adds those of the first `count` words that are no options to `plain`. */
static bool read_options(const Command *command, const GArray *words, guint count, GArray *plain,
                         Arguments *arguments, GError **error)
{
    bool passes_options_on = command->rest && !command->options[0].name;
    for (guint i = 1; i < count; i++) {
        const Word *word = &g_array_index(words, Word, i);
        if (passes_options_on || word->quoted || !g_str_has_prefix(word->text, "--"))
            g_array_append_vals(plain, word, 1);
        else if (!read_option(command, words, count, &i, arguments, error))
            return false;
    }
    return true;
}

static bool assign_words(const Command *command, const GArray *plain, ScopeId scope,
                         Arguments *arguments, GError **error)
{
    guint required = 0, used = 0;
    for (size_t i = 0; i < COMMAND_MAX_PARAMETERS && command->parameters[i].kind; i++)
        required += !command->parameters[i].optional;
    for (size_t i = 0; i < COMMAND_MAX_PARAMETERS && command->parameters[i].kind; i++) {
        const Parameter *parameter = &command->parameters[i];
        if (parameter->optional && plain->len - used <= required) {
            arguments->at[i] = (Argument){.word = parameter->fallback, .scope = scope};
            continue;
        }
        if (used == plain->len)
            return misuse(command, "missing", parameter->name, error);
        const Word *word = &g_array_index(plain, Word, used++);
        arguments->at[i] = (Argument){.word = word->text, .scope = word->scope};
        required -= !parameter->optional;
    }
    if (used == plain->len)
        return true;
    arguments->rest = &g_array_index(plain, Word, used);
    arguments->rest_count = plain->len - used;
    return command->rest || misuse(command, "one word too many:", arguments->rest->text, error);
}

static bool convert(const Variables *variables, const Parameter *parameter, Argument *argument,
                    GError **error)
{
    guint64 count;
    switch (parameter->kind) {
    case ARG_GRAPH:
        argument->graph = variables_find(variables, argument->scope, argument->word, error);
        return argument->graph != NULL;
    case ARG_NEW_GRAPH:
        argument->graph = variables_find(variables, argument->scope, argument->word, NULL);
        return variables_check_name(argument->word, error);
    case ARG_VARIABLE:
        return variables_check_name(argument->word, error);
    case ARG_PATTERN:
        argument->pattern = pattern_parse(argument->word, error);
        return argument->pattern != NULL;
    case ARG_COUNT:
        if (!g_ascii_string_to_unsigned(argument->word, 10, 0, UINT32_MAX, &count, NULL))
            return fail(error, "%s must be a whole number from 0 to %u, not '%s'", parameter->name,
                        UINT32_MAX, argument->word);
        argument->count = (uint32_t)count;
        return true;
    default:
        return true;
    }
}

/* An unknown graph name is often another argument out of place, as in `top 10`. */
static bool add_usage(const Command *command, GError **error)
{
    g_autoptr(GError) cause = g_steal_pointer(error);
    g_autofree char *usage = command_usage(command);
    return fail(error, "%s (usage: %s)", cause->message, usage);
}

/* A new variable gets its name only when the command has succeeded. */
static bool run_with_new_graphs(Shell *shell, const Command *command, Arguments *arguments,
                                GError **error)
{
    Graph *made[COMMAND_MAX_PARAMETERS] = {NULL};
    for (size_t i = 0; i < COMMAND_MAX_PARAMETERS; i++) {
        Argument *argument = &arguments->at[i];
        if (command->parameters[i].kind == ARG_NEW_GRAPH && argument->word && !argument->graph)
            argument->graph = made[i] = graph_new(shell_tree(shell));
    }
    bool succeeded = command->run(shell, arguments, error);
    for (size_t i = 0; i < COMMAND_MAX_PARAMETERS; i++) {
        const Argument *argument = &arguments->at[i];
        if (made[i] && succeeded)
            variables_set(shell_variables(shell), argument->scope, argument->word, made[i]);
        else
            graph_free(made[i]);
    }
    return succeeded;
}

static bool flush_output(GError **error)
{
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    int cause = errno;
    clearerr(stdout);
    if (progress_interrupted())
        return fail(error, "interrupted");
    return written || fail(error, "cannot write to standard output: %s", g_strerror(cause));
}

/* Sets *count to the number of words before any redirection. `plain` then holds the arguments'. */
static const Command *read_command(const GArray *words, guint *count, GArray *plain,
                                   Arguments *arguments, GError **error)
{
    if (!redirection_find(words, count, error))
        return NULL;
    const Word *name = &g_array_index(words, Word, 0);
    const Command *command = command_find(name->text, error);
    return command && read_options(command, words, *count, plain, arguments, error) &&
                   assign_words(command, plain, name->scope, arguments, error)
               ? command
               : NULL;
}

InputNeed dispatch_find_need(const GArray *words)
{
    guint count;
    Arguments arguments = {0};
    g_autoptr(GArray) plain = ARRAY_OF(Word);
    g_autoptr(GError) error = NULL;
    const Command *command = read_command(words, &count, plain, &arguments, &error);
    if (!command || command->needs_no_input)
        return NEEDS_NO_INPUT;
    return command->can_search && command->can_search(&arguments) ? NEEDS_SEARCH : NEEDS_TREE;
}

bool dispatch_command(Shell *shell, const GArray *words, GError **error)
{
    guint count;
    g_auto(Arguments) arguments = {0};
    g_autoptr(GArray) plain = ARRAY_OF(Word);
    const Command *command = read_command(words, &count, plain, &arguments, error);
    if (!command)
        return false;
    if (shell_long_input(shell)->traces && dispatch_find_need(words) == NEEDS_TREE)
        return long_input_refuse(shell_long_input(shell), error);
    for (size_t i = 0; i < COMMAND_MAX_PARAMETERS; i++) {
        const Parameter *parameter = &command->parameters[i];
        if (!arguments.at[i].word)
            continue;
        if (!convert(shell_variables(shell), parameter, &arguments.at[i], error))
            return parameter->kind == ARG_GRAPH && shell_script(shell)->scope == GLOBAL_SCOPE &&
                   add_usage(command, error);
        if (strcmp(parameter->name, "D") == 0)
            transactions_set_target(shell_transactions(shell), arguments.at[i].word);
    }
    size_t start = journal_length(shell_journal(shell));
    g_auto(Redirection) redirection = {0};
    if (!redirection_begin(&redirection, words, error) ||
        !run_with_new_graphs(shell, command, &arguments, error) ||
        !redirection_commit(&redirection, error) || !flush_output(error))
        return false;
    journaling_add(shell, start, command, &arguments,
                   count < words->len ? &g_array_index(words, Word, count) : NULL);
    return true;
}
