/* Splits a line into commands and words. */
#pragma once

#include "graphsh/shell/variables.h"

typedef struct {
    char *text;    /* without quotes */
    ScopeId scope; /* of the script that spelt it, so that an argument never names a local of the
                    * script that it is passed to */
    bool quoted;   /* and so not an option */
} Word;

/* What the words of a line depend on. */
typedef struct {
    ScopeId scope;
    bool has_arguments; /* in a script file, even if it was given none: else $ is plain text */
    const Word *arguments;
    size_t argument_count;
    bool *used; /* for each argument, set once a word has referred to it */
} WordContext;

/* Reads one command, which may have no words, and moves *line past it. Returns an array of Word. */
GArray *words_read_command(const char **line, const WordContext *context, GError **error);
