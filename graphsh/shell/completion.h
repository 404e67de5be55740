/* What Tab offers. The command table says which kind of word belongs where. */
#pragma once

#include "graphsh/shell/shell.h"

typedef struct {
    size_t start;       /* of the word in the line */
    char *replacement;  /* for that word, spelt as it is typed; NULL if nothing can be added */
    GPtrArray *choices; /* of strings, sorted */
} Completion;

/* `line` ends at the cursor. */
Completion completion_find(Shell *shell, const char *line);
void completion_clear(Completion *completion);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Completion, completion_clear)
