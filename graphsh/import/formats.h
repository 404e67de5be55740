/* The formats of other tools, and how to tell them apart. */
#pragma once

#include "graphsh/import/importer.h"

/* By name, in any letter case. */
const Importer *format_named(const char *name, GError **error);

/* By content. The stream still holds all that was read. */
const Importer *format_of(Stream *stream, GError **error);
