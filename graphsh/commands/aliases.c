/* The user's own names for functions, and the script that keeps them. */
#include "common/fail.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/output_file.h"
#include "graphsh/shell/table.h"

#include <stdio.h>

#define SCRIPT_TITLE "# Aliases saved by graphsh"

enum { MAX_EXAMPLES = 3, TITLE_SEARCH_BYTES = 4096, SAVED_WORDS = 4 };

static bool check_name(const char *name, GError **error)
{
    if (!g_utf8_validate(name, -1, NULL))
        return fail(error, "the name is not UTF-8 text");
    return name[strspn(name, " ")] != '\0' || fail(error, "the name is empty");
}

/* The functions that the first argument matches, of which there is at least one. */
static Bitset *find_functions(const Shell *shell, const Arguments *arguments, GError **error)
{
    g_autoptr(Graph) whole = graph_new_whole(shell_tree(shell));
    g_autoptr(Bitset) members = pattern_select_or_original(arguments->at[0].pattern, whole, error);
    if (!members)
        return NULL;
    g_autoptr(Bitset) functions = bitset_new(tree_summary(whole->tree)->functions);
    BITSET_FOR_EACH(id, members)
        bitset_add(functions, tree_function_of(whole->tree, id));
    if (bitset_count(functions) > 0)
        return g_steal_pointer(&functions);
    fail(error, "no function matches %s", arguments->at[0].word);
    return NULL;
}

static bool refuse_several(const CallTree *tree, const Bitset *functions, const char *pattern,
                           GError **error)
{
    g_autoptr(GString) examples = g_string_new(NULL);
    uint32_t count = 0;
    BITSET_FOR_EACH(id, functions) {
        const TreeFunction *function = tree_function(tree, id);
        if (++count <= MAX_EXAMPLES)
            g_string_append_printf(examples, "%s%s%s%s", count > 1 ? ", " : "", function->brief,
                                   *function->module ? "@" : "", function->module);
    }
    return fail(error,
                "%s matches %u functions (%s%s); narrow it, as with one invocation's label, or "
                "add --all to give them one name",
                pattern, count, examples->str, count > MAX_EXAMPLES ? ", ..." : "");
}

static void note_namesake(const CallTree *tree, const Bitset *renamed, const char *name)
{
    for (TreeFunctionId id = 0; id < renamed->size; id++) {
        const char *other = tree_function(tree, id)->name;
        if (!bitset_has(renamed, id) &&
            (strcmp(other, name) == 0 ||
             (g_str_has_prefix(other, "::") && strcmp(other + 2, name) == 0))) {
            text_note("alias: another function is called %s too; a pattern will match both", name);
            return;
        }
    }
}

static bool run_alias(Shell *shell, const Arguments *arguments, GError **error)
{
    const CallTree *tree = shell_tree(shell);
    const char *name = arguments->at[1].word;
    g_autoptr(Bitset) functions = find_functions(shell, arguments, error);
    if (!functions || !check_name(name, error))
        return false;
    if (!arguments->options[0] && bitset_count(functions) > 1)
        return refuse_several(tree, functions, arguments->at[0].word, error);
    const char *first = tree_function(tree, bitset_next(functions, 0))->original;
    if (!arguments->options[0] && g_str_has_suffix(first, "::??"))
        return fail(error,
                    "%s stands for every function there that gdb could not name; add --all to "
                    "give them one name",
                    first);
    note_namesake(tree, functions, name);
    BITSET_FOR_EACH(id, functions)
        aliases_set(shell_aliases(shell), id, name);
    return true;
}

static bool run_unalias(Shell *shell, const Arguments *arguments, GError **error)
{
    g_autoptr(Bitset) functions = find_functions(shell, arguments, error);
    if (!functions)
        return false;
    BITSET_FOR_EACH(id, functions)
        aliases_set(shell_aliases(shell), id, NULL);
    return true;
}

static void note_skipped(const CallTree *tree, const Alias *alias)
{
    const char *other_build = NULL;
    for (TreeFunctionId id = 0; id < tree_summary(tree)->functions; id++) {
        const TreeFunction *function = tree_function(tree, id);
        if (strcmp(function->module, alias->module) != 0)
            continue;
        other_build = function->build_id;
        if (strcmp(other_build, alias->build_id) == 0) {
            other_build = NULL;
            break;
        }
    }
    if (other_build)
        text_note("alias %s skipped: it is for build %s of %s, and the input has build %s",
                  alias->name, *alias->build_id ? alias->build_id : "(unknown)", alias->module,
                  *other_build ? other_build : "(unknown)");
    else
        text_note("alias %s skipped: %s is not in the input", alias->name, alias->original);
}

