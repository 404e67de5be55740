#include "graphsh/shell/command.h"

#include "common/fail.h"
#include "graphsh/format/words.h"
#include "graphsh/shell/filter.h"

#include <string.h>

static GArray *table;

/* Commands of pprof and uftrace, with their equivalents here. */
static const struct {
    const char *word, *ours;
} FOREIGN[] = {
    {"peek", "callers PATTERN, and callees PATTERN"},
    {"focus", "source only PATTERN"},
    {"ignore", "source drop PATTERN"},
    {"hide", "absPattern PATTERN G"},
    {"web", "render G FILE.svg"},
    {"svg", "render G FILE.svg"},
    {"traces", "export G - --format folded"},
    {"report", "top"},
    {"replay", "tree"},
    {"graph", "tree --by METRIC"},
    {"dump", "export G FILE"},
};

static int compare_topics(const void *left, const void *right)
{
    const CommandEntry *a = left, *b = right;
    return strcmp(a->topic, b->topic);
}

void command_table_add(const char *topic, const Command *rows, size_t count)
{
    if (!table)
        table = ARRAY_OF(CommandEntry);
    for (size_t i = 0; i < count; i++) {
        CommandEntry entry = {topic, &rows[i]};
        g_array_append_val(table, entry);
    }
    g_array_sort(table, compare_topics);
}

const GArray *command_table(void)
{
    return table;
}

static bool refuse(const char *name, const char *nearest, GError **error)
{
    g_autoptr(Filter) filter = error ? filter_read(name, NULL) : NULL;
    if (filter)
        return fail(error, "%s is a filter; usage: %s", name, filter->usage);
    for (size_t i = 0; i < G_N_ELEMENTS(FOREIGN); i++)
        if (g_ascii_strcasecmp(name, FOREIGN[i].word) == 0)
            return fail(error, "unknown command '%s'; try %s", name, FOREIGN[i].ours);
    return fail(error, "unknown command '%s'; did you mean '%s'?", name, nearest);
}

const Command *command_find(const char *name, GError **error)
{
    g_autofree const char **names = g_new0(const char *, table->len + 1);
    for (guint i = 0; i < table->len; i++) {
        const Command *command = g_array_index(table, CommandEntry, i).command;
        if (g_ascii_strcasecmp(name, command->name) == 0 ||
            (command->alias && g_ascii_strcasecmp(name, command->alias) == 0))
            return command;
        names[i] = command->name;
    }
    refuse(name, text_nearest(name, names), error);
    return NULL;
}

char *command_usage(const Command *command)
{
    GString *usage = g_string_new(command->name);
    for (size_t i = 0; i < COMMAND_MAX_PARAMETERS && command->parameters[i].kind; i++) {
        const Parameter *parameter = &command->parameters[i];
        g_string_append_printf(usage, parameter->optional ? " [%s]" : " %s", parameter->name);
    }
    if (command->rest)
        g_string_append_printf(usage, " [%s...]", command->rest);
    for (size_t i = 0; i < COMMAND_MAX_OPTIONS && command->options[i].name; i++) {
        const Option *option = &command->options[i];
        g_string_append_printf(usage, " [%s%s%s]", option->name, option->value ? " " : "",
                               option->value ? option->value : "");
    }
    return g_string_free(usage, false);
}

const Option *command_find_option(const Command *command, const char *word)
{
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < COMMAND_MAX_OPTIONS && command->options[i].name; i++) {
        const Option *option = &command->options[i];
        if (strlen(option->name) == length && strncmp(option->name, word, length) == 0)
            return option;
    }
    return NULL;
}

void command_claim_comparison(GArray *words)
{
    Word *all = &g_array_index(words, Word, 0);
    const Command *command = command_find(all->text, NULL);
    size_t position = 0;
    for (guint i = 1; command && i < words->len && position < COMMAND_MAX_PARAMETERS; i++) {
        const Option *option = all[i].quoted ? NULL : command_find_option(command, all[i].text);
        if (option)
            i += option->value && !strchr(all[i].text, '=');
        else if (command->parameters[position++].kind == ARG_COMPARISON)
            all[i].quoted |= words_is_redirection(&all[i]);
        else if (words_is_redirection(&all[i]))
            return;
    }
}

bool parameter_is_variable(const Parameter *parameter)
{
    return parameter->kind == ARG_GRAPH || parameter->kind == ARG_NEW_GRAPH ||
           parameter->kind == ARG_VARIABLE || parameter->kind == ARG_GRAPH_OR_FILE;
}
