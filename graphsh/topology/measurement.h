/* A map while its figures are being counted. */
#pragma once

#include "graphsh/topology/map.h"
#include "graphsh/topology/node_table.h"

typedef struct {
    const CallTree *tree;
    const Nodes *nodes;
    const Tasks *tasks;
    Map *map;
    Bitset *counted; /* invocations */
    Bitset *inside;  /* tasks that the graph has something of */
    Bitset *reached; /* those, and the far ends of edges */
    PartId *parts;   /* by node; NO_ID until it is needed */
} Measurement;

/* The map's node for a task, which is added when it is first asked for. */
PartId measurement_part(const Measurement *measurement, TaskId task);
/* The same for a task at the end of an edge, which is marked as reached. */
PartId measurement_reach(const Measurement *measurement, TaskId task);
