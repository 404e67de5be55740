/* Writes a graph in another tool's format, as a stream, in time linear in input and output. */
#pragma once

#include "graphsh/causes/causes.h"
#include "graphsh/profile/weights.h"

#include <jansson.h>
#include <stdio.h>

typedef struct {
    const Graph *graph;
    /* These three are there if the format's row asks for them. */
    const Weights *weights;
    const GArray *requests; /* RequestId */
    const json_t *sequence; /* the sequence view, as heddle-viz gets it */
    Context *context;
    FILE *stream;     /* its owner checks for failed writes */
    GPtrArray *notes; /* gains strings that the user should read, and frees them */
} Export;

bool folded_write(const Export *export, GError **error);
bool pprof_write(const Export *export, GError **error);
bool chrome_write(const Export *export, GError **error);
bool perfetto_write(const Export *export, GError **error);
bool mermaid_write(const Export *export, GError **error);
bool plantuml_write(const Export *export, GError **error);
bool otlp_write(const Export *export, GError **error);
bool otlp_write_lines(const Export *export, GError **error);

/* A name as other tools have it: "recv" for "::recv". */
const char *export_name(const TreeFunction *function);
/* For a writer whose graph turned out to weigh nothing. */
void export_note_no_weight(const Export *export);
