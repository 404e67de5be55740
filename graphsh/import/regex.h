/* Regular expressions, for headings and other lines that are too rare to be taken apart by hand. */
#pragma once

#include "graphsh/import/scan.h"

enum {
    REGEX_MAX_GROUPS = 8,
    REGEX_MAX_BYTES = 8192, /* of the text that are looked at, which bounds backtracking */
};

/* Declare it static, with only its source. It is compiled when first used. */
typedef struct {
    const char *source;
    GRegex *compiled;
} Regex;

/* Group 0 is the whole match. A group that took no part is empty. */
typedef struct {
    Span groups[REGEX_MAX_GROUPS];
} RegexMatch;

/* For one that is not static, and owns its source. */
void regex_clear(Regex *regex);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Regex, regex_clear)

/* Matches bytes, from the start of `text`. A dot matches a line break too. `match` may be NULL. */
bool regex_match(Regex *regex, const char *text, RegexMatch *match);
