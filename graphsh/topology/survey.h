/* What the files that measure a topology share. */
#pragma once

#include "graphsh/topology/topology.h"

typedef struct {
    const TopologyInput *input;
    const Nodes *nodes;
    const Lives *lives;
    Map *map;
    Bitset *counted; /* invocations */
    Bitset *inside;  /* lives that the graph has something of */
    Bitset *reached; /* those, and the far ends of edges */
    PartId *parts;   /* by node; NO_ID until it is needed */
} Survey;

/* The node of a life at the end of an edge. */
PartId survey_reach(const Survey *survey, LifeId life);

void survey_messages(const Survey *survey);
