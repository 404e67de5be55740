#include "graphsh/shell/completion.h"

#include "graphsh/budgets/metric.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/search_path.h"
#include "graphsh/shell/text.h"

#include <string.h>

/* Stands for the word at the cursor while those before it are read. */
#define PLACEHOLDER "\001"

typedef struct {
    Shell *shell;
    const char *typed;  /* without quotes */
    GPtrArray *choices; /* of strings */
} Completer;

static void offer(const Completer *completer, const char *choice)
{
    if (g_str_has_prefix(choice, completer->typed))
        g_ptr_array_add(completer->choices, g_strdup(choice));
}

static void offer_commands(const Completer *completer)
{
    const GArray *table = command_table();
    size_t length = strlen(completer->typed);
    for (guint i = 0; i < table->len; i++) {
        const Command *command = g_array_index(table, CommandEntry, i).command;
        if (g_ascii_strncasecmp(command->name, completer->typed, length) == 0)
            g_ptr_array_add(completer->choices, g_strdup(command->name));
        else if (command->alias &&
                 g_ascii_strncasecmp(command->alias, completer->typed, length) == 0)
            g_ptr_array_add(completer->choices, g_strdup(command->alias));
    }
}

static void offer_variables(const Completer *completer)
{
    g_autofree const char **names =
        variables_names(shell_variables(completer->shell), GLOBAL_SCOPE);
    for (const char **name = names; *name; name++)
        offer(completer, *name);
}

static bool is_visible(const char *text)
{
    g_autoptr(GString) visible = g_string_new(NULL);
    text_append_visible(visible, text);
    return strcmp(visible->str, text) == 0;
}

