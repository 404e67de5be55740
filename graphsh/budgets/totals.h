/* A graph's total of some metric, shared out in one pass among cost centres. Each invocation's part
 * goes to exactly one. */
#pragma once

#include "graphsh/budgets/metric.h"
#include "graphsh/requests/requests.h"
#include "graphsh/topology/nodes.h"

typedef enum {
    CENTRE_NODE,
    CENTRE_FUNCTION, /* that made the call, or was sampled */
    CENTRE_LIBRARY,  /* of that function */
    CENTRE_REQUEST,
    CENTRE_CALL, /* a call, with that function and its caller */
} CentreKind;

typedef struct {
    const Graph *graph;
    const Metric *metric;
    CentreKind kind;
    const Nodes *nodes;       /* for CENTRE_NODE, and for a metric with CPU time */
    const Requests *requests; /* for CENTRE_REQUEST and `only` */
    RequestId only;           /* the one request to add up, or NO_ID for everything */
} TotalsPlan;

/* The keys of centres that hold what belongs to none of the others. */
#define CENTRE_OF_NO_REQUEST (NO_ID - 1)
#define CENTRE_OF_CPU (NO_ID - 2)

typedef struct {
    uint32_t key;                /* a NodeId, a RequestId, or for the others a TreeFunctionId */
    TreeFunctionId call, caller; /* for CENTRE_CALL, or NO_ID */
    double total;
    Charge charge;
} Centre;

typedef struct {
    TotalsPlan plan;
    /* Of Centre, the largest first: those above 0, and by request all the graph's requests. */
    GArray *centres;
    double total;
    bool has_evidence;         /* the graph holds a recorded call or a sample */
    bool has_request_calls;    /* by request: it holds a call that was made for one */
    uint32_t partial_requests; /* of the graph's: those that may have had work that is not seen */
    /* Without samples, CPU time is known by thread alone, and counts where the graph holds all of
     * a thread's calls. The true total may be higher, by at most `slack`. */
    uint32_t whole_threads, partial_threads;
    double slack;
} Totals;

Totals *totals_new(const TotalsPlan *plan);
void totals_free(Totals *totals);

static inline const Centre *totals_centre(const Totals *totals, size_t index)
{
    return &g_array_index(totals->centres, Centre, index);
}

/* Brief names have their templates shortened. The caller frees it. */
char *totals_name(const Totals *totals, const Centre *centre, bool is_brief);

/* A line of a report. Its share is in hundredths of a percent. */
typedef struct {
    Centre centre;
    uint32_t others; /* if not 0, the line is the sum of so many centres */
    uint32_t share;
} TotalsLine;

/* Of TotalsLine: the first `limit` centres above 0, and then a line for the rest. The shares add
 * up to exactly 100%, and each is within a hundredth of the truth. */
GArray *totals_lines(const Totals *totals, uint32_t limit);
char *totals_line_name(const Totals *totals, const TotalsLine *line, bool is_brief);
