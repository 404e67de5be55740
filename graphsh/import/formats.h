/* The formats of other tools, and how to tell them apart. */
#pragma once

#include "graphsh/import/importer.h"

/* By name, in any letter case. */
const Importer *format_named(const char *name, GError **error);

/* By content. The stream still holds all that was read. If the lines have a prefix of no known
 * kind, `own_prefix` is set to match it. */
const Importer *format_of(Stream *stream, Regex *own_prefix, GError **error);