/* A folder's name ends with a slash. Of other files, only those with `suffix` are offered. */
static void offer_files(const Completer *completer, const char *suffix)
{
    const char *slash = strrchr(completer->typed, '/');
    const char *start = slash ? slash + 1 : completer->typed;
    g_autofree char *folder = g_strndup(completer->typed, (size_t)(start - completer->typed));
    g_autoptr(GDir) entries = g_dir_open(*folder ? folder : ".", 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (!g_str_has_prefix(name, start) || (*name == '.' && !*start) || !is_visible(name))
            continue;
        g_autofree char *path = g_strconcat(folder, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(completer->choices, g_strconcat(path, "/", NULL));
        else if (g_str_has_suffix(name, suffix))
            offer(completer, path);
    }
}

static void offer_scripts(const Completer *completer)
{
    g_autofree char *shipped = script_shipped_folder();
    g_autoptr(GDir) entries = g_dir_open(shipped, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *bare = g_strndup(name, strcspn(name, "."));
        offer(completer, bare);
    }
    offer_files(completer, ".gsh");
    if (completer->choices->len == 0)
        offer_files(completer, "");
}

/* With ? for whatever a terminal would act on, or a pattern would take for its own syntax. */
static char *as_pattern(const char *name)
{
    GString *pattern = g_string_new(NULL);
    for (const char *at = name; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        bool is_syntax = character == '@' || (character == '/' && at == name);
        g_string_append_unichar(pattern,
                                is_syntax || text_acts_on_terminal(character) ? '?' : character);
    }
    return g_string_free(pattern, false);
}

static void offer_modules(const Completer *completer, const char *at_sign)
{
    const CallTree *tree = shell_tree(completer->shell);
    for (TreeFunctionId id = 0; id < tree_summary(tree)->functions; id++) {
        g_autofree char *module = as_pattern(tree_function(tree, id)->module);
        g_autofree char *choice =
            g_strdup_printf("%.*s@%s", (int)(at_sign - completer->typed), completer->typed, module);
        if (*module)
            offer(completer, choice);
    }
}

/* Those that begin as typed or, failing that, those with a class or method that does. */
static void offer_functions(const Completer *completer)
{
    const char *at_sign = strrchr(completer->typed, '@');
    if (at_sign) {
        offer_modules(completer, at_sign);
        return;
    }
    const CallTree *tree = shell_tree(completer->shell);
    g_autofree char *scoped = g_strconcat("::", completer->typed, NULL);
    g_autoptr(GPtrArray) inner = g_ptr_array_new_with_free_func(g_free);
    for (TreeFunctionId id = 0; id < tree_summary(tree)->functions; id++) {
        const TreeFunction *function = tree_function(tree, id);
        g_autofree char *name = as_pattern(function->name);
        g_autofree char *brief = as_pattern(function->brief);
        guint before = completer->choices->len;
        offer(completer,
              g_str_has_prefix(name, "::") && *completer->typed != ':' ? name + 2 : name);
        if (completer->choices->len == before && *completer->typed)
            offer(completer, brief);
        if (strstr(brief, scoped))
            g_ptr_array_add(inner, g_steal_pointer(&name));
    }
    if (completer->choices->len == 0)
        g_ptr_array_extend_and_steal(completer->choices, g_steal_pointer(&inner));
}

/* By what the usage line calls the word. */
static void offer_by_name(const Completer *completer, const char *name)
{
    if (strcmp(name, "COMMAND") == 0) {
        offer_commands(completer);
    } else if (strcmp(name, "PATTERN") == 0) {
        offer_functions(completer);
    } else if (strstr(name, "FILE")) {
        offer_files(completer, "");
    } else if (strcmp(name, "SCRIPT") == 0) {
        offer_scripts(completer);
    } else if (strcmp(name, "METRIC") == 0) {
        for (size_t i = 0; weights_metric_name(i); i++)
            offer(completer, weights_metric_name(i));
    } else if (strcmp(name, "MEASURE") == 0) {
        for (size_t i = 0; metric_name(i); i++)
            offer(completer, metric_name(i));
        offer(completer, "deadlocks");
    } else if (strcmp(name, "ARG") == 0) {
        offer_variables(completer);
        if (completer->choices->len == 0)
            offer_functions(completer);
    } else if (strchr(name, '|')) {
        g_auto(GStrv) values = g_strsplit(name, "|", -1);
        for (char **value = values; *value; value++)
            if (!g_ascii_isupper(**value))
                offer(completer, *value);
    }
}

static void offer_for_parameter(const Completer *completer, const Parameter *parameter)
{
    if (parameter->kind == ARG_GRAPH_OR_FILE)
        offer_files(completer, "");
    if (parameter_is_variable(parameter))
        offer_variables(completer);
    else if (parameter->kind == ARG_PATTERN)
        offer_functions(completer);
    else if (parameter->kind == ARG_FILE && strcmp(parameter->name, "SCRIPT") != 0)
        offer_files(completer, "");
    else
        offer_by_name(completer, parameter->name);
}

/* `position` counts the words before it that are no options. */
static void offer_for_position(const Completer *completer, const Command *command, size_t position)
{
    size_t optional = 0, i = 0;
    for (; i < COMMAND_MAX_PARAMETERS && command->parameters[i].kind; i++) {
        if (position <= i && i <= position + optional)
            offer_for_parameter(completer, &command->parameters[i]);
        optional += command->parameters[i].optional;
    }
    if (command->rest && position >= i)
        offer_by_name(completer, command->rest);
}

/* As --view, or as --view=tree. */
static void offer_options(const Completer *completer, const Command *command)
{
    const char *value = strchr(completer->typed, '=');
    const Option *option = value ? command_find_option(command, completer->typed) : NULL;
    if (option && option->value)
        offer_by_name(&(Completer){completer->shell, value + 1, completer->choices}, option->value);
    for (guint i = 0; option && i < completer->choices->len; i++) {
        g_autofree char *choice = completer->choices->pdata[i];
        completer->choices->pdata[i] = g_strconcat(option->name, "=", choice, NULL);
    }
    for (size_t i = 0; i < COMMAND_MAX_OPTIONS && command->options[i].name; i++)
        offer(completer, command->options[i].name);
}

static void offer_after(const Completer *completer, const Word *words, size_t count)
{
    if (count == 0) {
        offer_commands(completer);
        return;
    }
    if (words_is_redirection(&words[count - 1])) {
        offer_files(completer, "");
        return;
    }
    const Command *command = command_find(words[0].text, NULL);
    if (!command)
        return;
    size_t position = 0;
    for (size_t i = 1; i < count; i++) {
        const Option *option = words[i].quoted ? NULL : command_find_option(command, words[i].text);
        position += !option;
        if (option && option->value && !strchr(words[i].text, '=') && ++i == count) {
            offer_by_name(completer, option->value);
            return;
        }
    }
    if (*completer->typed == '-')
        offer_options(completer, command);
    else
        offer_for_position(completer, command, position);
    if (completer->choices->len == 0 && !*completer->typed)
        offer_options(completer, command);
}

/* The words of the last command, or NULL if there is none or the text ends in a comment. */
static GArray *read_last_command(const char *text, size_t length)
{
    g_autofree char *marked = g_strdup_printf("%.*s" PLACEHOLDER, (int)length, text);
    const char *line = marked;
    g_autoptr(GArray) words = NULL;
    do {
        g_clear_pointer(&words, g_array_unref);
        words = words_read_command(&line, &(WordContext){0}, NULL);
    } while (words && *line);
    if (!words || words->len == 0 ||
        strcmp(g_array_index(words, Word, words->len - 1).text, PLACEHOLDER) != 0)
        return NULL;
    return g_steal_pointer(&words);
}

static int compare_choices(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void sort_without_repeats(GPtrArray *choices)
{
    g_ptr_array_sort(choices, compare_choices);
    guint kept = 0;
    for (guint i = 0; i < choices->len; i++) {
        char *choice = g_steal_pointer(&choices->pdata[i]);
        if (kept > 0 && strcmp(choice, choices->pdata[kept - 1]) == 0)
            g_free(choice);
        else
            choices->pdata[kept++] = choice;
    }
    g_ptr_array_set_size(choices, (int)kept);
}

static char *spell_common_start(const GPtrArray *choices, const char *typed, bool in_quotes)
{
    const char *first = choices->pdata[0], *last = choices->pdata[choices->len - 1];
    size_t length = 0;
    while (first[length] && first[length] == last[length])
        length++;
    while ((first[length] & 0xc0) == 0x80)
        length--;
    g_autofree char *common = g_strndup(first, length);
    bool is_whole = choices->len == 1 && !g_str_has_suffix(common, "/");
    if (!is_whole && (length <= strlen(typed) || !strcasestr(common, typed)))
        return NULL;
    GString *spelt = g_string_new(NULL);
    words_spell(spelt, common, in_quotes, false);
    /* The quote stays open, for the user to type on. */
    if (!is_whole && *spelt->str == '"' && !g_str_has_suffix(common, "\\"))
        g_string_truncate(spelt, spelt->len - 1);
    return g_string_free(g_string_append(spelt, is_whole ? " " : ""), false);
}

Completion completion_find(Shell *shell, const char *line)
{
    bool in_quotes;
    Completion completion = {.start = words_find_last(line, &in_quotes),
                             .choices = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GArray) words = read_last_command(line, completion.start);
    g_autofree char *closed = g_strconcat(line + completion.start, in_quotes ? "\"" : "", NULL);
    const char *rest = *closed ? closed : "\"\"";
    g_autoptr(GArray) last = words_read_command(&rest, &(WordContext){0}, NULL);
    if (!words || !last || last->len != 1)
        return completion;
    command_claim_comparison(words);
    const char *typed = g_array_index(last, Word, 0).text;
    offer_after(&(Completer){shell, typed, completion.choices}, &g_array_index(words, Word, 0),
                words->len - 1);
    sort_without_repeats(completion.choices);
    if (completion.choices->len > 0)
        completion.replacement = spell_common_start(completion.choices, typed, in_quotes);
    return completion;
}

void completion_clear(Completion *completion)
{
    g_free(completion->replacement);
    g_ptr_array_unref(completion->choices);
}
