/* NAME['tTHREAD-SEQUENCE][@MODULE], each part a glob, or /regex/ for the whole label. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A part that is NULL matches anything. */
typedef struct {
    GPatternSpec *name, *thread, *sequence, *module;
    uint32_t only; /* the sequence number, if it has no wildcard; else NO_ID */
    GRegex *regex;
    /* By digit: the lowest that neither the regex nor the sequence can tell from it. */
    uint8_t alike[10];
} Pattern;

Pattern *pattern_parse(const char *text, GError **error);

/* For choosing functions before there are invocations, so it refuses a thread or a sequence. */
Pattern *pattern_parse_for_functions(const char *text, GError **error);

void pattern_free(Pattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)

/* Whether it matches the function itself: a regex must match the name alone. */
bool pattern_matches_function(const Pattern *pattern, const char *name, const char *module);

/* False only if it can match no invocation of the function. */
bool pattern_may_match_invocation(const Pattern *pattern, const char *name, const char *module);

/* `part` is a pattern's thread or sequence. */
bool pattern_part_matches(GPatternSpec *part, uint32_t number);
