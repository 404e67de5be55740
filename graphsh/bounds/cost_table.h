/* What a bound adds up: a price for each instruction, and for each call of some functions. */
#pragma once

#include "common/instruction_classes.h"
#include "graphsh/profile/prices.h"
#include "graphsh/reach/static_graph.h"

typedef struct {
    double price;
    bool covers_callee; /* what the callee does is not looked into */
    bool is_open;       /* it costs an unknown amount more */
} CallPrice;

typedef struct {
    const char *name; /* of the metric */
    const char *unit; /* a model's, or NULL for a count */
    double instructions[INSTRUCTION_CLASSES];
    bool prices_instructions;
    bool prices_cpu_time;
    CallPrice *boundaries; /* by the scan's boundary */
    double *functions;     /* by function: a price for entering it, or NULL for none */

    /* If not NO_ID, only this call counts, and only where direct calls lead to it. */
    ScanCallId site;
    bool follows_threads; /* making a thread counts as a call of its start routine */
} CostTable;

#define COST_TABLE_METRICS "locks|sends|threads|instructions|cost"

/* `prices` may be NULL, and otherwise outlives the result. */
CostTable *cost_table_for_metric(const StaticGraph *graph, const char *metric, const Prices *prices,
                                 GError **error);
CostTable *cost_table_for_site(const StaticGraph *graph, ScanCallId site, bool follows_threads);
void cost_table_free(CostTable *cost_table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CostTable, cost_table_free)
