/* The commands that have taken effect, spelt so that a script of them does the same again. A user's
 * script appears as the commands that it ran, since the file may change, or be saved over. */
#pragma once

#include "graphsh/shell/words.h"

typedef struct Journal Journal;

/* The variables outlive it. */
Journal *journal_new(const Variables *variables);
void journal_free(Journal *journal);

size_t journal_length(const Journal *journal);
void journal_truncate(Journal *journal, size_t length);

/* These append a space and a word. The second is for a word that may name a local variable. */
void journal_append_word(GString *line, const char *text, bool quoted);
void journal_append_variable(const Journal *journal, GString *line, const Word *word);
/* Takes the line over. For a `source` that stays one command, the line is what follows the script's
 * `name`, and `path` is the file that it meant. Otherwise both are NULL. `changes` is its part
 * of journal_changes(). */
void journal_add(Journal *journal, GString *line, const char *name, const char *path,
                 const char *changes);
/* Call it just before a local variable is freed. */
void journal_add_end_of_local(Journal *journal, ScopeId scope, const char *name);

/* The lines, from an entry on, that made the variables and names what they are, without those that
 * only print or write files. The caller frees it. */
char *journal_changes(const Journal *journal, size_t start);

bool journal_save(const Journal *journal, const char *path, GError **error);
