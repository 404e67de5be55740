/* A prefix of no known kind, which a file has on every line. */
#pragma once

#include "graphsh/import/importer.h"

/* Looks at the start of the stream for a line that one of `importers` claims after some words,
 * which also begin a line next to it, but for their numbers. Returns a regular expression for
 * those words, which the caller frees, or NULL. The stream still holds all that was read. */
char *own_prefix_find(Stream *stream, const Importer *const *importers, size_t count);
