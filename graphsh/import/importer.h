/* A reader of another tool's stacks. A new format is one of these, and a row in load.c. */
#pragma once

#include "graphsh/model/builder.h"

typedef struct {
    const char *path;
    const char *bytes; /* the whole file, with no terminator */
    size_t size;
    GPtrArray *warnings;
    uint64_t complaints; /* about lines, whether or not they were shown */
} Input;

typedef struct {
    const char *description; /* "a gdb log with backtraces" */
    bool (*recognises)(const Input *input);
    bool (*read)(Input *input, TreeBuilder *builder, GError **error);
} Importer;

extern const Importer gdb_importer;

/* Warns of a line. Past the first few, they are only counted. */
void input_complain(Input *input, uint64_t line, const char *problem);
