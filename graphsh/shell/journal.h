/* The commands that have taken effect, spelt so that a script of them does the same again. A user's
 * script appears as the commands that it ran, since the file may change, or be saved over. */
#pragma once

#include "graphsh/shell/command.h"

typedef struct Journal Journal;

/* The variables outlive it. */
Journal *journal_new(const Variables *variables);
void journal_free(Journal *journal);

size_t journal_length(const Journal *journal);
void journal_truncate(Journal *journal, size_t length);

/* `redirection` is the last two words, or NULL. */
void journal_add_command(Journal *journal, const Command *command, const Arguments *arguments,
                         const Word *redirection);
/* A `source` of the script at `path`, where it is to stay one command. */
void journal_add_source(Journal *journal, const char *path, const Arguments *arguments,
                        const Word *redirection);
/* Call it just before a local goes. */
void journal_add_end_of_local(Journal *journal, ScopeId scope, const char *name);

/* Says which script `source NAME` would run from a file in `folder`. The caller frees it. */
typedef char *ScriptFinder(const char *folder, const char *name);
bool journal_save(const Journal *journal, const char *path, ScriptFinder *find, GError **error);
