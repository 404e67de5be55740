/* Splits a line into commands and words. */
#pragma once

#include "graphsh/shell/variables.h"

/* An editor may put this at the start of a script. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The limit on a line, and on a command after its arguments are substituted. */
enum { MAX_LINE_BYTES = 1 << 20 };

typedef struct {
    char *text;    /* without quotes */
    ScopeId scope; /* of the script that spelt it, so that an argument never names a local of the
                    * script that it is passed to */
    bool quoted;   /* and so neither an option nor a redirection */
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
/* Whether it is > or >>. */
bool words_is_redirection(const Word *word);
/* Where the word begins that `line` ends in, or the line's length if it ends between words. */
size_t words_find_last(const char *line, bool *in_quotes);

/* Appends what reads back as the one word `text`, in a script file or else at the prompt. */
void words_spell(GString *line, const char *text, bool quoted, bool in_script);
