/* The table of export formats. A new format is one row and one function. */
#pragma once

#include "graphsh/export/export.h"

typedef struct {
    const char *name;
    const char *extensions[4]; /* ends with NULL */
    bool is_weighed;           /* it sums weights by call path, so --by applies */
    bool (*write)(const Export *export, GError **error);
} ExportFormat;

/* By `name` or, if that is NULL, by the extension of `path`. Letter case is ignored. */
const ExportFormat *export_find_format(const char *name, const char *path, GError **error);
