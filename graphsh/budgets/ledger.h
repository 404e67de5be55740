/* A graph's total by some meter, shared out among cost centres. Each invocation's part goes to
 * exactly one. Making a ledger takes one pass. */
#pragma once

#include "graphsh/budgets/meter.h"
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
    const Meter *meter;
    CentreKind kind;
    const Nodes *nodes;       /* for CENTRE_NODE, and for a meter with CPU time */
    const Requests *requests; /* for CENTRE_REQUEST and `only` */
    RequestId only;           /* the one request to add up, or NO_ID for everything */
} LedgerPlan;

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
    LedgerPlan plan;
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
} Ledger;

Ledger *ledger_new(const LedgerPlan *plan);
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

static inline const Centre *ledger_centre(const Ledger *ledger, size_t index)
{
    return &g_array_index(ledger->centres, Centre, index);
}

/* Brief names have their templates shortened. The caller frees it. */
char *ledger_name(const Ledger *ledger, const Centre *centre, bool is_brief);

/* A line of a report. Its share is in hundredths of a percent. */
typedef struct {
    Centre centre;
    uint32_t others; /* if not 0, the line is the sum of so many centres */
    uint32_t share;
} LedgerLine;

/* Of LedgerLine: the first `limit` centres above 0, and then a line for the rest. The shares add
 * up to exactly 100%, and each is within a hundredth of the truth. */
GArray *ledger_lines(const Ledger *ledger, uint32_t limit);
char *ledger_line_name(const Ledger *ledger, const LedgerLine *line, bool is_brief);
