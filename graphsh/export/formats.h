/* The table of export formats. A new format is one row and one function. */
#pragma once

#include "graphsh/export/export.h"

/* What a format needs beside the graph. */
typedef enum {
    EXPORT_GRAPH,
    EXPORT_WEIGHTS, /* it sums weights by call path, so --by applies */
    EXPORT_REQUESTS,
    EXPORT_SEQUENCE, /* the requests too */
} ExportInput;

typedef struct {
    const char *name;
    const char *extensions[4]; /* ends with NULL */
    ExportInput input;
    bool (*write)(const Export *export, GError **error);
    /* With more members than this, a viewer needs about 2 GB or more. 0 for no limit. */
    uint32_t most_members;
    const char *advice; /* for a larger graph, beside making it smaller */
} ExportFormat;

/* By `name` or, if that is NULL, by the extension of `path`. Letter case is ignored. */
const ExportFormat *export_find_format(const char *name, const char *path, GError **error);
