#include "graphsh/shell/journal.h"

#include "common/fail.h"
#include "graphsh/shell/output_file.h"
#include "graphsh/shell/search_path.h"

#include <string.h>

typedef struct {
    char *line;          /* of a `source`, only what follows the script's name */
    char *name, *script; /* of a `source`: the name as typed, and the file that it meant */
    char *changes;       /* lines that change the session as it did, and write nothing */
} JournalEntry;

struct Journal {
    const Variables *variables;
    GArray *entries;
};

static void entry_clear(void *element)
{
    JournalEntry *entry = element;
    g_free(entry->line);
    g_free(entry->name);
    g_free(entry->script);
    g_free(entry->changes);
}

Journal *journal_new(const Variables *variables)
{
    Journal *journal = g_new(Journal, 1);
    *journal = (Journal){variables, ARRAY_OF(JournalEntry)};
    g_array_set_clear_func(journal->entries, entry_clear);
    return journal;
}

void journal_free(Journal *journal)
{
    g_array_unref(journal->entries);
    g_free(journal);
}

size_t journal_length(const Journal *journal)
{
    return journal->entries->len;
}

void journal_truncate(Journal *journal, size_t length)
{
    g_array_set_size(journal->entries, (guint)length);
}

/* The saved script has one scope, so each local gets a name of its own. */
static void append_local(GString *line, ScopeId scope, const char *name)
{
    g_string_append_printf(line, " %s%s.local%u", *name == '-' ? "_" : "", name, scope);
}

void journal_append_word(GString *line, const char *text, bool quoted)
{
    words_spell(g_string_append_c(line, ' '), text, quoted, true);
}

void journal_append_variable(const Journal *journal, GString *line, const Word *word)
{
    if (variables_is_local(journal->variables, word->scope, word->text))
        append_local(line, word->scope, word->text);
    else
        journal_append_word(line, word->text, word->quoted);
}

void journal_add(Journal *journal, GString *line, const char *name, const char *path,
                 const char *changes)
{
    JournalEntry entry = {g_string_free(line, false), g_strdup(name),
                          path ? realpath(path, NULL) ?: g_strdup(path) : NULL, g_strdup(changes)};
    g_array_append_val(journal->entries, entry);
}

void journal_add_end_of_local(Journal *journal, ScopeId scope, const char *name)
{
    if (!variables_is_local(journal->variables, scope, name) ||
        !variables_find(journal->variables, scope, name, NULL))
        return;
    GString *line = g_string_new("unset");
    append_local(line, scope, name);
    g_autofree char *changes = g_strconcat(line->str, "\n", NULL);
    journal_add(journal, line, NULL, NULL, changes);
}

char *journal_changes(const Journal *journal, size_t start)
{
    GString *text = g_string_new(NULL);
    for (size_t i = start; i < journal->entries->len; i++)
        g_string_append(text, g_array_index(journal->entries, JournalEntry, i).changes);
    return g_string_free(text, false);
}

static bool is_file(const char *path, const char *real_path)
{
    g_autofree char *real = path ? realpath(path, NULL) : NULL;
    return g_strcmp0(real, real_path) == 0;
}

/* By its name, which works on any machine, unless that would find another script. */
static const char *script_name(const JournalEntry *entry, const char *path)
{
    g_autofree char *own = g_path_get_basename(path);
    g_autofree char *suffixed = g_strconcat(entry->name, ".gsh", NULL);
    g_autofree char *found = script_find(path, entry->name, NULL);
    bool finds_itself = strcmp(own, entry->name) == 0 || strcmp(own, suffixed) == 0;
    return !finds_itself && is_file(found, entry->script) ? entry->name : entry->script;
}

bool journal_save(const Journal *journal, const char *path, GError **error)
{
    g_autoptr(GString) text =
        g_string_new("# A graphsh session. Run it on the same input, with -f or source.\n");
    for (guint i = 0; i < journal->entries->len; i++) {
        const JournalEntry *entry = &g_array_index(journal->entries, JournalEntry, i);
        if (entry->script && is_file(path, entry->script))
            return fail(error, "the session needs %s as it is; save to another file", path);
        if (entry->script)
            journal_append_word(g_string_append(text, "source"), script_name(entry, path), false);
        g_string_append_printf(text, "%s\n", entry->line);
    }
    return output_file_write_script(path, text->str, NULL, error);
}
