/* Function names as pictures show them. The caller frees every result. */
#pragma once

#include <glib.h>

/* Long template arguments become <…>, and a name that is still too long loses its middle. */
char *label_shorten(const char *name);

typedef struct {
    char *scope;  /* "std::vector<a::b>"; NULL for "::recv" */
    char *method; /* "push_back"; the whole name if there is no scope */
} NameParts;

NameParts label_split(const char *name);
void name_parts_clear(NameParts *parts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NameParts, name_parts_clear)
