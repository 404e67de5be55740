/* `> FILE` and `>> FILE` after a command. */
#pragma once

#include "graphsh/shell/output_file.h"
#include "graphsh/shell/text.h"
#include "graphsh/shell/words.h"

typedef struct {
    OutputFile *file; /* NULL if the command has no redirection */
    FILE *old_stdout;
    TextFormat old_format;
} Redirection;

/* Sets *count to the number of `words` before the redirection. */
bool redirection_find(const GArray *words, guint *count, GError **error);
/* Points stdout at the file, in the format that its name asks for. */
bool redirection_begin(Redirection *redirection, const GArray *words, GError **error);
bool redirection_commit(Redirection *redirection, GError **error);
/* Without a commit, the old file stays. */
void redirection_clear(Redirection *redirection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Redirection, redirection_clear)