static bool run_alias_in(Shell *shell, const Arguments *arguments, GError **error)
{
    g_auto(GStrv) words = g_new0(char *, SAVED_WORDS + 1);
    for (size_t i = 0; i < SAVED_WORDS; i++) {
        words[i] = g_uri_unescape_string(arguments->at[i].word, NULL);
        if (!words[i] || !g_utf8_validate(words[i], -1, NULL))
            return fail(error, "%s is not UTF-8 text with %%XX escapes; a percent sign is %%25",
                        arguments->at[i].word);
    }
    g_autofree char *build_id = g_ascii_strdown(words[1], -1);
    Alias alias = {words[0], build_id, words[2], words[3], NO_ID};
    if (!check_name(alias.name, error))
        return false;
    if (!aliases_restore(shell_aliases(shell), &alias))
        note_skipped(shell_tree(shell), &alias);
    return true;
}

/* Escapes whatever a script, an editor or a terminal would act on. */
static void append_word(GString *script, const char *text)
{
    g_string_append(script, " \"");
    for (const char *end = NULL; *text; text = end) {
        end = g_utf8_next_char(text);
        if (g_unichar_isprint(g_utf8_get_char(text)) && !strchr("\"\\$%", *text))
            g_string_append_len(script, text, end - text);
        else
            for (const char *at = text; at < end; at++)
                g_string_append_printf(script, "%%%02X", (unsigned char)*at);
    }
    g_string_append_c(script, '"');
}

/* A mistyped name must not replace a trace, or a script with other commands. */
static bool may_replace(const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return !g_file_test(path, G_FILE_TEST_EXISTS);
    char start[TITLE_SEARCH_BYTES] = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t size = fread(start, 1, sizeof start - 1, file);
    (void)fclose(file);
    return size == 0 || strstr(start, SCRIPT_TITLE);
}

static bool save_aliases(const CallTree *tree, const GPtrArray *list, const char *path,
                         GError **error)
{
    if (!may_replace(path))
        return fail(error, "%s is not a file of saved aliases, so it is left alone", path);
    g_autoptr(GString) script = g_string_new(SCRIPT_TITLE "; `source` reads them back.\n"
                                                          "# MODULE BUILD_ID FUNCTION NAME\n");
    for (guint i = 0; i < list->len; i++) {
        const Alias *alias = list->pdata[i];
        g_string_append(script, "aliasIn");
        append_word(script, alias->module);
        append_word(script, alias->build_id);
        append_word(script, alias->original);
        append_word(script, alias->name);
        g_string_append_c(script, '\n');
        if (!*alias->build_id && alias->function != NO_ID &&
            tree_function(tree, alias->function)->source == NAMED_BY_ADDRESS)
            text_note("alias %s: %s has no build id, so another build may be misnamed", alias->name,
                      alias->module);
    }
    return output_file_write_script(path, script->str, "aliasIn ", error);
}

static void fill_alias(const void *data, size_t row, Cell *cells)
{
    const Alias *alias = ((const GPtrArray *)data)->pdata[row];
    *cells++ = TEXT_CELL(alias->name);
    *cells++ = TEXT_CELL(alias->original);
    *cells++ = text_cell_or_null(alias->module);
    *cells++ = text_cell_or_null(alias->build_id);
    *cells = FLAG_CELL(alias->function != NO_ID);
}

static bool run_aliases(Shell *shell, const Arguments *arguments, GError **error)
{
    g_autoptr(GPtrArray) list = aliases_list(shell_aliases(shell));
    if (arguments->options[0])
        return save_aliases(shell_tree(shell), list, arguments->options[0], error);
    Table table = {
        .columns = {{"name", 0}, {"original", 0}, {"module", 0}, {"build_id", 0}, {"applied", 0}},
        .rows = list->len,
        .fill = fill_alias,
        .data = list,
    };
    table_print(&table);
    return true;
}

static const Command commands[] = {
    {.name = "alias",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), REQUIRED(ARG_WORD, "NAME")},
     .options = {{"--all", NULL}},
     .run = run_alias,
     .changes_session = true,
     .help = "Rename the one function that matches or, with --all, each of several",
     .example = "alias pthread_create spawn"},
    {.name = "unalias",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN")},
     .run = run_unalias,
     .changes_session = true,
     .help = "Give the functions that match their original names back",
     .example = "alias pthread_create spawn; unalias spawn"},
    {.name = "aliases",
     .options = {{"--save", "FILE"}},
     .run = run_aliases,
     .help = "List the aliases, or save them as a script",
     .example = "aliases --save names.gsh"},
    {.name = "aliasIn",
     .parameters = {REQUIRED(ARG_WORD, "MODULE"), REQUIRED(ARG_WORD, "BUILD_ID"),
                    REQUIRED(ARG_WORD, "FUNCTION"), REQUIRED(ARG_WORD, "NAME")},
     .run = run_alias_in,
     .changes_session = true,
     .help = "Rename a function only in one build of its module, as saved aliases do",
     .example = "aliasIn libzmq 5d41402abc4b libzmq::fn_74d30 Mailbox::send"},
};
COMMAND_TOPIC("Names", commands)
