/* Writes a graph in another tool's format. A format is one row of the table in export.c and one
 * function. Each streams its output, in time linear in the input and the output. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/profile/weights.h"

#include <stdio.h>

typedef struct {
    const Graph *graph;
    const Weights *weights; /* for a format that is weighed */
    Context *context;
    FILE *stream;     /* its owner checks for failed writes */
    GPtrArray *notes; /* gains strings that the user should read, and frees them */
} Export;

typedef struct {
    const char *name;
    const char *extensions[4]; /* ends with NULL */
    bool is_weighed;           /* it sums weights by call path, so --by applies */
    bool (*write)(const Export *export, GError **error);
} ExportFormat;

/* By `name` or, if that is NULL, by the extension of `path`. Letter case is ignored. */
const ExportFormat *export_find_format(const char *name, const char *path, GError **error);
