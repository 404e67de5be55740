/* What a shipped filter says of itself, in the two comments that it begins with. */
#pragma once

#include <glib.h>

#define FILTER_SUFFIX ".gsh"

typedef struct {
    char *name;
    char *usage; /* "source only PATTERN [GRAPH]" */
    char *help;
} Filter;

/* The name may have the suffix or not. */
Filter *filter_read(const char *name, GError **error);
void filter_free(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)
