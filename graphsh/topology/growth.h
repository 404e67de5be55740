/* The maps of several runs as one, with a formula for each figure. */
#pragma once

#include "graphsh/topology/formula.h"
#include "graphsh/topology/map.h"

typedef struct {
    uint64_t n;
    Map *map;
} MeasuredRun;

typedef struct {
    /* Has all that any run has. Its figures are the greatest observed. */
    Map *map;
    const char *parameter;
    uint64_t least_n, most_n;
    uint32_t runs;
    Formula *formulas[PART_KINDS];
} Growth;

/* Sorts the runs, of which there is at least one. What a run lacks counts as 0 in it. */
Growth *growth_new(MeasuredRun *runs, uint32_t count, const char *parameter);
void growth_free(Growth *growth);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Growth, growth_free)

/* Of a figure that the map knows. */
const Formula *growth_formula(const Growth *growth, PartId id, Figure figure);
/* A sentence on the runs. The caller frees it. */
char *growth_describe_basis(const Growth *growth);
