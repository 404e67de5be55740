/* What `topology` and `fit` share. */
#pragma once

#include "graphsh/shell/shell.h"
#include "graphsh/topology/map.h"

#include <jansson.h>

#define DEPTH_OPTION   \
    {                  \
        "--depth", "N" \
    }

/* `shell` is that of the graph's tree. The options may be NULL. */
Map *topology_of_graph(Shell *shell, const Graph *graph, const char *depth, const char *by,
                       GError **error);

/* Adds the figures of one part to its object. */
typedef void (*FigureWriter)(json_t *object, const Map *map, PartKind kind, PartId id,
                             const void *data);
/* Adds the parts to `whole`, prints that and takes it over. CSV has a row for each part. */
void topology_print_json(json_t *whole, const Map *map, FigureWriter write, const void *data);
void topology_print_notes(const Map *map);
/* A figure that counts steps of 10^exponent. */
json_t *topology_json_figure(uint64_t value, int exponent);
